#include "agent/symbols/lua/outline.h"

#include "collapse/base/alloc.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define KEYWORD "function"

enum {
    MAX_NESTING = 256 /* more than Lua allows */
};

struct scanner {
    struct outline *outline;
    size_t capacity;
    const char *line;
    uint32_t number, depth;
    size_t blocks[MAX_NESTING]; /* one more than a function's index; 0 for another block */
};

bool outline_is_in_word(char letter)
{
    return isalnum((unsigned char)letter) || letter == '_' || letter & 0x80;
}

static bool is_in_name(char letter)
{
    return outline_is_in_word(letter) || letter == '.' || letter == ':';
}

static const char *back_over_blanks(const char *line, const char *at)
{
    while (at > line && isblank((unsigned char)at[-1]))
        at--;
    return at;
}

/* In `a, b = function` the function is not b's; in `{a = 1, b = function` it is. */
static bool is_later_target(const char *line, const char *start)
{
    const char *before = back_over_blanks(line, start);
    size_t size = (size_t)(before - line);
    return size && before[-1] == ',' && !memchr(line, '=', size) && !memchr(line, '{', size);
}

/* What `NAME = function` or `["NAME"] = function` assigns to. */
static size_t assigned_name(const char *line, const char *keyword, const char **name)
{
    const char *end = back_over_blanks(line, keyword);
    if (end == line || end[-1] != '=')
        return 0;
    const char *start = end = back_over_blanks(line, end - 1);
    if (end - line > 3 && end[-1] == ']' && (end[-2] == '"' || end[-2] == '\'')) {
        start = memrchr(line, end[-2], (size_t)(end - 2 - line));
        if (!start || start == line || start[-1] != '[')
            return 0;
        *name = start + 1;
        return (size_t)(end - 2 - *name);
    }
    while (start > line && is_in_name(start[-1]))
        start--;
    if (is_later_target(line, start))
        return 0;
    *name = start + (*start == '.');
    return (size_t)(end - *name);
}

static bool follows_local(const char *line, const char *at)
{
    size_t size = strlen("local");
    at = back_over_blanks(line, at);
    return (size_t)(at - line) >= size && memcmp(at - size, "local", size) == 0;
}

static void find_name(const char *line, const char *keyword, struct outline_function *function)
{
    const char *name = keyword + strlen(KEYWORD);
    name += strspn(name, " \t");
    size_t size = 0;
    while (is_in_name(name[size]))
        size++;
    function->is_unclear = !size && *name != '(';
    function->is_local = follows_local(line, keyword);
    if (!size && !function->is_unclear && (size = assigned_name(line, keyword, &name)))
        function->is_local = follows_local(line, name);
    function->name = name;
    function->name_size = size;
    const char *field = name + size;
    while (field > name && (name[size] == '"' || name[size] == '\'' || !strchr(".:", field[-1])))
        field--;
    function->table_size = (size_t)(field - name);
}

/* The end of a [==[ long bracket ]==] that opens at `at`, or NULL if none does. */
static const char *end_of_long_bracket(const char *at)
{
    size_t level = *at == '[' ? strspn(at + 1, "=") : 0;
    if (*at != '[' || at[level + 1] != '[')
        return NULL;
    for (at += level + 2; *(at = strchrnul(at, ']')); at++)
        if (strspn(at + 1, "=") == level && at[level + 1] == ']')
            return at + level + 2;
    return at;
}

static const char *end_of_token(const char *at)
{
    bool is_comment = at[0] == '-' && at[1] == '-';
    const char *end = end_of_long_bracket(is_comment ? at + 2 : at);
    if (end)
        return end;
    if (is_comment)
        return at + strcspn(at, "\r\n");
    if (*at == '"' || *at == '\'') {
        for (end = at + 1; *end && *end != *at; end++)
            end += end[0] == '\\' && end[1];
        return *end ? end + 1 : end;
    }
    for (end = at; outline_is_in_word(*end);)
        end++;
    return end == at ? at + 1 : end;
}

static bool is_token(const char *at, const char *end, const char *word)
{
    return *at == *word && (size_t)(end - at) == strlen(word) &&
           memcmp(at, word, strlen(word)) == 0;
}

static void take_token(struct scanner *scanner, const char *at, const char *end)
{
    struct outline *outline = scanner->outline;
    bool is_function = is_token(at, end, KEYWORD);
    if (is_function) {
        outline->functions = alloc_grow(outline->functions, &scanner->capacity, outline->count + 1,
                                        sizeof *outline->functions);
        struct outline_function *function = &outline->functions[outline->count++];
        *function =
            (struct outline_function){.first_line = scanner->number, .start = at, .end = at};
        /* In minified code, looking back along the line for each function would take for ever. */
        if (outline->count > 1 && function[-1].first_line == scanner->number)
            function->is_unclear = function[-1].is_unclear = true;
        else
            find_name(scanner->line, at, function);
    }
    if (is_function || is_token(at, end, "do") || is_token(at, end, "if")) {
        scanner->blocks[scanner->depth++ % MAX_NESTING] = is_function ? outline->count : 0;
    } else if (is_token(at, end, "end") && scanner->depth) {
        size_t block = scanner->blocks[--scanner->depth % MAX_NESTING];
        if (block) {
            outline->functions[block - 1].last_line = scanner->number;
            outline->functions[block - 1].end = end;
        }
    }
}

void outline_scan(struct outline *outline, char *text)
{
    *outline = (struct outline){.text = text};
    if (strncmp(text, "\xef\xbb\xbf", 3) == 0)
        text += 3;
    struct scanner scanner = {.outline = outline, .line = text, .number = 1};
    for (const char *at = *text == '#' ? strchrnul(text, '\n') : text; *at;) {
        const char *end = end_of_token(at);
        take_token(&scanner, at, end);
        /* Like Lua, takes CR, LF, CR LF and LF CR for one line end each. */
        for (; at < end; at++) {
            if (*at != '\n' && *at != '\r')
                continue;
            at += at[1] == '\n' + '\r' - *at;
            scanner.line = at + 1;
            scanner.number++;
        }
    }
}

void outline_release(struct outline *outline)
{
    free(outline->text);
    free(outline->functions);
    *outline = (struct outline){0};
}

static int by_line(const void *line, const void *function)
{
    uint32_t wanted = *(const uint32_t *)line;
    uint32_t found = ((const struct outline_function *)function)->first_line;
    return (wanted > found) - (wanted < found);
}

const struct outline_function *outline_at(const struct outline *outline, uint32_t line)
{
    return outline->count ? bsearch(&line, outline->functions, outline->count,
                                    sizeof *outline->functions, by_line)
                          : NULL;
}
