#include "collapse/write/graph.h"

#include "collapse/base/alloc.h"
#include "collapse/model/weight.h"
#include "collapse/write/heading.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* All are light enough for black text. */
static const struct graph_key kinds[] = {
    [PROFILE_NATIVE] = {"native", 0xf5b94e}, [PROFILE_LUA] = {"Lua", 0x5ec79b},
    [PROFILE_PERL] = {"Perl", 0x8fa8f0},     [PROFILE_KERNEL] = {"kernel", 0xee7f6d},
    [PROFILE_MARKER] = {"marker", 0xd2a8dc}, [PROFILE_ROOT] = {"process", 0xbfc5cc},
};

static const enum profile_kind legend_order[GRAPH_MAX_LEGEND] = {
    PROFILE_LUA, PROFILE_PERL, PROFILE_NATIVE, PROFILE_KERNEL, PROFILE_MARKER, PROFILE_ROOT};

enum {
    GREW,
    SHRANK,
    SAME,
    GONE
};

static const struct graph_key changes[GRAPH_CHANGE_KEYS] = {
    [GREW] = {"larger share", 0xf0604d},
    [SHRANK] = {"smaller share", 0x569df0},
    [SAME] = {"within sampling error", 0xdddfe2},
    [GONE] = {"gone", 0x7fd6a4},
};

void graph_change_keys(bool in_bytes, bool has_verdicts, struct graph_key keys[GRAPH_CHANGE_KEYS])
{
    memcpy(keys, changes, sizeof changes);
    if (!has_verdicts)
        keys[SAME].label = in_bytes ? "same size" : "same share";
    if (in_bytes) {
        keys[GREW].label = "grew";
        keys[SHRANK].label = "shrank";
    }
}

static char *title(const struct profile *profile, const char *what)
{
    const char *program = profile_program(profile);
    return alloc_format("%s%s%s", what, *program ? " of " : "", program);
}

struct graph graph_of_profile(const struct profile *profile, bool shows_margins)
{
    struct graph graph = {
        .profile = profile,
        .frames = profile,
        .rows = order_unsorted_rows(profile),
        .count = profile_stack_count(profile),
        .title = title(profile, "Flame graph"),
    };
    size_t size;
    FILE *notes = alloc_stream(&graph.notes, &size);
    heading_describe(profile, "", notes);
    if (shows_margins)
        heading_caveats(profile, NULL, notes);
    fclose(notes);
    unsigned present = 0;
    for (uint32_t i = 0; i < profile_frame_count(profile); i++)
        present |= 1U << profile_frame(profile, i)->kind;
    for (size_t i = 0; i < GRAPH_MAX_LEGEND; i++)
        if (present & 1U << legend_order[i])
            graph.legend[graph.legend_count++] = kinds[legend_order[i]];
    return graph;
}

struct graph graph_of_diff(const struct diff *diff)
{
    struct graph graph = {
        .profile = diff->new,
        .diff = diff,
        .frames = diff->both,
        .rows = alloc_zeroed(diff->count, sizeof *diff->rows),
        .count = diff->count,
        .title = title(diff->new, "Differential flame graph"),
        .legend_count = GONE, /* which has no width */
    };
    memcpy(graph.rows, diff->rows, diff->count * sizeof *diff->rows);
    graph_change_keys(diff->in_bytes, diff_change(diff, 0, 0).error >= 0, graph.legend);
    size_t size;
    FILE *notes = alloc_stream(&graph.notes, &size);
    heading_describe(diff->old, "Old: ", notes);
    heading_describe(diff->new, "New: ", notes);
    char *verdict = diff_rate_verdict(diff);
    if (verdict)
        fprintf(notes, "%s\n", verdict);
    free(verdict);
    heading_caveats(diff->new, diff->old, notes);
    fclose(notes);
    return graph;
}

void graph_free(struct graph *graph)
{
    free(graph->notes);
    free(graph->title);
    free(graph->rows);
}

static uint32_t lighten(uint32_t colour, double whiteness)
{
    uint32_t result = 0;
    for (unsigned shift = 0; shift < 24; shift += 8) {
        uint32_t channel = colour >> shift & 0xff;
        result |= (channel + (uint32_t)((0xff - channel) * whiteness)) << shift;
    }
    return result;
}

uint32_t graph_colour(enum profile_kind kind, const char *text)
{
    uint32_t hash = 0;
    for (; *text; text++)
        hash = (hash + (unsigned char)*text) * 0x9e3779b1U;
    return lighten(kinds[kind].colour, 0.35 * hash / UINT32_MAX);
}

uint32_t graph_change_colour(struct diff_change change, double largest)
{
    if (change.is_chance || change.points == 0)
        return changes[SAME].colour;
    return lighten(changes[change.points > 0 ? GREW : SHRANK].colour,
                   0.7 * (1 - fabs(change.points) / largest));
}
