/* A snapshot as a profile. */
#include "agent/heap/heap_snapshot.h"

#include "collapse/base/alloc.h"
#include "collapse/model/retained.h"

#include <stdlib.h>
#include <string.h>

enum {
    MAX_FRAMES = 2 * PATH_MAX_DEPTH + 2 /* each step may have a [shared] before it */
};

static void add_box(const struct retention *retention, uint32_t box, uint32_t root,
                    struct profile *profile)
{
    const struct tree_node *nodes = retention->boxes.nodes;
    struct box_weight weight = retention->weights[box];
    uint32_t frames[MAX_FRAMES] = {root};
    const struct profile_frame *frame = NULL;
    for (uint32_t at = box; at; at = nodes[at].parent) {
        frame = &paths_step(&retention->paths, nodes[at].step)->frame;
        frames[nodes[at].depth] = profile_intern(profile, frame);
    }
    const char *service = frame && frame->kind == PROFILE_ROOT ? strchr(frame->name, ' ') + 1 : "]";
    char *name = alloc_format("%.*s", (int)strlen(service) - 1, service);
    const int64_t values[] = {(int64_t)weight.objects, (int64_t)weight.bytes};
    profile_add(profile, &(struct profile_stack){
                             .frames = frames,
                             .depth = nodes[box].depth + 1,
                             .labels = {&(struct label){LABEL_SERVICE, .value = name}, 1},
                             .weight = weight.bytes,
                             .values = values,
                         });
    free(name);
}

struct profile *heap_snapshot_profile(const struct heap_snapshot *snapshot)
{
    const struct retention *retention = &snapshot->retention;
    struct profile *profile = profile_new();
    retained_begin(profile);
    profile_header(profile)->start_ns = snapshot->time_ns;
    uint32_t root = profile_intern(
        profile,
        &(struct profile_frame){PROFILE_ROOT, .name = snapshot->process->program->identity.name});
    for (uint32_t box = 0; box < retention->boxes.count && box < retention->weight_capacity; box++)
        if (retention->weights[box].bytes)
            add_box(retention, box, root, profile);
    for (uint32_t i = 0; i < table_count(retention->remarks); i++)
        profile_comment(profile, table_key(retention->remarks, i, NULL));
    return profile;
}
