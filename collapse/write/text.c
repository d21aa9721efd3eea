#include "collapse/write/text.h"

#include "collapse/model/columns.h"
#include "collapse/model/heap_sizes.h"
#include "collapse/model/idle.h"
#include "collapse/model/retained.h"
#include "collapse/model/tally.h"
#include "collapse/model/weight.h"
#include "collapse/write/compiled.h"
#include "collapse/write/heading.h"
#include "collapse/write/services.h"
#include "collapse/write/waits.h"

#include <stdlib.h>
#include <string.h>

static void put_rows(const struct profile *profile, size_t top, const struct tally_row *rows,
                     size_t count, FILE *out)
{
    struct margin margin = margin_of(profile);
    size_t shown = top && top < count ? top : count;
    for (const struct tally_row *row = rows; row < rows + shown; row++) {
        heading_share(profile, margin, row->self, out);
        fputs("  ", out);
        heading_share(profile, margin, row->total, out);
        fprintf(out, "  %s\n", row->text);
    }
    if (shown < count)
        fprintf(out, "... and %zu more; --top 0 shows all\n", count - shown);
}

static void put_functions(const struct profile *profile, const struct text_options *options,
                          FILE *out)
{
    struct tally_options chosen = {
        .charge_unnamed = !options->unnamed, .by_total = options->by_total, .by = options->by};
    struct tally *tally = tally_new(profile, &chosen);
    int width = margin_of(profile).observations > 0 ? 15 : 10;
    const char *unit = heading_unit(profile);
    fprintf(out, "\n  Self%*s   Total%*s  Function\n", width, unit, width, unit);
    put_rows(profile, options->top, tally->rows, tally->root_count, out);
    fputs(tally->root_count && tally->root_count < tally->count ? "\n" : "", out);
    put_rows(profile, options->top, tally->rows + tally->root_count,
             tally->count - tally->root_count, out);
    tally_free(tally);
}

/* Unless --by has given them rows already, or the frames are paths and no functions. */
static bool shows_services(const struct profile *profile, const struct labels_by *by)
{
    for (size_t i = 0; by && i < by->count; i++)
        if (strcmp(by->keys[i], LABEL_SERVICE) == 0)
            return false;
    return !retained_is_snapshot(profile);
}

static bool has_unnamed_leaf(const struct profile *profile)
{
    for (uint32_t i = 0; i < profile_stack_count(profile); i++) {
        struct profile_stack stack = profile_stack(profile, i);
        if (tally_is_unnamed(profile_frame(profile, stack.frames[stack.depth - 1])))
            return true;
    }
    return false;
}

static void put_notes(const struct profile *profile, const struct text_options *options, FILE *out)
{
    const struct profile_header *header = profile_header(profile);
    fprintf(out, "Self is %s the function itself; total includes what it calls.\n",
            weight_is_time(profile) || weight_unit(profile) == UNIT_SAMPLES ? "spent in"
                                                                            : "due to");
    if (columns_offer_choice(header)) {
        char *types = weight_type_list(profile);
        fprintf(out, "--mode chooses among %s.\n", types);
        free(types);
    }
    if (margin_of(profile).observations > 0)
        fputs("± is the sampling error (95% confidence).\n", out);
    heading_caveats(profile, NULL, out);
    if (!options->unnamed && has_unnamed_leaf(profile))
        fputs("Native code without a symbol counts for its caller; `report --unnamed` lists it.\n",
              out);
    char *advice = idle_advice(profile);
    if (advice)
        fprintf(out, "%s\n", advice);
    free(advice);
}

void text_table(const struct profile *profile, const struct text_options *options, FILE *out)
{
    heading_describe(profile, "", out);
    if (!profile_total(profile))
        return;
    waits_print(profile, options->top, "", out);
    put_functions(profile, options, out);
    heap_sizes_print(profile, options->top, out);
    fputc('\n', out);
    compiled_print(profile, options->top, "", out);
    if (shows_services(profile, options->by))
        services_print(profile, options->top, "", out);
    services_print_labels(profile, options->by, options->top, "", out);
    put_notes(profile, options, out);
}
