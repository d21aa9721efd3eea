#include "collapse/model/filter.h"

#include "collapse/base/alloc.h"
#include "collapse/model/copy.h"

#include <regex.h>
#include <stdlib.h>
#include <string.h>

struct filter_rule {
    enum filter_action action;
    const char *pattern;
    regex_t expression;
    bool is_plain; /* the pattern does not serve as an expression */
};

/* As an expression, `[gc]` would match nearly every frame. */
static bool is_bracketed_name(const char *pattern)
{
    return pattern[0] == '[' && strcspn(pattern, "]") + 1 == strlen(pattern);
}

bool filter_add(struct filter *filter, enum filter_action action, const char *pattern,
                struct error *error)
{
    struct filter_rule *rule = alloc_zeroed(1, sizeof *rule);
    *rule = (struct filter_rule){action, pattern, .is_plain = is_bracketed_name(pattern)};
    int failure =
        rule->is_plain ? 0 : regcomp(&rule->expression, pattern, REG_EXTENDED | REG_NOSUB);
    if (failure) {
        char cause[128];
        regerror(failure, &rule->expression, cause, sizeof cause);
        free(rule);
        return error_set(error, "'%s' is not a regular expression: %s", pattern, cause);
    }
    filter->rules = alloc_grow(filter->rules, &filter->capacity, filter->count + 1, sizeof(void *));
    filter->rules[filter->count++] = rule;
    return true;
}

void filter_free(struct filter *filter)
{
    for (size_t i = 0; i < filter->count; i++) {
        if (!filter->rules[i]->is_plain)
            regfree(&filter->rules[i]->expression);
        free(filter->rules[i]);
    }
    free(filter->rules);
}

bool filter_is_empty(const struct filter *filter)
{
    return !filter->count && !filter->service;
}

static bool matches(const struct filter_rule *rule, const char *text)
{
    return strstr(text, rule->pattern) ||
           (!rule->is_plain && regexec(&rule->expression, text, 0, NULL, 0) == 0);
}

/* A row of verdicts, one for each frame, for each rule and then for the service. */
struct verdicts {
    const struct filter *filter;
    bool *of_frames;
    size_t frame_count;
};

static bool any_frame(const struct verdicts *verdicts, size_t row,
                      const struct profile_stack *stack)
{
    for (size_t i = 0; i < stack->depth; i++)
        if (verdicts->of_frames[row * verdicts->frame_count + stack->frames[i]])
            return true;
    return false;
}

static void drop_unless_passing(struct profile_stack *stack, void *context)
{
    const struct verdicts *verdicts = context;
    const struct filter *filter = verdicts->filter;
    for (size_t i = 0; i < filter->count; i++)
        if (any_frame(verdicts, i, stack) == (filter->rules[i]->action == FILTER_IGNORE))
            stack->weight = 0;
    if (filter->service && strcmp(stack->labels.service, filter->service) != 0 &&
        !any_frame(verdicts, filter->count, stack))
        stack->weight = 0;
}

struct profile *filter_apply(const struct filter *filter, const struct profile *profile)
{
    uint32_t count = profile_frame_count(profile);
    struct verdicts verdicts = {filter, alloc_zeroed(filter->count + 1, count), count};
    char *service = alloc_format("[service %s]", filter->service ? filter->service : "");
    for (uint32_t i = 0; i < count; i++) {
        const char *text = profile_frame_text(profile, i);
        for (size_t row = 0; row <= filter->count; row++)
            verdicts.of_frames[row * count + i] =
                row < filter->count ? matches(filter->rules[row], text) : !strcmp(text, service);
    }
    struct profile *kept = copy_filtered(profile, drop_unless_passing, &verdicts);
    free(service);
    free(verdicts.of_frames);
    return kept;
}
