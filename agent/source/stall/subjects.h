/* The processes whose blocked stacks are read for --stall. */
#pragma once

#include "agent/session/id_map.h"
#include "agent/session/session.h"
#include "agent/source/stall/programs.h"

struct subjects {
    struct session *session;
    const struct programs *programs;
    struct id_map processes; /* by the program's number */
    unsigned prepared;
};

void subjects_init(struct subjects *subjects, struct session *session,
                   const struct programs *programs);

/* Of a program that is known. Ready for a walk; or NULL, with a warning if it is not ours to read.
 */
struct process *subjects_open(struct subjects *subjects, uint64_t id);

/* The first look into a runtime takes long enough to miss a stall. So this takes it early, for the
 * first few programs. */
void subjects_prepare(struct subjects *subjects, uint64_t id);

/* Closes those that are forgotten. */
void subjects_sweep(struct subjects *subjects);
void subjects_free(struct subjects *subjects);
