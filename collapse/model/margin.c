#include "collapse/model/margin.h"

#include "collapse/model/weight.h"

#include <math.h>

struct margin margin_of(const struct profile *profile)
{
    const struct profile_header *header = profile_header(profile);
    double hidden = (double)header->unsampled_hidden;
    double unsampled = (double)profile_unsampled(profile) + hidden;
    return (struct margin){
        .observations = header->keeps_step ? 0 : weight_observations(profile),
        .unsampled =
            unsampled > 0 ? 100 * unsampled / ((double)profile_total(profile) + hidden) : 0,
        .is_assumed = !header->observations || header->observations_assumed,
    };
}

/* The distance to the farther end of Wilson's interval, which is lopsided near 0% and 100%. */
double margin_of_share(struct margin margin, double percent)
{
    const double z = 1.96;
    double count = margin.observations, share = percent / 100;
    if (count <= 0)
        return -1;
    double spread = z * sqrt(count * share * (1 - share) + z * z / 4);
    double points = 100 * (spread + z * z * fabs(0.5 - share)) / (count + z * z);
    return fmin(100, ceil(10 * (points + margin.unsampled)) / 10);
}

double margin_of_change(struct margin old, double old_percent, struct margin new,
                        double new_percent)
{
    double old_count = old.observations, new_count = new.observations;
    if (old_count <= 0 || new_count <= 0)
        return -1;
    double pooled = (old_percent * old_count + new_percent * new_count) / (old_count + new_count);
    return 3 * sqrt(fmax(0, pooled * (100 - pooled)) * (1 / old_count + 1 / new_count)) +
           old.unsampled + new.unsampled;
}
