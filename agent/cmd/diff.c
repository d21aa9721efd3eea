/* luasamp diff: what changed between two profiles. */
#include "agent/cmd/command.h"
#include "agent/cmd/report_files.h"
#include "agent/cmd/report_input.h"

#include <stdlib.h>

static bool check(const struct options *options, struct error *error)
{
    const struct format *format = report_request(options).format;
    struct moment_range ranges[2];
    if (options->file_count != 2 && (options->file_count != 1 || !options->bound_count))
        return error_set(error, "diff takes two files, the old and the new");
    if (!report_ranges(options, 2, ranges, error))
        return false;
    return format->is_text || format->write_diff || format->write_page_diff ||
           error_set(error, "diff writes text, svg, html or folded");
}

static int compare(const struct options *options)
{
    struct write_request request = report_request(options);
    struct profile *sides[2] = {0};
    struct error error;
    int status =
        write_check(request.path, &error) ? report_read(options, sides, 2, &error) : EXIT_FAILURE;
    if (status == EXIT_SUCCESS) {
        struct diff *diff = diff_new(sides[0], sides[1], &options->by);
        status = write_diff(diff, &request, &error) ? EXIT_SUCCESS : EXIT_FAILURE;
        diff_free(diff);
    }
    profile_free(sides[0]);
    profile_free(sides[1]);
    return status == EXIT_SUCCESS ? status : command_fail(status, &error);
}

COMMAND(
    diff_command, .name = "diff", .summary = "compare two profiles", .order = 60,
    .syntax = {FOR_DIFF, OPERANDS_FILES},
    .usage = "luasamp diff [OPTIONS] OLD NEW\n"
             "luasamp diff [OPTIONS] --from T --to T --from T --to T RECORDING\n",
    .description =
        "Lists the functions whose share changed most from one profile to another, or writes a\n"
        "differential flame graph (svg, html) or folded stacks with two counts. Each side is a\n"
        "file, a folder of periods, or a range of one.\n",
    .examples = "luasamp diff before.folded after.folded\n"
                "luasamp diff -o change.html before.pb.gz after.pb.gz\n"
                "luasamp diff --from 14:00 --to 14:05 --from 14:05 --to 14:06 /var/log/game\n",
    .check = check, .execute = compare);
