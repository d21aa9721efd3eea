#include "agent/cmd/report_input.h"

#include "agent/cmd/command.h"
#include "agent/cmd/report_checks.h"
#include "agent/cmd/report_sum.h"
#include "collapse/model/by_label.h"
#include "collapse/model/columns.h"
#include "collapse/model/margin.h"
#include "collapse/model/retained.h"
#include "collapse/model/stalls.h"
#include "collapse/model/weight.h"

#include <stdlib.h>

enum {
    DEFAULT_TOP = 25
};

struct write_request report_request(const struct options *options)
{
    struct write_request request = {options->output, options->format, options->limit,
                                    .text = options->text};
    request.text.source = options->source;
    request.text.source_root = options->source_root;
    request.text.by = &options->by;
    if (!options->has_top && !request.path)
        request.text.top = DEFAULT_TOP;
    /* An extension that says nothing means folded, but with --source it means text. */
    if (!request.format && request.path &&
        !(options->source && format_for_path(request.path) == format_for_path("")))
        request.format = format_for_path(request.path);
    if (!request.format)
        request.format = format_for_path(".txt");
    if (!request.path)
        request.path = "-";
    return request;
}

static void replace(struct profile **profile, struct profile *copy)
{
    profile_free(*profile);
    *profile = copy;
}

static bool apply_where(const struct labels_where *where, struct profile **profile,
                        const char *name, struct error *error)
{
    struct profile *kept = by_label_filter(*profile, where);
    bool has_stacks = profile_stack_count(kept) > 0;
    error_set(error, "the filters leave no stack of %s", name);
    for (size_t i = 0; !has_stacks && i < where->count; i++) {
        char *values = by_label_list(*profile, where->conditions[i].key);
        if (values)
            error_set(error, "%s; the values of %s are %s", error->text, where->conditions[i].key,
                      values);
        free(values);
    }
    replace(profile, kept);
    return has_stacks;
}

static bool apply_frames(unsigned frames, struct profile **profile, const char *name,
                         struct error *error)
{
    static const char *const caveats[] = {
        [FRAMES_ALL] = "--frames all cannot bring back frames that were not recorded; `record "
                       "--frames all` keeps the interpreter's own",
        [FRAMES_SCRIPT] = "--frames script also drops the C functions that scripts call, unless "
                          "they have a script name; `record --frames script` keeps them",
        [FRAMES_NATIVE] = "--frames native cannot bring back the native frames that script frames "
                          "stood for; `record --frames native` keeps them",
    };
    bool has_script = filter_has_script(*profile);
    if (frames == FRAMES_SCRIPT && !has_script)
        return error_set(error, "--frames script: there is no Lua or Perl frame in %s", name);
    if (has_script)
        command_note(caveats[frames]);
    if (frames != FRAMES_ALL)
        replace(profile, filter_frames(*profile, frames == FRAMES_SCRIPT));
    return true;
}

/* A thread that blocks gives a stall and no sample. */
static bool accept_empty(const struct options *options, const struct profile *profile,
                         const char *name, struct error *error)
{
    struct stalls *stalls = stalls_of(profile);
    bool has_stalls = stalls->count > 0;
    stalls_free(stalls);
    if (has_stalls && report_request(options).format->holds_stalls && !options->quiet)
        return true;
    char *types = weight_type_list(profile);
    error_set(error, "there are no samples in %s%s", options->bound_count ? "that range of " : "",
              name);
    if (columns_offer_choice(profile_header(profile)))
        error_set(error, "%s for %s; --mode takes %s", error->text,
                  profile_header(profile)->type.name, types);
    free(types);
    return has_stalls &&
           error_set(error, "%s; `luasamp report --stalls` lists its stalls", error->text);
}

/* --focus and --ignore see the frames that --by adds, and those that --frames takes away. */
static bool apply_view(const struct options *options, struct profile **profile, const char *name,
                       struct error *error)
{
    const struct profile_header *header = profile_header(*profile);
    if (!profile_stack_count(*profile))
        return options->lists_stalls || accept_empty(options, *profile, name, error);
    if (header->keeps_step && report_request(options).format->is_bare)
        command_say("%s: %s", name, MARGIN_KEEPS_STEP);
    if (!report_check_labels(options, *profile, name, error))
        return false;
    if (options->by.count)
        replace(profile, by_label_split(*profile, &options->by));
    if (options->where.count && !apply_where(&options->where, profile, name, error))
        return false;
    if (options->filter.hides_idle && report_request(options).format->is_bare) {
        char *remark = filter_idle_remark(*profile);
        command_say("%s: %s", name, remark);
        free(remark);
    }
    if (options->filter.count || options->filter.hides_idle)
        replace(profile, filter_apply(&options->filter, *profile));
    if (!profile_stack_count(*profile))
        return error_set(error, "the filters leave no stack of %s", name);
    if (retained_is_snapshot(*profile) && report_request(options).format->is_text &&
        !options->source)
        replace(profile, retained_by_path(*profile));
    return options->settings.frames == FRAMES_MIXED ||
           apply_frames(options->settings.frames, profile, name, error);
}

int report_read(const struct options *options, struct profile **profiles, int count,
                struct error *error)
{
    const char *names[2];
    for (int i = 0; i < count; i++) {
        profiles[i] =
            report_sum(options, report_request(options).format, i, count, &names[i], error);
        if (!profiles[i] ||
            (i > 0 && !report_check_units(options, profiles[0], profiles[i], error)))
            return EXIT_FAILURE;
    }
    const struct profile_header *header = profile_header(profiles[0]);
    if (options->mode_name && !options->lists_stalls && !header->mode && !*header->type.name &&
        !mode_named(options->mode_name, error)) {
        error_set(error, "%s; see `luasamp %s --help`", error->text, count > 1 ? "diff" : "report");
        return EXIT_USAGE;
    }
    for (int i = 0; i < count; i++)
        if (!apply_view(options, &profiles[i], names[i], error))
            return EXIT_FAILURE;
    return EXIT_SUCCESS;
}
