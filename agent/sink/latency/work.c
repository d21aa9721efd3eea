#include "agent/sink/latency/work.h"

#include "agent/observe/stack.h"
#include "agent/runtime/skynet/callee.h"
#include "agent/sink/latency/sleepers.h"
#include "collapse/base/alloc.h"

#include <stdlib.h>

#define SHORTEST_INSPECTED (2 * MILLISECOND)

enum {
    MOST_HANDLES = 1 << 20,
    INSPECTION_GROWTH = 8, /* samples are searched again when a run has grown by one such part */
};

struct work {
    struct pieces pieces;
    struct table *services; /* program and handle -> the key of its name */
    struct table *running;  /* thread -> the coroutine that it has last resumed */
};

struct work *work_new(struct session *session, struct rows *rows, struct work_calls calls)
{
    struct work *work = alloc_zeroed(1, sizeof *work);
    work->pieces = (struct pieces){session, rows, calls, .table = table_new(sizeof(struct piece))};
    work->services = table_new(sizeof(uint64_t));
    work->running = table_new(sizeof(uint64_t));
    sleepers_add(&work->pieces);
    return work;
}

void work_free(struct work *work)
{
    if (!work)
        return;
    table_free(work->pieces.table);
    table_free(work->services);
    table_free(work->running);
    free(work);
}

static uint64_t *word_for(struct table *table, const struct program *program, uint64_t number)
{
    uint64_t key[] = {program->serial, number};
    return table_value(table, table_add(table, key, sizeof key, NULL));
}

/* A service that has replied has run, so its name is known. */
static void note_service(struct work *work, const struct program *program, const struct call *call)
{
    if (table_count(work->services) == MOST_HANDLES) {
        table_free(work->services);
        work->services = table_new(sizeof(uint64_t));
    }
    if (call->labels.of[WIRE_LABEL_HANDLE])
        *word_for(work->services, program, call->labels.of[WIRE_LABEL_HANDLE]) =
            call->labels.of[WIRE_LABEL_SERVICE];
}

void work_take_wait(struct work *work, struct program *program, const struct sample *sample)
{
    struct piece *piece = pieces_find(&work->pieces, program, sample->coroutine);
    if (!piece || piece->resumed_ns || !sample->depth)
        return;
    struct sample *copy = stack_copy(sample);
    uint32_t callee = skynet_callee_handle(copy->frames);
    if (callee)
        copy->frames[0] = skynet_callee_frame(
            program, callee, program_text(program, *word_for(work->services, program, callee)));
    pieces_describe_wait(&work->pieces, piece, program, copy, sample->time_ns, &piece->slow.wait);
    free(copy);
}

/* Now, since a program may be gone by the time that the piece is. */
static void hear(struct work *work, struct piece *piece, struct program *program,
                 const struct call *call)
{
    struct call *whole = &piece->slow.call;
    whole->time_ns = call->time_ns;
    whole->labels = call->labels;
    whole->tid = call->tid;
    piece->slow.row = rows_select(work->pieces.rows, program, whole)
                          ? rows_find(work->pieces.rows, program, whole)
                          : NULL;
    piece->seems_over = false;
    piece->sighting.depth = 0;
    piece->check_due_ns = 0;
}

static void inspect_run(struct work *work, struct piece *piece, struct program *program,
                        const struct call *run)
{
    if (run->duration_ns < SHORTEST_INSPECTED || run->duration_ns <= piece->longest_run_ns)
        return;
    piece->longest_run_ns = run->duration_ns;
    work->pieces.calls.inspect(&piece->slow, run, program, work->pieces.calls.context);
}

/* A short resume is not measured, and counts as running. */
static void add_run(struct work *work, struct piece *piece, struct program *program,
                    const struct call *run)
{
    const struct call_usage *usage = &run->usage;
    struct slow_split *split = &piece->slow.split;
    uint64_t off_ns =
        run->has_usage && usage->cpu_ns < run->duration_ns ? run->duration_ns - usage->cpu_ns : 0;
    split->running_ns += run->duration_ns - off_ns;
    *(usage->blocks ? &split->blocked_ns : &split->ready_ns) += off_ns;
    if (run->work & WORK_BEGINS)
        piece->began_ns = run->time_ns - run->duration_ns;
    piece->resumed_ns = 0;
    inspect_run(work, piece, program, run);
    if (run->work & WORK_HANDED_OVER)
        pieces_drop(&work->pieces, piece);
    else if (run->work & WORK_ENDS)
        pieces_end(&work->pieces, piece, run->outcome == CALL_FAILED ? CALL_FAILED : CALL_RETURNED);
    else
        split->yields++;
}

void work_take_call(struct work *work, struct program *program, const struct call *call)
{
    if (!(call->work & WORK_TOLD) || call->outcome == CALL_UNTIMED)
        return;
    note_service(work, program, call);
    struct piece *piece = pieces_find(&work->pieces, program, call->state);
    bool was_announced = piece && piece->resumed_ns && call->outcome != CALL_BEGAN;
    if (call->work & WORK_BEGINS && !was_announced)
        piece = pieces_begin(&work->pieces, program, call);
    if (!piece) /* it began before we came */
        return;
    hear(work, piece, program, call);
    if (call->outcome != CALL_BEGAN) {
        add_run(work, piece, program, call);
        return;
    }
    piece->resumed_ns = call->time_ns;
    *word_for(work->running, program, call->tid) = call->state;
}

/* For a resume that never ends. */
void work_take_sample(struct work *work, struct program *program, const struct sample *sample)
{
    struct piece *piece =
        pieces_find(&work->pieces, program, *word_for(work->running, program, sample->tid));
    if (!piece || !piece->resumed_ns || piece->slow.call.tid != sample->tid ||
        sample->time_ns <= piece->resumed_ns)
        return;
    struct call run = {.time_ns = sample->time_ns,
                       .duration_ns = sample->time_ns - piece->resumed_ns,
                       .tid = sample->tid};
    if (run.duration_ns > piece->longest_run_ns + piece->longest_run_ns / INSPECTION_GROWTH)
        inspect_run(work, piece, program, &run);
}

void work_settle(struct work *work)
{
    work->pieces.settled_lost = work->pieces.session->totals.lost;
}

void work_take_silence(struct work *work, const struct program *program, const struct call *call)
{
    for (uint32_t i = 0; i < table_count(work->pieces.table); i++) {
        struct piece *piece = table_value(work->pieces.table, i);
        if (!piece->is_open || piece->program != program->serial)
            continue;
        if (call->outcome == CALL_UNHEARD) {
            pieces_end(&work->pieces, piece, CALL_BEGAN);
        } else {
            work->pieces.broken++;
            pieces_drop(&work->pieces, piece);
        }
    }
}

uint64_t work_finish(struct work *work)
{
    for (uint32_t i = 0; i < table_count(work->pieces.table); i++) {
        struct piece *piece = table_value(work->pieces.table, i);
        if (piece->is_open)
            pieces_end(&work->pieces, piece, CALL_BEGAN);
    }
    return work->pieces.broken;
}
