#include "collapse/write/write.h"

#include "collapse/base/buffer.h"
#include "collapse/base/text.h"
#include "collapse/model/copy.h"
#include "collapse/write/output.h"
#include "collapse/write/writers.h"

#include <stdlib.h>
#include <string.h>

static const struct format formats[] = {
    {.name = "folded",
     .extensions = {".folded"},
     .write = write_folded,
     .write_diff = write_folded_diff,
     .is_bare = true},
    {.name = "svg", .extensions = {".svg"}, .write = write_svg, .write_diff = write_svg_diff},
    {.name = "html",
     .extensions = {".html", ".htm"},
     .write_page = write_html,
     .write_page_diff = write_html_diff,
     .shows_labels = true,
     .shows_order = true,
     .holds_stalls = true},
    {.name = "bt",
     .extensions = {".bt"},
     .write = write_bt,
     .is_bare = true,
     .whole_numbers = true},
    {.name = "text", .extensions = {".txt"}, .is_text = true},
    {.name = "speedscope",
     .extensions = {".speedscope.json", ".json"},
     .write = write_speedscope,
     .shows_labels = true,
     .shows_order = true,
     .is_bare = true},
    {.name = "pprof",
     .extensions = {".pb.gz", ".pprof"},
     .write = write_pprof,
     .write_modes = write_pprof_modes,
     .holds_columns = true,
     .holds_stalls = true,
     .shows_labels = true,
     .shows_order = true,
     .whole_numbers = true},
};

static const struct format *const formats_end = formats + sizeof formats / sizeof *formats;

const struct format *format_named(const char *name, struct error *error)
{
    for (const struct format *format = formats; format < formats_end; format++)
        if (strcmp(format->name, name) == 0)
            return format;
    struct buffer names = {0};
    for (const struct format *format = formats; format < formats_end; format++)
        buffer_append_item(&names, format->name);
    error_set(error, "unknown format '%s'; the formats are %s", name, names.bytes);
    free(names.bytes);
    return NULL;
}

const char *format_name(size_t index)
{
    return formats + index < formats_end ? formats[index].name : NULL;
}

const struct format *format_for_path(const char *path)
{
    for (const struct format *format = formats; format < formats_end; format++)
        for (const char *const *extension = format->extensions; *extension; extension++)
            if (text_ends_with(path, *extension))
                return format;
    return &formats[0];
}

bool write_profile(const struct profile *profile, const struct write_request *request,
                   struct error *error)
{
    struct output output;
    if (!output_open_owned(&output, request->path, request->owner, error))
        return false;
    struct profile *limited = NULL, *rounded = NULL;
    if (request->limit && request->limit < profile_stack_count(profile))
        profile = limited = copy_heaviest(profile, request->limit);
    if (request->format->whole_numbers && profile_header(profile)->decimals)
        profile = rounded = copy_rounded(profile);
    if (request->format->write_page)
        request->format->write_page((const struct profile *[]){profile, NULL}, &request->text,
                                    output.file);
    else if (!request->format->is_text)
        request->format->write(profile, output.file);
    else if (request->text.source)
        text_source(profile, request->text.top, request->text.source_root, output.file);
    else
        text_table(profile, &request->text, output.file);
    profile_free(limited);
    profile_free(rounded);
    return output_close(&output, error);
}

bool write_profiles(struct profile *const *profiles, const struct write_request *request,
                    struct error *error)
{
    struct profile *limited[MODES_AT_ONCE + 1] = {0};
    struct output output;
    if (!profiles[1])
        return write_profile(profiles[0], request, error);
    if (!output_open_owned(&output, request->path, request->owner, error))
        return false;
    for (size_t i = 0; request->limit && profiles[i]; i++)
        limited[i] = copy_heaviest(profiles[i], request->limit);
    const struct profile *const *shown =
        (const struct profile *const *)(*limited ? limited : profiles);
    if (request->format->write_page)
        request->format->write_page(shown, &request->text, output.file);
    else
        request->format->write_modes(shown, output.file);
    for (size_t i = 0; limited[i]; i++)
        profile_free(limited[i]);
    return output_close(&output, error);
}

bool write_diff(const struct diff *diff, const struct write_request *request, struct error *error)
{
    struct output output;
    if (!output_open_owned(&output, request->path, request->owner, error))
        return false;
    if (request->format->is_text)
        text_diff(diff, &request->text, output.file);
    else if (request->format->write_page_diff)
        request->format->write_page_diff(diff, &request->text, output.file);
    else
        request->format->write_diff(diff, output.file);
    return output_close(&output, error);
}
