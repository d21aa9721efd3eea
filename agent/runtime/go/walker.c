/* Go code in a native stack.
 *
 * Go has no unwind tables, but its own give the frame's size at every instruction, which is enough
 * for a thread that shows only sp and ip. Where the runtime has moved from a goroutine's stack to
 * the thread's, the frame pointer leads back. Go is never walked from inside the process. */
#include "preload/walk/walker.h"
#include "preload/walk/text.h"

#include "agent/runtime/go/frames.h"
#include "preload/walk/hash.h"
#include "preload/walk/names.h"

#include <stdio.h>
#include <string.h>

static bool step(struct walk *walk, const struct runtime *runtime, struct native_frame *frame,
                 struct native_frame *caller)
{
    if (!frame->module || frame->module->start != runtime->module.start)
        return false;
    native_unlink(walk, frame);
    const struct go_site *site = go_site_of(walk->memory, runtime, frame);
    if (!site)
        return !frame->function && go_sites_are_missing(runtime) &&
               go_follow_frame_pointer(walk, frame, caller);
    frame->function = runtime->module.base + site->function;
    if (site->role == GO_ROOT || site->role == GO_EXIT)
        return false;
    if (!go_step_out(walk, runtime, site, frame, caller))
        return false;
    caller->flags = site->role == GO_INJECTED ? NATIVE_INTERRUPTED : 0;
    return true;
}

static bool name_call(struct walk *walk, const struct module *module, const struct go_call *call,
                      struct frame *frame)
{
    uint64_t file = walk->settings->lines ? call->file : 0;
    uint32_t line = file ? call->line : 0;
    uint64_t key = hash_word(hash_word(hash_word(module->fingerprint, call->name), file), line) | 1;
    *frame = frame_named(key, line);
    if (names_known(walk, key))
        return true;
    char text[NAME_MAX_SIZE], path[FILE_MAX_SIZE];
    struct name name = {
        .key = key, .language = LANGUAGE_NATIVE, .text = text, .file = path, .line = line};
    if (!text_read(walk->memory, module->base + call->name, text, sizeof text, &name.text_size) ||
        (file && !text_read(walk->memory, module->base + file, path, sizeof path, &name.file_size)))
        return false;
    names_define(walk, &name);
    return true;
}

static void warn_of_format(struct walk *walk, const struct runtime *runtime)
{
    char text[256];
    snprintf(text, sizeof text,
             "%s: its function table is in an unknown format, so stacks follow frame pointers and "
             "names need a symbol table; Go " GO_KNOWN_RELEASES " are known",
             runtime->facts->version);
    names_warn(walk, text);
}

static void walk_go(struct walk *walk, const struct runtime *runtime)
{
    if (go_sites_are_missing(runtime))
        warn_of_format(walk, runtime);
    for (uint32_t i = 0; i < walk->native_count; i++) {
        struct native_frame *native = &walk->native[i];
        const struct go_site *site = go_site_of(walk->memory, runtime, native);
        if (!site)
            continue;
        size_t shown = site->call_count, named = 0;
        if (site->role == GO_EXIT && i && walk->settings->frames != FRAMES_ALL)
            shown = 0;
        struct frame frames[GO_MAX_INLINED];
        while (named < shown &&
               name_call(walk, &runtime->module, &site->calls[named], &frames[named]))
            named++;
        if (named == shown) {
            native->flags |= NATIVE_REPLACED;
            for (size_t k = 0; k < shown; k++)
                walk_add(walk, frames[k], i);
        }
        if (site->role == GO_ROOT || site->role == GO_EXIT) {
            walk->native_count = i + 1;
            walk->flags &= (uint16_t)~SAMPLE_NATIVE_FAILED;
        }
    }
}

WALKER(go_walker, .name = GO_WALKER, .step = step, .walk = walk_go);
