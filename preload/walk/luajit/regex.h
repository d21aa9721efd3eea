/* ngx.re, as lua-resty-core has it: Lua code that compiles a pattern through the FFI, and hands the
 * result to a *matcher* in nginx's Lua module, which calls PCRE.
 *
 * regex.c finds the compiled pattern that is running. That points at its text in a Lua string, but
 * does not keep the string alive, and another may be there by now. So regex_text.c takes a text
 * only from something that has held it all along. */
#pragma once

#include "preload/walk/luajit/top.h"
#include "preload/walk/pattern.h"

/* The text of a string object. */
static inline bool luajit_read_pattern(const struct luajit *vm, uint64_t string,
                                       struct pattern *pattern)
{
    uint32_t length;
    uint8_t end;
    if (!luajit_read_string(vm, string, &length))
        return false;
    *pattern = (struct pattern){luajit_text(vm, string), length};
    return memory_u8(vm->memory, pattern->text + pattern->size, &end) && !end;
}

static inline uint64_t luajit_unbox_cdata(const struct luajit *vm, uint64_t slot)
{
    return luajit_unbox(luajit_value(vm, slot), LUAJIT_CDATA);
}

/* The pointer in a cdata object; or 0. */
static inline uint64_t luajit_cdata_pointer(const struct luajit *vm, uint64_t object)
{
    struct luajit_object head;
    uint64_t pointer;
    return luajit_read(vm, object, LUAJIT_CDATA, &head, sizeof head) &&
                   memory_u64(vm->memory, object + LUAJIT_WIDTH(vm, cdata_value), &pointer)
               ? pointer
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
