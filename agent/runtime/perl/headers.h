/* Finding the headers that a perl was built from, without running it: the file may be any program
 * that embeds one. */
#pragma once

#include "agent/observe/file_facts.h"

enum {
    PERL_MAX_DEFINES = 64
};

struct perl_headers {
    char *directory;                 /* holds perl.h */
    char *defines[PERL_MAX_DEFINES]; /* the -D and -U options of its build */
    size_t define_count;
};

/* Offers `accept` each set of headers of that version, until it returns true. Changes the working
 * directory. */
bool perl_headers_search(const struct module_file *file, uint32_t version,
                         bool (*accept)(const struct perl_headers *headers, void *context),
                         void *context);
