/* An output file that appears whole or not at all. */
#pragma once

#include "collapse/base/error.h"

#include <stdio.h>

struct output {
    FILE *file;
    char *buffer;
    const char *path;
    const char *owner;        /* whose mark the file gets, or NULL */
    char *target, *temporary; /* NULL when writing in place */
};

/* "-" is standard output. `path` must outlive the output. */
bool output_open(struct output *output, const char *path, struct error *error);

/* The same for a file that gets the mark of an owner, as mark.h says; unless that is NULL. */
bool output_open_owned(struct output *output, const char *path, const char *owner,
                       struct error *error);

/* Puts the file in its place, unless any write to it failed. */
bool output_close(struct output *output, struct error *error);
