/* What the profiler must know of the C library beyond its manual. The files here that end in a C
 * library's name implement it, and libc.mk chooses among them.
 *
 * Async-signal-safe, except for the first two. */
#pragma once

#include <link.h>
#include <setjmp.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

/* A thread's variable that a handler can reach without calling the loader. The C library must keep
 * room for those of a library that is loaded late. */
#define LIBC_THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))

/* The next dlsym after ours, found without calling one. */
void *libc_next_dlsym(void);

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

/* Whether the loader whose file holds these bytes could load what we were built as. */
bool libc_loader_suits(const char *file, size_t size);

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
