/* Records from the rings, which any profiled process may have corrupted, on their way into a
 * session. */
#pragma once

#include "agent/session/session.h"
#include "agent/source/signal/join_server.h"
#include "agent/source/stall/watch.h"

struct record_reader;

/* `see`, unless NULL, gets each sample before the session does. */
struct record_reader *record_reader_new(struct session *session, struct join_server *server,
                                        sample_filter *see, void *context);
void record_reader_free(struct record_reader *reader);

/* Makes a watch for --stall, and from now on gives it the samples and records. The caller frees it
 * just before the reader. */
struct stall_watch *record_reader_watch_stalls(struct record_reader *reader);

/* Adds to the session all that was written before the call. */
void record_reader_take(struct record_reader *reader);

/* Forgets processes that have ended, and frees any ring that one was killed in. About once a
 * second, after record_reader_take. */
void record_reader_sweep(struct record_reader *reader);
