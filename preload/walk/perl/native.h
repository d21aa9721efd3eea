/* Perl's part of the native stack.
 *
 * A sub that calls a sub adds no native frame. Each time C code enters Perl, though, it starts a
 * run loop, so the calls fall into runs: one for the main program, and one from each entry (see
 * calls.h) up to the next. The native frame that a run hangs from is its anchor: the run loop, or
 * the function that is about to start one. Frames are numbered as in walk->native. */
#pragma once

#include "preload/walk/perl/view.h"

#define PERL_NO_FRAME UINT32_MAX

struct perl_survey {
    uint32_t innermost, innermost_loop; /* of perl's own frames; or PERL_NO_FRAME */
    uint32_t outermost; /* run loop, perl_parse or perl_run: beyond it lies the host */
    bool has_program;   /* perl_parse or perl_run is on the stack */
    bool is_parsing, is_ending;
};

struct perl_survey perl_survey(const struct perl_view *view);

/* These two after perl_survey, which gives perl's own frames their function plus one as a role. */
static inline bool perl_owns(const struct perl_view *view, uint32_t frame)
{
    return frame < view->walk->native_count && view->walk->native[frame].role;
}

static inline enum perl_function perl_function_at(const struct perl_view *view, uint32_t frame)
{
    return perl_owns(view, frame) ? view->walk->native[frame].role - 1 : PERL_FUNCTION_OTHER;
}

struct perl_anchors {
    uint32_t next;
    uint64_t run_loop; /* the interpreter's, which a module may have replaced */
    uint64_t standard_loop;
    uint64_t jump; /* the innermost jump buffer not yet passed */
};

void perl_anchors_begin(const struct perl_view *view, struct perl_anchors *anchors);

/* Innermost first; PERL_NO_FRAME after the last. */
uint32_t perl_anchors_next(const struct perl_view *view, struct perl_anchors *anchors);

/* Flags as dispatch the run loops, the functions of ops, and all of perl that lies between two run
 * loops: the Perl frames tell that story. Returns the frame of the op now running, or of its loop
 * between two ops. */
uint32_t perl_hide_dispatch(const struct perl_view *view, const struct perl_survey *survey);

/* The XS function that `frame` is calling. `is_innermost` if no Perl code runs beneath it. */
bool perl_find_xsub(struct perl_view *view, uint32_t frame, bool is_innermost, struct perl_cv *cv);

/* Flags the native frames beneath an XS function that was found at `frame`. */
void perl_show_xsub(const struct perl_view *view, uint32_t frame, const struct perl_cv *cv);
