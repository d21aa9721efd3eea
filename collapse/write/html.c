/* The page: one file that loads nothing, with a script element of data for each measure. */
#include "collapse/write/writers.h"

#include "collapse/model/comments.h"
#include "collapse/model/copy.h"
#include "collapse/model/retained.h"
#include "collapse/write/escape.h"
#include "collapse/write/html_parts.h"
#include "collapse/write/web.h"

#include <string.h>

static void put_start(const char *title, FILE *out)
{
    fputs("<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
          "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
          "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
          "script-src 'unsafe-inline'; style-src 'unsafe-inline'\">\n<title>",
          out);
    escape_xml(title, strlen(title), out);
    fprintf(out, "</title>\n<style>\n%s</style>\n</head>\n<body>\n%s", web_page_css, web_page_html);
}

static void put_end(FILE *out)
{
    fprintf(out, "<script>\n%s</script>\n</body>\n</html>\n", web_page_js);
}

/* Takes the graph. */
static void put_measure(const char *role, struct graph graph, FILE *out)
{
    const struct profile_mode *mode = profile_header(graph.profile)->mode;
    fprintf(out, "<script type=\"application/json\" class=\"%s\"", role);
    if (mode)
        fprintf(out, " data-mode=\"%s\" data-title=\"%s\"", mode->name, mode->title);
    fputs(">{", out);
    html_put_measure(&graph, out);
    fputs("}</script>\n", out);
    graph_free(&graph);
}

/* Tables name a snapshot's steps by their paths. */
static struct profile *by_path(const struct profile *snapshot)
{
    struct profile *copy = copy_profile(snapshot, NULL, NULL), *named = retained_by_path(copy);
    profile_free(copy);
    return named;
}

/* Leaves the object open for more. */
static void put_options(const struct text_options *options, FILE *out)
{
    fprintf(
        out,
        "<script type=\"application/json\" id=\"recording\">{\"listsUnnamed\":%s,\"byTotal\":%s,"
        "\"by\":[",
        options->unnamed ? "true" : "false", options->by_total ? "true" : "false");
    for (size_t i = 0; options->by && i < options->by->count; i++) {
        fputs(i ? "," : "", out);
        escape_json(options->by->keys[i], out);
    }
    fputs("],\n", out);
}

static void close_options(FILE *out)
{
    fputs("\"stallLabel\":\"" HTML_STALL_LABEL "\"}</script>\n", out);
}

/* A profile with no stacks, and the stalls and heap sizes of all these. */
static struct profile *shared_data(const struct profile *const *profiles)
{
    struct profile *shared = profile_new();
    for (; *profiles; profiles++)
        for (uint32_t i = 0; i < profile_comment_count(*profiles); i++)
            if (comments_hold_data(profile_comment_text(*profiles, i)))
                profile_comment(shared, profile_comment_text(*profiles, i));
    return shared;
}

static void put_recording(const struct profile *const *profiles, const struct text_options *options,
                          FILE *out)
{
    struct profile *shared = shared_data(profiles);
    struct stalls *stalls = stalls_of(shared);
    struct profile *stalled = html_profile_of_stalls(stalls);
    const struct profile *all[MODES_AT_ONCE + 2] = {0};
    size_t count = 0;
    for (; profiles[count]; count++)
        all[count] = profiles[count];
    all[count] = stalled;
    if (stalls->count)
        put_measure("stalls", graph_of_profile(stalled, false), out);
    put_options(options, out);
    html_put_zone(profile_header(*profiles)->start_ns, out);
    html_put_stalls(stalls, out);
    html_put_heaps(shared, out);
    if (options->source)
        html_put_sources(all, options->source_root, out);
    close_options(out);
    profile_free(stalled);
    stalls_free(stalls);
    profile_free(shared);
}

void write_html(const struct profile *const *profiles, const struct text_options *options,
                FILE *out)
{
    struct graph first = graph_of_profile(*profiles, true);
    put_start(first.title, out);
    put_measure("measure", first, out);
    for (size_t i = 1; profiles[i]; i++)
        put_measure("measure", graph_of_profile(profiles[i], true), out);
    if (retained_is_snapshot(*profiles)) {
        struct profile *named = by_path(*profiles);
        put_measure("paths", graph_of_profile(named, true), out);
        profile_free(named);
    }
    put_recording(profiles, options, out);
    put_end(out);
}

void write_html_diff(const struct diff *diff, const struct text_options *options, FILE *out)
{
    struct graph graph = graph_of_diff(diff);
    put_start(graph.title, out);
    put_measure("measure", graph, out);
    if (retained_is_snapshot(diff->old) && retained_is_snapshot(diff->new)) {
        struct profile *old = by_path(diff->old), *new = by_path(diff->new);
        struct diff *named = diff_new(old, new, options->by ? options->by : &(struct labels_by){0});
        put_measure("paths", graph_of_diff(named), out);
        diff_free(named);
        profile_free(old);
        profile_free(new);
    }
    put_options(options, out);
    close_options(out);
    put_end(out);
}
