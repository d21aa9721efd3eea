#include "collapse/model/stalls.h"

#include "collapse/base/alloc.h"
#include "collapse/base/buffer.h"
#include "collapse/base/table.h"
#include "collapse/base/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define START "#stall "
#define WATCH "#stalls over_ms="
#define LEFT_OUT "left_out="

/* Nanoseconds beyond this are damage, and sums of them could overflow. */
#define MOST_NS (UINT64_C(1) << 62)

static const char *const state_words[STALL_STATES] = {"running", "blocked", "ready"};
static const char *const end_words[STALL_ENDS] = {"ended", "goes_on", "cut"};
static const char *const kind_words[] = {
    [PROFILE_NATIVE] = "native", [PROFILE_LUA] = "lua",       [PROFILE_PERL] = "perl",
    [PROFILE_KERNEL] = "kernel", [PROFILE_MARKER] = "marker", [PROFILE_ROOT] = "root"};

const char *stall_state_name(enum stall_state state)
{
    return state == STALL_READY ? "waiting for a CPU" : state_words[state];
}

static bool is_stall(const char *text)
{
    return text_starts_with(text, START);
}

bool stalls_is_comment(const char *text)
{
    return is_stall(text) || text_starts_with(text, WATCH);
}

/* The start tells it from another period's, with as many left out. */
void stalls_note_watch(struct profile *profile, uint32_t limit_ms, uint64_t left_out)
{
    char *text = left_out
                     ? alloc_format(WATCH "%" PRIu32 " " LEFT_OUT "%" PRIu64 " start_ns=%" PRIu64,
                                    limit_ms, left_out, profile_header(profile)->start_ns)
                     : alloc_format(WATCH "%" PRIu32, limit_ms);
    profile_comment(profile, text);
    free(text);
}

static void put_item(FILE *out, const char *word, const char *text)
{
    char *clean = text_clean(text, strlen(text));
    fprintf(out, ";%s %s", word, clean);
    free(clean);
}

/* Each frame comes once, before the first stack that has it. */
static void put_stack(FILE *out, const struct stall_stack *stack, const struct profile *frames,
                      struct table *known)
{
    for (size_t i = 0; i < stack->depth; i++) {
        const struct profile_frame *frame = profile_frame(frames, stack->frames[i]);
        bool is_new;
        table_add(known, &stack->frames[i], sizeof *stack->frames, &is_new);
        if (is_new)
            fprintf(out, ";frame %s %" PRIu32 " %" PRIu32 " %s;%s", kind_words[frame->kind],
                    frame->line, frame->start_line, frame->name, frame->file);
    }
    fprintf(out, ";stack %s %" PRIu64, state_words[stack->state], stack->time_ns);
    for (size_t i = 0; i < stack->depth; i++)
        fprintf(out, " %" PRIu32, table_find(known, &stack->frames[i], sizeof *stack->frames));
}

void stalls_add(struct profile *profile, const struct stall *stall, const struct profile *frames)
{
    char *text;
    size_t size;
    FILE *out = alloc_stream(&text, &size);
    fprintf(out, START "%s %" PRIu64 " %" PRIu64, end_words[stall->end], stall->start_ns,
            stall->duration_ns);
    for (size_t i = 0; i < STALL_STATES; i++)
        fprintf(out, " %" PRIu64, stall->in_state_ns[i]);
    put_item(out, "program", stall->program);
    put_item(out, "entry", stall->entry);
    for (size_t i = 0; i < stall->labels.count; i++) {
        const struct label *label = &stall->labels.items[i];
        if (!label->value || !*label->value)
            continue;
        put_item(out, "label", label->key);
        put_item(out, "is", label->value);
    }
    struct table *known = table_new(0);
    for (size_t i = 0; i < stall->stack_count; i++)
        put_stack(out, &stall->stacks[i], frames, known);
    table_free(known);
    fclose(out);
    profile_comment(profile, text);
    free(text);
}

struct parser {
    struct stalls *stalls;
    char *rest; /* the items to come, or NULL */
    struct buffer labels, stacks;
    struct buffer frames; /* their numbers in stalls->frames */
};

static const void *store(struct stalls *stalls, const void *bytes, size_t size)
{
    return table_key(stalls->storage, table_add(stalls->storage, size ? bytes : "", size, NULL),
                     NULL);
}

/* Each of these passes what it reads, and a space after it. */

static bool take_word(char **text, const char *word)
{
    size_t size = strlen(word);
    bool is_there = text_starts_with(*text, word) && (*text)[size] == ' ';
    *text += is_there ? size + 1 : 0;
    return is_there;
}

static bool take_choice(char **text, const char *const *words, size_t count, unsigned *choice)
{
    for (*choice = 0; *choice < count; ++*choice)
        if (take_word(text, words[*choice]))
            return true;
    return false;
}

static bool take_number(char **text, uint64_t most, uint64_t *number)
{
    char *start = *text;
    *number = strtoull(start, text, 10);
    bool is_good = *text != start && *number <= most;
    *text += **text == ' ';
    return is_good;
}

static bool take_frame(struct parser *parser, char *text)
{
    unsigned kind;
    uint64_t line, start_line;
    if (!take_choice(&text, kind_words, sizeof kind_words / sizeof *kind_words, &kind) ||
        !take_number(&text, UINT32_MAX, &line) || !take_number(&text, UINT32_MAX, &start_line) ||
        !parser->rest)
        return false;
    uint32_t number = profile_intern(parser->stalls->frames,
                                     &(struct profile_frame){kind, text, strsep(&parser->rest, ";"),
                                                             (uint32_t)line, (uint32_t)start_line});
    buffer_append(&parser->frames, &number, sizeof number);
    return true;
}

static bool take_stack(struct parser *parser, char *text)
{
    const uint32_t *known = (const void *)parser->frames.bytes;
    size_t known_count = parser->frames.size / sizeof *known;
    struct stall_stack stack = {0};
    struct buffer frames = {0};
    unsigned state;
    bool is_good = known_count && take_choice(&text, state_words, STALL_STATES, &state) &&
                   take_number(&text, MOST_NS, &stack.time_ns) && *text;
    for (uint64_t number; is_good && *text; stack.depth++)
        if ((is_good = take_number(&text, known_count - 1, &number)))
            buffer_append(&frames, &known[number], sizeof *known);
    if (is_good) {
        stack.state = state;
        stack.frames = store(parser->stalls, frames.bytes, frames.size);
        buffer_append(&parser->stacks, &stack, sizeof stack);
    }
    free(frames.bytes);
    return is_good;
}

static const char *store_text(struct parser *parser, const char *text)
{
    char *clean = text_clean(text, strlen(text));
    const char *stored = store(parser->stalls, clean, strlen(clean));
    free(clean);
    return stored;
}

static bool take_label(struct parser *parser, const char *key)
{
    char *value = strsep(&parser->rest, ";");
    if (!value || !take_word(&value, "is"))
        return false;
    struct label label = {store_text(parser, key), store_text(parser, value), NULL};
    buffer_append(&parser->labels, &label, sizeof label);
    return true;
}

/* An item of another kind may come from a later release. */
static bool take_item(struct parser *parser, char *text, struct stall *stall)
{
    if (take_word(&text, "frame"))
        return take_frame(parser, text);
    if (take_word(&text, "stack"))
        return take_stack(parser, text);
    if (take_word(&text, "label"))
        return take_label(parser, text);
    if (take_word(&text, "program"))
        stall->program = store_text(parser, text);
    else if (take_word(&text, "entry"))
        stall->entry = store_text(parser, text);
    return true;
}

static bool take_head(char *text, struct stall *stall)
{
    unsigned end;
    if (!take_choice(&text, end_words, STALL_ENDS, &end) ||
        !take_number(&text, MOST_NS, &stall->start_ns) ||
        !take_number(&text, MOST_NS, &stall->duration_ns))
        return false;
    stall->end = end;
    uint64_t left_ns = stall->duration_ns;
    for (size_t i = 0; i < STALL_STATES; left_ns -= stall->in_state_ns[i++])
        if (!take_number(&text, left_ns, &stall->in_state_ns[i]))
            return false;
    return true;
}

static bool parse(struct stalls *stalls, const char *comment, struct stall *stall)
{
    if (!is_stall(comment))
        return false;
    char *copy = alloc_string(comment + strlen(START));
    struct parser parser = {.stalls = stalls, .rest = copy};
    *stall = (struct stall){.program = "", .entry = ""};
    bool is_good = take_head(strsep(&parser.rest, ";"), stall);
    while (is_good && parser.rest)
        is_good = take_item(&parser, strsep(&parser.rest, ";"), stall);
    stall->labels = (struct labels){store(stalls, parser.labels.bytes, parser.labels.size),
                                    parser.labels.size / sizeof *stall->labels.items};
    stall->stacks = store(stalls, parser.stacks.bytes, parser.stacks.size);
    stall->stack_count = parser.stacks.size / sizeof *stall->stacks;
    free(parser.labels.bytes);
    free(parser.stacks.bytes);
    free(parser.frames.bytes);
    free(copy);
    return is_good;
}

static void take_watch(struct stalls *stalls, char *text)
{
    uint64_t number;
    if (!text_starts_with(text, WATCH))
        return;
    text += strlen(WATCH);
    if (take_number(&text, UINT32_MAX, &number) && number > stalls->limit_ms)
        stalls->limit_ms = (uint32_t)number;
    if (!text_starts_with(text, LEFT_OUT))
        return;
    text += strlen(LEFT_OUT);
    stalls->left_out += take_number(&text, UINT32_MAX, &number) ? number : 0;
}

static struct stalls *stalls_new(void)
{
    struct stalls *stalls = alloc_zeroed(1, sizeof *stalls);
    *stalls = (struct stalls){.frames = profile_new(), .storage = table_new(0)};
    return stalls;
}

static int by_length(const void *left_stall, const void *right_stall)
{
    const struct stall *left = left_stall, *right = right_stall;
    if (left->duration_ns != right->duration_ns)
        return left->duration_ns < right->duration_ns ? 1 : -1;
    return (left->start_ns > right->start_ns) - (left->start_ns < right->start_ns);
}

/* The telling that knows of its end, or else the longest. */
static bool is_later(const struct stall *stall, const struct stall *known)
{
    return known->end == STALL_GOES_ON &&
           (stall->end != STALL_GOES_ON || stall->duration_ns > known->duration_ns);
}

struct stalls *stalls_of(const struct profile *profile)
{
    struct stalls *stalls = stalls_new();
    struct table *seen = table_new(0);
    stalls->items = alloc_zeroed(profile_comment_count(profile) + 1, sizeof *stalls->items);
    for (uint32_t i = 0; i < profile_comment_count(profile); i++) {
        struct stall stall;
        take_watch(stalls, (char *)profile_comment_text(profile, i));
        if (!parse(stalls, profile_comment_text(profile, i), &stall))
            continue;
        uint64_t key[] = {stall.start_ns,
                          strtoull(labels_value(stall.labels, LABEL_TID), NULL, 10)};
        bool is_new;
        struct stall *known = &stalls->items[table_add(seen, key, sizeof key, &is_new)];
        if (is_new || is_later(&stall, known))
            *known = stall;
    }
    stalls->count = table_count(seen);
    qsort(stalls->items, stalls->count, sizeof *stalls->items, by_length);
    table_free(seen);
    return stalls;
}

void stalls_free(struct stalls *stalls)
{
    profile_free(stalls->frames);
    table_free(stalls->storage);
    free(stalls->items);
    free(stalls);
}

void stalls_filter(struct profile *profile,
                   bool (*is_wanted)(const struct stall *stall, const struct profile *frames,
                                     const void *context),
                   const void *context)
{
    struct stalls *stalls = stalls_of(profile);
    profile_drop_comments(profile, is_stall);
    for (size_t i = 0; i < stalls->count; i++)
        if (is_wanted(&stalls->items[i], stalls->frames, context))
            stalls_add(profile, &stalls->items[i], stalls->frames);
    stalls_free(stalls);
}

size_t stalls_keep_longest(struct profile *profile, size_t count)
{
    struct stalls *stalls = stalls_of(profile);
    size_t kept = 0;
    profile_drop_comments(profile, is_stall);
    for (; kept < stalls->count && kept < count; kept++)
        stalls_add(profile, &stalls->items[kept], stalls->frames);
    size_t dropped = stalls->count - kept;
    stalls_free(stalls);
    return dropped;
}
