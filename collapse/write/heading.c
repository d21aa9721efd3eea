#include "collapse/write/heading.h"

#include "collapse/model/activity.h"
#include "collapse/model/comments.h"
#include "collapse/model/weight.h"

#include <stdlib.h>

/* Takes the text, which may be NULL for none. */
static void put_line(const char *prefix, char *text, FILE *out)
{
    if (text)
        fprintf(out, "%s%s\n", prefix, text);
    free(text);
}

void heading_describe(const struct profile *profile, const char *prefix, FILE *out)
{
    put_line(prefix, weight_headline(profile), out);
    put_line(prefix, activity_of_profile(profile), out);
    if (profile_header(profile)->unfiltered)
        fprintf(out, "%s" COMMENTS_FILTERED "%.1f%% of %s.\n", prefix,
                weight_filtered_percent(profile),
                weight_with_unit(profile, weight_unfiltered(profile)).text);
    for (uint32_t i = 0; i < profile_comment_count(profile); i++)
        if (!comments_hold_data(profile_comment_text(profile, i)))
            fprintf(out, "%s%s\n", prefix, profile_comment_text(profile, i));
    if (profile_header(profile)->keeps_step)
        fprintf(out, "%s%s\n", prefix, MARGIN_KEEPS_STEP);
}

void heading_caveats(const struct profile *profile, const struct profile *old, FILE *out)
{
    struct margin margin = margin_of(profile), before = old ? margin_of(old) : (struct margin){0};
    if (margin.observations <= 0 || (old && before.observations <= 0))
        return;
    if (before.unsampled + margin.unsampled >= 0.05)
        fprintf(out,
                "The sampling error includes %.1f points for time that was not sampled, and may be "
                "any function's.\n",
                before.unsampled + margin.unsampled);
    if (before.is_assumed || margin.is_assumed)
        fputs("The sampling error assumes that each count is one sample, taken at a random moment. "
              "A recording made with -o FILE.pb.gz needs no such guess.\n",
              out);
}

const char *heading_unit(const struct profile *profile)
{
    static const char *const units[] = {[UNIT_SAMPLES] = "Samples",
                                        [UNIT_MICROSECONDS] = "Time",
                                        [UNIT_BYTES] = "Size",
                                        [UNIT_OTHER] = "Count"};
    return units[weight_unit(profile)];
}

void heading_share(const struct profile *profile, struct margin margin, uint64_t weight, FILE *out)
{
    double error = margin_of_share(margin, weight_percent(profile, weight));
    fprintf(out, "%5.1f%% ", weight_percent(profile, weight));
    if (error >= 0)
        fprintf(out, "±%-4.1f", error);
    fprintf(out, "%9s", weight_rounded(profile, weight).text);
}
