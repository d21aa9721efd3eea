/* The functions that a Lua source defines, found without parsing it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Its pointers lead into the outline's text. */
struct outline_function {
    uint32_t first_line, last_line;
    const char *start, *end;
    const char *name;
    size_t name_size;  /* 0 if it is anonymous */
    size_t table_size; /* of "a.b:" in "a.b:c" */
    bool is_local;
    bool is_unclear; /* its line has several, or its name is on another line */
};

struct outline {
    char *text;
    struct outline_function *functions;
    size_t count;
};

/* Takes over the text, which is from malloc. */
void outline_scan(struct outline *outline, char *text);
void outline_release(struct outline *outline);

/* One that begins on that line, or NULL. */
const struct outline_function *outline_at(const struct outline *outline, uint32_t line);

bool outline_is_in_word(char letter);
