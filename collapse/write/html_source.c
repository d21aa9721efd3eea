/* Source for the page. Pages get passed around, so it holds only the lines near those that frames
 * name, and not whole files. */
#include "collapse/write/html_parts.h"

#include "collapse/base/alloc.h"
#include "collapse/base/table.h"
#include "collapse/write/escape.h"
#include "collapse/write/source_file.h"

#include <stdlib.h>
#include <string.h>

enum {
    LINES_BEFORE = 2,
    LINES_AFTER = 20,
    LONGEST_FUNCTION = 400, /* from its start to a frame's line; more is left out */
    MOST_LINES = 200000,    /* of all files */
};

struct excerpts {
    const struct profile *const *profiles;
    const char *root;
    size_t line_count;
    FILE *out;
};

static void mark_lines(bool *is_wanted, size_t count, const struct profile *profile,
                       const char *file)
{
    for (uint32_t i = 0; i < profile_frame_count(profile); i++) {
        const struct profile_frame *frame = profile_frame(profile, i);
        if (strcmp(frame->file, file) != 0)
            continue;
        size_t last = (size_t)frame->line + LINES_AFTER;
        size_t first =
            frame->line - frame->start_line <= LONGEST_FUNCTION ? frame->start_line : frame->line;
        for (size_t line = first > LINES_BEFORE ? first - LINES_BEFORE : 1;
             line <= last && line <= count; line++)
            is_wanted[line] = true;
    }
}

static void put_lines(struct excerpts *excerpts, const struct source_file *source, const char *file)
{
    bool *is_wanted = alloc_zeroed(source->count + 1, sizeof *is_wanted);
    for (const struct profile *const *profile = excerpts->profiles; *profile; profile++)
        mark_lines(is_wanted, source->count, *profile, file);
    const char *separator = "";
    for (size_t line = 1; line <= source->count; line++) {
        if (!is_wanted[line])
            continue;
        if (excerpts->line_count++ >= MOST_LINES)
            break;
        char *text = source_file_shown(source, line);
        fprintf(excerpts->out, "%s[%zu,", separator, line);
        escape_json(text, excerpts->out);
        fputc(']', excerpts->out);
        free(text);
        separator = ",";
    }
    free(is_wanted);
}

static void put_file(struct excerpts *excerpts, const struct profile *profile, const char *file)
{
    struct source_file source;
    char *problem = source_file_open(&source, profile, file, excerpts->root);
    fputs("{\"file\":", excerpts->out);
    escape_json(file, excerpts->out);
    fputs(",\"lines\":[", excerpts->out);
    put_lines(excerpts, &source, file);
    fputs("],\"problem\":", excerpts->out);
    escape_json(problem                             ? problem
                : excerpts->line_count > MOST_LINES ? "the page has no room for more source"
                                                    : "",
                excerpts->out);
    fputc('}', excerpts->out);
    free(problem);
    source_file_free(&source);
}

void html_put_sources(const struct profile *const *profiles, const char *root, FILE *out)
{
    struct excerpts excerpts = {profiles, root, .out = out};
    struct table *files = table_new(0);
    fputs("\"sources\":[", out);
    for (; *profiles; profiles++) {
        for (uint32_t i = 0; i < profile_frame_count(*profiles); i++) {
            const char *file = profile_frame(*profiles, i)->file;
            bool is_new = false;
            uint32_t number = *file ? table_add(files, file, strlen(file), &is_new) : 0;
            if (is_new) {
                fputs(number ? ",\n" : "", out);
                put_file(&excerpts, *profiles, file);
            }
        }
    }
    fputs("],\n", out);
    table_free(files);
}
