#include "tests/unit/rig/patterns.h"

#include "tests/unit/rig/rig.h"

#include <stdio.h>
#include <string.h>

static struct {
    const char *const *stacks;
    uint64_t seen; /* a bit for each */
    char wrong[RIG_TEXT_SIZE];
} check;

void rig_patterns_expect(const char *const *stacks)
{
    memset(&check, 0, sizeof check);
    check.stacks = stacks;
}

static bool is_expected(const char *text)
{
    for (size_t i = 0, size = strlen(text); check.stacks[i]; i++) {
        size_t end = strlen(check.stacks[i]);
        if (end <= size && strcmp(text + size - end, check.stacks[i]) == 0) {
            check.seen |= 1ull << i;
            return true;
        }
    }
    return false;
}

static void on_step(const ucontext_t *context)
{
    char text[RIG_TEXT_SIZE];
    rig.settings.patterns = true;
    rig_describe(rig_sample(context, CPU_ALL_KNOWN), text);
    if (strstr(text, "[regex ") && !is_expected(text) && !check.wrong[0])
        memcpy(check.wrong, text, sizeof text);
}

void rig_patterns_step(long on)
{
    rig_step(on ? on_step : NULL);
}

const char *rig_patterns_fault(void)
{
    for (size_t i = 0; check.stacks[i] && !check.wrong[0]; i++)
        if (!(check.seen >> i & 1))
            snprintf(check.wrong, sizeof check.wrong, "never seen: %s", check.stacks[i]);
    return check.wrong[0] ? check.wrong : NULL;
}
