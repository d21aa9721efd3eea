/* What the profiler must know of the C library beyond its manual. The files here that end in a C
 * library's name implement it, and libc.mk chooses among them.
 *
 * Async-signal-safe, except for the first four. */
#pragma once

#include "preload/libc/kind.h"

#include <dlfcn.h>
#include <link.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/auxv.h>

/* Weak, so that the other C library's loader can load us too. */
extern struct r_debug *_dl_debug_addr __attribute__((weak));
#ifdef __GLIBC__
#pragma weak _r_debug
#pragma weak dlvsym
#pragma weak dladdr1
#endif

/* Whether it has done so. Then only this, libc_find_dlsym and libc_next_handle work. */
bool libc_is_foreign(void);

/* The next dlsym after ours, found without calling one. */
void *libc_next_dlsym(void);
void *libc_find_dlsym(void); /* in the modules' tables; or else the last before ours */

/* What a program would call by that name, given what dlsym has found for RTLD_NEXT. */
void *libc_newest_version(const char *name, void *next);

/* Before any walk. Until then, libc_can_find_module and libc_is_in_loader say no. */
void libc_start(void);

/* The head of the loader's list of modules, which is the executable. */
const struct link_map *libc_modules(void);

/* The address of the loader's own ELF header. */
uint64_t libc_loader_start(void);

/* The list entry of the module that holds an address, or 0; takes no lock. `start` is where the
 * module begins, or for the executable and the loader perhaps where a later segment does. */
bool libc_can_find_module(void);
uint64_t libc_find_module(uint64_t address, uint64_t *start);

/* Whether that thread of this process is inside dlopen or its kin, as in a constructor. */
bool libc_is_in_loader(pid_t tid);

/* The signals that it keeps for itself and lets no program block, as a kernel's mask. */
uint64_t libc_own_signals(void);

/* Names the thread of a SIGEV_THREAD_ID. */
void libc_direct_event(struct sigevent *event, pid_t tid);

/* The stack pointer that a jump would restore. */
uint64_t libc_jump_sp(const jmp_buf target);

/* Whether pthread_setspecific may allocate memory for that key. */
bool libc_key_allocates(unsigned key);

/* Where a thread of any process keeps its value for that key; 0 if that is unknown. */
uint64_t libc_thread_value_at(uint64_t thread_pointer, unsigned key);

#ifdef __GLIBC__
#define LIBC_UNLOADS_MODULES true
#define libc_next_handle() RTLD_NEXT
#define libc_program_headers() getauxval(AT_PHDR)
#define libc_after_clone(parent) ((void)(parent))
#else
#define LIBC_UNLOADS_MODULES false

/* For dlsym: where the functions are that we interpose, or would if we were preloaded. */
void *libc_next_handle(void);

/* The address of the executable's program headers. */
uint64_t libc_program_headers(void);

/* In a child of clone that has its own memory. `parent` is the id of the thread that made it. */
void libc_after_clone(pid_t parent);
#endif
