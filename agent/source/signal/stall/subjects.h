/* The processes whose blocked stacks are read for --stall. */
#pragma once

#include "agent/source/signal/record_reader.h"

struct subjects {
    struct session *session;
    struct id_map processes; /* by the program's number in records */
    unsigned prepared;
};

void subjects_init(struct subjects *subjects, struct session *session);

/* Ready for a walk; or NULL, with a warning if it is not ours to read. */
struct process *subjects_open(struct subjects *subjects, const struct joined_program *joined);

/* The first look into a runtime takes long enough to miss a stall. So this takes it early, for the
 * first few programs. */
void subjects_prepare(struct subjects *subjects, const struct joined_program *joined);

/* Closes those that the reader has forgotten. */
void subjects_sweep(struct subjects *subjects, const struct record_reader *reader);
void subjects_free(struct subjects *subjects);
