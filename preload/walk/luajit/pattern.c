#include "preload/walk/luajit/pattern.h"

#include "preload/walk/luajit/regex.h"

#include <string.h>

enum {
    PATTERN_INDEX = 1, /* among the arguments, and among the upvalues of gmatch's iterator */
};

/* gmatch and its iterator have one name, and only the iterator has upvalues. */
static bool is_matcher(const struct luajit *vm, const struct luajit_closure *closure)
{
    static const char names[][sizeof "string.gmatch"] = {"string.find", "string.match",
                                                         "string.gsub"};
    const char *name = vm->facts->builtins[closure->builtin];
    if (closure->upvalue_count)
        return closure->upvalue_count > PATTERN_INDEX &&
               strncmp(name, "string.gmatch", sizeof *names) == 0;
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        if (strncmp(name, names[i], sizeof *names) == 0)
            return true;
    return false;
}

static bool read_argument(const struct luajit *vm, const struct luajit_state *state,
                          const struct luajit_cursor *cursor, struct pattern *pattern)
{
    const struct luajit_function *function = &cursor->function;
    uint64_t value, slot = (uint64_t)PATTERN_INDEX * LUAJIT_SLOT;
    if (function->closure.upvalue_count)
        slot += function->address + LUAJIT_WIDTH(vm, c_function) + sizeof(uint64_t);
    else if ((slot += cursor->base) >= state->top || cursor->base != state->base)
        return false;
    return luajit_read_value(vm, slot, &value) &&
           luajit_read_pattern(vm, luajit_unbox(value, LUAJIT_STRING), pattern);
}

void luajit_add_pattern(const struct luajit *vm, const struct luajit_activation *activation,
                        const struct luajit_cursor *cursor)
{
    struct pattern pattern;
    uint32_t matcher;
    bool is_found = false;
    if (cursor->has_function && cursor->function.closure.builtin > LUAJIT_C_FUNCTION &&
        is_matcher(vm, &cursor->function.closure))
        is_found =
            pattern_is_wanted(vm->walk) && read_argument(vm, &activation->state, cursor, &pattern);
    else if (luajit_regex_is_running(vm, activation->at, &matcher))
        is_found = pattern_is_wanted(vm->walk) &&
                   luajit_regex_pattern(vm, activation, cursor, matcher, &pattern);
    if (is_found)
        pattern_add(vm->walk, pattern, activation->at);
}
