/* Taking an image of a running process, without harm to it.
 *
 * One of its threads is made to fork, and the child is copied while the process runs on. Where that
 * is not safe, all its threads are stopped for the copying. */
#pragma once

#include "agent/heap/image/image.h"
#include "agent/observe/process.h"

struct taking {
    struct process *process;
    void (*progress)(const char *text); /* optional. Never called while a thread is stopped */

    /* The results. */
    struct image image;
    uint64_t pause_ns;       /* the longest */
    struct error not_forked; /* why the process was stopped instead; or "" */
    pid_t zombie;            /* a child that it could not be made to collect; or 0 */

    uint64_t size; /* private */
};

/* Refuses, with the figures, if the memory for the image and its analysis is not there. */
bool take_image(struct taking *taking, struct error *error);

/* The two ways. */
bool take_by_fork(struct taking *taking, struct error *reason);
bool take_by_stop(struct taking *taking, struct error *error);
