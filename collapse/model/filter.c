#include "collapse/model/filter.h"

#include "collapse/base/alloc.h"
#include "collapse/base/buffer.h"
#include "collapse/model/awaited.h"
#include "collapse/model/copy.h"
#include "collapse/model/idle.h"
#include "collapse/model/weight.h"

#include <regex.h>
#include <stdlib.h>
#include <string.h>

struct filter_rule {
    enum filter_action action;
    struct buffer texts; /* the pattern's alternatives, each with its NUL */
    regex_t expression;
    bool has_expression;
};

/* As an expression, `[gc]` would match nearly every frame. */
static bool is_bracketed_name(const char *pattern)
{
    return pattern[0] == '[' && strcspn(pattern, "]") + 1 == strlen(pattern);
}

/* Up to the first | that is outside all brackets and parentheses. */
static size_t alternative_size(const char *pattern)
{
    size_t size = 0;
    for (unsigned depth = 0; pattern[size] && (depth || pattern[size] != '|'); size++) {
        const char *end = pattern[size] == '[' ? strchr(pattern + size, ']') : NULL;
        if (end)
            size = (size_t)(end - pattern);
        else if (pattern[size] == '\\' && pattern[size + 1])
            size++;
        else if (pattern[size] == '(')
            depth++;
        else if (pattern[size] == ')' && depth)
            depth--;
    }
    return size;
}

/* Returns the alternatives that serve as an expression, each after a |. The caller frees them. */
static char *split(const char *pattern, struct buffer *texts)
{
    struct buffer expression = {0};
    for (bool has_more = true; has_more;) {
        size_t size = alternative_size(pattern);
        buffer_append(texts, pattern, size);
        const char *text = texts->bytes + texts->size - size;
        if (!is_bracketed_name(text)) {
            buffer_append_text(&expression, "|");
            buffer_append_text(&expression, text);
        }
        buffer_append(texts, "", 1);
        has_more = pattern[size];
        pattern += size + has_more;
    }
    return expression.bytes;
}

bool filter_add(struct filter *filter, enum filter_action action, const char *pattern,
                struct error *error)
{
    struct filter_rule *rule = alloc_zeroed(1, sizeof *rule);
    char *expression = split(pattern, &rule->texts);
    rule->action = action;
    rule->has_expression = expression != NULL;
    int failure =
        expression ? regcomp(&rule->expression, expression + 1, REG_EXTENDED | REG_NOSUB) : 0;
    free(expression);
    if (failure) {
        char cause[128];
        regerror(failure, &rule->expression, cause, sizeof cause);
        free(rule->texts.bytes);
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
        if (filter->rules[i]->has_expression)
            regfree(&filter->rules[i]->expression);
        free(filter->rules[i]->texts.bytes);
        free(filter->rules[i]);
    }
    free(filter->rules);
}

static bool matches(const struct filter_rule *rule, const char *text)
{
    for (size_t at = 0; at < rule->texts.size; at += strlen(rule->texts.bytes + at) + 1)
        if (strstr(text, rule->texts.bytes + at))
            return true;
    return rule->has_expression && regexec(&rule->expression, text, 0, NULL, 0) == 0;
}

/* A row of verdicts, one for each frame, for each rule. */
struct verdicts {
    const struct filter *filter;
    bool *of_frames;
    size_t frame_count;
    struct idle *idle; /* NULL unless idle waits are hidden */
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
    if (verdicts->idle && idle_is_wait(verdicts->idle, stack))
        *stack = COPY_DROPPED;
    for (size_t i = 0; i < filter->count; i++)
        if (any_frame(verdicts, i, stack) == (filter->rules[i]->action == FILTER_IGNORE))
            *stack = COPY_DROPPED;
}

static struct profile *keep_passing(const struct filter *filter, const struct profile *profile)
{
    uint32_t count = profile_frame_count(profile);
    struct verdicts verdicts = {filter, alloc_zeroed(filter->count, count), count,
                                filter->hides_idle ? idle_new(profile) : NULL};
    for (size_t row = 0; row < filter->count; row++)
        for (uint32_t i = 0; i < count; i++)
            verdicts.of_frames[row * count + i] =
                matches(filter->rules[row], profile_frame_text(profile, i));
    struct profile *kept = copy_filtered(profile, drop_unless_passing, &verdicts);
    if (verdicts.idle)
        idle_free(verdicts.idle);
    free(verdicts.of_frames);
    return kept;
}

char *filter_idle_remark(const struct profile *profile)
{
    if (!idle_applies(profile))
        return alloc_format("--no-idle leaves nothing out of %s; it is for --mode offcpu and wall.",
                            weight_name(profile).text);
    uint64_t total = idle_total(profile);
    return alloc_format("Idle waits are left out: %s, or %.1f%% of all.",
                        weight_rounded(profile, total).text, weight_percent(profile, total));
}

struct profile *filter_apply(const struct filter *filter, const struct profile *profile)
{
    struct profile *kept = keep_passing(filter, profile);
    char *remark = filter->hides_idle ? filter_idle_remark(profile) : NULL;
    if (remark)
        profile_comment(kept, remark);
    free(remark);
    return kept;
}

struct profile *filter_without_idle(const struct profile *profile)
{
    struct profile *kept = keep_passing(&(struct filter){.hides_idle = true}, profile);
    profile_comment(kept, "Idle waits are left out.");
    return kept;
}

size_t filter_telling_depth(const struct profile *profile, const struct profile_stack *stack)
{
    if (awaited_applies(profile))
        return awaited_depth(profile, stack);
    for (size_t depth = weight_unit(profile) == UNIT_SAMPLES ? 0 : stack->depth; depth; depth--) {
        const struct profile_frame *frame = profile_frame(profile, stack->frames[depth - 1]);
        if ((frame->kind == PROFILE_LUA || frame->kind == PROFILE_PERL) && frame->file[0])
            return depth;
    }
    return stack->depth;
}

bool filter_takes_whole(const struct filter *filter, const struct profile *profile)
{
    for (size_t row = 0; row < filter->count; row++) {
        bool has_match = false;
        for (uint32_t i = 0; !has_match && i < profile_frame_count(profile); i++)
            has_match = matches(filter->rules[row], profile_frame_text(profile, i));
        if (has_match == (filter->rules[row]->action == FILTER_IGNORE))
            return false;
    }
    return true;
}

bool filter_has_script(const struct profile *profile)
{
    return profile_has_kind(profile, PROFILE_LUA) || profile_has_kind(profile, PROFILE_PERL);
}

/* Some markers come from the walk of one kind of frame, and go with it. */
bool filter_keeps_frame(const struct profile_frame *frame, bool keeps_script)
{
    static const char *const script_markers[] = {"[coroutine]", "[tail call]", "[gc]",
                                                 "[jit compiler]", "[compile]"};
    if (keeps_script)
        return frame->kind != PROFILE_NATIVE && strcmp(frame->name, "[unwind failed]") != 0;
    for (size_t i = 0; i < sizeof script_markers / sizeof *script_markers; i++)
        if (strcmp(frame->name, script_markers[i]) == 0)
            return false;
    return frame->kind != PROFILE_LUA && frame->kind != PROFILE_PERL;
}

struct thinning {
    bool *keeps; /* each frame */
    struct buffer frames;
};

static void thin_stack(struct profile_stack *stack, void *context)
{
    struct thinning *thinning = context;
    thinning->frames.size = 0;
    for (size_t i = 0; i < stack->depth; i++)
        if (thinning->keeps[stack->frames[i]])
            buffer_append(&thinning->frames, &stack->frames[i], sizeof *stack->frames);
    stack->frames = (const uint32_t *)thinning->frames.bytes;
    stack->depth = thinning->frames.size / sizeof *stack->frames;
}

struct profile *filter_frames(const struct profile *profile, bool keeps_script)
{
    struct thinning thinning = {.keeps = alloc_zeroed(profile_frame_count(profile), sizeof(bool))};
    for (uint32_t i = 0; i < profile_frame_count(profile); i++)
        thinning.keeps[i] = filter_keeps_frame(profile_frame(profile, i), keeps_script);
    struct profile *copy = copy_profile(profile, thin_stack, &thinning);
    free(thinning.keeps);
    free(thinning.frames.bytes);
    return copy;
}
