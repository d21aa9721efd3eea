/* A walk at each resume would cost too much. So a wait's stack is sent only if it is its piece's
 * longest so far, and either the thread can afford it, or the piece is among the slowest. */
#include "preload/signal/work.h"

#include "preload/signal/process.h"
#include "preload/signal/sampler.h"
#include "preload/walk/hash.h"

#define STACK_PERIOD MILLISECOND
#define STACK_BURST (100 * STACK_PERIOD)

enum {
    PIECE_BITS = 16,
    GROWTH = 8, /* a wait is longer than another if it exceeds that by one such part */
};

/* Only a hint: two coroutines may share one, on any threads. Relaxed. */
static struct piece {
    _Atomic uint64_t state, began_ns, yielded_ns, sent_wait_ns;
} pieces[1 << PIECE_BITS];

#define GET(field) atomic_load_explicit(&(field), memory_order_relaxed)
#define SET(field, value) atomic_store_explicit(&(field), value, memory_order_relaxed)

static struct piece *piece_of(uint64_t state)
{
    return &pieces[hash_word(0, state) >> (64 - PIECE_BITS)];
}

static uint64_t *least_of_slowest(struct work_budget *budget)
{
    uint64_t *least = budget->slowest;
    for (uint64_t *at = least + 1; at < budget->slowest + WORK_SLOWEST; at++)
        least = *at < *least ? at : least;
    return least;
}

static bool can_afford(struct work_budget *budget, uint64_t now_ns)
{
    if (budget->due_ns > now_ns + STACK_BURST)
        return false;
    budget->due_ns = (budget->due_ns > now_ns ? budget->due_ns : now_ns) + STACK_PERIOD;
    return true;
}

static bool wants_stack(struct work_budget *budget, uint64_t state, uint64_t now_ns)
{
    struct piece *piece = piece_of(state);
    if (GET(piece->state) != state)
        return can_afford(budget, now_ns);
    uint64_t wait_ns = now_ns - GET(piece->yielded_ns), sent_ns = GET(piece->sent_wait_ns);
    uint64_t bar_ns = *least_of_slowest(budget);
    bool is_slow = bar_ns && now_ns - GET(piece->began_ns) >= bar_ns;
    if (wait_ns <= sent_ns + sent_ns / GROWTH || (!is_slow && !can_afford(budget, now_ns)))
        return false;
    SET(piece->sent_wait_ns, wait_ns);
    return true;
}

static void send_stack(struct thread *thread, const struct runtime *runtime, uint64_t state,
                       uint64_t now_ns)
{
    struct sample *sample = thread_sample(thread);
    runtime->walker->coroutines->look(&thread->walk, runtime, state, true);
    sampler_describe(thread, sample, SAMPLE_SUSPENDED, now_ns);
    walk_merge(&thread->walk, sample);
    sample->coroutine = state;
    sample->weight = 1; /* the agent knows how long the wait was */
    if (process.settings.time_work)
        sampler_send(sample);
    else
        sampler_send_to_subscribers(sample);
}

void work_begin(struct thread *thread, const struct runtime *runtime, int arguments,
                struct call *call)
{
    const struct coroutine_reader *reader = runtime->walker->coroutines;
    struct piece *piece = piece_of(call->state);
    uint64_t now_ns = clock_now();
    enum coroutine_state state = reader->look(&thread->walk, runtime, call->state, false);
    call->work = WORK_TOLD;
    if (state == COROUTINE_WAITING) {
        if (wants_stack(&thread->calls.work, call->state, now_ns))
            send_stack(thread, runtime, call->state, now_ns);
        return;
    }
    /* There is nothing to call in one that is dead or running, and the resume fails. */
    if (!reader->name_call(&thread->walk, runtime, call->state, CALL_WORK, arguments,
                           &call->handler))
        return;
    call->work |= WORK_BEGINS | (state == COROUTINE_IDLE ? WORK_HANDED_OVER : 0);
    SET(piece->state, call->state);
    SET(piece->began_ns, now_ns);
    SET(piece->sent_wait_ns, 0);
}

void work_end(struct thread *thread, enum coroutine_state state, uint64_t now_ns, struct call *call)
{
    struct piece *piece = piece_of(call->state);
    if (state != COROUTINE_PRIMED)
        call->work &= (uint8_t)~WORK_HANDED_OVER;
    if (state != COROUTINE_WAITING)
        call->work |= WORK_ENDS;
    if (GET(piece->state) != call->state)
        return;
    uint64_t *least = least_of_slowest(&thread->calls.work), age_ns = now_ns - GET(piece->began_ns);
    SET(piece->yielded_ns, now_ns);
    if (state != COROUTINE_WAITING && age_ns > *least)
        *least = age_ns;
}
