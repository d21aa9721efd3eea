/* What sources give a session, on its way through the filters and the selection to the sinks. */
#pragma once

#include "agent/session/session.h"

/* The sample is in a union sample_buffer, and may be changed. --max refuses only CPU samples: waits
 * come as sums, and the stacks that came last would be shortchanged. */
void samples_add(struct session *session, struct program *program, struct sample *sample);

/* The next sample of that weight repeats a stack that already has `earlier_weight`, and so tells
 * less than a new one would. */
void samples_note_repeat(struct session *session, uint64_t weight, uint64_t earlier_weight);

/* Adds CPU time of a process as [not sampled]. `when` is on the clock of clock_now. */
void samples_add_unsampled(struct session *session, pid_t pid, const char *name,
                           enum unsampled_cause cause, uint64_t weight, struct time_range when);

void samples_add_call(struct session *session, struct program *program, const struct call *call);

void samples_add_heap(struct session *session, struct program *program,
                      const struct heap_record *record, bool may_read);

void samples_add_jit(struct session *session, struct program *program,
                     const struct jit_record *record);

/* Returns whether -L and --where let it through. */
bool samples_add_stall(struct session *session, const struct stall *stall,
                       const struct profile *frames, bool is_news);

/* Whether -L, -C and --where let it through. */
bool samples_are_selected(const struct options *options, const struct program *program,
                          const struct sample *sample);

/* How many --max still allows. */
uint64_t samples_left(const struct session *session);
