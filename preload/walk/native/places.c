#include "preload/walk/native/places.h"

static int8_t slot_of(int32_t place, uint32_t locals)
{
    int64_t offset = (int64_t)place + locals;
    bool fits = offset % 8 == 0 && offset / 8 >= INT8_MIN && offset / 8 < RULE_SAME;
    return (int8_t)(place == PLACE_SAME ? RULE_SAME : fits ? offset / 8 : RULE_LOST);
}

static void find_locals(const struct places *places, struct rule *rule)
{
#if CPU_HAS_LINK_REGISTER
    int32_t highest = places->return_address < 0 ? places->return_address : INT32_MIN;
    for (unsigned i = 0; i < SAVED_COUNT; i++)
        if (!(rule->saved_from_fp & 1 << i) && places->saved[i] < 0 && places->saved[i] > highest)
            highest = places->saved[i];
    rule->locals = highest == INT32_MIN || highest > -8 ? 0 : (uint32_t)(-8 - highest);
#else
    (void)places, (void)rule;
#endif
}

static bool is_pushed(int8_t slot)
{
    return slot < 0 && slot >= -RULE_PUSHED_WORDS;
}

bool places_are_plain(struct rule *rule)
{
    for (unsigned i = 0; i < SAVED_COUNT; i++) {
        if (is_pushed(rule->saved[i]))
            rule->pushed |= (saved_set)(1 << i);
        else if (rule->saved[i] != RULE_SAME)
            return false;
    }
    return !rule->return_in_register && is_pushed(rule->return_slot) && !rule->saved_from_fp &&
           (rule->base == CPU_SP || rule->base == CPU_FP);
}

enum rule_kind places_fill_rule(const struct places *places, struct rule *rule)
{
    find_locals(places, rule);
    for (unsigned i = 0; i < SAVED_COUNT; i++)
        rule->saved[i] =
            slot_of(places->saved[i], rule->saved_from_fp & 1 << i ? 0 : rule_locals(rule));
    if (!rule->return_in_register) {
        rule->return_slot = slot_of(places->return_address, rule_locals(rule));
        if (rule->return_slot >= 0 ||
            (!CPU_HAS_LINK_REGISTER && places->return_address != -CPU_CALL_PUSHES))
            return RULE_NONE;
    }
    return places_are_plain(rule) ? RULE_PLAIN : RULE_OFFSET;
}
