#include "agent/heap/perl/names.h"

#include "collapse/base/text.h"

#include <string.h>

enum {
    MAX_KEY_SIZE = 1024,
    MAX_FIELDS_SEARCHED = 1024,
    MAX_ANCESTORS = 32,
};

enum name_kind {
    NAME_PACKAGE,
    NAME_SUB,
    NAME_VARIABLE,
    NAME_FIELD,
};

/* What a name depends on. */
struct name_key {
    uint64_t kind, words[2];
};

void perl_names_begin(struct perl_heap *heap)
{
    heap->names = table_new(sizeof(struct profile_frame));
    heap->texts = table_new(sizeof(char));
}

void perl_names_free(struct perl_heap *heap)
{
    table_free(heap->names);
    table_free(heap->texts);
}

static const char *keep(struct perl_heap *heap, const char *text, size_t size)
{
    return table_key(heap->texts, table_add(heap->texts, text, size, NULL), NULL);
}

static const char *keep_text(struct perl_heap *heap, struct text *text)
{
    size_t size = text_end(text);
    return keep(heap, text->out, size);
}

static void add_word(struct text *text, const char *word)
{
    text_add(text, word, strlen(word));
}

/* Gives the frame to fill in if the name is new, else NULL. */
static struct profile_frame *look_up(struct perl_heap *heap, struct name_key key, struct step *step)
{
    bool is_new;
    uint32_t number = table_add(heap->names, &key, sizeof key, &is_new);
    *step = (struct step){STEP_LAZY, .token = {number}};
    return is_new ? table_value(heap->names, number) : NULL;
}

struct profile_frame perl_frame_of(const struct perl_heap *heap, const uint64_t token[2])
{
    struct profile_frame frame =
        *(const struct profile_frame *)table_value(heap->names, (uint32_t)token[0]);
    frame.kind = PROFILE_PERL;
    return frame;
}

static void add_name(const struct perl_heap *heap, struct text *text, struct perl_name name)
{
    if (!name.address || !perl_append_name(&heap->view, name, text))
        add_word(text, "__ANON__");
}

static struct step step_of_package(struct perl_heap *heap, uint64_t stash)
{
    struct step step;
    struct profile_frame *frame = look_up(heap, (struct name_key){NAME_PACKAGE, {stash}}, &step);
    if (frame) {
        char bytes[NAME_MAX_SIZE];
        struct text text = text_begin(bytes, sizeof bytes);
        struct perl_name name;
        if (!perl_read_package(&heap->view, stash, &name))
            name.address = 0;
        add_name(heap, &text, name);
        frame->name = keep_text(heap, &text);
    }
    return step;
}

const char *perl_package_name(struct perl_heap *heap, uint64_t stash)
{
    struct step step = step_of_package(heap, stash);
    return perl_frame_of(heap, step.token).name;
}

const char *perl_file_name(struct perl_heap *heap, uint64_t address)
{
    char file[FILE_MAX_SIZE];
    size_t size;
    if (!address || !text_read(heap->view.memory, address, file, sizeof file, &size))
        return "";
    /* perl numbers each string that it evaluates, so no two would merge. */
    return text_starts_with(file, "(eval ") ? "(eval)" : keep(heap, file, size);
}

/* As profiles name it. */
static void name_sub(struct perl_heap *heap, const struct perl_cv *cv, struct profile_frame *frame)
{
    const struct perl_view *view = &heap->view;
    char bytes[NAME_MAX_SIZE];
    struct text text = text_begin(bytes, sizeof bytes);
    struct perl_name name;
    uint64_t stash = cv->stash;
    if (!(cv->flags & heap->layout->cv_is_named
              ? perl_read_name(view, cv->gv, &name)
              : perl_read_glob(view, cv->gv, true, &name, &stash)))
        name.address = 0;
    if (!name.address && cv->flags & heap->layout->cv_is_file) {
        frame->name = "(file or eval)";
        return;
    }
    if (!(cv->flags & heap->layout->cv_is_lexical)) {
        add_word(&text, perl_package_name(heap, stash));
        add_word(&text, "::");
    }
    add_name(heap, &text, name);
    frame->name = keep_text(heap, &text);
    if (!cv->xsub) {
        struct perl_place place = perl_first_statement(view, cv);
        frame->file = perl_file_name(heap, place.file);
        frame->line = frame->start_line = place.line;
    }
}

struct step perl_step_of_value(struct perl_heap *heap, uint64_t address)
{
    const struct perl_layout *layout = heap->layout;
    struct perl_sv sv = perl_head(heap, address);
    uint64_t stash = perl_class_of(heap, &sv);
    if (stash)
        return step_of_package(heap, stash);
    struct step step = {.kind = STEP_NONE};
    if (perl_sv_type(&sv) != layout->sv_type_cv)
        return step;
    /* The closures of one sub share its ops. */
    struct name_key key = {
        NAME_SUB,
        {perl_word(heap, sv.body + layout->cv_start), perl_word(heap, sv.body + layout->cv_gv)}};
    struct profile_frame *frame = look_up(heap, key, &step);
    struct perl_cv cv;
    if (frame && perl_read_cv(&heap->view, address, &cv))
        name_sub(heap, &cv, frame);
    else if (frame)
        frame->name = perl_type_name(PERL_KIND_SUB);
    return step;
}

static const char *declaration(struct perl_heap *heap, const char *keyword, uint64_t name)
{
    char bytes[NAME_MAX_SIZE];
    struct text text = text_begin(bytes, sizeof bytes);
    add_word(&text, keyword);
    if (!name || !text_add_string(&text, heap->view.memory, name))
        add_word(&text, "?");
    return keep_text(heap, &text);
}

struct step perl_step_of_variable(struct perl_heap *heap, struct perl_variable variable)
{
    struct step step;
    struct profile_frame *frame =
        look_up(heap, (struct name_key){NAME_VARIABLE, {variable.text}}, &step);
    if (frame)
        frame->name = declaration(heap, variable.is_state ? "state " : "my ", variable.text);
    return step;
}

/* Each class lists only its own fields, which follow those of its parent. */
static uint64_t find_field(const struct perl_heap *heap, uint64_t stash, uint64_t index)
{
    const struct perl_layout *layout = heap->layout;
    unsigned searched = 0;
    for (unsigned depth = 0; stash && depth < MAX_ANCESTORS; depth++) {
        struct perl_sv head = perl_head(heap, stash);
        uint64_t auxiliary = perl_auxiliary(heap, &head);
        struct perl_slots names =
            perl_pad_names_at(heap, perl_word(heap, auxiliary + layout->aux_fields));
        for (uint64_t i = 0; i < names.count && searched++ < MAX_FIELDS_SEARCHED; i++) {
            uint64_t name = perl_slot(names, i);
            uint64_t field = perl_word(heap, name + layout->pad_name_field);
            if (field && perl_word(heap, field + layout->field_index) == index)
                return perl_word(heap, name + layout->pad_name_text);
        }
        stash = perl_word(heap, auxiliary + layout->aux_parent);
    }
    return 0;
}

struct step perl_step_of_field(struct perl_heap *heap, uint64_t stash, uint64_t index)
{
    struct step step = {.kind = STEP_INDEX};
    if (index >= MAX_FIELDS_SEARCHED)
        return step;
    struct profile_frame *frame =
        look_up(heap, (struct name_key){NAME_FIELD, {stash, index}}, &step);
    if (frame)
        frame->name = declaration(heap, "field ", find_field(heap, stash, index));
    return step;
}

struct span perl_key_text(struct perl_heap *heap, struct perl_key key)
{
    struct span text = {key.text.bytes ? key.text.bytes : "",
                        key.text.size < MAX_KEY_SIZE ? key.text.size : MAX_KEY_SIZE};
    if (!(key.flags & PERL_KEY_WAS_UTF8))
        return text;
    /* Perl stores characters as Latin-1 whenever it can. */
    char wide[2 * MAX_KEY_SIZE];
    size_t size = 0;
    for (size_t i = 0; i < text.size; i++) {
        uint8_t byte = (uint8_t)text.bytes[i];
        if (byte >= 0x80)
            wide[size++] = (char)(0xc0 | byte >> 6);
        wide[size++] = (char)(byte >= 0x80 ? byte & 0xbf : byte);
    }
    return size == text.size ? text : (struct span){keep(heap, wide, size), size};
}

const char *perl_type_name(enum perl_kind kind)
{
    static const char *const names[PERL_KIND_COUNT] = {
        [PERL_KIND_SCALAR] = "SCALAR",  [PERL_KIND_REFERENCE] = "REF",
        [PERL_KIND_MAGICAL] = "SCALAR", [PERL_KIND_ARRAY] = "ARRAY",
        [PERL_KIND_HASH] = "HASH",      [PERL_KIND_SUB] = "CODE",
        [PERL_KIND_GLOB] = "GLOB",      [PERL_KIND_HANDLE] = "IO",
        [PERL_KIND_PATTERN] = "REGEXP", [PERL_KIND_INSTANCE] = "OBJECT",
    };
    return names[kind];
}
