#include "agent/sink/report_file.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

FILE *report_file_open(const struct options *options, struct error *error)
{
    bool is_file = options->output && strcmp(options->output, "-") != 0;
    FILE *out = is_file ? fopen(options->output, "ae") : stdout;
    if (!out)
        error_set(error, "cannot write %s: %s", options->output, strerror(errno));
    return out;
}

static bool fail(struct error *error)
{
    return error_set(error, "cannot write the report: %s", strerror(errno));
}

bool report_file_begin(FILE *out, struct error *error)
{
    return out == stdout || ftruncate(fileno(out), 0) == 0 || errno == EINVAL || fail(error);
}

bool report_file_end(FILE *out, struct error *error)
{
    return (fflush(out) == 0 && !ferror(out)) || fail(error);
}

void report_file_close(FILE *out)
{
    if (out != stdout)
        fclose(out);
}
