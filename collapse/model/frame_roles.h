/* What a frame's name says about a wait beneath it, for idle.c. */
#pragma once

#include "collapse/model/profile.h"

enum frame_role {
    ROLE_ORDINARY,
    ROLE_UNNAMED,
    ROLE_PLUMBING, /* the way into a thread or a system call; says nothing */
    ROLE_TOP,      /* a program's or a script's top level */

    ROLE_WORK,       /* nothing beneath it is idle */
    ROLE_ONLY_WAITS, /* everything beneath it is, but for work */
    ROLE_DISPATCHER, /* the turn of a known event loop */
    ROLE_LOOP,       /* named like a loop */
    ROLE_STEP,       /* named like a loop's turn */
    ROLE_START,      /* named like a program's main function */

    /* Waits, and their wrappers. */
    ROLE_AWAITS_CLIENT,
    ROLE_AWAITS_EVENT, /* as only event loops do */
    ROLE_POLLS,        /* as clients and sleeps do too */
    ROLE_NAPS,         /* sleeps, or waits for a condition */
    ROLE_AWAITS_CHILD,
    ROLE_LOCKS_FILE,
};

enum frame_role frame_role(const struct profile_frame *frame);
