#include "preload/walk/perl/pattern.h"

#include "preload/walk/pattern.h"
#include "preload/walk/perl/native.h"

#include <string.h>

enum {
    /* From an op's type. agent/runtime/perl/probe.h checks these. */
    OP_FIRST = 8,
    OP_OTHER = 16,
    OP_PATTERN = 24,

    FIRST_WITH_SPLIT_PATTERN = 26, /* before, the first operand of a split has it */
    FIRST_WITH_TEXT_IN_HEAD = 28,  /* before, its address is where a string's capacity is */
    PREFIX_MAX_SIZE = 16,
    STANDARD_FLAGS = 5, /* a prefix that has them all needs no `^` */
    FRAME_WORDS = 96,
};

static __attribute__((cold)) uint32_t find_matcher(const struct perl_view *view, uint32_t at)
{
    const struct walk *walk = view->walk;
    for (uint32_t frame = at < walk->native_count ? at : walk->native_count; frame--;)
        if (walk->native[frame].function == view->module->base + view->facts->matcher)
            return frame;
    return PERL_NO_FRAME;
}

static bool follow(const struct perl_view *view, uint64_t *op, uint32_t field, enum perl_op wanted)
{
    uint32_t type;
    return perl_read_pointer(view, *op + view->layout->op_type + field, op) &&
           perl_read_op_type(view, *op, &type) && view->facts->ops[type] == wanted;
}

/* Threads share their ops, so each interpreter has the patterns in an array. */
static bool read_compiled(const struct perl_view *view, uint64_t op, enum perl_op kind,
                          uint64_t *compiled)
{
    const struct perl_layout *layout = view->layout;
    uint64_t array;
    if (kind == PERL_OP_MATCH_AGAIN && !follow(view, &op, OP_OTHER, PERL_OP_MATCH))
        return false;
    if (kind == PERL_OP_SPLIT && layout->version < FIRST_WITH_SPLIT_PATTERN &&
        !follow(view, &op, OP_FIRST, PERL_OP_OPERAND))
        return false;
    if (!perl_read_pointer(view, op + layout->op_type + OP_PATTERN, compiled))
        return false;
    return !(layout->options & PERL_ITHREADS) ||
           (perl_read_pointer(view, view->interpreter + layout->pl_regex_pad, &array) &&
            perl_read_pointer(view, array + *compiled * sizeof array, compiled));
}

/* Whether a native frame has the value, or its body, in a register or a slot. */
static bool is_held(const struct perl_view *view, uint32_t at, uint64_t value, uint64_t body)
{
    const struct native_frame *frame = &view->walk->native[at];
    uint64_t words[SAVED_COUNT + FRAME_WORDS], size = native_size(view->walk, frame);
    size_t count = size / sizeof *words < FRAME_WORDS ? size / sizeof *words : FRAME_WORDS;
    if (!count || !memory_read(view->memory, frame->sp, words, count * sizeof *words))
        return false;
    for (unsigned i = 0; i < SAVED_COUNT; i++)
        words[count++] = native_saved(view->walk, frame, i);
    while (count--)
        if (words[count] == value || words[count] == body)
            return true;
    return false;
}

/* Code in a replacement or in a pattern may have run the same op with another pattern, while the
 * first goes on. Perl sets PL_reg_curpm once it has run any pattern with code. */
static bool is_running(const struct perl_view *view, enum perl_op kind, uint32_t at, uint64_t value,
                       uint64_t body)
{
    uint32_t matcher = find_matcher(view, at);
    uint64_t has_run_code;
    if (kind != PERL_OP_MATCH_AGAIN && PERL_READ(view, reg_curpm, &has_run_code) && !has_run_code)
        return true;
    return (matcher != PERL_NO_FRAME && is_held(view, matcher, value, body)) ||
           (kind != PERL_OP_MATCH_AGAIN && at < view->walk->native_count &&
            is_held(view, at, value, body));
}

/* Perl keeps a pattern as it prints one: `(?^i:PATTERN)`. Another engine may not. */
static bool unwrap(const struct perl_view *view, struct pattern *pattern)
{
    char prefix[PREFIX_MAX_SIZE], last;
    size_t size = pattern->size < sizeof prefix ? pattern->size : sizeof prefix;
    if (size < strlen("(?^:)") || !memory_read(view->memory, pattern->text, prefix, size) ||
        !memory_read(view->memory, pattern->text + pattern->size - 1, &last, 1))
        return false;
    const char *colon = memchr(prefix, ':', size);
    if (!colon || last != ')' || memcmp(prefix, "(?", 2) != 0 ||
        (prefix[2] != '^' && colon < prefix + 2 + STANDARD_FLAGS))
        return false;
    size = (size_t)(colon + 1 - prefix);
    *pattern = (struct pattern){pattern->text + size, pattern->size - size - 1};
    return true;
}

static __attribute__((cold, noinline)) bool find_pattern(const struct perl_view *view, uint64_t op,
                                                         enum perl_op kind, uint32_t at,
                                                         struct pattern *pattern)
{
    const struct perl_layout *layout = view->layout;
    struct perl_sv head;
    struct perl_block body;
    uint64_t compiled;
    if (!read_compiled(view, op, kind, &compiled) || !perl_read_sv(view, compiled, &head) ||
        perl_sv_type(&head) != layout->sv_type_regexp ||
        !perl_block_read(view, head.body, layout->regexp_original + sizeof compiled, &body) ||
        !is_running(view, kind, at, compiled, head.body))
        return false;
    pattern->size = perl_block_u64(&body, layout->string_length);
    pattern->text = layout->version < FIRST_WITH_TEXT_IN_HEAD
                        ? perl_block_u64(&body, layout->string_capacity)
                        : head.value;
    /* An empty one stands for the last that has matched, unless it is a copy of a qr// object. */
    return unwrap(view, pattern) && (pattern->size || kind == PERL_OP_SPLIT ||
                                     perl_block_u64(&body, layout->regexp_original));
}

void perl_add_pattern(const struct perl_view *view, uint64_t op, enum perl_op kind, uint32_t at)
{
    struct pattern pattern;
    if (kind == PERL_OP_MATCH_AGAIN && find_matcher(view, at) == PERL_NO_FRAME)
        return; /* it is putting the replacement in */
    if (pattern_is_wanted(view->walk) && find_pattern(view, op, kind, at, &pattern))
        pattern_add(view->walk, pattern, at);
}
