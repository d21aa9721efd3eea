#include "collapse/model/activity.h"

#include "collapse/base/buffer.h"
#include "collapse/model/profile.h"

#include <stdio.h>
#include <string.h>

static const struct {
    const char *label, *text;
} words[PROFILE_ACTIVITIES] = {
    [PROFILE_ACTIVITY_UNKNOWN] = {"", "from files that do not say"},
    [PROFILE_COMPILED] = {"compiled", "compiled"},
    [PROFILE_INTERPRETED] = {"interpreted", "interpreted"},
    [PROFILE_IN_C] = {"c", "in C"},
    [PROFILE_IN_COLLECTOR] = {"gc", "in the collector"},
    [PROFILE_IN_COMPILER] = {"jit_compiler", "in the JIT compiler"},
    [PROFILE_OUTSIDE] = {"outside", "outside the VM"},
};

const char *activity_label(enum profile_activity activity)
{
    return words[activity].label;
}

enum profile_activity activity_of_stack(const struct profile_stack *stack)
{
    const char *label = labels_value(stack->labels, LABEL_ACTIVITY);
    for (enum profile_activity activity = 0; activity < PROFILE_ACTIVITIES; activity++)
        if (strcmp(label, words[activity].label) == 0)
            return activity;
    return PROFILE_ACTIVITY_UNKNOWN;
}

static void add_part(struct buffer *line, uint64_t weight, uint64_t total, const char *what)
{
    char text[64];
    snprintf(text, sizeof text, "%.1f%% %s", 100.0 * (double)weight / (double)total, what);
    if (weight)
        buffer_append_item(line, text);
}

char *activity_line(const uint64_t weights[PROFILE_ACTIVITIES], uint64_t unsampled)
{
    uint64_t total = unsampled, unknown = weights[PROFILE_ACTIVITY_UNKNOWN];
    for (size_t i = 0; i < PROFILE_ACTIVITIES; i++)
        total += weights[i];
    if (total == weights[PROFILE_OUTSIDE] + unknown + unsampled)
        return NULL;
    struct buffer line = {0};
    for (size_t i = PROFILE_ACTIVITY_UNKNOWN + 1; i < PROFILE_ACTIVITIES; i++)
        add_part(&line, weights[i], total, words[i].text);
    add_part(&line, unsampled, total, "not sampled");
    add_part(&line, unknown, total, words[PROFILE_ACTIVITY_UNKNOWN].text);
    return line.bytes;
}

char *activity_of_profile(const struct profile *profile)
{
    uint64_t weights[PROFILE_ACTIVITIES] = {0};
    for (uint32_t i = 0; i < profile_stack_count(profile); i++) {
        struct profile_stack stack = profile_stack(profile, i);
        if (!profile_is_unsampled(profile, &stack))
            weights[activity_of_stack(&stack)] += stack.weight;
    }
    return activity_line(weights, profile_unsampled(profile));
}
