/* Folded stacks: `root;...;leaf COUNT`. FlameGraph's tools know no comments, so there are none. */
#include "collapse/write/writers.h"

#include "collapse/base/alloc.h"
#include "collapse/model/order.h"
#include "collapse/model/syntax.h"
#include "collapse/model/weight.h"

#include <stdlib.h>
#include <string.h>

static bool reads_as_banner(const char *only_frame)
{
    char *line = alloc_format("%s 1", only_frame);
    bool is_banner = syntax_is_banner((struct span){line, strlen(line)});
    free(line);
    return is_banner;
}

static void put_frames(const struct profile *profile, const struct order_row *row, FILE *out)
{
    for (size_t i = 0; i < row->depth; i++) {
        const char *text = profile_frame_text(profile, row->frames[i]);
        if (row->depth == 1 && reads_as_banner(text))
            fprintf(out, "\\x%02x", *text++);
        fputs_unlocked(text, out);
        fputc_unlocked(i + 1 < row->depth ? ';' : ' ', out);
    }
}

void write_folded(const struct profile *profile, FILE *out)
{
    size_t count;
    struct order_row *rows = order_rows(profile, &count);
    for (const struct order_row *row = rows; row < rows + count; row++) {
        put_frames(profile, row, out);
        fprintf(out, "%s\n", weight_number(profile, row->weight).text);
    }
    free(rows);
}

/* `stack OLD NEW`, as from `difffolded.pl -n`: the old counts are scaled to the new total, unless
 * they are bytes. What rounding takes from one stack goes to the next. */
void write_folded_diff(const struct diff *diff, FILE *out)
{
    uint64_t old_total = profile_total(diff->old) ? profile_total(diff->old) : 1;
    uint64_t new_total = profile_total(diff->new);
    if (diff->in_bytes) {
        old_total = weight_one(profile_header(diff->old)->decimals);
        new_total = weight_one(profile_header(diff->new)->decimals);
    }
    __uint128_t carried = old_total / 2;
    for (const struct order_row *row = diff->rows; row < diff->rows + diff->count; row++) {
        carried += (__uint128_t)row->old_weight * new_total;
        put_frames(diff->both, row, out);
        fprintf(out, "%s %s\n", weight_number(diff->new, (uint64_t)(carried / old_total)).text,
                weight_number(diff->new, row->weight).text);
        carried %= old_total;
    }
}
