#include "preload/walk/perl/native.h"

enum {
    JUMP_PREVIOUS = 0,
};

static enum perl_function identify(const struct perl_view *view, uint32_t frame)
{
    if (!view->walk->native[frame].function)
        return PERL_FUNCTION_OTHER;
    uint64_t offset = view->walk->native[frame].function - view->module->base;
    for (enum perl_function function = 1; function < PERL_FUNCTION_COUNT; function++)
        if (view->facts->functions[function] == offset)
            return function == PERL_FUNCTION_DEBUG_LOOP ? PERL_FUNCTION_RUN_LOOP : function;
    return PERL_FUNCTION_OTHER;
}

struct perl_survey perl_survey(const struct perl_view *view)
{
    struct perl_survey survey = {.innermost = PERL_NO_FRAME, .innermost_loop = PERL_NO_FRAME};
    struct walk *walk = view->walk;
    for (uint32_t frame = 0; frame < walk->native_new; frame++)
        walk->native[frame].role = module_contains(view->module, walk->native[frame].ip)
                                       ? (uint8_t)(1 + identify(view, frame))
                                       : 0;
    for (uint32_t frame = walk->native_count; frame--;) {
        if (!walk->native[frame].role)
            continue;
        enum perl_function function = walk->native[frame].role - 1;
        survey.innermost = frame;
        if (function == PERL_FUNCTION_OTHER)
            continue;
        if (function == PERL_FUNCTION_RUN_LOOP)
            survey.innermost_loop = frame;
        bool is_program = function == PERL_FUNCTION_RUN || function == PERL_FUNCTION_PARSE;
        if (!survey.outermost && (is_program || function == PERL_FUNCTION_RUN_LOOP))
            survey.outermost = frame;
        survey.has_program |= is_program;
        survey.is_parsing |= function == PERL_FUNCTION_PARSE;
        survey.is_ending |= function == PERL_FUNCTION_DESTRUCT;
    }
    return survey;
}

void perl_anchors_begin(const struct perl_view *view, struct perl_anchors *anchors)
{
    *anchors = (struct perl_anchors){0};
    if (!PERL_READ(view, runops, &anchors->run_loop) || !PERL_READ(view, top_env, &anchors->jump))
        *anchors = (struct perl_anchors){0};
    anchors->standard_loop = view->module->base + view->facts->functions[PERL_FUNCTION_RUN_LOOP];
}

static bool is_loop(const struct perl_view *view, const struct perl_anchors *anchors,
                    uint32_t frame)
{
    uint64_t function = view->walk->native[frame].function;
    return function && (function == anchors->run_loop || function == anchors->standard_loop);
}

/* An eval inside a callback needs a jump buffer, so it continues the callback's run in a new loop.
 * The function that does this has no exported name: it is known by holding the buffer. */
static bool continues_run(const struct perl_view *view, struct perl_anchors *anchors, uint32_t loop)
{
    const struct walk *walk = view->walk;
    uint32_t caller = loop + 1;
    if (caller + 1 >= walk->native_count || !perl_owns(view, caller) ||
        perl_function_at(view, caller) != PERL_FUNCTION_OTHER)
        return false;
    uint64_t low = walk->native[caller].sp, high = walk->native[caller + 1].sp, outer;
    for (unsigned steps = 0; anchors->jump < low && steps < WALK_MAX_NATIVE; steps++) {
        bool rises =
            perl_read_pointer(view, anchors->jump + JUMP_PREVIOUS, &outer) && outer > anchors->jump;
        anchors->jump = rises ? outer : UINT64_MAX;
    }
    return anchors->jump >= low && anchors->jump < high;
}

/* perl_run may call its loop through a helper, where the compiler has not inlined that. */
static bool has_started_loop(const struct perl_view *view, const struct perl_anchors *anchors,
                             uint32_t frame)
{
    return (frame >= 1 && is_loop(view, anchors, frame - 1)) ||
           (frame >= 2 && perl_function_at(view, frame) == PERL_FUNCTION_RUN &&
            is_loop(view, anchors, frame - 2));
}

uint32_t perl_anchors_next(const struct perl_view *view, struct perl_anchors *anchors)
{
    while (anchors->next < view->walk->native_count) {
        uint32_t frame = anchors->next++;
        if (is_loop(view, anchors, frame)) {
            if (!continues_run(view, anchors, frame))
                return frame;
            continue;
        }
        enum perl_function function = perl_function_at(view, frame);
        if ((function == PERL_FUNCTION_RUN || function == PERL_FUNCTION_PARSE ||
             function == PERL_FUNCTION_EVAL_SV) &&
            !has_started_loop(view, anchors, frame))
            return frame;
    }
    return PERL_NO_FRAME;
}

uint32_t perl_hide_dispatch(const struct perl_view *view, const struct perl_survey *survey)
{
    struct walk *walk = view->walk;
    uint32_t loop = survey->innermost_loop;
    uint32_t op = loop != PERL_NO_FRAME && loop && perl_owns(view, loop - 1) ? loop - 1 : loop;
    for (uint32_t frame = 0; frame < walk->native_count; frame++) {
        if (!perl_owns(view, frame))
            continue;
        enum perl_function function = perl_function_at(view, frame);
        if (function == PERL_FUNCTION_OTHER ? frame >= op && frame < survey->outermost
                                            : function != PERL_FUNCTION_DESTRUCT)
            walk->native[frame].flags |= NATIVE_DISPATCH;
    }
    return op;
}

void perl_show_xsub(const struct perl_view *view, uint32_t frame, const struct perl_cv *cv)
{
    struct native_frame *native = view->walk->native;
    if (native[frame - 1].function == cv->xsub)
        native[frame - 1].flags |= NATIVE_REPLACED;
    /* A host with perl linked into it has its own functions in the same module. */
    while (perl_owns(view, --frame) && perl_function_at(view, frame) == PERL_FUNCTION_OTHER)
        native[frame].flags &= (uint8_t)~NATIVE_DISPATCH;
}

static bool is_xsub(const struct perl_view *view, uint64_t address, uint64_t function,
                    struct perl_cv *cv)
{
    return perl_read_cv(view, address, cv) && cv->xsub && (!function || cv->xsub == function);
}

/* Several XS functions can share one C function, so only the CV tells which was called. Its caller
 * needs it across other calls, and therefore still has it in a saved register. */
static bool xsub_in_registers(struct perl_view *view, const struct native_frame *caller,
                              uint64_t function, struct perl_cv *cv)
{
    uint64_t *last = &view->notes[PERL_NOTE_CV_REGISTER];
    for (unsigned tried = 0; tried < SAVED_COUNT; tried++) {
        unsigned i = (unsigned)((*last + tried) % SAVED_COUNT);
        struct memory_word found;
        if (!native_find_saved(view->walk, caller, i, &found))
            found = (struct memory_word){0};
        depend_on_stack(&view->walk->depends, found.address, found.value);
        if (is_xsub(view, found.value, function, cv)) {
            *last = i;
            return true;
        }
    }
    return false;
}

/* What was called stays just above the arguments, until results overwrite it. */
static bool xsub_on_stack(const struct perl_view *view, uint64_t function, struct perl_cv *cv)
{
    uint64_t top, called;
    struct perl_sv sv;
    if (!function || !PERL_READ(view, stack_sp, &top) ||
        !perl_read_pointer(view, top + sizeof top, &called) || !perl_read_sv(view, called, &sv))
        return false;
    if (perl_sv_type(&sv) == view->layout->sv_type_gv)
        return perl_read_pointer(view, sv.value + view->layout->gp_cv, &called) &&
               is_xsub(view, called, function, cv);
    return is_xsub(view, sv.flags & view->layout->sv_is_reference ? sv.value : called, function,
                   cv);
}

bool perl_find_xsub(struct perl_view *view, uint32_t frame, bool is_innermost, struct perl_cv *cv)
{
    enum perl_function function = perl_function_at(view, frame);
    if (!frame || (function != PERL_FUNCTION_ENTERSUB && function != PERL_FUNCTION_GOTO))
        return false;
    const struct native_frame *caller = &view->walk->native[frame], *callee = caller - 1;
    if (callee->function && xsub_in_registers(view, caller, callee->function, cv))
        return true;
    if (is_innermost && xsub_on_stack(view, callee->function, cv))
        return true;
    /* Only XS leads out of perl from here. It has ended in a jump, or is in its cold part. */
    return !perl_owns(view, frame - 1) && callee->module &&
           xsub_in_registers(view, caller, 0, cv) && module_contains(callee->module, cv->xsub);
}
