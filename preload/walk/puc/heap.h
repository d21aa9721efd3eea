/* PUC Lua's side of preload/walk/lua/heap.h. A name is a string object. */
#pragma once

#include "preload/walk/lua/heap.h"
#include "preload/walk/puc/calls.h"

extern const struct heap_reader puc_reader;

struct heap_link puc_heap_link(struct puc_value value);

static inline struct heap_function puc_heap_function(const struct puc_call *call)
{
    const struct puc_function *function = &call->function;
    return (struct heap_function){
        .closure = function->value,
        .prototype = function->is_lua ? function->target : 0,
        .code = function->code,
        .chunk = function->source,
        .sizes = (uint64_t)function->constant_count << 32 | function->code_count,
        .first_line = function->first_line,
        .last_line = function->last_line,
        .pc = call->pc,
        .call = call,
    };
}

/* For naming the cursor's call. */
static inline struct heap puc_heap(const struct puc *vm, const struct puc_cursor *cursor)
{
    return (struct heap){&puc_reader, vm->memory,           vm,
                         cursor,      cursor->state.global, puc_heap_function(&cursor->call)};
}

/* For reading tables only. */
static inline struct heap puc_heap_of_tables(const struct puc *vm, uint64_t global)
{
    return (struct heap){.reader = &puc_reader, .memory = vm->memory, .vm = vm, .global = global};
}
