/* Single records of the library's, which any profiled process may have corrupted. Only their size
 * has been checked. */
#pragma once

#include "agent/session/session.h"
#include "agent/source/signal/joined_programs.h"

enum {
    RECORDS_MAX_MODULES = 1 << 14
};

/* The text after a record's fixed part; NULL if the record is too short for either. */
const char *records_text_after(const struct record *record, size_t fixed);

/* The least size of a record that has a time; 0 for the others. */
size_t records_timed_size(const struct record *record);

/* Adds a RECORD_MODULE to the program. Gives its path, or NULL if it is damaged. */
const char *records_take_module(struct program *program, const struct record *record);

/* Takes a definition or a warning, and ignores any other. */
void records_take_text(struct session *session, struct program *program,
                       const struct record *record);

/* A copy in a union sample_buffer, with our id for its thread, until the next call. NULL if it is
 * damaged. */
struct sample *records_copy_sample(struct joined_program *joined, const struct sample *taken);
