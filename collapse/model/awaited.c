#include "collapse/model/awaited.h"

#include <string.h>

bool awaited_applies(const struct profile *profile)
{
    const struct profile_mode *mode = profile_header(profile)->mode;
    return mode && mode->counts & MODE_COUNTS_SUSPENDED;
}

static bool is_in_library(const struct profile_frame *frame)
{
    static const char *const places[] = {"lualib/skynet", "/resty/", "/ngx/"};
    for (size_t i = 0; i < sizeof places / sizeof *places; i++)
        if (strstr(frame->file, places[i]))
            return true;
    return false;
}

bool awaited_is_own(const struct profile_frame *frame)
{
    return frame->kind == PROFILE_LUA && frame->file[0] && !is_in_library(frame);
}

size_t awaited_depth(const struct profile *profile, const struct profile_stack *stack)
{
    size_t depth = stack->depth;
    const uint32_t *frames = stack->frames;
    if (depth < 2 ||
        strcmp(profile_frame(profile, frames[depth - 1])->name, "coroutine.yield") != 0)
        return depth;
    size_t found = depth;
    while (--depth && profile_frame(profile, frames[depth - 1])->kind != PROFILE_ROOT) {
        const struct profile_frame *frame = profile_frame(profile, frames[depth - 1]);
        if (awaited_is_own(frame))
            return found == stack->depth ? depth : found;
        found = frame->file[0] ? depth : found;
    }
    return found;
}
