#include "preload/walk/perl/interpreter.h"

#include "preload/libc/libc.h"
#include "preload/walk/names.h"

#include <string.h>

enum {
    FRAMES_SEARCHED = 16,
    DOUBTS_BEFORE_WARNING = 10,
    MAX_STACK_SIZE = 1 << 30,
};

/* An interpreter names its argument stack twice: directly, and in the current stack's record. */
static bool is_consistent(const struct perl_view *view)
{
    uint64_t info, stack, same;
    return PERL_READ(view, curstackinfo, &info) && PERL_READ(view, curstack, &stack) &&
           memory_is_pointer(stack) &&
           perl_read_pointer(view, info + view->layout->si_stack, &same) && same == stack;
}

static bool try_interpreter(struct perl_view *view, uint64_t address)
{
    if (!memory_is_pointer(address))
        return false;
    view->interpreter = address;
    if (address != view->notes[PERL_NOTE_INTERPRETER] && !is_consistent(view))
        return false;
    view->notes[PERL_NOTE_INTERPRETER] = address;
    return true;
}

/* Every function of a threaded perl takes the interpreter, and most keep it in a register. */
static bool try_registers(struct perl_view *view, const struct native_frame *frame)
{
    for (unsigned i = 0; i < SAVED_COUNT; i++)
        if (try_interpreter(view, native_saved(view->walk, frame, i)))
            return true;
    return false;
}

static bool try_thread_value(struct perl_view *view)
{
    uint64_t thread = view->walk->thread_pointer, value;
    uint64_t address = perl_global_address(view, view->facts->thread_key);
    uint32_t key;
    return thread && address && memory_u32(view->memory, address, &key) &&
           perl_read_pointer(view, libc_thread_value_at(thread, key), &value) &&
           try_interpreter(view, value);
}

/* A running interpreter has a jump buffer on the stack of its thread. The descriptor of any thread
 * but the first lies at the top of that stack. */
static bool runs_on_this_stack(const struct perl_view *view)
{
    uint64_t sp = view->walk->registers.value[CPU_SP], thread = view->walk->thread_pointer, jump;
    return thread && PERL_READ(view, top_env, &jump) && jump - sp < MAX_STACK_SIZE &&
           (thread < sp || jump < thread);
}

static bool try_first_interpreter(struct perl_view *view)
{
    uint64_t first;
    return perl_read_pointer(view, perl_global_address(view, view->facts->first_interpreter),
                             &first) &&
           try_interpreter(view, first) && runs_on_this_stack(view);
}

bool perl_find_interpreter(struct perl_view *view, const struct perl_survey *survey)
{
    const struct walk *walk = view->walk;
    bool is_seen = survey->innermost != PERL_NO_FRAME;
    if (!is_seen && !(walk->flags & SAMPLE_NATIVE_FAILED))
        return false;
    if (!(view->layout->options & PERL_MULTIPLICITY))
        return is_seen || runs_on_this_stack(view);

    /* The run loop comes first: while it clones an interpreter, the thread's value is the clone. */
    bool has_loop = survey->innermost_loop != PERL_NO_FRAME;
    if (has_loop && try_registers(view, &walk->native[survey->innermost_loop]))
        return true;
    if (try_thread_value(view))
        return is_seen || runs_on_this_stack(view);
    uint32_t first = has_loop ? survey->innermost_loop : survey->innermost;
    for (uint32_t i = first; i < walk->native_count && i - first < FRAMES_SEARCHED; i++)
        if (perl_owns(view, i) && try_registers(view, &walk->native[i]))
            return true;
    for (uint32_t i = survey->innermost; i < first && i - survey->innermost < FRAMES_SEARCHED; i++)
        if (perl_owns(view, i) && try_registers(view, &walk->native[i]))
            return true;
    return try_first_interpreter(view);
}

static bool is_named(const struct perl_view *view, struct perl_name name, const char *expected)
{
    char bytes[NAME_MAX_SIZE];
    struct text text = text_begin(bytes, sizeof bytes);
    return name.address && perl_append_name(view, name, &text) && text_end(&text) &&
           strcmp(bytes, expected) == 0;
}

/* Reaches *main::_ and the script's name the way that every frame's name is reached. */
static __attribute__((cold, noinline)) bool layout_agrees(const struct perl_view *view)
{
    struct perl_name name, package;
    uint64_t glob, stash, script;
    uint8_t letter;
    return is_consistent(view) && PERL_READ(view, defgv, &glob) &&
           perl_read_glob(view, glob, false, &name, &stash) && is_named(view, name, "_") &&
           perl_read_package(view, stash, &package) && is_named(view, package, "main") &&
           PERL_READ(view, origfilename, &script) && script &&
           memory_u8(view->memory, script, &letter);
}

bool perl_trust_layout(struct perl_view *view)
{
    if (view->notes[PERL_NOTE_TRUSTED] != view->module->fingerprint && layout_agrees(view))
        view->notes[PERL_NOTE_TRUSTED] = view->module->fingerprint;
    return view->notes[PERL_NOTE_TRUSTED] == view->module->fingerprint;
}

__attribute__((cold)) void perl_doubt_layout(struct perl_view *view)
{
    if (view->notes[PERL_NOTE_TRUSTED] != view->module->fingerprint &&
        ++view->notes[PERL_NOTE_DOUBTS] == DOUBTS_BEFORE_WARNING)
        names_warn(view->walk, "the layout table for this perl does not match its memory, so only "
                               "native frames are shown: build luasamp with make PERL=/its/path");
}
