#include "preload/walk/perl/branch.h"

enum {
    OP_BUDGET = 400,
    OP_HAS_SIBLING = 1 << 14, /* else `sibling` is the parent */
    OP_HAS_KIDS = 4,
};

/* The same in every perl that has parents. */
struct op {
    uint64_t next, sibling, function;
    uint64_t former_type; /* of one that was optimised away */
    uint16_t bits;
    uint8_t flags;
};

static bool read_op(const struct perl_view *view, uint64_t address, struct op *op)
{
    return memory_is_pointer(address) && memory_read(view->memory, address, op, sizeof *op);
}

static enum perl_op kind_of(const struct perl_view *view, uint64_t type)
{
    return view->facts->ops[type % PERL_OP_TYPES];
}

/* 0 if it has none. */
static uint64_t first_kid(const struct perl_view *view, uint64_t address)
{
    struct op op;
    return read_op(view, address, &op) && op.flags & OP_HAS_KIDS &&
                   memory_u64(view->memory, address + sizeof op, &address)
               ? address
               : 0;
}

static bool is_hidden_statement(const struct perl_view *view, const struct op *op)
{
    return kind_of(view, op->bits) == PERL_OP_NULL &&
           kind_of(view, op->former_type) == PERL_OP_STATEMENT;
}

/* On the way from an op to the root of its tree. */
struct climb {
    const struct perl_view *view;
    unsigned budget;
    uint64_t address, kid; /* the kid is the one that the way led through */
    struct op op;
};

/* With `is_hasty`, gives up in a block that has statements of its own: one of those is current. */
static bool climb_up(struct climb *climb, bool is_hasty)
{
    climb->kid = climb->address;
    for (bool is_sibling = true; is_sibling; climb->budget--) {
        is_sibling = climb->op.bits & OP_HAS_SIBLING;
        climb->address = climb->op.sibling;
        if (!climb->budget ||
            (is_hasty && kind_of(climb->view, climb->op.bits) == PERL_OP_STATEMENT) ||
            !read_op(climb->view, climb->address, &climb->op))
            return false;
    }
    return true;
}

/* The last statement among the kids before that one, or 0. */
static uint64_t statement_before(struct climb *climb, bool *is_hidden)
{
    const struct perl_view *view = climb->view;
    uint64_t at = first_kid(view, climb->address), found = 0;
    for (struct op op; at != climb->kid; at = op.sibling, climb->budget--) {
        if (!climb->budget || !read_op(view, at, &op) || !(op.bits & OP_HAS_SIBLING))
            return 0;
        if (kind_of(view, op.bits) == PERL_OP_STATEMENT || is_hidden_statement(view, &op)) {
            found = at;
            *is_hidden = is_hidden_statement(view, &op);
        }
    }
    return found;
}

static uint32_t line_of(const struct perl_view *view, uint64_t statement)
{
    struct perl_place place;
    return perl_read_statement(view, statement, &place) ? place.line : 0;
}

uint32_t perl_true_line(const struct perl_view *view, uint64_t op, bool is_next, uint32_t line)
{
    struct climb climb = {.view = view, .budget = OP_BUDGET, .address = op};
    if (!read_op(view, op, &climb.op) ||
        (!is_next && kind_of(view, climb.op.bits) == PERL_OP_LEAVING))
        return line;
    /* An op that branches counts as the end of its condition. */
    if (kind_of(view, climb.op.bits) == PERL_OP_BRANCH) {
        climb.address = first_kid(view, op);
        struct op statement;
        uint64_t first = first_kid(view, climb.address);
        if (read_op(view, first, &statement) && is_hidden_statement(view, &statement))
            climb.address = first;
        if (!read_op(view, climb.address, &climb.op) ||
            (climb.address == first && !read_op(view, climb.address = climb.op.sibling, &climb.op)))
            return line;
    }

    bool is_loop_test = false, is_test = false, is_hidden = false;
    while (climb_up(&climb, !is_loop_test)) {
        enum perl_op kind = kind_of(view, climb.op.bits);
        is_loop_test |= kind == PERL_OP_LOOP && is_test;
        if (kind != PERL_OP_NULL)
            is_test = kind == PERL_OP_BRANCH && climb.kid == first_kid(view, climb.address);
        uint64_t statement = statement_before(&climb, &is_hidden);
        if (!statement)
            continue;
        /* A call at the end of a block returns to an op outside it. */
        uint32_t found = line_of(view, statement);
        return found && (is_loop_test || (is_hidden && found > line)) ? found : line;
    }
    return line;
}
