#include "agent/heap/perl/interpreters.h"

#include "agent/heap/perl/names.h"
#include "collapse/base/alloc.h"

#include <stddef.h>
#include <string.h>

enum {
    MAX_INTERPRETERS = 1 << 16,
    MAX_HEAD_SIZE = 128,
};

/* A program that links libperl may hold the copy of a variable that is really used. The program's
 * data comes first in memory. */
static uint64_t global_address(const struct perl_heap *heap, const char *name)
{
    struct memory *memory = heap->view.memory;
    const struct module *program = module_find(memory, heap->image->segments[0].start);
    uint64_t copy = program ? module_export(memory, program, name) : 0;
    return copy ? copy : module_export(memory, heap->view.module, name);
}

/* `base` is 0 where the variables are globals. */
#define VARIABLE(heap, base, name)                                                                 \
    perl_word(heap, (base) ? (base) + (heap)->layout->pl_##name : global_address(heap, "PL_" #name))

/* An interpreter names its argument stack twice, and has an index of keys until it is destroyed. */
static bool read_interpreter(struct perl_heap *heap, uint64_t base, struct perl_interpreter *found)
{
    uint64_t stack = VARIABLE(heap, base, curstack), info = VARIABLE(heap, base, curstackinfo);
    if (!stack || perl_word(heap, info + heap->layout->si_stack) != stack)
        return false;
    *found = (struct perl_interpreter){
        .first_arena = VARIABLE(heap, base, sv_arenaroot),
        .key_index = VARIABLE(heap, base, strtab),
        .main_stash = VARIABLE(heap, base, defstash),
        .main_sub = VARIABLE(heap, base, main_cv),
        .script = VARIABLE(heap, base, origfilename),
    };
    struct perl_sv index = perl_head(heap, found->key_index);
    return perl_head(heap, found->first_arena).references &&
           perl_kind_of(heap, &index) == PERL_KIND_HASH &&
           (!found->main_stash || strcmp(perl_package_name(heap, found->main_stash), "main") == 0);
}

static void try_interpreter(struct perl_heap *heap, uint64_t base, size_t *capacity)
{
    struct perl_interpreter found;
    if (heap->interpreter_count == MAX_INTERPRETERS || !read_interpreter(heap, base, &found))
        return;
    uint64_t first = perl_global_address(&heap->view, heap->view.facts->first_interpreter);
    found.is_first = !base || base == perl_word(heap, first);
    heap->interpreters =
        alloc_grow(heap->interpreters, capacity, heap->interpreter_count + 1, sizeof found);
    heap->interpreters[heap->interpreter_count++] = found;
}

/* Nothing lists the interpreters, but each contains its own `undef`: a read-only value of no type
 * and with no body. */
static void search_segment(struct perl_heap *heap, struct segment segment, size_t *capacity)
{
    const struct perl_layout *layout = heap->layout;
    for (uint64_t at = 0; at + sizeof(struct perl_sv) <= segment.size; at += PERL_WORD) {
        struct perl_sv sv;
        memcpy(&sv, segment.bytes + at, sizeof sv);
        uint64_t base = segment.start + at - layout->pl_sv_undef;
        if (sv.flags & layout->sv_is_readonly && !perl_sv_type(&sv) && !sv.body && sv.references &&
            base)
            try_interpreter(heap, base, capacity);
    }
}

bool perl_interpreters_find(struct perl_heap *heap, struct error *error)
{
    uint32_t head_size = heap->layout->sv_size;
    if (head_size < sizeof(struct perl_sv) || head_size > MAX_HEAD_SIZE)
        return error_set(error, "the layout table for this perl is too old to read its heap: make "
                                "it again with make perl-layout PERL=/its/path");
    size_t capacity = 0;
    if (heap->layout->options & PERL_MULTIPLICITY) {
        for (size_t i = 0; i < heap->image->count; i++)
            search_segment(heap, heap->image->segments[i], &capacity);
    } else if (heap->image->count) {
        try_interpreter(heap, 0, &capacity);
    }
    for (size_t i = 0; i < heap->interpreter_count; i++)
        if (heap->interpreters[i].main_stash)
            return true;
    return error_set(error, "no Perl interpreter is running in it. If one is, the layout table "
                            "does not match its memory: build luasamp with make PERL=/its/path");
}
