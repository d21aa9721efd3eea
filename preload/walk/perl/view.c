#include "preload/walk/perl/view.h"

enum {
    /* A shared string: a 32-bit hash, a 32-bit length, the text, a NUL and a byte of flags. */
    NAME_TEXT = 8,
    NAME_IS_UTF8 = 1,
    NAME_MAX_LENGTH = 1 << 16,
    FILE_GLOB_PREFIX = 2, /* a file's glob is named "_<FILE" */
    OP_NEXT = 0,
    MAX_OPS_BEFORE_STATEMENT = 32,
};

uint64_t perl_global_address(const struct perl_view *view, struct perl_global global)
{
    uint64_t address = view->module->base + global.offset;
    if (!global.offset || (global.is_indirect && !memory_u64(view->memory, address, &address)))
        return 0;
    return address;
}

bool perl_read_sv(const struct perl_view *view, uint64_t address, struct perl_sv *sv)
{
    const size_t flags = offsetof(struct perl_sv, flags), value = offsetof(struct perl_sv, value);
    if (!memory_is_pointer(address) || !memory_read(view->memory, address, sv, sizeof *sv))
        return false;
    struct memory_word *word = depends_add(&view->walk->depends, 3);
    if (word) { /* all but the count of references */
        word[0] = (struct memory_word){address, sv->body};
        word[1] = (struct memory_word){address + flags, bytes_u64(sv, flags)};
        word[2] = (struct memory_word){address + value, sv->value};
    }
    return true;
}

bool perl_read_cv(const struct perl_view *view, uint64_t address, struct perl_cv *cv)
{
    const struct perl_layout *layout = view->layout;
    struct perl_sv head;
    struct perl_block body;
    if (!perl_read_sv(view, address, &head) ||
        (perl_sv_type(&head) != layout->sv_type_cv &&
         perl_sv_type(&head) != layout->sv_type_format) ||
        !perl_block_read(view, head.body, layout->cv_size, &body))
        return false;
    /* The depth, which changes, follows the flags. */
    uint32_t flags =
        (uint32_t)(perl_block_note(view, &body, layout->cv_flags - (uint32_t)sizeof flags) >> 32);
    *cv = (struct perl_cv){
        .address = address,
        .stash = perl_block_note(view, &body, layout->cv_stash),
        .file = perl_block_note(view, &body, layout->cv_file),
        .gv = perl_block_note(view, &body, layout->cv_gv),
        .start = perl_block_note(view, &body, layout->cv_start),
        .xsub = flags & layout->cv_is_xsub ? perl_block_note(view, &body, layout->cv_xsub) : 0,
        .flags = flags,
        .depth = perl_block_u32(&body, layout->cv_depth),
    };
    return true;
}

static uint32_t name_length(struct perl_name name)
{
    return (uint32_t)(name.digest >> 32);
}

bool perl_read_name(const struct perl_view *view, uint64_t address, struct perl_name *name)
{
    name->address = address;
    return perl_read_pointer(view, address, &name->digest) && name_length(*name) < NAME_MAX_LENGTH;
}

__attribute__((cold)) bool perl_append_name(const struct perl_view *view, struct perl_name name,
                                            struct text *text)
{
    uint8_t piece[NAME_MAX_SIZE], end[2];
    size_t length = name_length(name);
    if (!memory_read(view->memory, name.address + NAME_TEXT + length, end, sizeof end) || end[0])
        return false;
    for (size_t at = 0, size; at < length; at += size) {
        size = length - at < sizeof piece ? length - at : sizeof piece;
        if (!memory_read(view->memory, name.address + NAME_TEXT + at, piece, size))
            return false;
        /* Perl stores a name as Latin-1 whenever it can. */
        for (size_t i = 0; i < size; i++) {
            if (piece[i] < 0x80 || end[1] & NAME_IS_UTF8)
                text_add(text, &piece[i], 1);
            else
                text_add(text, (uint8_t[]){0xc0 | piece[i] >> 6, piece[i] & 0xbf}, 2);
        }
    }
    return true;
}

static bool read_glob_head(const struct perl_view *view, uint64_t gv, struct perl_sv *head)
{
    return perl_read_sv(view, gv, head) && perl_sv_type(head) == view->layout->sv_type_gv;
}

bool perl_read_glob(const struct perl_view *view, uint64_t gv, bool effective,
                    struct perl_name *name, uint64_t *stash)
{
    const struct perl_layout *layout = view->layout;
    struct perl_sv head, original;
    struct perl_block body;
    uint64_t other;
    if (!read_glob_head(view, gv, &head))
        return false;
    if (effective && perl_read_pointer(view, head.value + layout->gp_effective, &other) &&
        other != gv && read_glob_head(view, other, &original))
        head = original;
    if (!perl_block_read(view, head.body, layout->gv_size, &body))
        return false;
    *stash = perl_block_note(view, &body, layout->gv_stash);
    return perl_read_name(view, perl_block_note(view, &body, layout->gv_name), name);
}

bool perl_read_package(const struct perl_view *view, uint64_t stash, struct perl_name *name)
{
    const struct perl_layout *layout = view->layout;
    struct perl_sv head;
    struct perl_block aux;
    *name = (struct perl_name){0};
    if (!stash)
        return true;
    if (!perl_read_sv(view, stash, &head) || perl_sv_type(&head) != layout->sv_type_hv)
        return false;
    if (!(head.flags & layout->hv_has_aux))
        return true;

    uint64_t address = head.body + layout->hv_aux, last_bucket;
    if (!layout->hv_aux) {
        if (!perl_read_pointer(view, head.body + layout->hv_max, &last_bucket))
            return false;
        address = head.value + (last_bucket + 1) * sizeof(uint64_t);
    }
    if (!perl_block_read(view, address, layout->aux_size, &aux))
        return false;
    /* A package with several names has an array of them, its own first. */
    address = perl_block_note(view, &aux, layout->aux_name);
    if (address && (uint32_t)perl_block_note(view, &aux, layout->aux_name_count) &&
        !perl_read_pointer(view, address, &address))
        return false;
    return !address || perl_read_name(view, address, name);
}

bool perl_read_op_type(const struct perl_view *view, uint64_t op, uint32_t *type)
{
    uint64_t bits;
    if (!memory_is_pointer(op) || !perl_read_pointer(view, op + view->layout->op_type, &bits))
        return false;
    *type = bits % PERL_OP_TYPES;
    return true;
}

bool perl_read_statement(const struct perl_view *view, uint64_t cop, struct perl_place *place)
{
    const struct perl_layout *layout = view->layout;
    struct perl_block block;
    if (!perl_block_read(view, cop, layout->cop_size, &block))
        return false;
    enum perl_op op =
        view->facts->ops[perl_block_note(view, &block, layout->op_type) % PERL_OP_TYPES];
    if (op != PERL_OP_STATEMENT && op != PERL_OP_NULL)
        return false;

    uint64_t file = perl_block_note(view, &block, layout->cop_file), stash;
    if (!(layout->options & PERL_ITHREADS)) {
        struct perl_name name;
        if (!perl_read_glob(view, file, false, &name, &stash))
            return false;
        file = name.address + NAME_TEXT + FILE_GLOB_PREFIX;
    }
    if (!file)
        return false;
    if (layout->cop_line != layout->op_type + sizeof place->line)
        perl_block_note(view, &block, layout->cop_line);
    *place = (struct perl_place){file, perl_block_u32(&block, layout->cop_line)};
    return true;
}

struct perl_place perl_first_statement(const struct perl_view *view, const struct perl_cv *cv)
{
    struct perl_place place = {.file = cv->file};
    uint64_t op = cv->start;
    uint32_t type;
    for (unsigned i = 0; i < MAX_OPS_BEFORE_STATEMENT && perl_read_op_type(view, op, &type); i++) {
        if (view->facts->ops[type] == PERL_OP_STATEMENT) {
            perl_read_statement(view, op, &place);
            break;
        }
        if (!perl_read_pointer(view, op + OP_NEXT, &op))
            break;
    }
    return place;
}
