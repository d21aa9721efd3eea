#include "agent/options/option_values.h"

#include "collapse/base/alloc.h"
#include "collapse/base/buffer.h"
#include "collapse/base/text.h"
#include "collapse/model/weight.h"
#include "preload/wire/clock.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#define MAX_SECONDS 1e9

void option_store(struct options *options, struct option_field field, uint64_t number)
{
    char *place = (char *)options + field.offset;
    if (field.size == sizeof(uint8_t))
        *place = (char)number;
    else if (field.size == sizeof(uint32_t))
        memcpy(place, &(uint32_t){(uint32_t)number}, field.size);
    else
        memcpy(place, &number, field.size);
}

const char *option_word(const struct option_value *type, size_t index)
{
    return type->word ? type->word(index) : type->words ? type->words[index] : NULL;
}

char *option_join_words(const struct option_value *type, const char *between, const char *last)
{
    struct buffer list = {0};
    for (size_t i = 0; option_word(type, i); i++) {
        buffer_append_text(&list, !i ? "" : option_word(type, i + 1) ? between : last);
        buffer_append_text(&list, option_word(type, i));
    }
    return list.bytes ? list.bytes : alloc_string("");
}

static bool find_word(const struct option_use *use, const char *text, size_t *place,
                      struct error *error)
{
    for (*place = 0; option_word(use->type, *place); ++*place)
        if (strcmp(option_word(use->type, *place), text) == 0)
            return true;
    bool is_reading = use->taker & FOR_READING;
    char *words = option_join_words(use->type, ", ", is_reading ? " or " : ", ");
    error_set(error, is_reading ? "%s takes %s, not '%s'" : "%s needs one of %s; not '%s'",
              use->spelling, words, text);
    free(words);
    return false;
}

bool option_read_text(const struct option_use *use, struct error *error)
{
    memcpy((char *)use->options + use->type->field.offset, &use->text, sizeof use->text);
    return *use->text || use->taker & FOR_READING ||
           error_set(error, "%s needs a value that is not empty", use->spelling);
}

bool option_read_number(const struct option_use *use, struct error *error)
{
    char *end;
    errno = 0;
    uint64_t number = strtoull(use->text, &end, 10), low = use->type->low, high = use->type->high;
    option_store(use->options, use->type->field, number);
    if (isdigit((unsigned char)*use->text) && !*end && !errno && number >= low && number <= high)
        return true;
    if (use->taker & FOR_READING)
        return error_set(error, "%s takes a whole number, not '%s'", use->spelling, use->text);
    if (high >= INT32_MAX)
        return error_set(error, "%s needs a whole number of %" PRIu64 " or more, not '%s'",
                         use->spelling, low, use->text);
    return error_set(error, "%s needs a whole number from %" PRIu64 " to %" PRIu64 ", not '%s'",
                     use->spelling, low, high, use->text);
}

bool option_read_seconds(const struct option_use *use, struct error *error)
{
    char *end;
    double seconds = strtod(use->text, &end), least = (double)use->type->low / SECOND;
    if (end == use->text || *end || !(seconds >= least && seconds <= MAX_SECONDS))
        return error_set(error, "%s needs a number of seconds, %g or more, not '%s'", use->spelling,
                         least, use->text);
    option_store(use->options, use->type->field, (uint64_t)(seconds * 1e6 + 0.5) * MICROSECOND);
    return true;
}

bool option_read_word(const struct option_use *use, struct error *error)
{
    size_t place;
    bool is_known = find_word(use, use->text, &place, error);
    option_store(use->options, use->type->field, place);
    return is_known;
}

/* Such as 512, 64K or 1.5MiB; -1 if it is no size. */
static double bytes_in(const char *text)
{
    static const char units[] = "KMGT";
    char *end;
    double bytes = strtod(text, &end);
    const char *unit = *end ? strchr(units, toupper((unsigned char)*end)) : NULL;
    if (unit) {
        bytes *= (double)(UINT64_C(1024) << 10 * (unit - units));
        end += end[1] == 'i' ? 2 : 1;
    }
    return isdigit((unsigned char)*text) && (!*end || strcasecmp(end, "B") == 0) ? bytes : -1;
}

bool option_read_bytes(const struct option_use *use, struct error *error)
{
    double bytes = bytes_in(use->text);
    if (!(bytes >= (double)use->type->low && bytes <= (double)use->type->high))
        return error_set(error, "%s needs a size from %" PRIu64 " to %s, such as 64K, not '%s'",
                         use->spelling, use->type->low, weight_size((double)use->type->high).text,
                         use->text);
    option_store(use->options, use->type->field, (uint64_t)bytes);
    return true;
}

/* A wrong guess would remove files, so a lone `m` and a bare number are refused. */
bool option_read_keep(const struct option_use *use, struct error *error)
{
    static const struct {
        const char *name;
        double seconds;
    } units[] = {{"s", 1}, {"min", 60}, {"h", 3600}, {"d", 86400}, {"w", 7 * 86400}};
    const char *unit = use->text + strspn(use->text, "0123456789.");
    char *end;
    double number = strtod(use->text, &end), bytes = bytes_in(use->text);
    bool is_number = end == unit && *unit && number > 0;
    if (is_number && strcmp(unit, "m") == 0)
        return error_set(error, "%s %s could be minutes or megabytes; write %gmin or %gM",
                         use->spelling, use->text, number, number);
    for (size_t i = 0; is_number && i < sizeof units / sizeof *units; i++) {
        if (strcasecmp(unit, units[i].name) == 0 && number * units[i].seconds <= MAX_SECONDS) {
            use->options->keep.age_ns = (uint64_t)ceil(number * units[i].seconds * SECOND);
            return true;
        }
    }
    if (!is_number || !(bytes >= 1 && bytes <= (double)INT64_MAX))
        return error_set(
            error,
            "%s needs an age such as 30min, 2h or 7d, or a size such as 500M or 2G, not '%s'",
            use->spelling, use->text);
    use->options->keep.bytes = (uint64_t)bytes;
    return true;
}

static bool add_bound(const struct option_use *use, bool is_end, struct error *error)
{
    struct options *options = use->options;
    if (options->bound_count == OPTIONS_MAX_BOUNDS)
        return error_set(error, "--from and --to are given too often");
    options->bounds[options->bound_count].is_end = is_end;
    return moment_parse(use->text, &options->bounds[options->bound_count++].moment) ||
           error_set(error,
                     "%s takes a time such as 14:05, 14:05:30 or 2026-03-01T14:05:30Z, or seconds "
                     "from the start such as +12.5, not '%s'",
                     use->spelling, use->text);
}

bool option_read_from(const struct option_use *use, struct error *error)
{
    return add_bound(use, false, error);
}

/* Before a whole number, --to is short for --top. Beside a range that would be a slip. */
bool option_read_to(const struct option_use *use, struct error *error)
{
    if (use->options->bound_count || !*use->text || use->text[strspn(use->text, "0123456789")])
        return add_bound(use, true, error);
    use->options->has_top = true;
    return option_read_number(use, error);
}

/* The one that measures time goes first. */
static bool add_mode(const struct profile_mode **chosen, const struct profile_mode *mode,
                     struct error *error)
{
    size_t count = 0;
    for (; chosen[count]; count++)
        if (chosen[count] == mode)
            return true;
    if (count && mode->unit != UNIT_BYTES && chosen[0]->unit != UNIT_BYTES)
        return error_set(error, "cannot have both %s and %s: %s", chosen[0]->name, mode->name,
                         (chosen[0]->counts | mode->counts) & MODE_COUNTS_SUSPENDED
                             ? "record one, and attach for the other with -p"
                             : "wall has the time on and off the CPU");
    size_t place = mode->unit == UNIT_BYTES ? count : 0;
    memmove(chosen + place + 1, chosen + place, (count - place) * sizeof(void *));
    chosen[place] = mode;
    return true;
}

bool option_read_mode(const struct option_use *use, struct error *error)
{
    const struct profile_mode *chosen[MODES_AT_ONCE + 1] = {0};
    char *list = alloc_string(use->text);
    bool is_good = true;
    size_t place;
    for (char *rest = list, *name; is_good && (name = strsep(&rest, ","));)
        is_good = find_word(use, name, &place, error) &&
                  (add_mode(chosen, &modes[place], error) ||
                   error_set(error, "%s %s", use->spelling, error->text));
    free(list);
    use->options->mode = is_good ? chosen[0] : modes;
    memcpy(use->options->more_modes, chosen + 1, sizeof use->options->more_modes);
    return is_good;
}

bool option_read_format(const struct option_use *use, struct error *error)
{
    use->options->format = format_named(use->text, error);
    if (!use->options->format && !(use->taker & FOR_READING))
        error_set(error, "%s has an %s", use->spelling, error->text);
    return use->options->format != NULL;
}

bool option_read_signal(const struct option_use *use, struct error *error)
{
    size_t place;
    const char *name = use->text + (text_starts_with(use->text, "SIG") ? strlen("SIG") : 0);
    bool is_known = find_word(use, name, &place, error);
    use->options->settings.signal = place ? SIGURG : SIGPROF;
    return is_known;
}

bool option_read_label(const struct option_use *use, struct error *error)
{
    if (use->options->label_count == OPTIONS_MAX_LABELS)
        return error_set(error, "%s can be given %d times at most", use->spelling,
                         OPTIONS_MAX_LABELS);
    use->options->labels[use->options->label_count++] = use->text;
    return true;
}

bool option_read_by(const struct option_use *use, struct error *error)
{
    return labels_by_add(&use->options->by, use->text, error) ||
           error_set(error, "%s %s", use->spelling, error->text);
}

bool option_read_where(const struct option_use *use, struct error *error)
{
    return labels_where_add(&use->options->where, use->text, error) ||
           error_set(error, "%s %s", use->spelling, error->text);
}

bool option_read_focus(const struct option_use *use, struct error *error)
{
    return filter_add(&use->options->filter, FILTER_FOCUS, use->text, error);
}

bool option_read_ignore(const struct option_use *use, struct error *error)
{
    return filter_add(&use->options->filter, FILTER_IGNORE, use->text, error);
}

bool option_refuse_count(const struct option_use *use, struct error *error)
{
    return error_set(error,
                     "%s is not supported: luasamp samples by time, not every so many events; "
                     "set the rate with -F",
                     use->spelling);
}
