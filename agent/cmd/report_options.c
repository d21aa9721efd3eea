#include "agent/cmd/report_options.h"

#include "agent/cmd/command.h"
#include "collapse/base/alloc.h"
#include "collapse/model/margin.h"
#include "collapse/model/merge.h"
#include "collapse/model/weight.h"
#include "collapse/read/read.h"

#include <errno.h>
#include <getopt.h>
#include <stdlib.h>
#include <string.h>

enum {
    DEFAULT_TOP = 25
};

enum {
    OPTION_FORMAT = 256,
    OPTION_FOCUS,
    OPTION_IGNORE,
    OPTION_SERVICE,
    OPTION_MODE,
    OPTION_SKIP_MALFORMED,
    OPTION_TOP,
    OPTION_UNNAMED,
    OPTION_SORT,
    OPTION_SOURCE,
    OPTION_SOURCE_ROOT,
};

static const struct known_option {
    const char *name;
    int code;
    bool only_report;
    const char *argument, *help;
} known[] = {
    {"output", 'o', false, "FILE", "write there, in the format of its extension; - is stdout"},
    {"format", OPTION_FORMAT, false, "F", "the format, whatever the extension"},
    {"folded", 'f', false, NULL, "folded stacks, to stdout"},
    {"focus", OPTION_FOCUS, false, "REGEX", "only stacks with a matching frame"},
    {"ignore", OPTION_IGNORE, false, "REGEX", "only stacks without one"},
    {"service", OPTION_SERVICE, false, "NAME", "only that skynet service"},
    {"limit", 'l', true, "N", "only the N heaviest stacks"},
    {"mode", OPTION_MODE, false, "M", "what folded and bt files hold: cpu, offcpu or wall"},
    {READ_SKIP_OPTION, OPTION_SKIP_MALFORMED, false, NULL,
     "skip and count bad lines of folded and bt files"},
    {"top", OPTION_TOP, false, "N", "rows of text; 0 is all (default 25, or all with -o)"},
    {"sort", OPTION_SORT, false, "KEY", "order of the table: self (default) or total"},
    {"unnamed", OPTION_UNNAMED, false, NULL, "list native code without a symbol on its own"},
    {"source", OPTION_SOURCE, true, NULL, "the hot lines of a --lines profile, with their source"},
    {"source-root", OPTION_SOURCE_ROOT, true, "DIR", "the same, with the source files under DIR"},
    {"help", 'h', false, NULL, "this text"},
};

enum {
    KNOWN_COUNT = sizeof known / sizeof *known
};

static void print_help(const char *usage, bool is_diff)
{
    printf("%s\nOptions:\n", usage);
    for (const struct known_option *option = known; option < known + KNOWN_COUNT; option++) {
        if (is_diff && option->only_report)
            continue;
        int width =
            option->code < OPTION_FORMAT ? printf("  -%c, ", option->code) : printf("%6s", "");
        width += printf("--%s %s", option->name, option->argument ? option->argument : "");
        printf("%*s%s\n", 25 - width, "", option->help);
    }
}

static bool parse_count(const char *name, const char *text, size_t *count, struct error *error)
{
    char *end;
    errno = 0;
    *count = strtoul(text, &end, 10);
    return (text[0] >= '0' && text[0] <= '9' && !*end && !errno) ||
           error_set(error, "--%s takes a whole number, not '%s'", name, text);
}

static bool parse_mode(const char *text, enum profile_unit *unit, struct error *error)
{
    *unit = !strcmp(text, "cpu")      ? PROFILE_CPU_SAMPLES
            : !strcmp(text, "offcpu") ? PROFILE_OFFCPU_MICROSECONDS
            : !strcmp(text, "wall")   ? PROFILE_WALL_MICROSECONDS
                                      : PROFILE_UNKNOWN;
    return *unit || error_set(error, "--mode takes cpu, offcpu or wall, not '%s'", text);
}

static bool apply(struct report_options *options, int code, const char *value, struct error *error)
{
    switch (code) {
    case 'o':
        options->request.path = value;
        return true;
    case 'f':
    case OPTION_FORMAT:
        options->request.format = format_named(code == 'f' ? "folded" : value, error);
        return options->request.format != NULL;
    case 'l':
        return parse_count("limit", value, &options->request.limit, error);
    case OPTION_FOCUS:
    case OPTION_IGNORE:
        return filter_add(&options->filter, code == OPTION_FOCUS ? FILTER_FOCUS : FILTER_IGNORE,
                          value, error);
    case OPTION_SERVICE:
        options->filter.service = value;
        return true;
    case OPTION_MODE:
        return parse_mode(value, &options->unit, error);
    case OPTION_SKIP_MALFORMED:
        options->skips_malformed = true;
        return true;
    case OPTION_TOP:
        return parse_count("top", value, &options->request.text.top, error);
    case OPTION_SORT:
        options->request.text.by_total = strcmp(value, "total") == 0;
        return options->request.text.by_total || strcmp(value, "self") == 0 ||
               error_set(error, "--sort takes self or total, not '%s'", value);
    case OPTION_UNNAMED:
        options->request.text.unnamed = true;
        return true;
    default:
        options->request.text.source = true;
        options->request.text.source_root =
            code == OPTION_SOURCE_ROOT ? value : options->request.text.source_root;
        return true;
    }
}

static void fill_defaults(struct report_options *options, bool has_top)
{
    struct write_request *request = &options->request;
    if (!has_top && !request->path)
        options->request.text.top = DEFAULT_TOP;
    /* An extension that says nothing means folded, but with --source it means text. */
    if (!request->format && request->path &&
        !(options->request.text.source && format_for_path(request->path) == format_for_path("")))
        request->format = format_for_path(request->path);
    if (!request->format)
        request->format = format_for_path(".txt");
    if (!request->path)
        request->path = "-";
}

static bool parse(struct report_options *options, int argc, char **argv, bool is_diff, bool *help,
                  struct error *error)
{
    struct option table[KNOWN_COUNT + 1] = {0}, *next = table;
    for (const struct known_option *option = known; option < known + KNOWN_COUNT; option++)
        if (!is_diff || !option->only_report)
            *next++ = (struct option){option->name, option->argument != NULL, NULL, option->code};
    bool has_top = false;
    for (int code;
         (code = getopt_long(argc, argv, is_diff ? ":o:fh" : ":o:fl:h", table, NULL)) >= 0;) {
        if ((*help = code == 'h'))
            return true;
        if (code == ':')
            return error_set(error, "%s needs a value", argv[optind - 1]);
        if (code == '?' && optopt > 0 && optopt < OPTION_FORMAT)
            return error_set(error, "unknown option -%c", optopt);
        if (code == '?')
            return error_set(error, "unknown option %s", argv[optind - 1]);
        if (!apply(options, code, optarg, error))
            return false;
        has_top |= code == OPTION_TOP;
    }
    options->files = argv + optind;
    options->file_count = argc - optind;
    fill_defaults(options, has_top);
    return true;
}

int report_main(int argc, char **argv, const char *usage, bool is_diff,
                int (*run)(const struct report_options *options, struct error *error))
{
    struct report_options options = {0};
    struct error error;
    bool help = false;
    int status = parse(&options, argc, argv, is_diff, &help, &error) ? EXIT_SUCCESS : EXIT_USAGE;
    if (help)
        print_help(usage, is_diff);
    else if (status == EXIT_SUCCESS)
        status = run(&options, &error);
    filter_free(&options.filter);
    if (status == EXIT_USAGE)
        error_set(&error, "%s; see `luasamp %s --help`", error.text, is_diff ? "diff" : "report");
    return status == EXIT_SUCCESS ? status : command_fail(status, &error);
}

static void say(const char *text)
{
    command_say("%s", text);
}

/* Takes `profile`, and adds it to `*sum` or makes it the sum. */
static bool add_file(struct profile **sum, struct profile *profile, const char *name,
                     struct error *error)
{
    if (!*sum) {
        *sum = profile;
        return true;
    }
    const struct profile_header *before = profile_header(*sum), *added = profile_header(profile);
    if (!before->unit != !added->unit && (weight_is_time(*sum) || weight_is_time(profile)))
        command_say("%s: adding %s to %s; --mode says what folded and bt files hold", name,
                    merge_unit_name(profile), merge_unit_name(*sum));
    bool merged =
        merge_profile(*sum, profile, error) || error_set(error, "%s: %s", name, error->text);
    profile_free(profile);
    return merged;
}

static struct profile *refuse_if_empty(struct profile *profile, const char *cause, const char *name,
                                       struct error *error)
{
    if (profile_total(profile))
        return profile;
    error_set(error, "%s %s", cause, name);
    profile_free(profile);
    return NULL;
}

static struct profile *add_files(const struct report_options *options, char **files, int count,
                                 struct error *error)
{
    struct profile *sum = NULL;
    struct merge_span *spans = alloc_zeroed((size_t)count, sizeof *spans);
    for (int i = 0; i < count; i++) {
        struct profile *profile =
            read_profile(files[i], &(struct read_options){say, options->skips_malformed}, error);
        if (profile) {
            struct profile_header *header = profile_header(profile);
            header->unit = header->unit ? header->unit : options->unit;
            spans[i] = (struct merge_span){header->start_ns, header->duration_ns};
        }
        if (!profile || !add_file(&sum, profile, read_name(files[i]), error)) {
            profile_free(sum);
            free(spans);
            return NULL;
        }
    }
    merge_times(sum, spans, (size_t)count);
    free(spans);
    return sum;
}

struct profile *report_read(const struct report_options *options, char **files, int count,
                            struct error *error)
{
    struct profile *sum = add_files(options, files, count, error);
    if (!sum)
        return NULL;
    const char *name = count == 1 ? read_name(files[0]) : "these files";
    sum = refuse_if_empty(sum, "there are no samples in", name, error);
    if (sum && profile_header(sum)->keeps_step && options->request.format->is_bare)
        command_say("%s: %s", name, MARGIN_KEEPS_STEP);
    if (!sum || filter_is_empty(&options->filter))
        return sum;
    struct profile *kept = filter_apply(&options->filter, sum);
    profile_free(sum);
    return refuse_if_empty(kept, "the filters leave no stack of", name, error);
}
