/* ngx.re, as lua-resty-core has it: Lua code that compiles a pattern through the FFI, and hands the
 * result to a *matcher* in nginx's Lua module, which calls PCRE.
 *
 * regex.c finds the compiled pattern that is running. That points at its text in a Lua string, but
 * does not keep the string alive, and another may be there by now. So regex_text.c takes a text
 * only from something that has held it all along. */
#pragma once

#include "preload/walk/luajit/top.h"
#include "preload/walk/pattern.h"

/* The text of a string object. Builds that begin their global state otherwise are from before 2020,
 * and keep its size elsewhere. */
static inline bool luajit_read_pattern(const struct luajit *vm, uint64_t string,
                                       struct pattern *pattern)
{
    uint8_t head[LUAJIT_STRING_TEXT], end;
    if (vm->facts->objects != LUAJIT_GC_OBJECTS ||
        !luajit_read(vm, string, LUAJIT_STRING, head, sizeof head))
        return false;
    *pattern = (struct pattern){string + sizeof head, bytes_u32(head, LUAJIT_STRING_LENGTH)};
    return memory_u8(vm->memory, pattern->text + pattern->size, &end) && !end;
}

static inline uint64_t luajit_unbox_cdata(uint64_t value)
{
    return luajit_unbox(value, LUAJIT_CDATA);
}

/* The pointer in a cdata object; or 0. */
static inline uint64_t luajit_cdata_pointer(const struct luajit *vm, uint64_t object)
{
    uint8_t bytes[LUAJIT_CDATA_VALUE + sizeof object];
    return luajit_read(vm, object, LUAJIT_CDATA, bytes, sizeof bytes)
               ? bytes_u64(bytes, LUAJIT_CDATA_VALUE)
               : 0;
}

/* Whether the interpreter at native frame `at` has called the matcher, and which frame that has. */
bool luajit_regex_is_running(const struct luajit *vm, uint32_t at, uint32_t *matcher);

bool luajit_regex_pattern(const struct luajit *vm, const struct luajit_activation *activation,
                          const struct luajit_cursor *cursor, uint32_t matcher,
                          struct pattern *pattern);

/* For the compiled pattern at `compiled`, which was made from the string object at `string`. */
bool luajit_regex_text(const struct luajit *vm, const struct luajit_activation *activation,
                       const struct luajit_cursor *cursor, uint64_t compiled, uint64_t string,
                       struct pattern *pattern);
