#include "collapse/read/lines.h"

#include "collapse/base/alloc.h"
#include "collapse/base/table.h"
#include "collapse/base/text.h"
#include "collapse/model/weight.h"
#include "collapse/read/names.h"
#include "collapse/read/read.h"

#include <stdlib.h>

enum {
    MAX_SKIPPED = 200,
    MAX_QUOTED = 60,
};

void lines_begin(struct lines *lines, struct input *input, struct profile *profile)
{
    *lines = (struct lines){
        .input = input,
        .profile = profile,
        .known = {table_new(sizeof(uint32_t)), table_new(sizeof(uint32_t))},
    };
}

void lines_end(struct lines *lines)
{
    table_free(lines->known[0]);
    table_free(lines->known[1]);
    free(lines->frames);
}

bool lines_skip(struct lines *lines)
{
    if (lines->skipped++ == 0)
        lines->first_skipped = lines->input->line_number;
    return lines->skipped <= MAX_SKIPPED || lines->skips_malformed ||
           input_fail(lines->input, "no stack up to here: this is not a folded, bt or pprof file");
}

bool lines_fail(struct lines *lines, const char *cause, struct span text)
{
    char *shown = text_printable(text.bytes, text.size < MAX_QUOTED ? text.size : MAX_QUOTED);
    input_fail(lines->input, "%s: '%s%s'", cause, shown, text.size > MAX_QUOTED ? "..." : "");
    free(shown);
    return false;
}

bool lines_malformed(struct lines *lines, unsigned long count, const char *cause, struct span text)
{
    if (!lines->skips_malformed) {
        struct error *error = lines->input->error;
        lines_fail(lines, cause, text);
        return error_set(error, "%s; --" READ_SKIP_OPTION " skips such lines and counts them",
                         error->text);
    }
    if (!lines->malformed)
        lines->first_malformed = lines->input->line_number;
    lines->malformed += count;
    return true;
}

bool lines_check_depth(struct lines *lines, size_t depth)
{
    return depth <= READ_MAX_DEPTH ||
           input_fail(lines->input, "the stack is deeper than the limit of %d frames",
                      READ_MAX_DEPTH);
}

bool lines_push(struct lines *lines, struct span text)
{
    if (!lines_check_depth(lines, lines->depth + 1))
        return false;
    bool is_root = lines->depth == 0, added;
    struct table *known = lines->known[is_root];
    uint32_t *number = table_value(known, table_add(known, text.bytes, text.size, &added));
    if (added) {
        text = span_trimmed(text);
        *number = names_intern(lines->profile, text.bytes, text.size, is_root);
    }
    lines->frames = alloc_grow(lines->frames, &lines->capacity, lines->depth + 1, sizeof *number);
    lines->frames[lines->depth++] = *number;
    return true;
}

/* Rounds to READ_MAX_DECIMALS, and drops the zeros at the end of a fraction. */
static void normalise(struct syntax_number *number)
{
    for (; number->exponent < -READ_MAX_DECIMALS; number->exponent++)
        number->digits =
            (number->digits + (number->exponent == -READ_MAX_DECIMALS - 1 ? 5 : 0)) / 10;
    for (; number->exponent < 0 && number->digits % 10 == 0; number->exponent++)
        number->digits /= 10;
}

bool lines_finish_stack(struct lines *lines, struct span count)
{
    struct syntax_number number = {0};
    syntax_parse_count(count, &number);
    normalise(&number);
    bool fits = number.exponent >= 0 || weight_refine(lines->profile, (unsigned)-number.exponent);
    int scale = number.exponent + (int)profile_header(lines->profile)->decimals;
    for (; scale > 0 && number.digits <= WEIGHT_MAX; scale--)
        number.digits *= 10;
    if (!fits || number.digits > WEIGHT_MAX - profile_total(lines->profile))
        return lines_fail(lines, "the counts add up to more than 63 bits can hold", count);
    profile_add(lines->profile, &(struct profile_stack){.frames = lines->frames,
                                                        .depth = lines->depth,
                                                        .weight = (uint64_t)number.digits});
    lines->depth = 0;
    lines->stacks++;
    return true;
}
