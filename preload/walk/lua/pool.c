/* A pool's coroutine goes round a loop, and is resumed with its next piece of work:
 *
 *     while true do local f = coroutine.yield(); f() end      also job.run(), and pcall(f)
 *     while true do f(coroutine.yield()) end
 *
 * So the yield's result is followed through the instructions after it, as if no branch were
 * taken. */
#include "preload/walk/lua/pool.h"

enum {
    LOOK_AHEAD = 32, /* instructions */
    LONGEST_LOOP = 256,
    REGISTERS = 256,
};

enum content {
    UNRELATED,
    RESULT,
    FIELD_OF_RESULT,
    PROTECTOR, /* pcall or xpcall */
};

struct flow {
    const struct heap *heap;
    const struct heap_function *frame;
    uint8_t registers[REGISTERS + 2]; /* with room for a first argument */
    unsigned upvalue;                 /* that has the result, plus one; or 0 */
};

static bool loads_protector(const struct flow *flow, const struct heap_instruction *load)
{
    const struct heap *heap = flow->heap;
    uint64_t name = 0;
    if (load->has_key) {
        name = heap->reader->read_value(heap, flow->frame, HEAP_CONSTANT, load->key).object;
    } else if (load->place == HEAP_UPVALUE) {
        struct heap_variables upvalues = heap_variables(heap, flow->frame, HEAP_UPVALUE);
        for (unsigned i = 0; i <= load->source && heap_next_variable(heap, &upvalues); i++)
            name = i == load->source ? upvalues.name : 0;
    }
    return heap_name_is(heap, name, "pcall") || heap_name_is(heap, name, "xpcall");
}

static enum content loaded_by(const struct flow *flow, const struct heap_instruction *load)
{
    enum content source = load->place == HEAP_REGISTER ? flow->registers[load->source % REGISTERS]
                          : load->place == HEAP_UPVALUE && load->source + 1 == flow->upvalue
                              ? RESULT
                              : UNRELATED;
    if (source == UNRELATED)
        return loads_protector(flow, load) ? PROTECTOR : UNRELATED;
    if (!load->has_key)
        return source;
    return source == RESULT && !load->is_method ? FIELD_OF_RESULT : UNRELATED;
}

/* A method of the result, as of a connection that was waited for, is no work that it brings. */
static bool calls_work(const struct flow *flow, unsigned target)
{
    enum content first = flow->registers[target + flow->heap->reader->first_argument];
    switch (flow->registers[target]) {
    case RESULT:
        return true;
    case FIELD_OF_RESULT:
        return first != RESULT;
    case PROTECTOR:
        return first == RESULT || first == FIELD_OF_RESULT;
    default:
        return false;
    }
}

static bool calls_result(const struct heap *heap, const struct heap_function *frame, uint32_t yield,
                         unsigned result)
{
    struct flow flow = {.heap = heap, .frame = frame};
    struct heap_instruction next = heap_decode(heap, frame, yield + 1);
    flow.registers[result % REGISTERS] = RESULT;
    for (uint32_t at = yield + 1; at <= yield + LOOK_AHEAD; at++) {
        struct heap_instruction now = next;
        unsigned target = now.target % REGISTERS;
        next = heap_decode(heap, frame, at + 1);
        if (now.kind == HEAP_JUMPS && now.distance < 0)
            return false;
        if (now.kind == HEAP_JUMPS && next.kind == HEAP_JUMPS && now.distance) /* over a `break` */
            next = heap_decode(heap, frame, (at += (uint32_t)now.distance) + 1);
        if (now.kind == HEAP_CALLS && calls_work(&flow, target))
            return true;
        if (now.kind == HEAP_STORES)
            flow.upvalue = flow.registers[target] == RESULT ? now.source + 1 : flow.upvalue;
        else if (now.kind == HEAP_LOADS)
            flow.registers[target] = (uint8_t)loaded_by(&flow, &now);
        else if (now.kind == HEAP_CALLS)
            __builtin_memset(flow.registers + target, UNRELATED, REGISTERS - target);
        else if (now.kind != HEAP_JUMPS && now.kind != HEAP_NO_TARGET &&
                 next.kind != HEAP_JUMPS) /* before a jump comes a test, which writes nothing */
            flow.registers[target] = UNRELATED;
    }
    return false;
}

static bool is_in_loop(const struct heap *heap, const struct heap_function *frame, uint32_t index)
{
    for (uint32_t at = index; at < index + LONGEST_LOOP && at < (uint32_t)frame->sizes; at++) {
        struct heap_instruction jump = heap_decode(heap, frame, at);
        if (jump.kind == HEAP_JUMPS && (int64_t)at + 1 + jump.distance <= index)
            return true;
    }
    return false;
}

struct heap_link pool_primed_with(const struct heap *heap, const struct heap_function *frame)
{
    uint32_t at = heap_running(frame);
    struct heap_instruction load = heap_decode(heap, frame, at - 1),
                            yield = heap_decode(heap, frame, at),
                            call = heap_decode(heap, frame, at + 1);
    bool gives_all_arguments = load.kind == HEAP_LOADS && load.target == yield.target &&
                               call.kind == HEAP_CALLS &&
                               call.target + heap->reader->first_argument == yield.target;
    return gives_all_arguments ? heap->reader->read_value(heap, frame, HEAP_REGISTER, call.target)
                               : (struct heap_link){0};
}

enum coroutine_state pool_judge(const struct heap *heap, const struct heap_function *frame)
{
    uint32_t at = heap_running(frame);
    struct heap_instruction yield = heap_decode(heap, frame, at);
    struct heap_link primed = pool_primed_with(heap, frame);
    struct heap_function handler;
    if (yield.kind != HEAP_CALLS)
        return COROUTINE_WAITING;
    /* The loop may be a tail call. */
    if (primed.type == HEAP_FUNCTION && heap->reader->read_function(heap, primed.object, &handler))
        return handler.prototype == frame->prototype || is_in_loop(heap, frame, at)
                   ? COROUTINE_PRIMED
                   : COROUTINE_WAITING;
    return is_in_loop(heap, frame, at) && calls_result(heap, frame, at, yield.target)
               ? COROUTINE_IDLE
               : COROUTINE_WAITING;
}
