#include "agent/heap/graph/paths.h"

#include "collapse/base/buffer.h"
#include "collapse/model/retained.h"
#include "preload/walk/text.h"

#include <stdlib.h>
#include <string.h>

enum {
    MAX_PATHS = 200 * 1000,
    MAX_DIMENSIONS = 5,
    MAX_KEYS = 1000, /* under one path, from all the objects that it stands for */
};

void paths_init(struct paths *paths)
{
    static const char *const first[] = {[PATH_NO_STEP] = "",
                                        [PATH_ANY] = RETAINED_ANY,
                                        [PATH_FOLDED] = RETAINED_FOLDED,
                                        [PATH_SHARED] = RETAINED_SHARED};
    *paths = (struct paths){.steps = table_new(sizeof(struct path_step))};
    tree_init(&paths->tree);
    for (size_t i = 0; i < sizeof first / sizeof *first; i++)
        paths_marker(paths, PROFILE_MARKER, first[i]);
}

void paths_free(struct paths *paths)
{
    tree_free(&paths->tree);
    table_free(paths->steps);
}

uint32_t paths_intern(struct paths *paths, const struct path_step *step)
{
    const struct profile_frame *frame = &step->frame;
    const char *file = frame->file ? frame->file : "";
    const uint32_t numbers[] = {frame->kind, frame->line, step->before != NULL};
    struct buffer key = {0};
    buffer_append(&key, frame->name, strlen(frame->name) + 1);
    buffer_append(&key, file, strlen(file) + 1);
    buffer_append(&key, numbers, sizeof numbers);
    uint32_t number = table_add(paths->steps, key.bytes, key.size, NULL);
    free(key.bytes);

    struct path_step *kept = table_value(paths->steps, number);
    const char *name = table_key(paths->steps, number, NULL);
    *kept = *step;
    kept->frame = (struct profile_frame){frame->kind, name, name + strlen(name) + 1, frame->line,
                                         frame->line};
    return number;
}

uint32_t paths_marker(struct paths *paths, enum profile_kind kind, const char *name)
{
    return paths_intern(paths, &(struct path_step){.frame = {kind, .name = name}});
}

const struct path_step *paths_step(const struct paths *paths, uint32_t step)
{
    return table_value(paths->steps, step);
}

/* The nearest node at or above the path that has this step; 0 if there is none. */
static uint32_t last_with(const struct tree *tree, uint32_t path, uint32_t step)
{
    while (path && tree->nodes[path].step != step)
        path = tree->nodes[path].parent;
    return path;
}

/* One step may well come twice, as in a.data.b.data. Two in a row rarely do outside a chain, except
 * in arrays of arrays. */
static bool repeats(const struct tree *tree, uint32_t path, uint32_t step)
{
    unsigned dimensions = 0, allowed = step == PATH_ANY && tree->nodes[path].step == PATH_ANY
                                           ? MAX_DIMENSIONS - 2
                                           : 0;
    for (uint32_t at = path; (at = last_with(tree, at, step));) {
        at = tree->nodes[at].parent;
        if (tree->nodes[at].step == tree->nodes[path].step && dimensions++ == allowed)
            return true;
    }
    return false;
}

static uint32_t find_end(struct paths *paths, uint32_t path, uint32_t step)
{
    struct tree *tree = &paths->tree;
    uint32_t fold = last_with(tree, path, PATH_FOLDED);
    bool is_too_deep = tree->nodes[path].depth + 1 >= PATH_MAX_DEPTH;
    bool goes_round = fold && last_with(tree, fold, step) && (step != PATH_ANY || path == fold);
    if (fold && (goes_round || is_too_deep))
        return fold;
    if (is_too_deep || repeats(tree, path, step))
        return tree_child(tree, path, PATH_FOLDED);
    if (paths_step(paths, step)->before && tree->nodes[path].data++ >= MAX_KEYS)
        return paths_extend(paths, path, PATH_ANY);
    return tree_child(tree, path, step);
}

uint32_t paths_extend(struct paths *paths, uint32_t path, uint32_t step)
{
    struct tree *tree = &paths->tree;
    uint32_t end = step == PATH_NO_STEP ? path : tree_find(tree, path, step);
    if (end != TREE_NONE)
        return end;
    /* Roots, and what no root leads to, keep their names. */
    if (tree->count >= MAX_PATHS && tree->nodes[path].depth > 2) {
        paths->is_full = true;
        uint32_t fold = last_with(tree, path, PATH_FOLDED);
        return fold ? fold : tree_child(tree, path, PATH_FOLDED);
    }
    end = find_end(paths, path, step);
    tree_link(tree, path, step, end);
    return end;
}

bool paths_is_better(const struct paths *paths, uint32_t path, uint32_t other)
{
    const struct tree_node *nodes = paths->tree.nodes;
    if (path == other || nodes[path].depth != nodes[other].depth)
        return nodes[path].depth < nodes[other].depth;
    while (nodes[path].parent != nodes[other].parent) {
        path = nodes[path].parent;
        other = nodes[other].parent;
    }
    const struct profile_frame *one = &paths_step(paths, nodes[path].step)->frame,
                               *two = &paths_step(paths, nodes[other].step)->frame;
    if (strcmp(one->name, two->name) != 0)
        return text_is_better(one->name, two->name);
    int order = strcmp(one->file, two->file);
    return order ? order < 0 : one->line < two->line;
}
