/* Records from the rings, which any profiled process may have corrupted, on their way into a
 * session. */
#pragma once

#include "agent/session/session.h"
#include "agent/source/signal/joined_programs.h"

struct record_reader;

/* `see`, unless NULL, gets each sample before the session does. */
struct record_reader *record_reader_new(struct session *session, struct join_server *server,
                                        sample_filter *see, void *context);
void record_reader_free(struct record_reader *reader);

typedef void stall_taker(void *context, struct joined_program *joined,
                         const struct stall_record *record);

/* It gets each one after the samples that were taken during it, with the context of `see`. */
void record_reader_pass_stalls(struct record_reader *reader, stall_taker *take);

/* NULL if it is not known yet, or was forgotten. It holds until the next sweep. */
struct joined_program *record_reader_program(const struct record_reader *reader, uint64_t id);

/* Adds to the session all that was written before the call. */
void record_reader_take(struct record_reader *reader);

/* Forgets processes that have ended, and frees any ring that one was killed in. About once a
 * second, after record_reader_take. */
void record_reader_sweep(struct record_reader *reader);
