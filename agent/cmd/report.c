/* luasamp report: merges, filters and converts profiles. */
#include "agent/cmd/command.h"
#include "agent/cmd/report_options.h"

#include <stdlib.h>

static const char usage[] =
    "Usage: luasamp report [OPTIONS] FILE...\n\n"
    "Adds up folded, bt and pprof files, gzipped or not (- is stdin), and prints a table of the\n"
    "hottest functions, or converts them to folded, svg, html, pprof, speedscope, bt or text.\n\n"
    "Examples:\n"
    "  luasamp report luasamp-1234.folded\n"
    "  luasamp report --focus pathfind -o ai.html worker-*.pb.gz\n";

static int report(const struct report_options *options, struct error *error)
{
    bool source = options->request.text.source;
    if (!options->file_count || (source && !options->request.format->is_text)) {
        error_set(error, options->file_count ? "--source writes only text" : "no file to read");
        return EXIT_USAGE;
    }
    if (!write_check(options->request.path, error))
        return EXIT_FAILURE;
    struct profile *profile = report_read(options, options->files, options->file_count, error);
    bool written = profile &&
                   (!source || text_has_source(profile) ||
                    error_set(error, "--source: no frame of this profile names a source file")) &&
                   write_profile(profile, &options->request, error);
    profile_free(profile);
    return written ? EXIT_SUCCESS : EXIT_FAILURE;
}

static int run(int argc, char **argv)
{
    return report_main(argc, argv, usage, false, report);
}

COMMAND(report_command, .name = "report", .summary = "merge, filter and convert profiles",
        .order = 50, .run = run);
