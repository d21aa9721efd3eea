#include "collapse/model/retained.h"

#include "collapse/base/buffer.h"
#include "collapse/model/columns.h"
#include "collapse/model/copy.h"
#include "collapse/model/weight.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define PERIOD_TYPE "snapshot"

enum {
    MAX_PATH_SIZE = 1024
};

static void mark(struct profile_header *header)
{
    header->mode = mode_counting(MODE_COUNTS_ALLOCATIONS | MODE_COUNTS_RELEASES);
    snprintf(header->columns.period_type.name, PROFILE_TYPE_SIZE, PERIOD_TYPE);
}

void retained_begin(struct profile *profile)
{
    struct profile_header *header = profile_header(profile);
    columns_of_memory(mode_counting(MODE_COUNTS_ALLOCATIONS | MODE_COUNTS_RELEASES), 1,
                      &header->columns);
    mark(header);
}

bool retained_is_snapshot(const struct profile *profile)
{
    return strcmp(profile_header(profile)->columns.period_type.name, PERIOD_TYPE) == 0;
}

static bool has_frame(const struct profile *profile, const char *name)
{
    for (uint32_t i = 0; i < profile_frame_count(profile); i++)
        if (strcmp(profile_frame(profile, i)->name, name) == 0)
            return true;
    return false;
}

void retained_recognise(struct profile *profile)
{
    if (!weight_is_stated(profile) &&
        (has_frame(profile, RETAINED_ANY) || has_frame(profile, RETAINED_STRINGS)))
        mark(profile_header(profile));
}

struct speller {
    struct profile *profile;
    bool is_lua;
    struct buffer path, frames;
};

static bool is_key(const char *step)
{
    return step[0] == '"' || (step[0] != '[' && !strpbrk(step, " ."));
}

static void spell(struct profile_stack *stack, void *context)
{
    struct speller *speller = context;
    speller->path.size = speller->frames.size = 0;
    buffer_append(&speller->frames, stack->frames, sizeof *stack->frames);
    for (size_t i = 1, roots_size = 0; i < stack->depth && speller->path.size < MAX_PATH_SIZE;
         i++) {
        const struct profile_frame *frame = profile_frame(speller->profile, stack->frames[i]);
        const char *step = profile_frame_text(speller->profile, stack->frames[i]);
        bool has_name = strcmp(step, RETAINED_ANY) != 0 && strcmp(step, RETAINED_FOLDED) != 0;
        if (strcmp(step, RETAINED_SHARED) == 0)
            continue;
        /* A variable's place tells which it is, whatever way led to it this time. */
        if (frame->file[0])
            speller->path.size = roots_size;
        if (has_name && speller->path.size)
            buffer_append_text(&speller->path,
                               speller->is_lua && is_key(step) && strcmp(step, "_G") != 0 ? "."
                                                                                          : " > ");
        buffer_append_text(&speller->path, step);
        roots_size = frame->kind == PROFILE_ROOT ? speller->path.size : roots_size;
        if (!has_name)
            continue;
        uint32_t named = profile_intern(
            speller->profile, &(struct profile_frame){PROFILE_LUA, .name = speller->path.bytes});
        buffer_append(&speller->frames, &named, sizeof named);
    }
    stack->frames = (const uint32_t *)speller->frames.bytes;
    stack->depth = speller->frames.size / sizeof *stack->frames;
}

struct profile *retained_by_path(struct profile *profile)
{
    struct speller speller = {profile, .is_lua = has_frame(profile, "_G") ||
                                                 has_frame(profile, "package.loaded")};
    struct profile *copy = copy_profile(profile, spell, &speller);
    free(speller.path.bytes);
    free(speller.frames.bytes);
    return copy;
}
