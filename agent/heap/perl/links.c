#include "agent/heap/perl/links.h"

#include "agent/heap/perl/names.h"

enum {
    MAGIC_WEAK_REFERENCES = '<',
    MAGIC_TIED = 'P',
    MAGIC_TIED_ELEMENT = 'p',
    MAGIC_TIED_SCALAR = 'q',
    MAGIC_SHARED_SCALAR = 'n',
    MAGIC_ISA_ELEMENT = 'i',     /* it holds its array, so `local @ISA` leaks */
    MAGIC_POINTER_IS_VALUE = -2, /* as its length */
    WEAK_LIST_COUNTS = 2,        /* perl counts its one reference to such a list twice */
};

/* The value whose links are being listed. */
struct holder {
    struct perl_heap *heap;
    struct perl_sv sv;
    struct perl_link_visitor visitor;
};

static const struct step no_step = {.kind = STEP_NONE};

static void hold(const struct holder *holder, uint64_t target, struct step step, unsigned counts)
{
    if (target)
        holder->visitor.visit(holder->visitor.context, &(struct edge){target, .step = step},
                              counts);
}

static uint64_t body_word(const struct holder *holder, uint32_t offset)
{
    return perl_word(holder->heap, holder->sv.body + offset);
}

static bool is_marked(const struct perl_heap *heap, uint64_t address)
{
    uint32_t number = objects_find(heap->objects, address);
    return number != OBJECT_NONE && objects_is_marked(heap->objects, number);
}

/* With a single weak reference, perl keeps that in the list's place. */
static void link_weak_list(const struct holder *holder, uint64_t list)
{
    struct perl_sv head = perl_head(holder->heap, list);
    if (perl_sv_type(&head) == holder->heap->layout->sv_type_av)
        hold(holder, list, no_step, WEAK_LIST_COUNTS);
}

static void link_magic(const struct holder *holder, uint64_t magic)
{
    const struct perl_heap *heap = holder->heap;
    const struct perl_layout *layout = heap->layout;
    uint8_t type = perl_byte(heap, magic + layout->magic_type);
    uint64_t object = perl_word(heap, magic + layout->magic_object);
    uint64_t pointer = perl_word(heap, magic + layout->magic_pointer);
    int64_t length = (int64_t)perl_word(heap, magic + layout->magic_length);
    bool is_tie = type == MAGIC_TIED || type == MAGIC_TIED_ELEMENT || type == MAGIC_TIED_SCALAR;
    struct step step = step_text(is_tie                      ? "[tied]"
                                 : type == MAGIC_ISA_ELEMENT ? "[its @ISA]"
                                                             : "[magic]");
    if (type == MAGIC_WEAK_REFERENCES)
        link_weak_list(holder, object);
    else if (perl_byte(heap, magic + layout->magic_flags) & layout->magic_is_counted)
        hold(holder, object, step, 1);

    /* A variable of threads::shared points to the real one, in an interpreter of its own. */
    if (length == MAGIC_POINTER_IS_VALUE)
        hold(holder, pointer, step, 1);
    else if (!length && (type == MAGIC_TIED || type == MAGIC_SHARED_SCALAR))
        hold(holder, pointer, no_step, 0);
}

static void link_reference(const struct holder *holder)
{
    const struct perl_sv *sv = &holder->sv;
    if (!perl_is_weak(holder->heap, sv))
        hold(holder, sv->value, perl_step_of_value(holder->heap, sv->value), 1);
}

/* @_ and perl's stacks do not own their elements, and a pad's are listed by its sub. */
static void link_array(const struct holder *holder, uint64_t address)
{
    if (!(holder->sv.flags & holder->heap->layout->av_is_counted) ||
        is_marked(holder->heap, address))
        return;
    struct perl_slots elements = perl_elements(holder->heap, &holder->sv);
    for (uint64_t i = 0; i < elements.count; i++)
        hold(holder, perl_slot(elements, i), (struct step){.kind = STEP_INDEX}, 1);
}

static void link_hash(const struct holder *holder, uint64_t address)
{
    struct perl_heap *heap = holder->heap;
    uint64_t auxiliary = perl_auxiliary(heap, &holder->sv);
    bool is_stash = auxiliary && is_marked(heap, address);
    struct perl_entries entries = perl_entries_of(heap, &holder->sv);
    while (perl_entries_next(heap, &entries)) {
        struct step key = {STEP_KEY, .text = perl_key_text(heap, perl_key_at(heap, entries.key))};
        hold(holder, entries.value, is_stash ? no_step : key, 1);
    }
    if (auxiliary)
        link_weak_list(holder, perl_word(heap, auxiliary + heap->layout->aux_weak_references));
}

void perl_links_announce_keys(struct perl_heap *heap, struct object hash)
{
    struct perl_sv sv = perl_head(heap, hash.address);
    struct perl_entries entries = perl_entries_of(heap, &sv);
    uint64_t count = 0, with_digits = 0;
    for (; perl_entries_next(heap, &entries); count++)
        with_digits += step_has_digit(perl_key_text(heap, perl_key_at(heap, entries.key)));
    objects_expect_keys(heap->objects, count, with_digits);
}

/* What a sub has for the length of a call gives way to any lasting holder, as do the constants that
 * a closure shares with the sub that it was made from. */
static void link_pad(const struct holder *holder, const struct perl_pads *pads, uint64_t address)
{
    struct perl_heap *heap = holder->heap;
    bool is_closure = perl_sub_flags(heap, &holder->sv) & heap->layout->cv_is_closure;
    struct perl_sv pad = perl_head(heap, address);
    struct perl_slots slots = perl_elements(heap, &pad);
    hold(holder, address, no_step, 1);
    for (uint64_t i = 0; i < slots.count; i++) {
        struct edge edge = {perl_slot(slots, i), .is_passing = is_closure};
        if (!edge.target)
            continue;
        struct perl_variable variable = perl_variable_named(heap, perl_slot(pads->names, i));
        if (variable.text) {
            edge.step = perl_step_of_variable(heap, variable);
            edge.is_passing = !variable.is_captured && !variable.is_state;
        } else {
            edge.step = step_text("[temporaries]");
        }
        holder->visitor.visit(holder->visitor.context, &edge, pad.references == 1);
    }
}

static void link_sub(const struct holder *holder)
{
    const struct perl_layout *layout = holder->heap->layout;
    uint32_t flags = perl_sub_flags(holder->heap, &holder->sv);
    struct perl_pads pads = perl_pads_of(holder->heap, &holder->sv);
    struct edge names = {pads.array_of_names, .is_passing = flags & layout->cv_is_closure};
    if (names.target)
        holder->visitor.visit(holder->visitor.context, &names, 1);
    for (uint64_t i = 0; i < pads.arrays.count; i++)
        link_pad(holder, &pads, perl_slot(pads.arrays, i));
    if (flags & layout->cv_is_xsub && flags & layout->cv_is_constant)
        hold(holder, body_word(holder, layout->cv_start), no_step, 1);
    if (!(flags & layout->cv_has_weak_outside))
        hold(holder, body_word(holder, layout->cv_outside), step_text("[enclosing code]"), 1);
}

/* Globs that are aliases share their slots, and with them one reference to each value. */
static void link_glob(const struct holder *holder)
{
    const struct perl_layout *layout = holder->heap->layout;
    const struct {
        uint32_t offset;
        const char *name;
    } slots[] = {
        {layout->gp_sv, "*{SCALAR}"}, {layout->gp_av, "*{ARRAY}"}, {layout->gp_hv, "*{HASH}"},
        {layout->gp_cv, "*{CODE}"},   {layout->gp_io, "*{IO}"},    {layout->gp_format, "*{FORMAT}"},
    };
    uint64_t base = holder->sv.value;
    bool is_alone = perl_u32(holder->heap, base + layout->gp_references) == 1;
    for (size_t i = 0; base && i < sizeof slots / sizeof *slots; i++)
        hold(holder, perl_word(holder->heap, base + slots[i].offset), step_text(slots[i].name),
             is_alone);
}

static void link_pattern(const struct holder *holder)
{
    const struct perl_layout *layout = holder->heap->layout;
    hold(holder, body_word(holder, layout->regexp_original), no_step, 1);
    hold(holder, body_word(holder, layout->regexp_subject), step_text("[last matched]"), 1);
    hold(holder, body_word(holder, layout->regexp_code), step_text("[code]"), 1);
}

static void link_instance(const struct holder *holder)
{
    struct perl_slots fields = perl_fields(holder->heap, &holder->sv);
    uint64_t stash = perl_class_of(holder->heap, &holder->sv);
    for (uint64_t i = 0; i < fields.count; i++)
        hold(holder, perl_slot(fields, i), perl_step_of_field(holder->heap, stash, i), 1);
}

void perl_links_each(struct perl_heap *heap, struct object object, struct perl_link_visitor visitor)
{
    const struct holder holder = {heap, perl_head(heap, object.address), visitor};
    switch (object.kind) {
    case PERL_KIND_SCALAR:
        return;
    case PERL_KIND_REFERENCE:
        link_reference(&holder);
        break;
    case PERL_KIND_ARRAY:
        link_array(&holder, object.address);
        break;
    case PERL_KIND_HASH:
        link_hash(&holder, object.address);
        break;
    case PERL_KIND_SUB:
        link_sub(&holder);
        break;
    case PERL_KIND_GLOB:
        link_glob(&holder);
        break;
    case PERL_KIND_PATTERN:
        link_pattern(&holder);
        break;
    case PERL_KIND_INSTANCE:
        link_instance(&holder);
        break;
    default:
        break;
    }
    hold(&holder, perl_class_of(heap, &holder.sv), step_text("[class]"), 1);
    uint64_t magic = perl_magic_of(heap, &holder.sv);
    for (unsigned i = 0; magic && i < PERL_MAX_MAGIC; i++) {
        link_magic(&holder, magic);
        magic = perl_word(heap, magic + heap->layout->magic_next);
    }
}
