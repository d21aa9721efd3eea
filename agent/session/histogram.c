#include "agent/session/histogram.h"

#include "collapse/base/alloc.h"
#include "collapse/base/buffer.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

static const char full_bar[] = "@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@";

enum {
    BAR_WIDTH = sizeof full_bar - 1
};

unsigned histogram_bucket(uint64_t value)
{
    return value ? 64 - (unsigned)__builtin_clzll(value) : 0;
}

void histogram_add(struct histogram *histogram, uint64_t value, uint64_t times)
{
    if (!times)
        return;
    if (!histogram->count || value < histogram->min)
        histogram->min = value;
    if (value > histogram->max)
        histogram->max = value;
    histogram->count += times;
    histogram->sum += value * times;
    histogram->buckets[histogram_bucket(value)] += times;
}

char *histogram_text(const struct histogram *histogram, const char *unit)
{
    if (!histogram->count)
        return alloc_string("");
    unsigned first = histogram_bucket(histogram->min), last = histogram_bucket(histogram->max);
    uint64_t most = 1;
    for (unsigned i = first; i <= last; i++)
        most = histogram->buckets[i] > most ? histogram->buckets[i] : most;

    struct buffer text = {0};
    char line[256];
    snprintf(line, sizeof line,
             "min/avg/max: %" PRIu64 "/%" PRIu64 "/%" PRIu64 "\n%22.22s |%*s| count\n",
             histogram->min, histogram->sum / histogram->count, histogram->max, unit, BAR_WIDTH,
             "");
    buffer_append_text(&text, line);
    for (unsigned i = first; i <= last; i++) {
        uint64_t low = i ? UINT64_C(1) << (i - 1) : 0, high = i ? low + (low - 1) : 0;
        /* Rounded up, so that one slow call among thousands still shows. */
        int bar = (int)ceil(BAR_WIDTH * (double)histogram->buckets[i] / (double)most);
        snprintf(line, sizeof line, "%9" PRIu64 " -> %9" PRIu64 " |%-*.*s| %" PRIu64 "\n", low,
                 high, BAR_WIDTH, bar, full_bar, histogram->buckets[i]);
        buffer_append_text(&text, line);
    }
    return text.bytes;
}
