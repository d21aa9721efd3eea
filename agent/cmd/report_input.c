#include "agent/cmd/report_input.h"

#include "agent/cmd/command.h"
#include "collapse/base/alloc.h"
#include "collapse/model/by_label.h"
#include "collapse/model/columns.h"
#include "collapse/model/margin.h"
#include "collapse/model/merge.h"
#include "collapse/model/retained.h"
#include "collapse/model/weight.h"
#include "collapse/read/read.h"

#include <stdlib.h>
#include <string.h>

enum {
    DEFAULT_TOP = 25
};

struct write_request report_request(const struct options *options)
{
    struct write_request request = {options->output, options->format, options->limit,
                                    options->text};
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

/* The reader has taken the type that --mode names, if the file has it. Otherwise --mode says what
 * the file leaves open. */
static bool apply_mode(const char *wanted, struct profile *profile, const char *name,
                       struct error *error)
{
    struct profile_header *header = profile_header(profile);
    if (!wanted || (header->mode && !strcmp(header->mode->name, wanted)))
        return true;
    const struct profile_mode *mode = mode_named(wanted, error);
    if (mode && header->mode && !columns_offer_choice(header)) {
        command_say("%s holds %s, whatever --mode says", name, header->mode->weights);
    } else if (mode && !header->mode &&
               (!weight_is_stated(profile) || weight_unit(profile) == mode->unit)) {
        header->mode = mode;
        header->columns.are_kept = false;
    } else if (header->columns.count && !weight_has_type(profile, wanted)) {
        char *types = weight_type_list(profile);
        error_set(error, "%s has no sample type '%s'; --mode takes one that it has: %s", name,
                  wanted, types);
        free(types);
        return false;
    }
    return true;
}

/* A file that does not say is taken to be like the other, if luasamp could have written it so. */
static bool check_units(const struct options *options, struct profile *left, struct profile *right,
                        bool is_sum, const char *name, struct error *error)
{
    struct profile *stated = weight_is_stated(left) ? left : right;
    bool is_guess = weight_is_stated(left) != weight_is_stated(right);
    const struct profile_header *header = profile_header(stated);
    if (is_guess && options->mode_name) {
        merge_take_unit(stated == left ? right : left, stated);
        return true;
    }
    bool agree = merge_units_agree(left, right);
    if (agree && (!is_guess || weight_unit(stated) == UNIT_SAMPLES))
        return true;
    struct weight_name of_left = weight_name(left), of_right = weight_name(right);
    if (agree && weight_is_time(stated)) {
        if (is_sum)
            command_say("%s: adding %s to %s; --mode says what folded and bt files hold", name,
                        of_right.text, of_left.text);
        return true;
    }
    if (is_sum)
        error_set(error, "%s: cannot add %s to %s", name, of_right.text, of_left.text);
    else
        error_set(error, "cannot compare %s with %s", of_left.text, of_right.text);
    return is_guess && error_set(error, "%s; --mode %s says that folded and bt files hold that too",
                                 error->text, header->type.name);
}

static bool check_label(const struct profile *profile, const char *key, const char *name,
                        struct error *error)
{
    char *values = by_label_list(profile, key);
    bool has_label = values != NULL;
    free(values);
    if (has_label)
        return true;
    char *keys = by_label_list(profile, NULL);
    error_set(
        error, "no sample in %s has the label '%s'; %s%s%s", name, key,
        keys ? "the labels there are " : "there are no labels", keys ? keys : "",
        !profile_header(profile)->columns.count || !strcmp(key, LABEL_HANDLE)
            ? ". Such a file keeps that label only as a root frame, if it is written with --by"
            : "");
    free(keys);
    return false;
}

static bool check_labels(const struct options *options, const struct profile *profile,
                         const char *name, struct error *error)
{
    for (size_t i = 0; i < options->by.count; i++)
        if (!check_label(profile, options->by.keys[i], name, error))
            return false;
    for (size_t i = 0; i < options->where.count; i++)
        if (*options->where.conditions[i].value &&
            !check_label(profile, options->where.conditions[i].key, name, error))
            return false;
    return true;
}

static bool add_file(const struct options *options, struct profile *sum, struct profile *profile,
                     const char *name, struct error *error)
{
    const struct profile_header *header = profile_header(sum);
    bool had_others = header->columns.are_kept && columns_offer_choice(header);
    if (!check_units(options, sum, profile, true, name, error))
        return false;
    const struct profile_header *added = profile_header(profile);
    had_others |= added->columns.are_kept && columns_offer_choice(added);
    if (!merge_profile(sum, profile, error))
        return error_set(error, "%s: %s", name, error->text);
    if (had_others && !header->columns.are_kept)
        command_say("%s: the files have different sample types, so it keeps only %s", name,
                    weight_name(sum).text);
    return true;
}

static bool read_sum(const struct options *options, char **files, int count, struct profile **sum,
                     struct error *error)
{
    struct read_options reading = {.warn = command_note,
                                   .skips_malformed = options->skips_malformed,
                                   .mode = options->mode_name, .keeps_times = report_request(options).format->shows_order,
                                   .keeps_columns = report_request(options).format->holds_columns};
    struct merge_span *spans = alloc_zeroed((size_t)count, sizeof *spans);
    bool done = true;
    for (int i = 0; done && i < count; i++) {
        const char *name = read_name(files[i]);
        struct profile *profile = read_profile(files[i], &reading, error);
        *sum = i ? *sum : profile;
        if (profile)
            retained_recognise(profile);
        done = profile && apply_mode(options->mode_name, profile, name, error);
        if (done) {
            spans[i] = (struct merge_span){profile_header(profile)->start_ns,
                                           profile_header(profile)->duration_ns, profile_end_ns(profile)};
            if (count > 1 && profile_total(profile) && !check_labels(options, profile, name, error))
                command_note(error->text);
            done = i == 0 || add_file(options, *sum, profile, name, error);
        }
        profile_free(i ? profile : NULL);
    }
    if (done)
        merge_times(*sum, spans, (size_t)count);
    free(spans);
    return done;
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

/* --focus and --ignore see the frames that --by adds, and those that --frames takes away. */
static bool apply_view(const struct options *options, struct profile **profile, const char *name,
                       struct error *error)
{
    const struct profile_header *header = profile_header(*profile);
    if (!profile_stack_count(*profile)) {
        char *types = weight_type_list(*profile);
        error_set(error, "there are no samples in %s", name);
        if (columns_offer_choice(header))
            error_set(error, "%s for %s; --mode takes %s", error->text, header->type.name, types);
        free(types);
        return false;
    }
    if (header->keeps_step && report_request(options).format->is_bare)
        command_say("%s: %s", name, MARGIN_KEEPS_STEP);
    if (!check_labels(options, *profile, name, error))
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
    int each = options->file_count / count;
    for (int i = 0; i < count; i++)
        if (!read_sum(options, options->files + i, each, &profiles[i], error) ||
            (i > 0 && !check_units(options, profiles[0], profiles[i], false, NULL, error)))
            return EXIT_FAILURE;
    const struct profile_header *header = profile_header(profiles[0]);
    if (options->mode_name && !header->mode && !*header->type.name &&
        !mode_named(options->mode_name, error)) {
        error_set(error, "%s; see `luasamp %s --help`", error->text, count > 1 ? "diff" : "report");
        return EXIT_USAGE;
    }
    for (int i = 0; i < count; i++)
        if (!apply_view(options, &profiles[i],
                        each > 1 ? "these files" : read_name(options->files[i]), error))
            return EXIT_FAILURE;
    return EXIT_SUCCESS;
}
