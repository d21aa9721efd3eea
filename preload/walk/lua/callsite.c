/* Between the instruction that loads a function and the call, only higher registers are written.
 * So the nearest earlier instruction on the call's register is the one that loaded it.
 *
 * What it loaded need not be what runs now: a tail call leaves no trace of the function that made
 * it, and an object may have a __call. So the name counts if its variable or field is seen to hold
 * the function. It also counts if the VM rules out a tail call, no other path leads to the call,
 * and the name is not seen to be an object's. */
#include "preload/walk/lua/callsite.h"

enum {
    LOOK_BACK = 256, /* instructions */
    MAX_STEPS = 4,   /* copies and field accesses between a variable and the call */
};

struct site {
    const struct heap *heap;
    const struct heap_function *caller;
    struct heap_link called;
    bool is_only_path; /* the name is what the source says, whatever it holds */
};

static struct heap_instruction decode(const struct site *site, uint32_t index)
{
    return site->heap->reader->decode(site->heap, site->caller, index);
}

/* Moves `index` back to the instruction that has filled a temporary. */
static bool find_load(const struct site *site, uint32_t *index, unsigned target,
                      struct heap_instruction *load)
{
    for (unsigned i = 0; *index && i < LOOK_BACK; i++) {
        *load = decode(site, --*index);
        if (load->target == target && load->kind != HEAP_JUMPS && load->kind != HEAP_NO_TARGET)
            return load->kind == HEAP_LOADS;
    }
    return false;
}

/* As in (a or b)(). */
static bool can_be_skipped(const struct site *site, uint32_t load, uint32_t call)
{
    for (uint32_t at = load > LOOK_BACK ? load - LOOK_BACK : 0; at < load; at++) {
        struct heap_instruction earlier = decode(site, at);
        int64_t next = (int64_t)at + 1 + earlier.distance;
        if (earlier.kind == HEAP_JUMPS && next > load && next <= call)
            return true;
    }
    return false;
}

/* The variable that a load reads. False if it reads a temporary. */
static bool read_source(const struct site *site, const struct heap_instruction *load,
                        uint32_t index, struct heap_link *link)
{
    const struct heap *heap = site->heap;
    *link = heap->reader->read_value(heap, site->caller, load->place, load->source);
    if (load->place == HEAP_ENVIRONMENT)
        return true;
    struct heap_variables variables = heap_variables(heap, site->caller, load->place);
    for (unsigned i = 0; i <= load->source; i++)
        if (!heap_next_live(heap, &variables, index))
            return load->place == HEAP_UPVALUE;
    /* PUC Lua gives the hidden variables of a loop names in brackets. */
    uint8_t first;
    if (variables.name && memory_u8(heap->memory, heap_text(heap, variables.name), &first) &&
        first != '(')
        link->name = variables.name;
    return true;
}

/* The name of what a load gives, and what that holds now. */
static struct heap_link evaluate(const struct site *site, struct heap_instruction load,
                                 uint32_t index, unsigned steps)
{
    const struct heap *heap = site->heap;
    struct heap_instruction earlier;
    struct heap_link link;
    if (!read_source(site, &load, index, &link))
        link = steps < MAX_STEPS && find_load(site, &index, load.source, &earlier)
                   ? evaluate(site, earlier, index, steps + 1)
                   : (struct heap_link){0};
    if (!load.has_key)
        return link;
    struct heap_link key = heap->reader->read_value(heap, site->caller, HEAP_CONSTANT, load.key);
    return key.type == HEAP_STRING ? heap_index(heap, link, key.object) : (struct heap_link){0};
}

static void read_call(void *context, const struct heap_function *caller)
{
    struct site *site = context;
    site->caller = caller;
    uint32_t call = heap_running(caller), index = call;
    struct heap_instruction instruction = decode(site, call), load;
    struct heap_link variable;
    if (instruction.kind != HEAP_CALLS || !find_load(site, &index, instruction.target, &load))
        return;
    site->called = evaluate(site, load, index, 1);
    site->is_only_path = (load.has_key || read_source(site, &load, index, &variable)) &&
                         !can_be_skipped(site, index, call);
}

static bool holds_function(const struct heap *heap, const struct heap_link *link)
{
    struct heap_function held;
    return link->type == HEAP_FUNCTION &&
           (link->object == heap->function.closure ||
            (heap->reader->read_function(heap, link->object, &held) &&
             held.prototype == heap->function.prototype));
}

bool callsite_name(const struct heap *heap, char *name)
{
    struct site site = {.heap = heap};
    bool is_direct = heap->reader->visit_caller(heap, read_call, &site);
    bool is_object = site.called.type == HEAP_TABLE || site.called.type == HEAP_USERDATA;
    bool counts =
        holds_function(heap, &site.called) || (is_direct && site.is_only_path && !is_object);
    return heap_copy_text(heap, counts ? heap_text(heap, site.called.name) : 0, name);
}
