#include "agent/runtime/skynet/callee.h"

#include "agent/observe/stack.h"
#include "collapse/base/text.h"
#include "preload/walk/lua/callee.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

uint32_t skynet_callee_handle(const struct frame *frame)
{
    return frame->kind == FRAME_MARKER && frame->key == MARKER_CALLEE ? frame->position : 0;
}

struct frame skynet_callee_frame(struct program *program, uint32_t handle, const char *name)
{
    char text[NAME_MAX_SIZE];
    if (name)
        snprintf(text, sizeof text, CALLEE_OPENING "%.*s]",
                 (int)(sizeof text - sizeof CALLEE_OPENING "]"), name);
    else
        snprintf(text, sizeof text, CALLEE_OPENING ":%08x]", handle);
    return stack_marker(program, text);
}

static uint32_t handle_by_name(const struct skynet *skynet, const char *text)
{
    char name[NAME_MAX_SIZE];
    if (!text || !text_starts_with(text, CALLEE_OPENING))
        return 0;
    text += strlen(CALLEE_OPENING);
    snprintf(name, sizeof name, "%.*s", (int)strlen(text) - 1, text);
    return *name == ':' ? (uint32_t)strtoul(name + 1, NULL, 16) : skynet_look_up(skynet, name);
}

void skynet_name_callee(const struct skynet *skynet, struct program *program, struct sample *sample)
{
    struct frame *leaf = sample->frames;
    struct skynet_service service;
    if (!sample->depth)
        return;
    uint32_t handle = skynet && leaf->kind == FRAME_NAMED
                          ? handle_by_name(skynet, program_text(program, leaf->key))
                          : skynet_callee_handle(leaf);
    if (handle)
        *leaf = skynet_callee_frame(
            program, handle, skynet && skynet_read(skynet, handle, &service) ? service.name : NULL);
}
