/* Perl 5.20 and later.
 *
 * The interpreter's open calls (calls.h) give the frames, and the native stack (native.h) gives
 * their places. Each call records its caller's statement, so the current statement is handed
 * outwards from one frame to the next. XS functions and ops have no call of their own: they are
 * found from the native stack and from the current op.
 *
 * Races: the thread may have stopped anywhere. Only the top context of a stack can be half made,
 * and it is left out unless it is whole. Only the innermost run can be without its anchor, or the
 * innermost anchor without its run, so the two are paired from the root.
 *
 * So the calls are gone through twice, first to count the runs. Both times it can stop at a sub
 * beyond which all is as in the last sample: its mark has the count. */
#include "preload/walk/walker.h"

#include "preload/walk/names.h"
#include "preload/walk/perl/branch.h"
#include "preload/walk/perl/calls.h"
#include "preload/walk/perl/frames.h"
#include "preload/walk/perl/interpreter.h"
#include "preload/walk/perl/labels.h"
#include "preload/walk/perl/pattern.h"

enum {
    LEFT_FRAME_SIZE = 1024,
};

struct pass {
    struct perl_view *view;
    struct perl_survey survey;
    bool has_main;
    uint32_t runs; /* that are left, without the main program's */
    struct perl_calls *calls;

    struct perl_anchors anchors;
    uint32_t anchor;     /* of the run being added */
    uint32_t spare_runs; /* those that have no anchor */
    uint32_t spare_at;   /* they go where the native stack is missing: at this frame */
    uint32_t reached;    /* the place of the last frame added */
    uint32_t op_frame;

    uint64_t cop; /* the current statement of the frame being added, or 0 */
    uint64_t op;  /* its current op, or the one that its call returns to; or 0 */
    bool op_is_next;
    uint64_t compiling; /* the one statement that stands for whatever is being compiled */
    bool left_compiler; /* so `compiling` speaks of an inner file, not of this frame's */
    bool is_leaf;       /* no call has been added yet */
    bool is_between;    /* C code is between two runs of a callback, so the current op is stale */
    bool in_xsub;
};

/* Adds the XS functions called from native frames before `end`. */
static void add_xsubs(struct pass *pass, uint32_t end)
{
    struct walk *walk = pass->view->walk;
    struct perl_cv cv;
    for (; pass->reached < end && pass->reached < walk->native_count; pass->reached++) {
        uint32_t frame = pass->reached;
        bool is_innermost = frame < pass->survey.innermost_loop;
        if (!perl_find_xsub(pass->view, frame, is_innermost, &cv))
            continue;
        uint64_t key = perl_key_of_sub(pass->view, &cv, 0);
        if (!key)
            continue;
        perl_show_xsub(pass->view, frame, &cv);
        walk_add(walk, frame_named(key, 0), frame);
        pass->in_xsub |= is_innermost;
    }
}

static bool add_at(struct pass *pass, uint64_t key, uint32_t line, uint32_t at)
{
    if (!key)
        return false;
    add_xsubs(pass, at);
    walk_add(pass->view->walk, frame_named(key, line), pass->reached);
    return true;
}

/* Where the run being added goes. */
static uint32_t run_place(const struct pass *pass)
{
    return pass->spare_runs && pass->anchor > pass->spare_at ? pass->spare_at : pass->anchor;
}

static void end_run(struct pass *pass)
{
    if (pass->spare_runs && pass->anchor >= pass->spare_at)
        pass->spare_runs--;
    else
        pass->anchor = perl_anchors_next(pass->view, &pass->anchors);
}

static uint64_t token_of(const struct pass *pass, const struct perl_call *call)
{
    return call->token + pass->anchors.run_loop * 2 + pass->survey.has_program;
}

/* False if they could not all be read. */
static bool count_runs(struct pass *pass, bool is_cut)
{
    struct depends *depends = &pass->view->walk->depends;
    struct perl_call call = {.kind = PERL_CALL_INLINE}, outermost = call;
    uint32_t noted = depends->count;
    const struct mark *mark = NULL;
    perl_calls_begin(pass->view, pass->calls);
    while (!mark && perl_calls_next(pass->calls, &call)) {
        mark = last_stack_find(pass->view->walk, token_of(pass, &call));
        pass->runs += mark ? mark->note / 2 : call.is_entry;
        outermost = call;
    }
    depends_undo(depends, noted);
    /* Threads, END blocks and a host's callbacks have no main program under them. Neither have
     * Coro's threads, although perl_run runs them. */
    bool is_called =
        outermost.is_bottom &&
        (outermost.is_entry || (!pass->survey.has_program && outermost.kind == PERL_CALL_GUARD));
    pass->has_main = mark ? mark->note % 2 : !is_called && (pass->survey.has_program || is_cut);
    return !pass->calls->failed;
}

/* Counts runs and anchors, and decides which go together. */
static void plan(struct pass *pass)
{
    const struct perl_view *view = pass->view;
    struct walk *walk = view->walk;
    /* A native walk that fails beyond perl_run has lost no anchor. */
    bool is_cut = walk->flags & SAMPLE_NATIVE_FAILED && !pass->survey.has_program;
    perl_anchors_begin(view, &pass->anchors);
    bool is_whole = count_runs(pass, is_cut);
    uint32_t runs = pass->runs + pass->has_main, anchors = 0;
    pass->anchor = perl_anchors_next(view, &pass->anchors);
    anchors += pass->anchor != PERL_NO_FRAME;
    for (struct perl_anchors rest = pass->anchors; perl_anchors_next(view, &rest) != PERL_NO_FRAME;)
        anchors++;
    if (runs <= anchors) {
        for (; runs < anchors && !is_cut && is_whole; anchors--)
            end_run(pass);
        return;
    }
    pass->spare_runs = runs - anchors;
    pass->spare_at = walk->native_gap ? walk->native_gap
                     : is_cut         ? walk->native_count
                                      : pass->anchor;
    if (walk->native_gap || is_cut || pass->spare_runs > 1)
        walk->flags |= SAMPLE_APPROXIMATE;
    else
        pass->is_between = true;
}

/* The current statement, if lines are wanted and it can be known. */
static struct perl_place current_place(const struct pass *pass)
{
    const struct perl_view *view = pass->view;
    struct perl_place place = {0};
    if (!view->walk->settings->lines || (pass->cop == pass->compiling && pass->left_compiler) ||
        !perl_read_statement(view, pass->cop, &place) || pass->cop == pass->compiling)
        return place;
    if (view->layout->version < PERL_FIRST_WITH_PARENTS)
        names_warn(
            view->walk,
            "with a perl before 5.26, --lines charges an `elsif` and a branch of one statement "
            "to their `if`, and a loop's condition to the last statement of its body");
    else
        place.line = perl_true_line(view, pass->op, pass->op_is_next, place.line);
    return place;
}

/* call_sv and goto make up ops there. One may be current before it is filled in, and after their
 * frame is gone. */
static bool is_on_native_stack(const struct walk *walk, uint64_t op)
{
    return walk->native_count && walk->native[0].sp - LEFT_FRAME_SIZE <= op &&
           op < walk->native[walk->native_count - 1].sp;
}

static void add_op(struct pass *pass, uint64_t op, uint32_t type, uint32_t at)
{
    const struct perl_view *view = pass->view;
    enum perl_op kind = view->facts->ops[type];
    add_xsubs(pass, at);
    if (kind >= PERL_OP_MATCH && !pass->in_xsub)
        perl_add_pattern(view, op, kind, at);
    if (kind != PERL_OP_MATCH_AGAIN)
        add_at(pass, perl_key_of_op(view, type), 0, at);
}

/* What the innermost frame is doing: compiling, or running an op that is worth showing. */
static void add_leaf(struct pass *pass, bool may_compile)
{
    const struct perl_view *view = pass->view;
    uint64_t op;
    uint32_t type;
    if (!pass->is_leaf)
        return;
    pass->is_leaf = false;
    if (pass->is_between || !PERL_READ(view, op, &op))
        return;
    uint32_t place = run_place(pass), at = pass->op_frame < place ? pass->op_frame : place;
    if (may_compile && (!op || pass->cop == pass->compiling || pass->op_frame == PERL_NO_FRAME))
        add_at(pass, perl_key_of_marker(view, "[compile]"), 0, at);
    else if (perl_read_op_type(view, op, &type) && view->facts->ops[type] >= PERL_OP_SHOWN &&
             !is_on_native_stack(view->walk, op))
        add_op(pass, op, type, at);
}

/* A frame that is not a sub. With lines, it takes the file of its current statement. */
static bool add_label(struct pass *pass, const char *label, struct perl_place place)
{
    struct perl_place now = current_place(pass);
    if (now.file)
        place.file = now.file;
    return add_at(pass, perl_key_of_label(pass->view, label, place), now.line, run_place(pass));
}

static bool join(struct pass *pass, const struct perl_call *call)
{
    struct walk *walk = pass->view->walk;
    uint32_t at = run_place(pass);
    if (!walk->last.may_join || pass->spare_runs || pass->reached > at ||
        perl_function_at(pass->view, at) != PERL_FUNCTION_RUN_LOOP)
        return false;
    add_xsubs(pass, at);
    return last_stack_join(walk, token_of(pass, call), at, pass->runs * 2 + pass->has_main);
}

static bool add_sub(struct pass *pass, const struct perl_call *call)
{
    struct depends *depends = &pass->view->walk->depends;
    struct perl_cv cv;
    uint32_t noted = depends->count;
    if (call->is_top && (!perl_read_cv(pass->view, call->cv, &cv) || !cv.depth))
        return false;
    depends_undo(depends, noted);
    add_leaf(pass, false);
    if (join(pass, call))
        return true;
    perl_calls_depend(pass->calls, call);
    if (!perl_read_cv(pass->view, call->cv, &cv))
        return false;
    /* Until a sub reaches its first statement, the current one is still its caller's. */
    if (pass->cop == call->cop && cv.depth <= 1)
        pass->cop = 0;
    struct perl_place now = current_place(pass);
    return add_at(pass, perl_key_of_sub(pass->view, &cv, now.file), now.line, run_place(pass));
}

static bool add_file(struct pass *pass, const struct perl_call *call, const char *label)
{
    struct perl_sv name;
    if (!perl_read_sv(pass->view, call->file, &name) ||
        !(name.flags & pass->view->layout->sv_is_string))
        return false;
    add_leaf(pass, true);
    if (pass->cop == call->cop && pass->cop != pass->compiling)
        pass->cop = 0;
    return add_label(pass, label, (struct perl_place){.file = name.value});
}

static bool add_block(struct pass *pass, const struct perl_call *call, const char *label)
{
    struct perl_place place = {0};
    if (call->cop != pass->compiling)
        perl_read_statement(pass->view, call->cop, &place);
    add_leaf(pass, call->kind == PERL_CALL_EVAL_STRING);
    return add_label(pass, label, place);
}

/* A guard is in no source file. It counts as dispatch, and goes under the call_sv that made it. */
static bool add_guard(struct pass *pass)
{
    const struct perl_view *view = pass->view;
    if (view->walk->settings->frames != FRAMES_ALL)
        return true;
    uint32_t at = pass->reached, end = run_place(pass);
    while (at < end && at < view->walk->native_count &&
           perl_function_at(view, at) != PERL_FUNCTION_CALL_SV)
        at++;
    pass->is_leaf = false;
    return add_at(pass, perl_key_of_label(view, "(eval)", (struct perl_place){0}), 0, at);
}

static bool add_call(struct pass *pass, const struct perl_call *call)
{
    if (call->kind == PERL_CALL_SUB)
        return add_sub(pass, call);
    perl_calls_depend(pass->calls, call);
    switch (call->kind) {
    case PERL_CALL_REQUIRE:
        return add_file(pass, call, "require");
    case PERL_CALL_DO_FILE:
        return add_file(pass, call, "do");
    case PERL_CALL_EVAL:
    case PERL_CALL_EVAL_STRING:
        return add_block(pass, call, "(eval)");
    case PERL_CALL_SORT_BLOCK:
        return add_block(pass, call, "(sort block)");
    case PERL_CALL_GUARD:
        return add_guard(pass);
    default:
        return true;
    }
}

/* Before 5.24, the callbacks of List::Util and of patterns have the same kind of stack as sort's.
 */
static bool is_called_by_sort(const struct pass *pass, const struct perl_call *call)
{
    return call->is_sorting &&
           (pass->view->layout->version >= 24 || call->kind == PERL_CALL_SORT_BLOCK ||
            perl_function_at(pass->view, run_place(pass) - 1) == PERL_FUNCTION_SORT);
}

/* Moves out to the caller. */
static void leave_call(struct pass *pass, const struct perl_call *call)
{
    if (call->kind != PERL_CALL_INLINE) {
        pass->cop = call->cop;
        pass->op = call->next;
        pass->op_is_next = true;
    }
    pass->left_compiler |= call->kind == PERL_CALL_EVAL_STRING || call->kind == PERL_CALL_REQUIRE ||
                           call->kind == PERL_CALL_DO_FILE;
    pass->runs -= call->is_entry;
    if (call->is_entry)
        end_run(pass);
    if (is_called_by_sort(pass, call)) {
        pass->is_leaf = false;
        add_at(pass, perl_key_of_label(pass->view, "CORE::sort", (struct perl_place){0}), 0,
               run_place(pass));
    }
}

static bool add_frames(struct pass *pass)
{
    struct perl_call call;
    perl_calls_begin(pass->view, pass->calls);
    for (bool is_first = true; perl_calls_next(pass->calls, &call); is_first = false) {
        /* sort and List::Util leave a callback's context in place between its runs. */
        if (is_first && !call.is_entry)
            pass->is_between = false;
        if (!(is_first && pass->is_between) && !add_call(pass, &call)) {
            if (!call.is_top)
                return false;
            depend_on_unknown(&pass->view->walk->depends);
        }
        if (pass->view->walk->last.has_joined)
            return true;
        leave_call(pass, &call);
    }
    if (pass->calls->failed)
        return false;
    struct perl_place script = {0};
    if (!pass->has_main || !PERL_READ(pass->view, origfilename, &script.file))
        return !pass->has_main;
    add_leaf(pass, pass->survey.is_parsing);
    return add_label(pass, "<main>", script);
}

static void walk_perl(struct walk *walk, const struct runtime *runtime)
{
    const struct perl_facts *facts = (const struct perl_facts *)runtime->facts->data;
    struct perl_view view = {
        .walk = walk,
        .memory = walk->memory,
        .module = &runtime->module,
        .facts = facts,
        .layout = &facts->layout,
        .notes = walk->notes[runtime->index % WALK_MAX_RUNTIMES],
    };
    struct perl_calls calls;
    struct pass pass = {
        .view = &view, .calls = &calls, .survey = perl_survey(&view), .is_leaf = true};
    if (!perl_find_interpreter(&view, &pass.survey) || !perl_trust_layout(&view)) {
        /* Without a run loop this is an interpreter that is being built or taken apart. */
        if (pass.survey.innermost_loop != PERL_NO_FRAME) {
            walk->activity = ACTIVITY_INTERPRETED;
            walk->flags |= SAMPLE_SCRIPT_FAILED;
            if (!pass.survey.is_ending)
                perl_doubt_layout(&view);
        }
        return;
    }
    pass.op_frame = perl_hide_dispatch(&view, &pass.survey);
    pass.compiling = PERL_ADDRESS(&view, compiling);
    plan(&pass);
    if (walk->settings->lines &&
        (pass.is_between || !PERL_READ(&view, op, &pass.op) || is_on_native_stack(walk, pass.op)))
        pass.op = 0;
    if (!PERL_READ(&view, curcop, &pass.cop) || !add_frames(&pass)) {
        add_xsubs(&pass, run_place(&pass));
        walk_add(walk, frame_marker(MARKER_UNWIND_FAILED), pass.reached);
        walk->flags |= SAMPLE_SCRIPT_FAILED;
    }
    if (!walk->last.has_joined)
        add_xsubs(&pass, walk->native_count);
    for (uint32_t at = walk->native_end; walk->last.has_joined && at < walk->native_count; at++)
        walk->native[at].flags &= (uint8_t)~NATIVE_HIDING; /* they are merged, and will be kept */
    if (walk->activity == ACTIVITY_OUTSIDE)
        walk->activity = pass.in_xsub ? ACTIVITY_C : ACTIVITY_INTERPRETED;
}

WALKER(perl_walker, .name = PERL_WALKER, .walk = walk_perl, .read_labels = perl_read_labels);
