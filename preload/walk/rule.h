/* An unwind rule: how to get from a native frame to its caller's. native/ learns and replays them.
 */
#pragma once

#include "preload/arch/arch.h"

enum rule_kind {
    RULE_NONE,   /* no table covers the address, or it says something we cannot replay */
    RULE_OFFSET, /* the caller's sp is a register plus an offset */
    RULE_PLAIN,  /* as nearly all are: that register is sp or fp, and all else stays or is pushed */
    RULE_INDIRECT, /* the caller's sp is stored at a register plus an offset */
    RULE_SIGNAL,   /* the kernel's signal frame */
    RULE_ROOT,
    RULE_INFERRED, /* like RULE_OFFSET, but worked out from the code: its result is checked */
};

enum {
    RULE_SAME = INT8_MAX - 1,
    RULE_LOST = INT8_MAX,
    RULE_PUSHED_WORDS = SAVED_COUNT + 2, /* with the return address, and one to spare */
    RULES_MEMO_SETS = 64,
};

struct rule {
    uint32_t function; /* its start, from the module's start; 0 if unknown */
    int32_t offset;
    uint8_t kind;
    uint8_t base;               /* an enum cpu_register */
    uint8_t return_in_register; /* 1 + the one that holds the return address; or 0 */
    int8_t return_slot;         /* or else where it is: see rule_slot */
    int8_t saved[SAVED_COUNT];  /* slots too, RULE_SAME or RULE_LOST */
    saved_set saved_from_fp;    /* those that count from the frame pointer instead */
    saved_set pushed;           /* in a plain rule, those that are not RULE_SAME */
#if CPU_HAS_LINK_REGISTER
    uint32_t locals; /* the bytes of the frame that lie above all that it has saved */
#endif
};

static inline uint32_t rule_locals(const struct rule *rule)
{
#if CPU_HAS_LINK_REGISTER
    return rule->locals;
#else
    (void)rule;
    return 0;
#endif
}

/* A slot counts words from the end of what the frame has saved. */
static inline uint64_t rule_slot(const struct rule *rule, uint64_t caller_sp, int64_t slot)
{
    return caller_sp - rule_locals(rule) + (uint64_t)(slot * 8);
}

/* The rules that one walker has used lately, side by side. Zero at first. */
struct rules_memo {
    struct remembered_rule {
        uint64_t fingerprint;
        uint32_t offset;
        struct rule rule;
    } sets[RULES_MEMO_SETS][2];
};
