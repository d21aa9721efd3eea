#include "collapse/read/lines.h"

#include "collapse/base/alloc.h"
#include "collapse/base/table.h"
#include "collapse/base/text.h"
#include "collapse/model/weight.h"
#include "collapse/read/names.h"
#include "collapse/read/read.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_SKIPPED = 200,
    MAX_QUOTED = 60,
    MAX_COUNT_SIZE = 64,
};

/* From SystemTap and its scripts, the eBPF tools, and luasamp itself. */
static const char *const banners[] = {
    "#",           "WARNING: ",      "Warning: ",
    "warning: ",   "luasamp: ",      "Tracing ",
    "Sampling ",   "Start tracing ", "Found exact match ",
    "Attaching ",  "Profiling ",     "Please wait ",
    "Hit Ctrl-C ", "Pass 1: ",       "Pass 2: ",
    "Pass 3: ",    "Pass 4: ",       "Pass 5: ",
    "^C",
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

/* digits * 10^exponent */
struct number {
    __uint128_t digits;
    int exponent;
};

/* Reads digits with at most one point. Returns how many bytes those were; 0 without a digit. */
static size_t parse_digits(struct span text, struct number *number)
{
    bool seen_point = false;
    size_t at = 0;
    *number = (struct number){0};
    for (; at < text.size; at++) {
        if (text.bytes[at] == '.' && !seen_point) {
            seen_point = true;
        } else if (!isdigit((unsigned char)text.bytes[at])) {
            break;
        } else if (number->digits <= UINT64_MAX) {
            number->digits = number->digits * 10 + (unsigned)(text.bytes[at] - '0');
            number->exponent -= seen_point;
        } else {
            number->exponent += !seen_point;
        }
    }
    return at > seen_point ? at : 0;
}

static bool parse_number(struct span text, struct number *number)
{
    size_t at = text.size <= MAX_COUNT_SIZE ? parse_digits(text, number) : 0;
    if (at == 0 || at == text.size)
        return at != 0;
    /* awk prints large sums as 1.2e+07. */
    if (tolower((unsigned char)text.bytes[at++]) != 'e' || at == text.size)
        return false;
    bool negative = text.bytes[at] == '-';
    at += negative || text.bytes[at] == '+';
    if (at == text.size || text.size - at > 3)
        return false;
    int exponent = 0;
    for (; at < text.size && isdigit((unsigned char)text.bytes[at]); at++)
        exponent = exponent * 10 + (text.bytes[at] - '0');
    number->exponent += negative ? -exponent : exponent;
    return at == text.size;
}

bool lines_is_count(struct span text)
{
    struct number number;
    return parse_number(text, &number);
}

bool lines_split(struct span line, struct span *rest, struct span *last)
{
    size_t at = line.size;
    while (at > 0 && line.bytes[at - 1] != ' ' && line.bytes[at - 1] != '\t')
        at--;
    *last = (struct span){line.bytes + at, line.size - at};
    *rest = span_trimmed((struct span){line.bytes, at});
    return rest->size > 0;
}

bool lines_is_banner(struct span line)
{
    for (size_t i = 0; i < sizeof banners / sizeof *banners; i++)
        if (span_starts_with(line, banners[i]))
            return true;
    return false;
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
static void normalise(struct number *number)
{
    for (; number->exponent < -READ_MAX_DECIMALS; number->exponent++)
        number->digits =
            (number->digits + (number->exponent == -READ_MAX_DECIMALS - 1 ? 5 : 0)) / 10;
    for (; number->exponent < 0 && number->digits % 10 == 0; number->exponent++)
        number->digits /= 10;
}

bool lines_finish_stack(struct lines *lines, struct span count)
{
    struct number number = {0};
    parse_number(count, &number);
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
