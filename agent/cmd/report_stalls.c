#include "agent/cmd/report_stalls.h"

#include "agent/cmd/report_input.h"
#include "collapse/model/by_label.h"
#include "collapse/model/stall_time.h"
#include "collapse/write/output.h"
#include "collapse/write/stall_list.h"

#include <stdlib.h>

static bool is_chosen(const struct stall *stall, const struct profile *frames, const void *context)
{
    const struct options *options = context;
    if (!labels_satisfy(stall->labels, &options->where))
        return false;
    struct profile *whole = stall_time_new();
    stall_time_add(whole, stall, frames, NULL);
    bool is_kept = filter_takes_whole(&options->filter, whole);
    profile_free(whole);
    return is_kept;
}

void report_choose_stalls(const struct options *options, struct profile *profile)
{
    if (options->where.count || options->filter.count)
        stalls_filter(profile, is_chosen, options);
}

static bool write_list(const struct stalls *stalls, const struct write_request *request,
                       struct error *error)
{
    struct output output;
    if (!output_open(&output, request->path, error))
        return false;
    stall_list_all(stalls, request->text.top, output.file);
    return output_close(&output, error);
}

static bool write_time(const struct options *options, const struct stalls *stalls,
                       const struct write_request *request, struct error *error)
{
    if (!stalls->count)
        return error_set(error, "there is no stall to write");
    struct profile *all = stall_time_new();
    for (size_t i = 0; i < stalls->count; i++)
        stall_time_add(all, &stalls->items[i], stalls->frames, NULL);
    struct profile *split = by_label_split(all, &options->by);
    unsigned frames = options->settings.frames;
    struct profile *thinned = frames == FRAMES_SCRIPT || frames == FRAMES_NATIVE
                                  ? filter_frames(split, frames == FRAMES_SCRIPT)
                                  : NULL;
    bool is_written = write_profile(thinned ? thinned : split, request, error);
    profile_free(thinned);
    profile_free(split);
    profile_free(all);
    return is_written;
}

/* The filters are for stalls here, and need leave no sample. */
int report_stalls(const struct options *options, struct error *error)
{
    struct options unfiltered = *options;
    unfiltered.where.count = unfiltered.by.count = unfiltered.filter.count = 0;
    unfiltered.settings.frames = FRAMES_MIXED;
    struct profile *profile = NULL;
    int status = report_read(&unfiltered, &profile, 1, error);
    if (status != EXIT_SUCCESS) {
        profile_free(profile);
        return status;
    }
    report_choose_stalls(options, profile);
    struct write_request request = report_request(options);
    struct stalls *stalls = stalls_of(profile);
    bool is_done = !stalls->limit_ms && !stalls->count
                       ? error_set(error, "this recording did not watch for stalls; make one with "
                                          "--stall MS, or LUASAMP_STALL, and a .pb.gz output")
                   : request.format->is_text ? write_list(stalls, &request, error)
                                             : write_time(options, stalls, &request, error);
    stalls_free(stalls);
    profile_free(profile);
    return is_done ? EXIT_SUCCESS : EXIT_FAILURE;
}
