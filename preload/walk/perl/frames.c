#include "preload/walk/perl/frames.h"

#include "preload/walk/hash.h"
#include "preload/walk/names.h"

#include <string.h>

/* Keeps keys of different kinds apart. */
enum seed {
    SEED_SUB = 0x5045524c,
    SEED_LABEL,
    SEED_OP,
    SEED_MARKER,
};

enum {
    OP_NAME_SIZE = 32
};

/* A name in the making. Until it is known to be new, only its key and its file are worked out. */
struct draft {
    struct name name;
    char text[NAME_MAX_SIZE], file[FILE_MAX_SIZE];
};

/* perl numbers each string that it evaluates, so no two runs of one would merge, and the profile of
 * a long-lived program would grow for ever. Returns the new size. */
static size_t drop_eval_number(char *file, size_t size)
{
    static const char opening[] = "(eval ";
    size_t digits = sizeof opening - 1, end = digits;
    if (size <= digits || memcmp(file, opening, digits) != 0)
        return size;
    while (end < size && file[end] >= '0' && file[end] <= '9')
        end++;
    if (end == digits || end == size || file[end] != ')')
        return size;
    memmove(file + digits - 1, file + end, size - end);
    return size - (end - digits + 1);
}

static bool draft_begin(const struct perl_view *view, struct draft *draft, uint64_t hash,
                        struct perl_place place)
{
    size_t size = 0;
    if (place.file && !text_read(view->memory, place.file, draft->file, sizeof draft->file, &size))
        return false;
    if (size + TEXT_TAIL_SIZE >= sizeof draft->file) /* it may have been fitted */
        depend_on_unknown(&view->walk->depends);
    else if (place.file)
        depend_on_bytes(&view->walk->depends, view->memory, place.file, size + 1);
    size = drop_eval_number(draft->file, size);
    draft->name = (struct name){
        .key = hash_bytes(hash_word(hash, place.line), draft->file, size) | 1,
        .language = LANGUAGE_PERL,
        .text = draft->text,
        .file = draft->file,
        .file_size = size,
        .line = place.line,
    };
    return true;
}

/* For a name that is known to fit. */
static void draft_append(struct draft *draft, const char *text)
{
    while (*text && draft->name.text_size < sizeof draft->text)
        draft->text[draft->name.text_size++] = *text++;
}

static bool append_name(const struct perl_view *view, struct text *text, struct perl_name name)
{
    if (name.address)
        return perl_append_name(view, name, text);
    text_add(text, "__ANON__", strlen("__ANON__"));
    return true;
}

static __attribute__((cold, noinline)) bool define_sub(const struct perl_view *view,
                                                       struct draft *draft, bool is_lexical,
                                                       uint64_t stash, struct perl_name name)
{
    struct perl_name package;
    struct text text = text_begin(draft->text, sizeof draft->text);
    if (!is_lexical) {
        if (!perl_read_package(view, stash, &package) || !append_name(view, &text, package))
            return false;
        text_add(&text, "::", strlen("::"));
    }
    if (!append_name(view, &text, name))
        return false;
    draft->name.text_size = text_end(&text);
    names_define(view->walk, &draft->name);
    return true;
}

static __attribute__((noinline)) uint64_t key_of_sub(const struct perl_view *view,
                                                     const struct perl_cv *cv, uint64_t file)
{
    struct perl_name name = {0}, package = {.digest = UINT64_MAX};
    uint64_t stash = cv->stash;
    bool is_lexical = cv->flags & view->layout->cv_is_lexical;
    if (cv->gv && !(cv->flags & view->layout->cv_is_named
                        ? perl_read_name(view, cv->gv, &name)
                        : perl_read_glob(view, cv->gv, true, &name, &stash)))
        return 0;
    if (!is_lexical && !perl_read_package(view, stash, &package))
        return 0;

    struct perl_place place = {0};
    if (!cv->xsub)
        place = perl_first_statement(view, cv);
    if (file)
        place.file = file;
    struct draft draft;
    if (!draft_begin(view, &draft, hash_word(hash_word(SEED_SUB, package.digest), name.digest),
                     place))
        return 0;
    uint64_t key = draft.name.key;
    return names_known(view->walk, key) || define_sub(view, &draft, is_lexical, stash, name) ? key
                                                                                             : 0;
}

uint64_t perl_key_of_sub(struct perl_view *view, const struct perl_cv *cv, uint64_t file)
{
    if (file)
        return key_of_sub(view, cv, file);
    struct walk *walk = view->walk;
    if (!walk->depends.is_open) {
        struct perl_memo *memo = &view->subs[cv->address / sizeof(struct perl_sv) % PERL_MEMO_SIZE];
        if (memo->address != cv->address)
            *memo = (struct perl_memo){cv->address, key_of_sub(view, cv, 0)};
        return memo->value;
    }
    /* The closures of one sub share all this. */
    uint64_t subject = hash_join(hash_join(hash_join(SEED_SUB, cv->gv), cv->start), cv->stash);
    subject = hash_join(hash_join(subject, cv->file), cv->flags);
    uint64_t key = key_cache_find(walk, subject);
    uint32_t first = walk->depends.count;
    if (!key && (key = key_of_sub(view, cv, 0)))
        key_cache_add(walk, subject, key, first);
    return key;
}

static uint64_t key_of_text(const struct perl_view *view, enum language language, const char *text,
                            struct perl_place place)
{
    struct draft draft;
    enum seed seed = language == LANGUAGE_MARKER ? SEED_MARKER : SEED_LABEL;
    if (!draft_begin(view, &draft, hash_bytes(seed, text, strlen(text)), place))
        return 0;
    if (!names_known(view->walk, draft.name.key)) {
        draft.name.language = language;
        draft_append(&draft, text);
        names_define(view->walk, &draft.name);
    }
    return draft.name.key;
}

uint64_t perl_key_of_label(const struct perl_view *view, const char *label, struct perl_place place)
{
    return key_of_text(view, LANGUAGE_PERL, label, place);
}

uint64_t perl_key_of_marker(const struct perl_view *view, const char *text)
{
    return key_of_text(view, LANGUAGE_MARKER, text, (struct perl_place){0});
}

uint64_t perl_key_of_op(const struct perl_view *view, uint32_t type)
{
    struct draft draft;
    uint64_t hash = hash_word(hash_word(SEED_OP, view->module->fingerprint), type);
    if (!draft_begin(view, &draft, hash, (struct perl_place){0}))
        return 0;
    if (names_known(view->walk, draft.name.key))
        return draft.name.key;

    char name[OP_NAME_SIZE];
    size_t size;
    uint64_t address = view->module->base + view->facts->op_names + type * sizeof address;
    if (!memory_u64(view->memory, address, &address) ||
        !memory_string(view->memory, address, name, sizeof name, &size))
        return 0;
    draft_append(&draft, "CORE::");
    draft_append(&draft, name);
    names_define(view->walk, &draft.name);
    return draft.name.key;
}
