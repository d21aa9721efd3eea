/* Choosing a layout: the one with which the walker reads a known stack rightly. */
#include "preload/calibrate/puc/scratch.h"
#include "preload/walk/lua/callsite.h"
#include "preload/walk/lua/chunk.h"
#include "preload/walk/puc/heap.h"

#include <string.h>

enum {
    NEAR = 16 * 1024,       /* on the stack */
    GLOBAL_HEAD_SIZE = 256, /* holds the list of objects */
};

static const char source[] = "local verify = ...\n"
                             "local function inner()\n"
                             "  verify({})\n"
                             "end\n"
                             "local function middle() return inner() end\n"
                             "local object = {}\n"
                             "function object:outer() middle() end\n"
                             "object:outer()\n";

static const struct expected {
    const char *name; /* at the call site */
    uint32_t first_line, line;
    bool is_tail, is_entry;
} expected[] = {
    {.name = "verify"},
    {.name = "", .first_line = 2, .line = 3, .is_tail = true},
    {.name = "outer", .first_line = 7, .line = 7},
    {.name = "", .first_line = 0, .line = 8, .is_entry = true},
};

static unsigned wanted_version;
static bool is_found;

static int verify(scratch_state *state);

static bool call_agrees(const struct puc_cursor *cursor, const struct expected *want)
{
    const struct puc *vm = &scratch.vm;
    const struct puc_call *call = &cursor->call;
    char name[NAME_MAX_SIZE];
    struct chunk chunk;
    struct heap heap = puc_heap(vm, cursor);
    if (!cursor->has_call || strcmp(callsite_name(&heap, name) ? name : "", want->name) != 0)
        return false;
    if (!call->function.is_lua)
        return want == expected && call->function.target == (uint64_t)verify;
    chunk_read(vm->memory, puc_string_text(vm, call->function.source), &chunk);
    return call->function.first_line == want->first_line && call->is_tail == want->is_tail &&
           call->is_entry == (want->is_entry || puc_layout_always_enters(vm->layout)) &&
           puc_function_line(vm, &call->function, call->pc) == want->line &&
           strcmp(chunk.text, SCRATCH_CHUNK) == 0;
}

static bool stack_agrees(const struct puc_state *state)
{
    struct puc_cursor cursor;
    struct puc_value registry;
    if (state->error_jump - (uint64_t)&cursor > NEAR || state->top < state->stack ||
        state->top > state->stack_last || state->status ||
        !puc_value_read(&scratch.vm, state->global + scratch.vm.layout->global_registry,
                        &registry) ||
        !puc_value_is(registry, PUC_TYPE_TABLE))
        return false;
    puc_cursor_open(&scratch.vm, state, &cursor);
    for (size_t i = 0; i < sizeof expected / sizeof *expected; i++) {
        if (!call_agrees(&cursor, &expected[i]))
            return false;
        puc_cursor_advance(&scratch.vm, &cursor);
    }
    return !cursor.has_call && !cursor.has_failed;
}

/* The list begins with the newest object, which is the argument. */
static void find_objects(const struct puc_state *state)
{
    struct puc_value newest;
    uint64_t words[GLOBAL_HEAD_SIZE / sizeof(uint64_t)];
    if (!puc_value_read(&scratch.vm, state->top - PUC_VALUE_SIZE, &newest) ||
        !memory_read(scratch.vm.memory, state->global, words, sizeof words))
        return;
    for (size_t i = sizeof words / sizeof *words; i-- > 0;)
        if (words[i] == newest.bits)
            scratch.facts->global_objects = (uint16_t)(i * sizeof *words);
}

static int verify(scratch_state *address)
{
    struct puc_state state = {0};
    for (size_t i = 0; i < puc_layout_count && !is_found; i++) {
        scratch.facts->layout = puc_layouts[i];
        is_found = (!wanted_version || puc_layouts[i].version == wanted_version) &&
                   puc_state_read(&scratch.vm, (uint64_t)address, &state) && stack_agrees(&state);
    }
    if (is_found) {
        scratch.facts->main_to_global = (int32_t)(state.global - state.address);
        find_objects(&state);
    }
    return 0;
}

bool verify_layout(unsigned version)
{
    wanted_version = version;
    is_found = false;
    return scratch_run(source, (scratch_function *[]){verify, NULL}) && is_found;
}
