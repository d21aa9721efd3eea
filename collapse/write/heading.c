#include "collapse/write/heading.h"

#include "collapse/base/alloc.h"
#include "collapse/model/activity.h"
#include "collapse/model/comments.h"
#include "collapse/model/margin.h"
#include "collapse/model/weight.h"

#include <stdlib.h>

void heading_add(struct heading *heading, char *line)
{
    if (!line)
        return;
    heading->lines =
        alloc_grow(heading->lines, &heading->capacity, heading->count + 1, sizeof line);
    heading->lines[heading->count++] = line;
}

/* Takes the text, which may be NULL for none. */
static void add_after(struct heading *heading, const char *prefix, char *text)
{
    if (text)
        heading_add(heading, alloc_format("%s%s", prefix, text));
    free(text);
}

void heading_describe(struct heading *heading, const char *prefix, const struct profile *profile)
{
    add_after(heading, prefix, weight_headline(profile));
    add_after(heading, prefix, activity_of_profile(profile));
    uint64_t whole = weight_unfiltered(profile);
    if (profile_header(profile)->unfiltered)
        heading_add(heading, alloc_format("%s" COMMENTS_FILTERED "%.1f%% of %s.", prefix,
                                          100 * (double)profile_total(profile) / (double)whole,
                                          weight_with_unit(profile, whole).text));
    for (uint32_t i = 0; i < profile_comment_count(profile); i++)
        add_after(heading, prefix, alloc_string(profile_comment_text(profile, i)));
    if (profile_header(profile)->keeps_step)
        add_after(heading, prefix, alloc_string(MARGIN_KEEPS_STEP));
}

static void add_caveats(struct heading *heading, struct margin margin)
{
    if (margin.observations > 0 && margin.unsampled >= 0.05)
        heading_add(heading, alloc_format("The sampling error includes %.1f points for time that "
                                          "was not sampled, and may be any function's.",
                                          margin.unsampled));
    if (margin.observations > 0 && margin.is_assumed)
        heading_add(heading, alloc_string("The sampling error assumes that each count is one "
                                          "sample, taken at a random moment. A recording made "
                                          "with -o FILE.pb.gz needs no such guess."));
}

void heading_caveat(struct heading *heading, const struct profile *profile)
{
    add_caveats(heading, margin_of(profile));
}

void heading_caveats(struct heading *heading, const struct profile *old, const struct profile *new)
{
    struct margin before = margin_of(old), after = margin_of(new);
    add_caveats(heading, (struct margin){
                             .observations = after.observations > 0 ? before.observations : 0,
                             .unsampled = before.unsampled + after.unsampled,
                             .is_assumed = before.is_assumed || after.is_assumed,
                         });
}

void heading_free(struct heading *heading)
{
    for (size_t i = 0; i < heading->count; i++)
        free(heading->lines[i]);
    free(heading->lines);
}
