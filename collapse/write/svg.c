/* A flame graph as a picture. It needs no script; in a browser, one adds zoom and search. */
#include "collapse/write/writers.h"

#include "collapse/base/alloc.h"
#include "collapse/model/boxes.h"
#include "collapse/model/weight.h"
#include "collapse/write/escape.h"
#include "collapse/write/graph.h"
#include "collapse/write/web.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* In pixels. */
enum {
    WIDTH = 1200,
    MARGIN = 10,
    SPAN = WIDTH - 2 * MARGIN,
    ROW = 17,
    BASELINE = 12,
    PADDING = 3,
    TITLE_HEIGHT = 32,
    FOOTER_HEIGHT = 26,
    SWATCH = 12,
};

static const double column_width = 6.65;
static const double narrowest_box = 0.1;

struct canvas {
    const struct graph *graph;
    FILE *out;
    double scale;          /* pixels for each unit of weight */
    size_t bottom;         /* of the lowest box */
    double largest_change; /* in a diff */
};

/* Cut to fit. A character of three bytes or more is taken to be twice as wide, as in Chinese. */
static void put_label(const char *text, double width, FILE *out)
{
    double room = (width - PADDING) / column_width;
    size_t size = 0, shortened = 0, columns = 0;
    for (; text[size] && (double)columns <= room; size++) {
        unsigned char byte = (unsigned char)text[size];
        if ((byte & 0xc0) == 0x80)
            continue;
        if ((double)columns + 1 <= room)
            shortened = size;
        columns += byte >= 0xe0 ? 2 : 1;
    }
    if ((double)columns <= room) {
        escape_xml(text, size, out);
    } else if (room >= 3) {
        escape_xml(text, shortened, out);
        fputs("…", out);
    }
}

static uint32_t put_tooltip(const struct canvas *canvas, const struct box *box, const char *text)
{
    const struct graph *graph = canvas->graph;
    escape_xml(text, strlen(text), canvas->out);
    fprintf(canvas->out, " (%s, %.2f%%", weight_with_unit(graph->profile, box->weight).text,
            weight_percent(graph->profile, box->weight));
    if (!graph->diff) {
        fputc(')', canvas->out);
        return graph_colour(box->level && !box->merged
                                ? profile_frame(graph->frames, box->frame)->kind
                                : PROFILE_ROOT,
                            text);
    }
    struct diff_change change = diff_change(graph->diff, box->old_weight, box->weight);
    if (graph->diff->in_bytes)
        fprintf(canvas->out, "; was %s", weight_rounded(graph->diff->old, box->old_weight).text);
    else
        fprintf(canvas->out, "; was %.2f%%", weight_percent(graph->diff->old, box->old_weight));
    fputs(change.is_chance ? ", within sampling error)" : ")", canvas->out);
    return graph_change_colour(change, canvas->largest_change);
}

static void put_box(const struct canvas *canvas, const struct box *box)
{
    FILE *out = canvas->out;
    char narrow[48];
    snprintf(narrow, sizeof narrow, "[%" PRIu32 " narrow callees]", box->merged);
    const char *text = box->merged  ? narrow
                       : box->level ? profile_frame_text(canvas->graph->frames, box->frame)
                                    : "all";
    double x = MARGIN + (double)box->start * canvas->scale;
    double width = (double)box->weight * canvas->scale;
    size_t y = canvas->bottom - (box->level + 1UL) * ROW;
    fprintf(out, "<g data-start=\"%" PRIu64 "\" data-weight=\"%" PRIu64 "\"", box->start,
            box->weight);
    if (box->left_out)
        fprintf(out, " data-left-out=\"%" PRIu64 "\"", box->left_out);
    fputs(box->merged ? " class=\"narrow\"><title>" : "><title>", out);
    uint32_t colour = put_tooltip(canvas, box, text);
    fprintf(out,
            "</title><rect x=\"%.2f\" y=\"%zu\" width=\"%.2f\" height=\"%d\" fill=\"#%06x\"/>"
            "<text x=\"%.1f\" y=\"%zu\">",
            x, y, width, ROW - 1, colour, x + PADDING, y + BASELINE);
    put_label(text, width, out);
    fputs("</text></g>\n", out);
}

static void put_text(const char *attributes, double x, size_t y, const char *text, FILE *out)
{
    fprintf(out, "<text%s x=\"%.0f\" y=\"%zu\">", attributes, x, y);
    escape_xml(text, strlen(text), out);
    fputs("</text>\n", out);
}

static void put_heading(struct graph *graph, FILE *out)
{
    put_text(" font-size=\"16\" font-weight=\"bold\"", MARGIN, MARGIN + BASELINE, graph->title,
             out);
    size_t y = TITLE_HEIGHT + BASELINE;
    for (char *rest = graph->notes; *rest; y += ROW)
        put_text("", MARGIN, y, strsep(&rest, "\n"), out);
    double x = WIDTH;
    for (size_t i = graph->legend_count; i-- > 0;) {
        x -= (double)strlen(graph->legend[i].label) * column_width + SWATCH + PADDING + MARGIN;
        fprintf(out, "<rect x=\"%.0f\" y=\"%d\" width=\"%d\" height=\"%d\" fill=\"#%06x\"/>", x,
                MARGIN + 2, SWATCH, SWATCH, graph->legend[i].colour);
        put_text(" class=\"key\"", x + SWATCH + PADDING, MARGIN + BASELINE, graph->legend[i].label,
                 out);
    }
}

static void put_start(size_t height, FILE *out)
{
    fprintf(out,
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%zu\" "
            "viewBox=\"0 0 %d %zu\" font-size=\"11\" "
            "font-family=\"DejaVu Sans Mono, Menlo, Consolas, monospace\">\n"
            "<style>g[data-start], #search { cursor: pointer } .match rect { fill: #f25ee0 } "
            "g rect { stroke: #ffffff; stroke-width: 0.4 } "
            ".caller rect { opacity: 0.55 } .hidden { display: none }</style>\n"
            "<rect width=\"100%%\" height=\"100%%\" fill=\"#ffffff\"/>\n",
            WIDTH, height, WIDTH, height);
}

static void draw(struct graph graph, FILE *out)
{
    double total = (double)profile_total(graph.profile);
    size_t count, levels = 0, notes = 0;
    for (const char *at = graph.notes; *at; at++)
        notes += *at == '\n';
    struct box *boxes = boxes_of_rows(graph.frames, graph.rows, graph.count,
                                      (uint64_t)ceil(total * narrowest_box / SPAN), &count);
    struct canvas canvas = {.graph = &graph, .out = out, .scale = SPAN / fmax(total, 1)};
    for (const struct box *box = boxes; box < boxes + count; box++) {
        levels = box->level < levels ? levels : box->level + 1UL;
        if (graph.diff)
            canvas.largest_change =
                fmax(canvas.largest_change,
                     fabs(diff_change(graph.diff, box->old_weight, box->weight).points));
    }
    canvas.bottom = TITLE_HEIGHT + (notes + levels) * ROW + MARGIN;
    put_start(canvas.bottom + FOOTER_HEIGHT, out);
    put_heading(&graph, out);
    fprintf(out, "<g id=\"boxes\" data-margin=\"%d\" data-span=\"%d\" data-column=\"%g\">\n",
            MARGIN, SPAN, column_width);
    for (size_t i = 0; i < count; i++)
        put_box(&canvas, &boxes[i]);
    fputs("</g>\n", out);
    put_text(" id=\"details\"", MARGIN, canvas.bottom + ROW, "", out);
    put_text(" id=\"search\" text-anchor=\"end\"", MARGIN + SPAN, TITLE_HEIGHT + BASELINE, "", out);
    fprintf(out, "<script><![CDATA[\n%s]]></script>\n</svg>\n", web_svg_js);
    free(boxes);
    graph_free(&graph);
}

void write_svg(const struct profile *profile, FILE *out)
{
    draw(graph_of_profile(profile, false), out);
}

void write_svg_diff(const struct diff *diff, FILE *out)
{
    struct graph graph = graph_of_diff(diff);
    uint64_t gone = 0;
    for (size_t i = 0; i < diff->count; i++)
        gone += diff->rows[i].weight ? 0 : diff->rows[i].old_weight;
    if (gone) {
        char *notes = alloc_format(
            "%sWidths are new; %.1f%% of the old profile is in stacks not seen again.\n",
            graph.notes, weight_percent(diff->old, gone));
        free(graph.notes);
        graph.notes = notes;
    }
    draw(graph, out);
}
