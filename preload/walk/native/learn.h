/* Unwind rules, learnt from libunwind without letting it near a real stack or the loader. */
#pragma once

#include "preload/arch/arch.h"
#include "preload/walk/module.h"

#define LEARN_LIBRARY "libunwind-" CPU_UNWIND_NAME ".so.8"

/* Not async-signal-safe; once, before any walk. `library` is LEARN_LIBRARY opened with RTLD_LOCAL
 * and `lookup` is dlsym. libunwind opens a pipe in this call that it will never use. Without a
 * successful call, native walks stop at their first frame or follow frame pointers. */
bool learn_start(void *library, void *(*lookup)(void *library, const char *name));

/* Around a fork, which must not copy a half-finished lesson. After learn_pause no new one begins,
 * until the parent calls learn_resume. The child calls learn_after_fork instead, which returns
 * false if one was under way after all: that process learns no more. */
void learn_pause(void);
bool learn_is_under_way(void);
void learn_resume(void);
bool learn_after_fork(void);

enum rule_kind {
    RULE_NONE,     /* no table covers the address, or it says something we cannot replay */
    RULE_OFFSET,   /* the caller's sp is a register plus an offset */
    RULE_INDIRECT, /* the caller's sp is stored at a register plus an offset */
    RULE_SIGNAL,   /* the kernel's signal frame */
    RULE_ROOT,
};

enum {
    RULE_SAME = INT8_MAX - 1,
    RULE_LOST = INT8_MAX,
    RULE_PUSHED_WORDS = 8, /* the return address and pushed registers */
};

struct rule {
    uint32_t function; /* its start, from the module's start; 0 if unknown */
    int32_t offset;
    uint8_t kind;
    uint8_t base;               /* an enum cpu_register */
    int8_t saved[SAVED_COUNT];  /* words from the caller's sp, RULE_SAME or RULE_LOST */
    uint8_t saved_from_rbp;     /* a bit for each of `saved` that counts from rbp instead */
    uint8_t return_in_register; /* 0 if the return address is below the caller's sp; else 1 + it */
    /* Nearly all are plain: an offset from rsp or rbp, and registers that stay or were pushed. */
    uint8_t is_plain;
    uint8_t pushed; /* if so, a bit for each of `saved` that is not RULE_SAME */
};

/* Is given a rule and the addresses that it covers. One thread at a time is in such a function. */
typedef void rule_keeper(const struct rule *rule, uint64_t start, uint64_t end, void *context);

/* Gives `keep` the rule for `address` and those of the rest of its function. Gives it nothing if
 * another thread stays in libunwind for too long. */
void learn_rules(struct memory *memory, const struct module *module, uint64_t address,
                 rule_keeper *keep, void *context);
