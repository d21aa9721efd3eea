/* LuaJIT's side of preload/walk/lua/heap.h. A name is the address of its text. */
#pragma once

#include "preload/walk/lua/heap.h"
#include "preload/walk/luajit/stack.h"

extern const struct heap_reader luajit_readers[2];

static inline const struct heap_reader *luajit_reader(const struct luajit *vm)
{
    return &luajit_readers[vm->is_narrow];
}

struct heap_link luajit_heap_link(const struct luajit *vm, uint64_t value);

/* `cursor` is at the function's frame, or NULL. */
static inline struct heap_function luajit_heap_function(const struct luajit *vm,
                                                        const struct luajit_function *function,
                                                        const struct luajit_cursor *cursor)
{
    const struct luajit_proto *proto = &function->proto;
    if (!luajit_is_lua(function))
        return (struct heap_function){.closure = function->address, .call = cursor};
    return (struct heap_function){
        .closure = function->address,
        .prototype = luajit_proto_of(vm, function),
        .code = function->closure.code,
        .chunk = luajit_text(vm, proto->chunk),
        .sizes = (uint64_t)proto->size << 32 | proto->code_count,
        .first_line = (uint32_t)proto->first_line,
        .last_line = (uint32_t)proto->first_line + (uint32_t)proto->line_count,
        .pc = cursor ? cursor->pc : 0,
        .call = cursor,
    };
}

/* For naming the cursor's function. */
static inline struct heap luajit_heap(const struct luajit *vm, const struct luajit_cursor *cursor)
{
    return (struct heap){luajit_reader(vm),
                         vm->memory,
                         vm,
                         cursor,
                         cursor->global,
                         luajit_heap_function(vm, &cursor->function, cursor)};
}
