#include "preload/walk/lua/callee.h"

#include "preload/walk/hash.h"
#include "preload/walk/lua/chunk.h"
#include "preload/walk/text.h"

#include <string.h>

/* Every release has it as yield_call(service, session) in skynet.lua. */
static bool waits_for_reply(const struct heap *heap, const struct heap_function *frame)
{
    static const char file[] = "skynet.lua";
    struct heap_variables locals = heap_variables(heap, frame, HEAP_REGISTER);
    struct chunk chunk;
    if (!heap_next_variable(heap, &locals) || !heap_name_is(heap, locals.name, "service") ||
        !heap_next_variable(heap, &locals) || !heap_name_is(heap, locals.name, "session"))
        return false;
    chunk_read(heap->memory, heap_text(heap, frame->chunk), &chunk);
    return chunk.size >= strlen(file) && strcmp(chunk.text + chunk.size - strlen(file), file) == 0;
}

static void add_by_name(struct walk *walk, uint64_t address)
{
    char bytes[NAME_MAX_SIZE];
    struct text text = text_begin(bytes, sizeof bytes);
    text_add(&text, CALLEE_OPENING, strlen(CALLEE_OPENING));
    if (!text_add_string(&text, walk->memory, address))
        return;
    text_add(&text, "]", 1);
    uint64_t key = hash_bytes(MARKER_CALLEE, bytes, text_end(&text)) | 1;
    struct name name = name_with_text(key, LANGUAGE_MARKER, bytes);
    if (!names_known(walk, name.key))
        names_define(walk, &name);
    walk_add(walk, frame_named(name.key, 0), 0);
}

void callee_add(struct walk *walk, const struct heap *heap, const struct heap_function *frame)
{
    if (!waits_for_reply(heap, frame))
        return;
    struct heap_link callee = heap->reader->read_value(heap, frame, HEAP_REGISTER, 0);
    struct frame marker = frame_marker(MARKER_CALLEE);
    marker.position = (uint32_t)callee.object;
    if (callee.type == HEAP_STRING)
        add_by_name(walk, heap_text(heap, callee.object));
    else if (callee.type == HEAP_OTHER && callee.object && callee.object <= UINT32_MAX)
        walk_add(walk, marker, 0);
}
