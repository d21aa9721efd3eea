#include "agent/cmd/report_checks.h"

#include "agent/cmd/command.h"
#include "collapse/model/by_label.h"
#include "collapse/model/columns.h"
#include "collapse/model/merge.h"
#include "collapse/model/weight.h"

#include <stdlib.h>
#include <string.h>

/* The reader has taken the type that --mode names, if the file has it. Otherwise --mode says what
 * the file leaves open. */
bool report_apply_mode(const char *wanted, struct profile *profile, const char *name,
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

bool report_check_units(const struct options *options, struct profile *old, struct profile *new,
                        struct error *error)
{
    return check_units(options, old, new, false, NULL, error);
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

bool report_check_labels(const struct options *options, const struct profile *profile,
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

bool report_merge(const struct options *options, struct profile *sum, struct profile *profile,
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
