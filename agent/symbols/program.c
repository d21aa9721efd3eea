#include "agent/symbols/program.h"

#include "agent/os/proc.h"
#include "agent/symbols/elf_reader.h"
#include "agent/symbols/lua/source_names.h"
#include "agent/symbols/native_names.h"
#include "collapse/base/alloc.h"
#include "collapse/base/table.h"
#include "preload/walk/hash.h"
#include "preload/wire/clock.h"
#include "preload/wire/marker.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define NAME_PERIOD (50 * MILLISECOND)

enum {
    MAX_DIFFERING = 3 /* files that get a warning */
};

struct resolver {
    struct table *files;       /* fingerprint -> struct native_names */
    struct table *first_names; /* key of a Lua function from a file -> its name */
    struct table *differing;   /* warnings about source files */
    struct source_names sources;
    struct resolver_labels labels;
    uint64_t programs;
};

struct meaning {
    struct profile_frame frame;
    struct frame native; /* a FRAME_NATIVE whose symbol is the better name; or a key of 0 */
};

struct resolver *resolver_new(void)
{
    struct resolver *resolver = alloc_zeroed(1, sizeof *resolver);
    resolver->files = table_new(sizeof(struct native_names));
    resolver->first_names = table_new(sizeof(char *));
    resolver->differing = table_new(0);
    return resolver;
}

void resolver_free(struct resolver *resolver)
{
    for (uint32_t i = 0; i < table_count(resolver->files); i++)
        native_names_release(table_value(resolver->files, i));
    for (uint32_t i = 0; i < table_count(resolver->first_names); i++)
        free(*(char **)table_value(resolver->first_names, i));
    table_free(resolver->files);
    table_free(resolver->first_names);
    table_free(resolver->differing);
    source_names_clear(&resolver->sources);
    label_store_clear(&resolver->labels.store);
    free(resolver);
}

struct resolver_labels *resolver_labels(struct resolver *resolver)
{
    return &resolver->labels;
}

static void *find(const struct table *table, uint64_t key)
{
    uint32_t number = table_find(table, &key, sizeof key);
    return number == TABLE_ABSENT ? NULL : table_value(table, number);
}

static void *find_or_add(struct table *table, uint64_t key)
{
    return table_value(table, table_add(table, &key, sizeof key, NULL));
}

static const char *keep(struct program *program, const char *bytes, size_t size)
{
    return table_key(program->strings, table_add(program->strings, size ? bytes : "", size, NULL),
                     NULL);
}

static const char *keep_text(struct program *program, const char *text)
{
    return keep(program, text, text ? strlen(text) : 0);
}

struct program *program_new(struct resolver *resolver, const struct program_identity *identity)
{
    struct program *program = alloc_zeroed(1, sizeof *program);
    program->resolver = resolver;
    program->serial = ++resolver->programs;
    program->strings = table_new(0);
    program->paths = table_new(sizeof(const char *));
    program->meanings = table_new(sizeof(struct meaning));
    program->identity = *identity;
    snprintf(program->name, sizeof program->name, "%s", identity->name);
    program->identity.name = program->name;
    program->executable = proc_link(identity->pid, "exe");
    program->identity.directory = keep_text(program, identity->directory);
    program->view = (struct file_view){.pid = identity->pid,
                                       .uid = identity->uid,
                                       .gid = identity->gid,
                                       .directory = program->identity.directory};
    file_view_find_root(&program->view);
    return program;
}

void program_free(struct program *program)
{
    file_view_release(&program->view);
    table_free(program->strings);
    table_free(program->paths);
    table_free(program->meanings);
    free(program->executable);
    free(program);
}

/* After an exec the name is that of another program. */
static void read_name(struct program *program)
{
    char *name = proc_name(program->identity.pid);
    char *executable = proc_link(program->identity.pid, "exe");
    if (name && executable && program->executable && strcmp(executable, program->executable) == 0)
        snprintf(program->name, sizeof program->name, "%s", name);
    free(name);
    free(executable);
}

void program_update_name(struct program *program, const struct sample *sample)
{
    uint64_t now = clock_now();
    if (sample->tid == (uint32_t)program->identity.pid && sample->thread[0])
        memcpy(program->name, sample->thread, THREAD_NAME_SIZE);
    else if (now >= program->name_due_ns)
        read_name(program);
    else
        return;
    program->name_due_ns = now + NAME_PERIOD;
}

void program_add_module(struct program *program, uint64_t fingerprint, const char *path,
                        uint64_t start)
{
    *(const char **)find_or_add(program->paths, fingerprint) = keep_text(program, path);
    native_names_read(find_or_add(program->resolver->files, fingerprint), &program->view,
                      fingerprint, path, start);
}

int program_open_module(const struct program *program, uint64_t fingerprint, const char **path)
{
    const char **known = find(program->paths, fingerprint);
    if (!known)
        return -1;
    *path = *known;
    return elf_reader_find(&program->view, fingerprint, *path);
}

bool program_knows(const struct program *program, uint64_t key)
{
    return find(program->meanings, key);
}

static const char *warn_of_source(struct table *differing, const char *file)
{
    if (table_count(differing) == MAX_DIFFERING)
        return NULL;
    bool is_new;
    char *text = alloc_format("%s is not known to be the code that runs, so functions from it are "
                              "named by what holds them in the VM",
                              file);
    uint32_t number = table_add(differing, text, strlen(text), &is_new);
    free(text);
    return is_new ? table_key(differing, number, NULL) : NULL;
}

static const char *name_lua(struct program *program, const struct name *running,
                            struct profile_frame *frame)
{
    struct resolver *resolver = program->resolver;
    char name[NAME_MAX_SIZE];
    enum source_answer answer = source_names_find(&resolver->sources, &program->view, frame->file,
                                                  running, program->identity.began_ns, name);
    if (answer == SOURCE_NAMES) {
        frame->name = keep_text(program, name);
        return NULL;
    }
    /* A walker may go by the first call that it meets, which differs from process to process. */
    char **first = find_or_add(resolver->first_names, running->key >> KEY_COPY_BITS);
    if (!*first)
        *first = alloc_string(frame->name);
    frame->name = *first;
    return answer == SOURCE_DIFFERS ? warn_of_source(resolver->differing, frame->file) : NULL;
}

const char *program_define(struct program *program, const struct name *name)
{
    static const enum profile_kind kinds[LANGUAGE_COUNT] = {
        [LANGUAGE_LUA] = PROFILE_LUA,       [LANGUAGE_PERL] = PROFILE_PERL,
        [LANGUAGE_NATIVE] = PROFILE_NATIVE, [LANGUAGE_KERNEL] = PROFILE_KERNEL,
        [LANGUAGE_MARKER] = PROFILE_MARKER,
    };
    if (name->flags & DEFINITION_LABELS) {
        label_store_add(&program->resolver->labels.store, name->key,
                        (struct span){name->file, name->file_size});
        return NULL;
    }
    if ((unsigned)name->language >= LANGUAGE_COUNT || program_knows(program, name->key))
        return NULL;
    struct meaning *meaning = find_or_add(program->meanings, name->key);
    struct profile_frame *frame = &meaning->frame;
    *frame = (struct profile_frame){
        .kind = kinds[name->language],
        .name = keep(program, name->text,
                     name->text_size < NAME_MAX_SIZE ? name->text_size : NAME_MAX_SIZE),
        .file = keep(program, name->file,
                     name->file_size < FILE_MAX_SIZE ? name->file_size : FILE_MAX_SIZE),
        .line = name->line,
        .start_line = name->line,
    };
    if (name->flags & DEFINITION_PREFER_SYMBOL && name->native.kind != FRAME_NATIVE &&
        !*frame->name)
        frame->name = "[C function]";
    if (name->flags & DEFINITION_PREFER_SYMBOL && name->native.kind == FRAME_NATIVE)
        meaning->native = name->native;
    return name->flags & DEFINITION_LUA_FILE && name->line ? name_lua(program, name, frame) : NULL;
}

struct frame program_frame(struct program *program, enum language language, const char *text,
                           const char *file, uint32_t line)
{
    struct name name = {.language = language,
                        .text = text,
                        .text_size = strlen(text),
                        .file = file ? file : "",
                        .file_size = file ? strlen(file) : 0,
                        .line = line};
    name.key = hash_bytes(hash_word(language, line), name.text, name.text_size);
    name.key = hash_bytes(name.key, name.file, name.file_size) | 1;
    program_define(program, &name);
    return frame_named(name.key, 0);
}

const char *program_text(const struct program *program, uint64_t key)
{
    const struct meaning *meaning = find(program->meanings, key);
    return meaning ? meaning->frame.name : NULL;
}

static size_t resolve_native(struct program *program, const struct frame *frame,
                             struct profile_frame *out)
{
    struct native_names *names = find(program->resolver->files, frame->key);
    if (!names)
        return 0;
    const char *inlined[PROGRAM_MAX_INLINED - 1];
    size_t count = names->inlines ? inlines_at(names->inlines, frame->position, inlined,
                                               PROGRAM_MAX_INLINED - 1)
                                  : 0;
    for (size_t i = 0; i < count; i++)
        out[i] = (struct profile_frame){.kind = PROFILE_NATIVE, .name = inlined[count - 1 - i]};
    out[count] =
        (struct profile_frame){.kind = PROFILE_NATIVE, .name = native_names_label(names, frame)};
    return count + 1;
}

static size_t resolve_named(struct program *program, const struct frame *frame, bool lines,
                            struct profile_frame *out)
{
    const struct meaning *meaning = find(program->meanings, frame->key);
    if (!meaning)
        return 0;
    struct native_names *names = find(program->resolver->files, meaning->native.key);
    const char *symbol = !names                   ? NULL
                         : meaning->frame.name[0] ? native_names_symbol(names, &meaning->native)
                                                  : native_names_label(names, &meaning->native);
    *out = symbol ? (struct profile_frame){.kind = PROFILE_NATIVE, .name = symbol} : meaning->frame;
    if (lines && frame->position && !symbol)
        out->line = frame->position;
    return 1;
}

size_t program_resolve(struct program *program, const struct frame *frame, bool lines,
                       struct profile_frame out[PROGRAM_MAX_INLINED])
{
    size_t count = frame->kind == FRAME_NATIVE  ? resolve_native(program, frame, out)
                   : frame->kind == FRAME_NAMED ? resolve_named(program, frame, lines, out)
                                                : 0;
    if (count)
        return count;
    *out = (struct profile_frame){.kind = PROFILE_MARKER, .name = "[unknown]"};
    if (frame->kind == FRAME_MARKER && frame->key < MARKER_COUNT)
        out->name = marker_name((enum marker)frame->key);
    if (frame->kind == FRAME_ADDRESS) {
        char text[32];
        snprintf(text, sizeof text, "[0x%" PRIx64 "]", frame->key);
        *out = (struct profile_frame){.kind = PROFILE_NATIVE, .name = keep_text(program, text)};
    }
    return 1;
}
