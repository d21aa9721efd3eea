#include "preload/walk/perl/calls.h"

#include "preload/walk/hash.h"

enum {
    TYPE_MASK = 0xf, /* of a context's first byte; the rest are flags */
    TYPE_SORT_BLOCK = 0,
    EVAL_OP_SHIFT = 7, /* an eval keeps the type of the op that began it in cx_u16 */
};

void perl_calls_begin(const struct perl_view *view, struct perl_calls *calls)
{
    calls->view = view;
    calls->budget = WALK_SCRIPT_BUDGET;
    calls->left = 0;
    calls->failed = !PERL_READ(view, curstackinfo, &calls->next_stack);
}

static bool open_stack(struct perl_calls *calls)
{
    const struct perl_view *view = calls->view;
    const struct perl_layout *layout = view->layout;
    struct perl_block stack;
    if (!perl_block_read(view, calls->next_stack, layout->si_size, &stack))
        return false;
    calls->next_stack = perl_block_note(view, &stack, layout->si_previous);
    calls->contexts = perl_block_note(view, &stack, layout->si_contexts);
    calls->is_sort =
        (uint32_t)perl_block_note(view, &stack, layout->si_type) == layout->si_type_sort;
    calls->top = (int32_t)perl_block_note(view, &stack, layout->si_top);
    calls->top_call = layout->si_top_call
                          ? (int32_t)perl_block_note(view, &stack, layout->si_top_call)
                          : calls->top;
    if (calls->top < -1 || calls->top == INT32_MAX)
        return false;
    calls->left = calls->top + 1;
    return true;
}

static uint64_t context_at(const struct perl_calls *calls, int32_t index)
{
    return calls->contexts + (uint64_t)index * calls->view->layout->cx_size;
}

static bool is_defer(const struct perl_layout *layout, uint8_t type)
{
    return layout->cx_type_defer && (type & TYPE_MASK) == layout->cx_type_defer;
}

/* A call from C has no op to return to. Neither has the last call of a block that has a run loop to
 * itself, as in `sort { compare() }`, but that one starts no loop. */
static bool is_from_c(const struct perl_calls *calls, const struct perl_block *context)
{
    const struct perl_layout *layout = calls->view->layout;
    uint8_t outer;
    if (perl_block_u64(context, layout->cx_return))
        return false;
    if (!calls->left || !memory_u8(calls->view->memory, context_at(calls, calls->left - 1), &outer))
        return true;
    bool is_regex = (outer & TYPE_MASK) == layout->cx_type_sub && outer & layout->cx_is_regex;
    return (outer & TYPE_MASK) != TYPE_SORT_BLOCK && !is_regex && !is_defer(layout, outer);
}

static enum perl_call_kind eval_kind(const struct perl_view *view, const struct perl_block *context)
{
    uint16_t bits = (uint16_t)perl_block_u32(context, view->layout->cx_u16);
    switch (view->facts->ops[bits >> EVAL_OP_SHIFT]) {
    case PERL_OP_EVAL_BLOCK:
        return PERL_CALL_EVAL;
    case PERL_OP_EVAL_STRING:
        return PERL_CALL_EVAL_STRING;
    case PERL_OP_REQUIRE:
        return PERL_CALL_REQUIRE;
    case PERL_OP_DO_FILE:
        return PERL_CALL_DO_FILE;
    default:
        return PERL_CALL_GUARD;
    }
}

/* False for a context that is no call. */
static bool describe(const struct perl_calls *calls, const struct perl_block *context,
                     struct perl_call *call)
{
    const struct perl_layout *layout = calls->view->layout;
    uint8_t flags = context->bytes[0], type = flags & TYPE_MASK;
    *call = (struct perl_call){
        .token = hash_word(hash_join(hash_join(calls->is_sort, context->address), calls->contexts),
                           calls->next_stack),
        .cop = perl_block_u64(context, layout->cx_cop),
        .is_sorting = calls->is_sort && !calls->left,
        .is_top = calls->left == calls->top,
        .is_bottom = !calls->left && !calls->next_stack,
    };
    if (is_defer(layout, flags) || (type == TYPE_SORT_BLOCK && call->is_sorting)) {
        call->kind = call->is_sorting ? PERL_CALL_SORT_BLOCK : PERL_CALL_INLINE;
        call->is_entry = true;
        return true;
    }
    /* A push counts the context before it fills it in: until then it holds an earlier one. */
    if (call->is_top && calls->left > calls->top_call)
        return false;
    if (type == layout->cx_type_sub || type == layout->cx_type_format) {
        bool is_sub = type == layout->cx_type_sub;
        call->kind = is_sub && flags & layout->cx_is_fake ? PERL_CALL_INLINE : PERL_CALL_SUB;
        call->next = perl_block_u64(context, layout->cx_return);
        call->cv = perl_block_u64(context, layout->cx_cv);
        call->is_entry = is_sub && (flags & layout->cx_is_multicall || is_from_c(calls, context));
        return true;
    }
    if (type != layout->cx_type_eval || flags & layout->cx_is_try)
        return false;
    call->kind = eval_kind(calls->view, context);
    call->file = perl_block_u64(context, layout->cx_file);
    call->is_entry = call->kind == PERL_CALL_EVAL_STRING && is_from_c(calls, context);
    return true;
}

/* Most contexts are those of blocks and loops. */
static bool may_be_call(const struct perl_layout *layout, uint8_t flags)
{
    uint8_t type = flags & TYPE_MASK;
    return type == layout->cx_type_sub || type == layout->cx_type_eval ||
           type == layout->cx_type_format || type == TYPE_SORT_BLOCK || is_defer(layout, flags);
}

bool perl_calls_next(struct perl_calls *calls, struct perl_call *call)
{
    const struct perl_view *view = calls->view;
    while (!calls->failed && (calls->left || calls->next_stack)) {
        if (!calls->left) {
            calls->failed = !calls->budget-- || !open_stack(calls);
            continue;
        }
        uint64_t address = context_at(calls, --calls->left), head;
        calls->failed = !calls->budget-- || !memory_is_pointer(address) ||
                        !memory_u64(view->memory, address, &head);
        if (calls->failed)
            break;
        if (may_be_call(view->layout, (uint8_t)head)) {
            calls->failed = !perl_block_read(view, address, view->layout->cx_size, &calls->context);
            if (!calls->failed && describe(calls, &calls->context, call))
                return true;
        }
        depend_on_word(&view->walk->depends, address, head);
    }
    return false;
}

void perl_calls_depend(const struct perl_calls *calls, const struct perl_call *call)
{
    const struct perl_view *view = calls->view;
    const struct perl_layout *layout = view->layout;
    perl_block_note(view, &calls->context, 0); /* with cx_u16 */
    perl_block_note(view, &calls->context, layout->cx_return);
    if (call->kind == PERL_CALL_SUB) {
        perl_block_note(view, &calls->context, layout->cx_cv);
        return;
    }
    perl_block_note(view, &calls->context, layout->cx_cop);
    perl_block_note(view, &calls->context, layout->cx_file);
}
