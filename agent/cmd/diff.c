/* luasamp diff: what changed between two profiles. */
#include "collapse/model/diff.h"
#include "agent/cmd/command.h"
#include "agent/cmd/report_options.h"
#include "collapse/model/merge.h"

#include <stdlib.h>

static const char usage[] =
    "Usage: luasamp diff [OPTIONS] OLD NEW\n\n"
    "Lists the functions whose share changed most from one profile to another, or writes a\n"
    "differential flame graph (svg, html) or folded stacks with two counts.\n\n"
    "Examples:\n"
    "  luasamp diff before.folded after.folded\n"
    "  luasamp diff -o change.html before.pb.gz after.pb.gz\n";

static bool write_changes(const struct report_options *options, const struct profile *old,
                          const struct profile *new, struct error *error)
{
    if (!merge_units_agree(old, new))
        return error_set(error, "cannot compare %s with %s", merge_unit_name(old),
                         merge_unit_name(new));
    struct diff *diff = diff_new(old, new);
    bool written = write_diff(diff, &options->request, error);
    diff_free(diff);
    return written;
}

static int compare(const struct report_options *options, struct error *error)
{
    const struct format *format = options->request.format;
    if (options->file_count != 2 || !(format->is_text || format->write_diff)) {
        error_set(error, options->file_count != 2 ? "diff takes two files, the old and the new"
                                                  : "diff writes text, svg, html or folded");
        return EXIT_USAGE;
    }
    if (!write_check(options->request.path, error))
        return EXIT_FAILURE;
    struct profile *old = report_read(options, options->files, 1, error);
    struct profile *new = old ? report_read(options, options->files + 1, 1, error) : NULL;
    bool written = new != NULL &&write_changes(options, old, new, error);
    profile_free(old);
    profile_free(new);
    return written ? EXIT_SUCCESS : EXIT_FAILURE;
}

static int run(int argc, char **argv)
{
    return report_main(argc, argv, usage, true, compare);
}

COMMAND(diff_command, .name = "diff", .summary = "compare two profiles", .order = 60, .run = run);
