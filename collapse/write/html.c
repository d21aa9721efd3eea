/* A flame graph as one page that loads nothing. web/tree.js describes the data written here. */
#include "collapse/write/writers.h"

#include "collapse/model/margin.h"
#include "collapse/model/weight.h"
#include "collapse/write/escape.h"
#include "collapse/write/graph.h"
#include "collapse/write/web.h"

#include <string.h>

static void put_side(const char *name, const struct profile *profile, FILE *out)
{
    struct margin margin = margin_of(profile);
    fprintf(out, "\"%s\":{\"total\":%s,\"observations\":%.0f,\"unsampled\":%.6f,\"unit\":", name,
            weight_number(profile, profile_total(profile)).text, margin.observations,
            margin.unsampled);
    escape_json(weight_is_time(profile)              ? "microseconds"
                : weight_unit(profile) == UNIT_BYTES ? "bytes"
                                                     : weight_word(profile),
                out);
    fputs("},\n", out);
}

/* Leaves the array open for more. */
static void put_name(bool is_first, const char *text, uint32_t colour, FILE *out)
{
    fputs(is_first ? "[" : ",\n[", out);
    escape_json(text, out);
    fprintf(out, ",\"#%06x\"", colour);
}

static void put_weight(const struct profile *profile, uint64_t weight, FILE *out)
{
    fprintf(out, ",%s", weight_number(profile, weight).text);
}

static void put_heading(struct graph *graph, FILE *out)
{
    fputs("\"notes\":[", out);
    for (char *rest = graph->notes; *rest;) {
        escape_json(strsep(&rest, "\n"), out);
        fputs(*rest ? "," : "", out);
    }
    fputs("],\n\"legend\":[", out);
    for (size_t i = 0; i < graph->legend_count; i++) {
        put_name(i == 0, graph->legend[i].label, graph->legend[i].colour, out);
        fputc(']', out);
    }
    fputs("],\n", out);
}

static void put_frames(const struct profile *profile, FILE *out)
{
    fputs("\"frames\":[", out);
    for (uint32_t i = 0; i < profile_frame_count(profile); i++) {
        const char *text = profile_frame_text(profile, i);
        put_name(i == 0, text, graph_colour(profile_frame(profile, i)->kind, text), out);
        fputc(']', out);
    }
    fputs("],\n", out);
}

static void put_stacks(struct graph *graph, FILE *out)
{
    size_t count = order_merge(graph->frames, graph->rows, graph->count);
    fputs("\"stacks\":[", out);
    for (const struct order_row *row = graph->rows; row < graph->rows + count; row++) {
        size_t shared = 0;
        while (row > graph->rows && shared < row->depth && shared < row[-1].depth &&
               row->frames[shared] == row[-1].frames[shared])
            shared++;
        fprintf(out, "%s[%zu", row > graph->rows ? ",\n" : "", shared);
        put_weight(graph->profile, row->weight, out);
        put_weight(graph->diff ? graph->diff->old : graph->profile, row->old_weight, out);
        for (size_t i = shared; i < row->depth; i++)
            fprintf(out, ",%u", row->frames[i]);
        fputc(']', out);
    }
    fputs("],\n", out);
}

static void put_functions(const struct graph *graph, FILE *out)
{
    static const struct tally_options options = {.charge_unnamed = true};
    const struct profile *old = graph->diff ? graph->diff->old : graph->profile;
    struct tally *tally =
        graph->diff ? diff_tally(graph->diff, &options) : tally_new(graph->profile, &options);
    fputs("\"functions\":[", out);
    for (const struct tally_row *row = tally->rows; row < tally->rows + tally->count; row++) {
        put_name(row == tally->rows, row->text, graph_colour(row->kind, row->text), out);
        put_weight(graph->profile, row->self, out);
        put_weight(graph->profile, row->total, out);
        put_weight(old, row->old_self, out);
        put_weight(old, row->old_total, out);
        fputc(']', out);
    }
    fputs("]}", out);
    tally_free(tally);
}

static void put_data(struct graph *graph, FILE *out)
{
    fprintf(out, "{\"hasLines\":%s,\n", profile_has_lines(graph->frames) ? "true" : "false");
    put_side("now", graph->profile, out);
    if (graph->diff) {
        put_side("old", graph->diff->old, out);
        fprintf(out, "\"inBytes\":%s,\"hasVerdicts\":%s,\n",
                graph->diff->in_bytes ? "true" : "false",
                diff_change(graph->diff, 0, 0).error < 0 ? "false" : "true");
    }
    put_heading(graph, out);
    put_frames(graph->frames, out);
    put_stacks(graph, out);
    put_functions(graph, out);
}

/* Takes the graphs. The page shows the first, until its address names another's mode. */
static void draw(struct graph *graphs, size_t count, FILE *out)
{
    fputs("<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
          "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
          "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
          "script-src 'unsafe-inline'; style-src 'unsafe-inline'\">\n<title>",
          out);
    escape_xml(graphs->title, strlen(graphs->title), out);
    fprintf(out, "</title>\n<style>\n%s</style>\n</head>\n<body>\n%s", web_page_css, web_page_html);
    for (size_t i = 0; i < count; i++) {
        const struct profile_mode *mode = profile_header(graphs[i].profile)->mode;
        fprintf(out, "<script%s type=\"application/json\"", i ? "" : " id=\"profile\"");
        if (count > 1)
            fprintf(out, " data-mode=\"%s\" data-title=\"%s\"", mode->name, mode->title);
        fputc('>', out);
        put_data(&graphs[i], out);
        fputs("</script>\n", out);
        graph_free(&graphs[i]);
    }
    fprintf(out, "<script>\n%s%s%s</script>\n</body>\n</html>\n", web_search_js, web_tree_js,
            web_page_js);
}

void write_html(const struct profile *const *profiles, const struct text_options *options,
                FILE *out)
{
    (void)options;
    struct graph graphs[MODES_AT_ONCE];
    size_t count = 0;
    do
        graphs[count] = graph_of_profile(profiles[count], true);
    while (profiles[++count]);
    draw(graphs, count, out);
}

void write_html_diff(const struct diff *diff, const struct text_options *options, FILE *out)
{
    (void)options;
    struct graph graph = graph_of_diff(diff);
    draw(&graph, 1, out);
}
