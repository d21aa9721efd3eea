#include "agent/cmd/report_sum.h"

#include "agent/cmd/command.h"
#include "agent/cmd/report_checks.h"
#include "agent/cmd/report_files.h"
#include "collapse/base/alloc.h"
#include "collapse/base/text.h"
#include "collapse/model/comments.h"
#include "collapse/model/merge.h"
#include "collapse/model/retained.h"
#include "collapse/model/weight.h"

#include <stdlib.h>
#include <string.h>

#define RANGE "Range: "

struct sum {
    struct report_files files;
    const struct format *format;
    struct read_options reading;
    struct profile *profile;
    struct profile *data; /* has the comments that hold data, which each merge would go through */
    struct merge_span *spans;
    size_t span_count, of_other_modes;
    uint64_t level_ns;         /* live memory is that of the files recording then; 0 for all */
    uint64_t coarsest_step_ns; /* of the files' own times */
    unsigned cuts;             /* TIME_RANGE_ flags */
    bool needs_events, has_left_levels;
    bool is_idle; /* so far it is of periods in which nothing was sampled */
};

static bool is_of_other_mode(const char *wanted, const struct profile *profile)
{
    const struct profile_mode *mode = profile_header(profile)->mode;
    return wanted && mode && strcmp(mode->name, wanted) != 0 && !weight_has_type(profile, wanted);
}

static void set_data_aside(struct sum *sum, struct profile *profile)
{
    for (uint32_t i = 0; i < profile_comment_count(profile); i++)
        if (comments_hold_data(profile_comment_text(profile, i)))
            profile_comment(sum->data, profile_comment_text(profile, i));
    profile_drop_comments(profile, comments_hold_data);
}

/* Takes the profile. */
static bool add_part(struct sum *sum, const struct report_file *file, struct profile *profile,
                     struct error *error)
{
    const struct options *options = sum->files.options;
    const struct profile_header *header = profile_header(profile);
    const char *name = read_name(file->path);
    bool is_idle = (file->is_listed || sum->files.has_range || options->lists_stalls) &&
                   !profile_stack_count(profile);
    if (header->start_ns || !is_idle)
        sum->spans[sum->span_count++] =
            (struct merge_span){header->start_ns, header->duration_ns, profile_end_ns(profile)};
    if (sum->files.count > 1 && !file->is_listed && profile_total(profile) &&
        !report_check_labels(options, profile, name, error))
        command_note(error->text);
    if (sum->files.count > 1)
        set_data_aside(sum, profile);
    bool is_first = !sum->profile || (sum->is_idle && !is_idle);
    bool is_added =
        is_first || is_idle || report_merge(options, sum->profile, profile, name, error);
    profile_free(is_first ? sum->profile : profile);
    if (is_first) {
        sum->profile = profile;
        sum->is_idle = is_idle;
    }
    if (!is_added && file->is_listed && !options->mode_name)
        error_set(error, "%s; --mode picks the files of one mode from a folder", error->text);
    return is_added;
}

static bool read_part(struct sum *sum, struct report_file *file, struct error *error)
{
    const char *wanted = sum->files.options->mode_name;
    struct read_options reading = sum->reading;
    reading.drops_levels =
        sum->level_ns && file->extent.range.to_ns && file->extent.range.to_ns <= sum->level_ns;
    /* A file that lies wholly in the range needs no cutting. */
    reading.keeps_times &= sum->needs_events || !file->is_told ||
                           !time_range_contains(sum->files.range, file->extent.range);
    struct profile *profile = report_files_read(&sum->files, file, &reading, error);
    if (!profile)
        return file->is_listed;
    retained_recognise(profile);
    bool is_other = file->is_listed && is_of_other_mode(wanted, profile);
    sum->of_other_modes += is_other;
    if (is_other || !report_apply_mode(wanted, profile, read_name(file->path), error)) {
        profile_free(profile);
        return is_other;
    }
    const struct profile_mode *mode = profile_header(profile)->mode;
    sum->has_left_levels |= reading.drops_levels && mode && mode->counts & MODE_COUNTS_RELEASES;
    if (sum->files.has_range)
        sum->cuts |= time_range_cut(&profile, sum->files.range);
    if (events_step_ns(profile_events(profile)) > sum->coarsest_step_ns)
        sum->coarsest_step_ns = events_step_ns(profile_events(profile));
    if (!sum->needs_events)
        profile_forget_order(profile);
    return add_part(sum, file, profile, error);
}

/* The middle of the last period in the range. */
static uint64_t level_time(const struct report_files *files)
{
    struct time_range last = {0};
    for (const struct report_file *file = files->items; file < files->items + files->count; file++)
        if (file->extent.range.from_ns > last.from_ns &&
            (!files->has_range || time_range_overlaps(file->extent.range, files->range)))
            last = file->extent.range;
    return last.from_ns + (last.to_ns - last.from_ns) / 2;
}

/* Takes the text. A format without a place for it has it said aside. */
static void remark(struct sum *sum, bool is_true, char *text)
{
    if (is_true)
        profile_comment(sum->profile, text);
    if (is_true && sum->format->is_bare)
        report_files_note(&sum->files, "%s: %s", sum->files.name, text);
    free(text);
}

static bool tells_of_range(const char *text)
{
    return text_starts_with(text, RANGE);
}

static void describe(struct sum *sum)
{
    const struct report_files *files = &sum->files;
    struct profile_header *header = profile_header(sum->profile);
    if (header->start_ns && (files->has_range || files->has_folder)) {
        char *range = moment_describe(
            &files->asked, (struct time_range){header->start_ns, profile_end_ns(sum->profile)});
        char *text = alloc_format(RANGE "%s.", range);
        profile_drop_comments(sum->profile, tells_of_range);
        profile_comment(sum->profile, text);
        free(text);
        free(range);
    }
    remark(sum, sum->cuts & TIME_RANGE_WHOLE,
           alloc_string("The range is widened to whole files, where their samples have no times."));
    remark(
        sum, sum->cuts & TIME_RANGE_WIDENED,
        alloc_string("The range is widened to the steps that the samples' times are rounded to."));
    remark(sum, sum->cuts & TIME_RANGE_PARTIAL,
           alloc_string("Samples that have no time are left out."));
    remark(sum, sum->cuts & TIME_RANGE_HAS_GAPS,
           alloc_string(
               "The recording has gaps, so it is not known for how long it ran in this range."));
    const char *caveat = time_range_caveat(header->mode);
    remark(sum, files->has_range && caveat && header->duration_ns < TIME_RANGE_LONG_NS,
           alloc_string(caveat ? caveat : ""));
    remark(sum, sum->has_left_levels, alloc_string("Live memory is as the last period left it."));
    remark(sum, files->unread,
           alloc_format("Left out: %zu file%s that could not be read.", files->unread,
                        files->unread == 1 ? "" : "s"));
    remark(sum, files->untimed,
           alloc_format("Left out: %zu file%s with no time of recording.", files->untimed,
                        files->untimed == 1 ? "" : "s"));
    header->duration_ns = sum->cuts & TIME_RANGE_HAS_GAPS ? 0 : header->duration_ns;
    if (events_step_ns(profile_events(sum->profile)) > sum->coarsest_step_ns)
        comments_tell_step(sum->profile, "choose a shorter range with --from and --to");
    else if (files->count > 1)
        comments_tell_step(sum->profile, "leave out the files whose own times are rounded");
}

static bool add_all(struct sum *sum, struct error *error)
{
    struct report_files *files = &sum->files;
    sum->spans = alloc_zeroed(files->count, sizeof *sum->spans);
    sum->level_ns = level_time(files);
    for (size_t i = 0; i < files->count; i++)
        if (!read_part(sum, &files->items[i], error))
            return false;
    if (!sum->profile && sum->of_other_modes)
        return error_set(error, "no file of %s has the mode or sample type '%s'", files->name,
                         files->options->mode_name);
    if (!sum->profile && (files->count || !files->has_range))
        return error_set(error, "no file of %s could be read", files->name);
    if (!sum->profile)
        return error_set(error, "%s: nothing was being recorded in that range", files->name);
    merge_times(sum->profile, sum->spans, sum->span_count ? sum->span_count : 1);
    for (uint32_t i = 0; i < profile_comment_count(sum->data); i++)
        profile_comment(sum->profile, profile_comment_text(sum->data, i));
    describe(sum);
    return true;
}

struct profile *report_sum(const struct options *options, const struct format *format, int side,
                           int sides, const char **name, struct error *error)
{
    bool needs_events = format->shows_order && sides == 1;
    struct sum sum = {
        .format = format,
        .needs_events = needs_events,
        .data = profile_new(),
        .reading = {.warn = options->quiet ? NULL : command_note,
                    .mode = options->mode_name,
                    .keeps_columns = format->holds_columns,
                    .keeps_times = (needs_events || options->bound_count) && !options->lists_stalls,
                    .skips_samples = options->lists_stalls,
                    .skips_malformed = options->skips_malformed}};
    bool is_done = report_files_find(&sum.files, options, side, sides, &sum.reading, error) &&
                   add_all(&sum, error);
    *name = sum.files.name;
    report_files_free(&sum.files);
    profile_free(sum.data);
    free(sum.spans);
    profile_free(is_done ? NULL : sum.profile);
    return is_done ? sum.profile : NULL;
}
