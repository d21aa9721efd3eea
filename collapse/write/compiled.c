#include "collapse/write/compiled.h"

#include "collapse/base/alloc.h"
#include "collapse/model/activity.h"
#include "collapse/model/tally.h"
#include "collapse/model/weight.h"

#include <stdlib.h>

/* The depth of the stack's innermost function of a script, or 0. */
static size_t script_depth(const struct profile *profile, const struct profile_stack *stack)
{
    for (size_t depth = stack->depth; depth; depth--) {
        const struct profile_frame *frame = profile_frame(profile, stack->frames[depth - 1]);
        if (frame->kind == PROFILE_LUA && frame->file[0])
            return depth;
    }
    return 0;
}

/* A row's self weight is that of its Lua code, and its old one the compiled part of that. NULL
 * without a sign of a JIT. */
static struct tally *tally_lua_code(const struct profile *profile)
{
    struct order_row *rows = alloc_zeroed(profile_stack_count(profile) + 1, sizeof *rows);
    size_t count = 0;
    bool has_jit = false;
    for (uint32_t i = 0; i < profile_stack_count(profile); i++) {
        struct profile_stack stack = profile_stack(profile, i);
        enum profile_activity activity = activity_of_stack(&stack);
        bool is_compiled = activity == PROFILE_COMPILED;
        size_t depth =
            is_compiled || activity == PROFILE_INTERPRETED ? script_depth(profile, &stack) : 0;
        has_jit |= is_compiled || activity == PROFILE_IN_COMPILER;
        if (depth)
            rows[count++] = (struct order_row){stack.frames, depth, stack.weight,
                                               is_compiled ? stack.weight : 0};
    }
    struct tally *tally = has_jit && count ? tally_of_rows(profile, rows, count, NULL) : NULL;
    free(rows);
    return tally;
}

void compiled_print(const struct profile *profile, size_t most_rows, const char *indent, FILE *out)
{
    struct tally *tally = weight_unit(profile) == UNIT_BYTES ? NULL : tally_lua_code(profile);
    if (!tally)
        return;
    fprintf(out,
            "%sLua code, without C and the collector; `luasamp jit` tells why it is interpreted:\n",
            indent);
    for (size_t i = 0; i < tally->count && tally->rows[i].self && (!most_rows || i < most_rows);
         i++) {
        const struct tally_row *row = &tally->rows[i];
        fprintf(out, "%s  compiled %5.1f%% of %-14s %s\n", indent,
                100.0 * (double)row->old_self / (double)row->self,
                weight_with_unit(profile, row->self).text, row->text);
    }
    fputc('\n', out);
    tally_free(tally);
}
