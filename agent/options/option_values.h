/* The types of option's values: how each is read, and stored in struct options. */
#pragma once

#include "agent/options/options.h"

struct option_field {
    size_t offset, size; /* a size of 0 is no field */
};

/* One use of an option. */
struct option_use {
    const struct option_value *type;
    const char *spelling; /* for errors */
    const char *text;
    unsigned taker;
    struct options *options;
};

typedef bool option_reader(const struct option_use *use, struct error *error);

struct option_value {
    option_reader *read;
    struct option_field field;
    uint64_t low, high;                /* of a number; `low` of seconds is in nanoseconds */
    const char *const *words;          /* ends with NULL */
    const char *(*word)(size_t index); /* for words that another table has */
};

option_reader option_read_text, option_read_number, option_read_seconds, option_read_bytes;
option_reader option_read_word; /* stores its place */
option_reader option_read_mode, option_read_format, option_read_signal, option_read_label;
option_reader option_read_by, option_read_where, option_read_focus, option_read_ignore;
option_reader option_read_keep, option_read_from, option_read_to;
option_reader option_refuse_count;

/* Into a field that is a number, an enum or a bool. */
void option_store(struct options *options, struct option_field field, uint64_t number);

/* Each of its words in turn, and then NULL. */
const char *option_word(const struct option_value *type, size_t index);

/* With `last` before the last one. The caller frees it. */
char *option_join_words(const struct option_value *type, const char *between, const char *last);
