/* Unwind rules, learnt from libunwind without letting it near a real stack or the loader. */
#pragma once

#include "preload/walk/module.h"
#include "preload/walk/rule.h"

/* Before any walk, by one thread. Later calls only repeat the answer. Without a successful one,
 * native walks stop at their first frame or follow frame pointers. */
bool learn_start(void);

#define LEARN_FAILURE                                                                              \
    "libunwind could not be given memory, so native stacks show only their leaf; a limit on "      \
    "memory may be too low"

/* Around a fork, which must not copy a half-finished lesson. After learn_pause no new one begins,
 * until the parent calls learn_resume. The child calls learn_after_fork instead, which returns
 * false if one was under way after all: that process learns no more. */
void learn_pause(void);
bool learn_is_under_way(void);
void learn_resume(void);
bool learn_after_fork(void);

/* Is given a rule and the addresses that it covers. One thread at a time is in such a function. */
typedef void rule_keeper(const struct rule *rule, uint64_t start, uint64_t end, void *context);

/* Gives `keep` the rule for `address` and those of the rest of its function. Gives it nothing if
 * another thread stays in libunwind for too long. */
void learn_rules(struct memory *memory, const struct module *module, uint64_t address,
                 rule_keeper *keep, void *context);
