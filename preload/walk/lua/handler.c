/* These ways to pass work on are followed, in this order:
 *
 *     require("shop").checkout()                          all of a block in nginx.conf
 *     function(...) f(...) ... end                        a pool's new coroutine
 *     function(_, _, name, ...) handlers[name](...) end   skynet's usual dispatcher
 *     function() f(a, b) end                              skynet.fork, with arguments
 */
#include "preload/walk/lua/handler.h"

enum {
    PROLOGUE = 1,     /* at most so many instructions come before the first statement */
    LOOK_AHEAD = 128, /* instructions of a dispatcher */
    SHORT_BODY = 12,
    MODULE_CALL = 5, /* instructions, before the return */
};

static struct heap_link constant(const struct heap *heap, const struct heap_function *function,
                                 const struct heap_instruction *instruction)
{
    return heap->reader->read_value(heap, function, HEAP_CONSTANT, instruction->key);
}

static struct heap_link called_in_module(const struct heap *heap,
                                         const struct heap_function *function)
{
    struct heap_instruction code[MODULE_CALL];
    if ((uint32_t)function->sizes > PROLOGUE + MODULE_CALL + 1)
        return (struct heap_link){0};
    for (uint32_t i = 0; i < MODULE_CALL; i++)
        code[i] = heap_decode(heap, function, PROLOGUE + i);
    if (code[0].place != HEAP_ENVIRONMENT || code[1].kind != HEAP_QUOTES ||
        code[2].kind != HEAP_CALLS || !code[3].has_key || code[4].kind != HEAP_CALLS ||
        !heap_name_is(heap, constant(heap, function, &code[0]).object, "require"))
        return (struct heap_link){0};
    struct heap_link module =
        heap_field_like(heap, heap_loaded(heap), constant(heap, function, &code[1]).object);
    return heap_field_like(heap, module, constant(heap, function, &code[3]).object);
}

static struct heap_link forwarded_to(const struct heap *heap, const struct heap_function *function)
{
    for (uint32_t at = 0; at <= PROLOGUE; at++) {
        struct heap_instruction load = heap_decode(heap, function, at);
        if (load.kind == HEAP_LOADS && load.place == HEAP_UPVALUE && !load.has_key &&
            heap_decode(heap, function, at + 1).kind == HEAP_SPREADS &&
            heap_decode(heap, function, at + 2).kind == HEAP_CALLS)
            return heap->reader->read_value(heap, function, HEAP_UPVALUE, load.source);
    }
    return (struct heap_link){0};
}

/* The one function that a table among its upvalues has under one of its arguments. */
static struct heap_link dispatched_to(const struct heap *heap, const struct heap_function *function,
                                      const struct handler_arguments *arguments)
{
    struct heap_link found = {0};
    struct heap_instruction before = {.kind = HEAP_NO_TARGET};
    unsigned changed = 0; /* a bit for each register */
    for (uint32_t at = 0; at < LOOK_AHEAD && at < (uint32_t)function->sizes; at++) {
        struct heap_instruction now = heap_decode(heap, function, at), *table = &now;
        if (now.place == HEAP_REGISTER && before.kind == HEAP_LOADS && !before.has_key &&
            before.target == now.source)
            table = &before;
        if (now.kind == HEAP_INDEXES && table->place == HEAP_UPVALUE &&
            now.key < arguments->count && !(changed >> now.key & 1) &&
            arguments->values[now.key].type == HEAP_STRING) {
            struct heap_link field = heap_field_like(
                heap, heap->reader->read_value(heap, function, HEAP_UPVALUE, table->source),
                arguments->values[now.key].object);
            if (field.type == HEAP_FUNCTION && found.object && found.object != field.object)
                return (struct heap_link){0};
            found = field.type == HEAP_FUNCTION ? field : found;
        }
        /* A test comes before a jump, and writes nothing; nor does the prologue. */
        bool writes = before.kind != HEAP_JUMPS && before.kind != HEAP_NO_TARGET &&
                      (before.kind != HEAP_WRITES || (now.kind != HEAP_JUMPS && at > PROLOGUE));
        if (writes && before.target < HANDLER_ARGUMENTS)
            changed |= 1u << before.target;
        before = now;
    }
    return found;
}

/* Its one statement calls an upvalue. Only the return comes after that. */
static struct heap_link wrapped_by(const struct heap *heap, const struct heap_function *function)
{
    uint32_t count = (uint32_t)function->sizes, first = 0;
    struct heap_instruction load = heap_decode(heap, function, first);
    if (load.kind == HEAP_WRITES)
        load = heap_decode(heap, function, ++first);
    if (count > SHORT_BODY || load.kind != HEAP_LOADS || load.place != HEAP_UPVALUE || load.has_key)
        return (struct heap_link){0};
    for (uint32_t at = first + 1; at < count; at++) {
        struct heap_instruction next = heap_decode(heap, function, at);
        if (next.target != load.target || next.kind == HEAP_NO_TARGET)
            continue;
        if (next.kind != HEAP_CALLS || at + 2 < count)
            break;
        return heap->reader->read_value(heap, function, HEAP_UPVALUE, load.source);
    }
    return (struct heap_link){0};
}

static void follow(const struct heap *heap, struct heap_link link, struct heap_function *function)
{
    struct heap_function next;
    if (link.type == HEAP_FUNCTION && heap->reader->read_function(heap, link.object, &next))
        *function = next;
}

uint64_t handler_find(const struct heap *heap, const struct heap_function *function,
                      const struct handler_arguments *arguments)
{
    struct heap_function handler = *function;
    follow(heap, called_in_module(heap, &handler), &handler);
    if (handler.closure != function->closure)
        return handler.closure;
    follow(heap, forwarded_to(heap, &handler), &handler);
    follow(heap, dispatched_to(heap, &handler, arguments), &handler);
    if (!arguments->count)
        follow(heap, wrapped_by(heap, &handler), &handler);
    return handler.closure;
}
