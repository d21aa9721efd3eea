/* luasamp report: merges, filters and converts profiles. */
#include "agent/cmd/command.h"
#include "agent/cmd/report_input.h"

#include <stdlib.h>

static bool check(const struct options *options, struct error *error)
{
    if (!options->file_count)
        return error_set(error, "no file to read");
    return !options->source || report_request(options).format->is_text ||
           error_set(error, "--source writes only text");
}

static bool write_out(const struct profile *profile, const struct write_request *request,
                      struct error *error)
{
    if (request->text.source && !text_has_source(profile))
        return error_set(error, "--source: no frame of this profile names a source file");
    return write_profile(profile, request, error);
}

static int report(const struct options *options)
{
    struct write_request request = report_request(options);
    struct profile *profile = NULL;
    struct error error;
    int status = write_check(request.path, &error) ? report_read(options, &profile, 1, &error)
                                                   : EXIT_FAILURE;
    if (status == EXIT_SUCCESS && !write_out(profile, &request, &error))
        status = EXIT_FAILURE;
    profile_free(profile);
    return status == EXIT_SUCCESS ? status : command_fail(status, &error);
}

COMMAND(report_command, .name = "report", .summary = "merge, filter and convert profiles",
        .order = 50, .syntax = {FOR_REPORT, OPERANDS_FILES},
        .usage = "luasamp report [OPTIONS] FILE...\n",
        .description = "Adds up folded, bt and pprof files, gzipped or not (- is stdin), and "
                       "prints a table of the\n"
                       "hottest functions, or converts them to folded, svg, html, pprof, "
                       "speedscope, bt or text.\n",
        .examples = "luasamp report luasamp-1234.folded\n"
                    "luasamp report --focus pathfind -o ai.html worker-*.pb.gz\n",
        .check = check, .execute = report);
