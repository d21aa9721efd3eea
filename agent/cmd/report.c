/* luasamp report: merges, filters and converts profiles. */
#include "agent/cmd/command.h"
#include "agent/cmd/report_input.h"
#include "agent/cmd/report_stalls.h"
#include "collapse/model/columns.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static bool check(const struct options *options, struct error *error)
{
    if (!options->file_count)
        return error_set(error, "no file to read");
    const struct format *format = report_request(options).format;
    return !options->source || format->is_text || format->write_page ||
           error_set(error, "--source writes only text or html");
}

static bool write_out(struct profile *const *profiles, const struct write_request *request,
                      struct error *error)
{
    if (request->text.source && !text_has_source(*profiles))
        return error_set(error, "--source: no frame of this profile names a source file");
    return write_profiles(profiles, request, error);
}

/* Reads the files again for each of their other modes. One that the filters leave empty gets no
 * place on the page. */
static void add_other_modes(struct options options, struct profile **profiles)
{
    const struct profile_header *first = profile_header(*profiles);
    size_t count = 1;
    options.quiet = true;
    for (int i = 0; i < options.file_count; i++) {
        struct stat file;
        if (strcmp(options.files[i], "-") == 0 || stat(options.files[i], &file) != 0 ||
            !(S_ISREG(file.st_mode) || S_ISDIR(file.st_mode)))
            return;
    }
    for (const struct profile_mode *mode = modes; first->mode && mode->name; mode++) {
        struct error error;
        if (mode == first->mode || count == MODES_AT_ONCE ||
            !columns_have_mode(&first->columns, mode))
            continue;
        options.mode_name = mode->name;
        if (report_read(&options, &profiles[count], 1, &error) == EXIT_SUCCESS) {
            count++;
            continue;
        }
        profile_free(profiles[count]);
        profiles[count] = NULL;
    }
}

static int report(const struct options *options)
{
    struct write_request request = report_request(options);
    struct profile *profiles[MODES_AT_ONCE + 1] = {0};
    struct error error;
    if (!write_check(request.path, &error))
        return command_fail(EXIT_FAILURE, &error);
    int status = options->lists_stalls ? report_stalls(options, &error)
                                       : report_read(options, profiles, 1, &error);
    if (*profiles && status == EXIT_SUCCESS && !options->mode_name && request.format->write_page)
        add_other_modes(*options, profiles);
    if (*profiles && status == EXIT_SUCCESS)
        report_choose_stalls(options, *profiles);
    if (*profiles && status == EXIT_SUCCESS && !write_out(profiles, &request, &error))
        status = EXIT_FAILURE;
    for (size_t i = 0; profiles[i]; i++)
        profile_free(profiles[i]);
    return status == EXIT_SUCCESS ? status : command_fail(status, &error);
}

COMMAND(
    report_command, .name = "report", .summary = "merge, filter and convert profiles", .order = 50,
    .syntax = {FOR_REPORT, OPERANDS_FILES}, .usage = "luasamp report [OPTIONS] FILE|FOLDER...\n",
    .description =
        "Adds up folded, bt and pprof files, gzipped or not (- is stdin), or a folder of periods,\n"
        "and prints a table of the hottest functions, or converts them to folded, svg, html,\n"
        "pprof, speedscope, bt or text.\n",
    .examples = "luasamp report luasamp-1234.folded\n"
                "luasamp report --focus pathfind -o ai.html worker-*.pb.gz\n"
                "luasamp report --from 14:05 --to 14:06 /var/log/game\n",
    .check = check, .execute = report);
