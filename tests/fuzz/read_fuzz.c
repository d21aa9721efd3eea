/* A libFuzzer target: any bytes are either refused with a message, or give a profile that every
 * writer takes, and that the formats which can be read give back. */
#include "collapse/model/by_label.h"
#include "collapse/model/diff.h"
#include "collapse/model/filter.h"
#include "collapse/model/merge.h"
#include "collapse/model/stall_time.h"
#include "collapse/model/weight.h"
#include "collapse/read/read.h"
#include "collapse/write/stall_list.h"
#include "collapse/write/text.h"
#include "collapse/write/writers.h"

#include "collapse/base/text.h"
#include "collapse/model/copy.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define REQUIRE(condition) ((condition) ? (void)0 : give_up(#condition, __LINE__))

static const struct read_options with_times = {.keeps_times = true};

static void give_up(const char *condition, int line)
{
    fprintf(stderr, "read_fuzz.c:%d: %s\n", line, condition);
    abort();
}

static struct profile *read_bytes(const void *bytes, size_t size,
                                  const struct read_options *options, struct error *error)
{
    int descriptor = memfd_create("profile", 0);
    REQUIRE(descriptor >= 0 && write(descriptor, bytes, size) == (ssize_t)size);
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", descriptor);
    struct profile *profile = read_profile(path, options, error);
    close(descriptor);
    return profile;
}

static void require_printable(const char *text, size_t size)
{
    char *printable = text_printable(text, size);
    REQUIRE(strlen(printable) == size);
    free(printable);
}

enum check {
    IS_TEXT = 1,
    READS_BACK = 2,
};

static void check_writer(const struct profile *profile,
                         void (*writer)(const struct profile *, FILE *), unsigned checks)
{
    char *bytes = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&bytes, &size);
    writer(profile, out);
    REQUIRE(fclose(out) == 0);
    for (const char *at = bytes; checks & IS_TEXT && at < bytes + size;) {
        size_t run = strcspn(at, "\t\n");
        require_printable(at, run);
        at += run + 1;
    }
    if (checks & READS_BACK) {
        struct error error;
        struct profile *again = read_bytes(bytes, size, &with_times, &error);
        if (!again)
            give_up(error.text, __LINE__);
        REQUIRE(strcmp(weight_number(again, profile_total(again)).text,
                       weight_number(profile, profile_total(profile)).text) == 0);
        profile_free(again);
    }
    free(bytes);
}

static void write_text(const struct profile *profile, FILE *out)
{
    text_table(profile, &(struct text_options){0}, out);
}

static void write_page(const struct profile *profile, FILE *out)
{
    write_html((const struct profile *[]){profile, NULL}, &(struct text_options){0}, out);
}

static void write_stalls(const struct profile *profile, FILE *out)
{
    struct stalls *stalls = stalls_of(profile);
    stall_list_all(stalls, 0, out);
    for (size_t i = 0; i < stalls->count; i++)
        free(stall_list_line(&stalls->items[i], stalls->frames));
    stalls_free(stalls);
}

/* Stalls are listed, and outlive being written again, as every filter does. */
static void check_stalls(const struct profile *profile)
{
    struct profile *copy = copy_profile(profile, NULL, NULL), *time = stall_time_new();
    REQUIRE(stalls_keep_longest(copy, SIZE_MAX) == 0);
    struct stalls *stalls = stalls_of(profile), *again = stalls_of(copy);
    REQUIRE(again->count == stalls->count);
    for (size_t i = 0; i < stalls->count; i++)
        stall_time_add(time, &stalls->items[i], stalls->frames, NULL);
    check_writer(profile, write_stalls, IS_TEXT);
    if (profile_total(time))
        check_writer(time, write_folded, IS_TEXT | READS_BACK);
    stalls_free(again);
    stalls_free(stalls);
    profile_free(time);
    profile_free(copy);
}

static void check_diff(const struct profile *old, const struct profile *new)
{
    FILE *out = fopen("/dev/null", "w");
    struct diff *diff = diff_new(old, new, &(struct labels_by){0});
    write_folded_diff(diff, out);
    text_diff(diff, &(struct text_options){0}, out);
    write_svg_diff(diff, out);
    write_html_diff(diff, &(struct text_options){0}, out);
    diff_free(diff);
    fclose(out);
}

/* What is cut in two adds up again, unless some of it has no time or is rounded. */
static void check_range(const struct profile *profile)
{
    struct time_range whole = time_range_extent(profile).range;
    uint64_t middle_ns = (whole.from_ns / 2 + whole.to_ns / 2) / EVENTS_STEP_NS * EVENTS_STEP_NS;
    if (!whole.to_ns || profile_header(profile)->decimals)
        return;
    struct profile *early = copy_profile(profile, NULL, NULL),
                   *late = copy_profile(profile, NULL, NULL);
    unsigned flags = time_range_cut(&early, (struct time_range){0, middle_ns}) |
                     time_range_cut(&late, (struct time_range){middle_ns, EVENTS_LAST_NS});
    REQUIRE(flags || whole.to_ns > EVENTS_LAST_NS ||
            profile_total(early) + profile_total(late) == profile_total(profile));
    check_writer(late, write_pprof, READS_BACK);
    profile_free(early);
    profile_free(late);
}

/* Every column is kept, through each change that report can make. */
static void check_columns(const void *bytes, size_t size)
{
    struct error error;
    struct read_options options = {
        .mode = "alloc_space", .keeps_columns = true, .keeps_times = true};
    struct profile *profile = read_bytes(bytes, size, &options, &error);
    if (!profile)
        return;
    struct labels_by by = {0};
    struct labels_where where = {0};
    REQUIRE(labels_by_add(&by, "thread,tid,bytes", &error) &&
            labels_where_add(&where, "service=", &error));
    struct profile *split = by_label_split(profile, &by), *kept = by_label_filter(split, &where);
    struct profile *native = filter_frames(kept, false);
    REQUIRE(profile_total(split) == profile_total(profile) &&
            profile_total(native) == profile_total(kept));
    free(by_label_list(split, NULL));
    check_range(profile);
    if (merge_profile(native, split, &error) && !profile_header(native)->decimals)
        check_writer(native, write_pprof, READS_BACK);
    profile_free(native);
    profile_free(kept);
    profile_free(split);
    profile_free(profile);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct error error = {""};
    struct profile *profile = read_bytes(bytes, size, &with_times, &error);
    if (!profile) {
        REQUIRE(*error.text);
        require_printable(error.text, strlen(error.text));
        return 0;
    }
    struct profile *whole = copy_rounded(profile), *heaviest = copy_heaviest(profile, 2);
    check_writer(profile, write_folded, IS_TEXT | READS_BACK);
    check_writer(whole, write_bt, IS_TEXT | READS_BACK);
    check_writer(whole, write_pprof, READS_BACK);
    check_writer(profile, write_text, IS_TEXT);
    check_writer(profile, write_svg, IS_TEXT);
    check_writer(profile, write_page, 0);
    check_writer(profile, write_speedscope, IS_TEXT);
    check_diff(heaviest, profile);
    check_stalls(profile);
    check_range(profile);
    check_columns(bytes, size);
    profile_free(heaviest);
    profile_free(whole);
    profile_free(profile);
    return 0;
}
