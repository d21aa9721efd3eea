/* The numbers of system calls that are newer than Linux 3.10. */
#pragma once

#include_next <sys/syscall.h>

#ifdef __x86_64__
#define CALL_NUMBER(on_x86_64, elsewhere) on_x86_64
#else
#define CALL_NUMBER(on_x86_64, elsewhere) elsewhere
#endif

#ifndef SYS_sched_setattr
#define SYS_sched_setattr CALL_NUMBER(314, 274)
#endif
#ifndef SYS_sched_getattr
#define SYS_sched_getattr CALL_NUMBER(315, 275)
#endif
#ifndef SYS_seccomp
#define SYS_seccomp CALL_NUMBER(317, 277)
#endif
#ifndef SYS_getrandom
#define SYS_getrandom CALL_NUMBER(318, 278)
#endif
#ifndef SYS_memfd_create
#define SYS_memfd_create CALL_NUMBER(319, 279)
#endif
#ifndef SYS_execveat
#define SYS_execveat CALL_NUMBER(322, 281)
#endif
#ifndef SYS_membarrier
#define SYS_membarrier CALL_NUMBER(324, 283)
#endif
#ifndef SYS_statx
#define SYS_statx CALL_NUMBER(332, 291)
#endif
#ifndef SYS_rseq
#define SYS_rseq CALL_NUMBER(334, 293)
#endif

/* From here on, all CPUs agree. */
#ifndef SYS_io_uring_setup
#define SYS_io_uring_setup 425
#endif
#ifndef SYS_io_uring_enter
#define SYS_io_uring_enter 426
#endif
#ifndef SYS_pidfd_open
#define SYS_pidfd_open 434
#endif
#ifndef SYS_clone3
#define SYS_clone3 435
#endif
#ifndef SYS_close_range
#define SYS_close_range 436
#endif
#ifndef SYS_openat2
#define SYS_openat2 437
#endif
#ifndef SYS_pidfd_getfd
#define SYS_pidfd_getfd 438
#endif
#ifndef SYS_epoll_pwait2
#define SYS_epoll_pwait2 441
#endif
