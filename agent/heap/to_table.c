/* A snapshot as a table of the paths that retain most.
 *
 * A path gets no row if it only leads to a longer one, so a leak is at the top under its whole
 * name. */
#include "agent/heap/heap_snapshot.h"

#include "collapse/base/alloc.h"
#include "collapse/base/buffer.h"
#include "collapse/base/text.h"
#include "collapse/model/weight.h"
#include "preload/wire/clock.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define LEADING_SHARE 0.9 /* of a path's bytes, in one longer path */
#define LEAST_SHARE 0.001 /* of the heap, for a row of a table that is cut */

enum {
    MAX_WAY_TO_VARIABLE = 60 /* characters; of a longer one only the first step is shown */
};

struct row {
    uint32_t box;
    struct box_weight weight; /* with all below it */
    uint64_t largest_part;    /* of those that are not merged */
    bool is_passage;          /* only on the way to what is shared */
    bool is_shown;
    struct row *first_child, *next; /* largest first */
};

struct page {
    const struct retention *retention;
    struct row *rows; /* of each box */
    FILE *out;
    bool has_shared;
};

static int by_bytes(const void *left, const void *right)
{
    const struct row *one = *(struct row *const *)left, *other = *(struct row *const *)right;
    if (one->weight.bytes != other->weight.bytes)
        return one->weight.bytes < other->weight.bytes ? 1 : -1;
    return one->box < other->box ? -1 : one->box > other->box;
}

static void weigh_rows(struct page *page)
{
    const struct retention *retention = page->retention;
    for (uint32_t box = 0; box < retention->boxes.count; box++) {
        const struct tree_node *node = &retention->boxes.nodes[box];
        struct row *row = &page->rows[box];
        row->box = box;
        if (box < retention->weight_capacity)
            row->weight = retention->weights[box];
        row->is_passage = node->step == PATH_SHARED ||
                          (page->rows[node->parent].is_passage && !row->weight.objects);
    }
    for (size_t box = retention->boxes.count - 1; box > 0; box--) {
        const struct tree_node *node = &retention->boxes.nodes[box];
        struct row *row = &page->rows[box], *parent = &page->rows[node->parent];
        uint64_t part = row->is_passage          ? row->largest_part
                        : node->step == PATH_ANY ? 0
                                                 : row->weight.bytes;
        parent->weight.bytes += row->weight.bytes;
        parent->weight.objects += row->weight.objects;
        parent->largest_part = part > parent->largest_part ? part : parent->largest_part;
    }
}

/* The entries of a table are in the table's own row, unless others share them. */
static bool deserves_row(const struct page *page, const struct row *row)
{
    const struct tree_node *node = &page->retention->boxes.nodes[row->box];
    return !row->is_passage && (node->step != PATH_ANY || page->rows[node->parent].is_passage) &&
           (double)row->largest_part < LEADING_SHARE * (double)row->weight.bytes;
}

static void choose_rows(struct page *page, size_t most)
{
    const struct tree *boxes = &page->retention->boxes;
    struct row **sorted = alloc_zeroed(boxes->count, sizeof(struct row *));
    double least = most ? LEAST_SHARE * (double)page->retention->total.bytes : 0;
    size_t count = boxes->count - 1;
    for (size_t i = 0; i < count; i++)
        sorted[i] = &page->rows[i + 1];
    qsort(sorted, count, sizeof(struct row *), by_bytes);
    for (size_t i = 0, shown = 0; i < count && (!most || shown < most); i++) {
        sorted[i]->is_shown =
            (double)sorted[i]->weight.bytes > least && deserves_row(page, sorted[i]);
        shown += sorted[i]->is_shown;
    }
    while (count--) {
        struct row *row = sorted[count], *parent = row;
        if (!row->is_shown)
            continue;
        do
            parent = &page->rows[boxes->nodes[parent->box].parent];
        while (parent->box && !parent->is_shown);
        row->next = parent->first_child;
        parent->first_child = row;
    }
    free(sorted);
}

static void spell(const struct paths *paths, uint32_t path, struct buffer *text)
{
    const struct tree_node *node = &paths->tree.nodes[path];
    const struct path_step *step = paths_step(paths, node->step);
    if (node->parent)
        spell(paths, node->parent, text);
    /* A variable's place tells which it is. */
    if (step->frame.file[0] && node->depth > 2 && text->size > MAX_WAY_TO_VARIABLE) {
        uint32_t first = path;
        while (paths->tree.nodes[first].parent)
            first = paths->tree.nodes[first].parent;
        text->size = 0;
        spell(paths, first, text);
        buffer_append_text(text, " > ...");
    }
    if (step->before)
        buffer_append_text(text, step->before);
    else if (node->parent && node->step != PATH_ANY && node->step != PATH_FOLDED)
        buffer_append_text(text, " > ");
    char *name = step->frame.file[0] ? alloc_format("%s (%s:%" PRIu32 ")", step->frame.name,
                                                    step->frame.file, step->frame.line)
                                     : alloc_string(step->frame.name);
    buffer_append_text(text, name);
    buffer_append_text(text, step->before ? step->after : "");
    free(name);
}

static void put_rows(struct page *page, const struct row *above, int indent)
{
    const struct retention *retention = page->retention;
    const struct tree_node *nodes = retention->boxes.nodes;
    for (const struct row *row = above->first_child; row; row = row->next) {
        struct buffer path = {0};
        bool is_shared = false;
        for (uint32_t box = row->box; box != above->box; box = nodes[box].parent)
            is_shared |= nodes[box].step == PATH_SHARED;
        page->has_shared |= is_shared;
        spell(&retention->paths, nodes[row->box].data, &path);
        char *text = text_printable(path.bytes, path.size);
        fprintf(page->out, "%10s %6.1f%% %10" PRIu64 "  %*s%s%s\n",
                weight_size((double)row->weight.bytes).text,
                100 * (double)row->weight.bytes / (double)retention->total.bytes,
                row->weight.objects, indent, "", text, is_shared ? "  [shared]" : "");
        free(text);
        free(path.bytes);
        put_rows(page, row, indent + 2);
    }
}

static void put_heading(const struct heap_snapshot *snapshot, FILE *out)
{
    const struct retention *retention = &snapshot->retention;
    const char *program = snapshot->process->program->identity.name;
    char *name = text_printable(program, strlen(program));
    fprintf(out, "Heap of %s (pid %d): %s in %" PRIu64 " objects", name, snapshot->process->pid,
            weight_size((double)retention->total.bytes).text, retention->total.objects);
    if (retention->vm_count > 1)
        fprintf(out, " of %zu VMs", retention->vm_count);
    fprintf(out, "; paused for %.1f ms\n\n%10s %7s %10s  %s\n",
            (double)snapshot->pause_ns / MILLISECOND, "RETAINED", "SHARE", "OBJECTS", "PATH");
    free(name);
}

void heap_snapshot_table(const struct heap_snapshot *snapshot, size_t rows, FILE *out)
{
    const struct retention *retention = &snapshot->retention;
    struct page page = {retention, alloc_zeroed(retention->boxes.count, sizeof *page.rows),
                        .out = out};
    weigh_rows(&page);
    choose_rows(&page, rows);
    put_heading(snapshot, out);
    put_rows(&page, page.rows, 0);
    if (page.has_shared || table_count(retention->remarks))
        fputc('\n', out);
    if (page.has_shared)
        fputs("[shared]: other paths lead there too, and this is the shortest.\n", out);
    for (uint32_t i = 0; i < table_count(retention->remarks); i++) {
        size_t size;
        const char *remark = table_key(retention->remarks, i, &size);
        char *text = text_printable(remark, size);
        fprintf(out, "%s\n", text);
        free(text);
    }
    free(page.rows);
}
