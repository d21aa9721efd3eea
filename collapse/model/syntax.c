#include "collapse/model/syntax.h"

#include "collapse/base/text.h"

#include <ctype.h>
#include <stdint.h>
#include <string.h>

enum {
    MAX_COUNT_SIZE = 64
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

/* Reads digits with at most one point. Returns how many bytes those were; 0 without a digit. */
static size_t parse_digits(struct span text, struct syntax_number *number)
{
    bool seen_point = false;
    size_t at = 0;
    *number = (struct syntax_number){0};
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

bool syntax_parse_count(struct span text, struct syntax_number *number)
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

bool syntax_is_count(struct span text)
{
    struct syntax_number number;
    return syntax_parse_count(text, &number);
}

bool syntax_is_banner(struct span line)
{
    for (size_t i = 0; i < sizeof banners / sizeof *banners; i++)
        if (span_starts_with(line, banners[i]))
            return true;
    return false;
}

bool syntax_is_prose(struct span line)
{
    struct span rest, word;
    if (!span_split(line, &rest, &word) || !span_split(rest, &rest, &word))
        return false;
    return !strchr("@[<-", line.bytes[0]) && !span_starts_with(line, "0x") &&
           !span_contains(line, "::") && !span_contains(line, "operator") &&
           !strchr(")]", line.bytes[line.size - 1]);
}

bool syntax_is_pattern(const char *name)
{
    return text_starts_with(name, SYNTAX_PATTERN) && text_ends_with(name, "]");
}
