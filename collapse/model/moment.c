#include "collapse/model/moment.h"

#include "collapse/base/alloc.h"
#include "collapse/base/buffer.h"
#include "collapse/base/text.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define SECOND_NS UINT64_C(1000000000)

enum {
    MINUTE = 60,
    HOUR = 60 * MINUTE,
    DAY = 24 * HOUR,
    MOST_DAYS = 1000, /* on which a time of day is looked for, back from the last */
};

/* Each of these passes what it reads. */

static bool take_any(const char **text, const char *choices)
{
    bool is_there = **text && strchr(choices, **text);
    *text += is_there;
    return is_there;
}

/* Returns how many digits there were. */
static int take_digits(const char **text, int most, int *number)
{
    int count = 0;
    for (*number = 0; count < most && isdigit((unsigned char)**text); count++)
        *number = *number * 10 + *(*text)++ - '0';
    return count;
}

static uint64_t take_fraction(const char **text)
{
    uint64_t nanoseconds = 0, place = SECOND_NS;
    if (**text && isdigit((unsigned char)(*text)[1]) && take_any(text, ".,"))
        while (isdigit((unsigned char)**text))
            nanoseconds += (uint64_t)(*(*text)++ - '0') * (place /= 10);
    return nanoseconds;
}

static bool take_date(const char **text, struct tm *parts)
{
    const char *at = *text;
    struct tm date = {0};
    if (take_digits(&at, 4, &date.tm_year) != 4)
        return false;
    bool has_dashes = take_any(&at, "-");
    if (take_digits(&at, 2, &date.tm_mon) != 2 || take_any(&at, "-") != has_dashes ||
        take_digits(&at, 2, &date.tm_mday) != 2)
        return false;
    date.tm_year -= 1900;
    date.tm_mon--;
    *parts = date;
    *text = at;
    return timegm(&date) != -1 && date.tm_mon == parts->tm_mon;
}

/* Only after a date may the colons be left out. */
static bool take_clock(const char **text, struct moment *moment)
{
    struct tm *parts = &moment->parts;
    if (!take_digits(text, 2, &parts->tm_hour))
        return false;
    bool has_colons = take_any(text, ":");
    if ((!has_colons && moment->kind != MOMENT_DATED) || take_digits(text, 2, &parts->tm_min) != 2)
        return false;
    if (has_colons ? take_any(text, ":") : isdigit((unsigned char)**text)) {
        if (take_digits(text, 2, &parts->tm_sec) != 2)
            return false;
        moment->nanoseconds = take_fraction(text);
    }
    return parts->tm_hour < 24 && parts->tm_min < 60 && parts->tm_sec < 60;
}

static bool take_zone(const char **text, struct moment *moment)
{
    take_any(text, " ");
    moment->has_zone = **text;
    if (take_any(text, "Zz"))
        return true;
    *text += text_starts_with(*text, "UTC") ? strlen("UTC") : 0;
    int sign = **text == '-' ? -1 : 1, hours, minutes = 0;
    if (!take_any(text, "+-"))
        return true;
    if (take_digits(text, 2, &hours) != 2 ||
        ((take_any(text, ":") || **text) && take_digits(text, 2, &minutes) != 2))
        return false;
    moment->parts.tm_gmtoff = sign * ((long)hours * HOUR + (long)minutes * MINUTE);
    return hours < 24 && minutes < 60;
}

bool moment_parse(const char *text, struct moment *moment)
{
    *moment = (struct moment){.kind = MOMENT_ELAPSED, .text = text};
    if (take_any(&text, "+")) {
        int seconds;
        bool has_digits = take_digits(&text, 9, &seconds);
        moment->nanoseconds = (uint64_t)seconds * SECOND_NS + take_fraction(&text);
        take_any(&text, "s");
        return has_digits && !*text;
    }
    moment->kind = take_date(&text, &moment->parts) ? MOMENT_DATED : MOMENT_OF_DAY;
    if (moment->kind == MOMENT_DATED && !*text)
        return true;
    if (moment->kind == MOMENT_DATED ? !take_any(&text, "Tt ") : text != moment->text)
        return false;
    return take_clock(&text, moment) && take_zone(&text, moment) && !*text;
}

/* In the moment's zone. */
static struct tm parts_at(const struct moment *moment, time_t seconds)
{
    struct tm parts = {0};
    if (!moment->has_zone) {
        tzset();
        localtime_r(&seconds, &parts);
        return parts;
    }
    seconds += moment->parts.tm_gmtoff;
    gmtime_r(&seconds, &parts);
    parts.tm_gmtoff = moment->parts.tm_gmtoff;
    return parts;
}

/* Its number since the epoch, in the moment's zone. */
static time_t day_of(const struct moment *moment, uint64_t time_ns)
{
    time_t seconds = (time_t)(time_ns / SECOND_NS);
    return (seconds + parts_at(moment, seconds).tm_gmtoff) / DAY;
}

static void add_reading(struct buffer *readings, uint64_t time_ns)
{
    time_ns =
        (time_ns < EVENTS_LAST_NS ? time_ns : EVENTS_LAST_NS) / EVENTS_STEP_NS * EVENTS_STEP_NS;
    buffer_append(readings, &time_ns, sizeof time_ns);
}

/* `shown` is what a clock in the moment's zone shows, in seconds as if that were UTC. Where the
 * clocks change, it is shown twice or never. */
static void add_shown(struct buffer *readings, const struct moment *moment, time_t shown)
{
    long offsets[] = {parts_at(moment, shown - DAY).tm_gmtoff,
                      parts_at(moment, shown + DAY).tm_gmtoff};
    for (size_t i = 0; i < 1U + (offsets[0] != offsets[1]); i++) {
        time_t seconds = shown - offsets[i];
        if (parts_at(moment, seconds).tm_gmtoff == offsets[i])
            add_reading(readings, seconds < 0 ? 0
                                  : (uint64_t)seconds > EVENTS_LAST_NS / SECOND_NS
                                      ? EVENTS_LAST_NS
                                      : (uint64_t)seconds * SECOND_NS + moment->nanoseconds);
    }
}

/* All that the moment can mean, in order. */
static struct buffer readings_of(const struct moment *moment, struct time_range whole,
                                 uint64_t open_ns)
{
    struct buffer readings = {0};
    struct tm parts = moment->parts;
    if (moment->kind == MOMENT_NONE || moment->kind == MOMENT_ELAPSED) {
        add_reading(&readings, moment->kind ? whole.from_ns + moment->nanoseconds : open_ns);
    } else if (moment->kind == MOMENT_DATED) {
        add_shown(&readings, moment, timegm(&parts));
    } else {
        time_t first = day_of(moment, whole.from_ns), last = day_of(moment, whole.to_ns);
        for (time_t day = last - first < MOST_DAYS ? first : last - MOST_DAYS; day <= last; day++)
            add_shown(&readings, moment,
                      day * DAY + (time_t)parts.tm_hour * HOUR + (time_t)parts.tm_min * MINUTE +
                          parts.tm_sec);
    }
    return readings;
}

struct search {
    const struct time_range *parts;
    size_t count;
    struct time_range whole, best;
    bool is_ordered;  /* some reading ends after it begins */
    unsigned matches; /* of readings at which it was recording */
};

/* An open range is recorded if the minute at its one end is. */
static void consider(struct search *search, const struct moment_range *asked,
                     struct time_range range)
{
    struct time_range core = range;
    if (!asked->to.kind)
        core.to_ns = core.from_ns + MINUTE * SECOND_NS;
    else if (!asked->from.kind && core.to_ns > MINUTE * SECOND_NS)
        core.from_ns = core.to_ns - MINUTE * SECOND_NS;
    bool is_recorded = false;
    for (size_t i = 0; i < search->count && !is_recorded; i++)
        is_recorded = time_range_overlaps(core, search->parts[i]);
    search->is_ordered = true;
    if (!time_range_overlaps(range, search->whole))
        return;
    search->matches += is_recorded;
    if (is_recorded || !search->matches)
        search->best = range;
}

/* A start goes with the first end after it, unless a later start does. */
static void pair_up(struct search *search, const struct moment_range *asked, struct buffer starts,
                    struct buffer ends)
{
    const uint64_t *from = (const void *)starts.bytes, *to = (const void *)ends.bytes;
    size_t from_count = starts.size / sizeof *from, to_count = ends.size / sizeof *to;
    for (size_t i = 0, j = 0; j < to_count; j++) {
        size_t first = i;
        while (i < from_count && from[i] < to[j])
            i++;
        for (size_t k = asked->to.kind ? i - 1 : 0; i && k < i && (i > first || !asked->from.kind);
             k++)
            consider(search, asked, (struct time_range){from[k], to[j]});
    }
}

bool moment_resolve(const struct moment_range *asked, const struct time_range *parts, size_t count,
                    struct time_range *range, bool *is_one_of_several, struct error *error)
{
    struct search search = {parts, count, .whole = *parts};
    for (size_t i = 1; i < count; i++) {
        search.whole.from_ns =
            parts[i].from_ns < search.whole.from_ns ? parts[i].from_ns : search.whole.from_ns;
        search.whole.to_ns =
            parts[i].to_ns > search.whole.to_ns ? parts[i].to_ns : search.whole.to_ns;
    }
    struct buffer starts = readings_of(&asked->from, search.whole, 0);
    struct buffer ends = readings_of(&asked->to, search.whole, EVENTS_LAST_NS);
    pair_up(&search, asked, starts, ends);
    free(starts.bytes);
    free(ends.bytes);
    *range = search.best;
    *is_one_of_several = search.matches > 1;
    if (range->to_ns)
        return true;
    if (!starts.size || !ends.size)
        return error_set(error,
                         "the clocks skipped %s here; give it with its zone, such as Z or +01:00",
                         starts.size ? asked->to.text : asked->from.text);
    char *whole = moment_describe(asked, search.whole);
    if (search.is_ordered || !asked->from.kind || !asked->to.kind)
        error_set(error, "the range lies outside the recording, which runs from %s", whole);
    else
        error_set(error, "--to %s is not after --from %s; the recording runs from %s",
                  asked->to.text, asked->from.text, whole);
    free(whole);
    return false;
}

struct spelled {
    char date[32], clock[32], zone[64];
};

static struct spelled spell(const struct moment *zone, uint64_t time_ns)
{
    struct spelled text;
    struct tm parts = parts_at(zone, (time_t)(time_ns / SECOND_NS));
    long minutes = labs(parts.tm_gmtoff) / MINUTE;
    strftime(text.date, sizeof text.date, "%Y-%m-%d ", &parts);
    snprintf(text.clock, sizeof text.clock, "%02d:%02d:%02d.%02u", parts.tm_hour, parts.tm_min,
             parts.tm_sec, (unsigned)(time_ns % SECOND_NS / EVENTS_STEP_NS));
    snprintf(text.zone, sizeof text.zone, minutes ? " UTC%c%02ld:%02ld" : " UTC",
             parts.tm_gmtoff < 0 ? '-' : '+', minutes / 60, minutes % 60);
    return text;
}

char *moment_describe(const struct moment_range *asked, struct time_range range)
{
    const struct moment *zone = asked->from.kind >= MOMENT_OF_DAY ? &asked->from : &asked->to;
    struct spelled from = spell(zone, range.from_ns), to = spell(zone, range.to_ns);
    return alloc_format("%s%s%s to %s%s%s", from.date, from.clock,
                        strcmp(from.zone, to.zone) ? from.zone : "",
                        strcmp(from.date, to.date) ? to.date : "", to.clock, to.zone);
}
