#include "agent/session/sample_labels.h"

#include "agent/session/totals.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static const struct {
    const char *key;
    const char *format; /* of a number; NULL if the value is the key of a name */
    bool is_passing;    /* it can be chosen and shown, but means nothing once the program ends */
} wire_labels[WIRE_LABEL_TEXTS] = {
    [WIRE_LABEL_SERVICE] = {.key = LABEL_SERVICE},
    [WIRE_LABEL_HANDLE] = {LABEL_HANDLE, SAMPLE_LABELS_HANDLE_FORMAT, .is_passing = true},
};

_Static_assert(WIRE_LABEL_TEXTS + 1 == WIRE_LABELS, "each other one has a row");

static void add(struct sample_labels *room, const char *key, const char *text)
{
    room->items[room->count++] = (struct label){.key = key, .value = text};
}

static void add_number(struct sample_labels *room, const char *key, const char *format,
                       uint64_t number)
{
    char *text = room->texts[room->count];
    if (number)
        snprintf(text, sizeof *room->texts, format, number);
    add(room, key, number ? text : NULL);
}

struct labels sample_labels_of(struct sample_labels *room, const struct program *program,
                               const struct sample *sample)
{
    room->count = 0;
    add(room, LABEL_ACTIVITY, activity_label(activity_in_profile(sample->activity)));
    add_number(room, LABEL_PID, "%" PRIu64, (uint64_t)program->identity.pid);
    add_number(room, LABEL_TID, "%" PRIu64, sample->tid);
    char *thread = memcpy(room->texts[room->count], sample->thread, THREAD_NAME_SIZE);
    thread[THREAD_NAME_SIZE] = '\0';
    add(room, LABEL_THREAD, thread);
    for (size_t i = 0; i < WIRE_LABEL_TEXTS; i++) {
        if (wire_labels[i].format)
            add_number(room, wire_labels[i].key, wire_labels[i].format, sample->labels.of[i]);
        else
            add(room, wire_labels[i].key, program_text(program, sample->labels.of[i]));
    }
    room->count = script_labels_append(program->resolver, sample->labels.of[WIRE_LABEL_TEXTS],
                                       room->items, room->count);
    return (struct labels){.items = room->items, .count = room->count};
}

struct labels sample_labels_kept(struct sample_labels *room, bool all, bool was_seen)
{
    if (!was_seen)
        room->items[0].value = NULL;
    for (size_t i = 0; i < WIRE_LABEL_TEXTS; i++)
        if (wire_labels[i].is_passing)
            room->items[SAMPLE_OWN_LABELS - WIRE_LABEL_TEXTS + i].value = NULL;
    return (struct labels){.items = room->items, .count = all ? room->count : 1};
}

bool sample_labels_asked_for(const struct options *options, const char *key)
{
    for (size_t i = 0; i < options->by.count; i++)
        if (strcmp(options->by.keys[i], key) == 0)
            return true;
    for (size_t i = 0; i < options->where.count; i++)
        if (strcmp(options->where.conditions[i].key, key) == 0)
            return true;
    return false;
}

bool sample_labels_of_scripts_asked_for(const struct options *options)
{
    bool is_asked_for = false;
    for (size_t i = 0; i < options->by.count; i++)
        is_asked_for |= labels_rank(options->by.keys[i]) == LABELS_OTHER_RANK;
    for (size_t i = 0; i < options->where.count; i++)
        is_asked_for |= labels_rank(options->where.conditions[i].key) == LABELS_OTHER_RANK;
    return is_asked_for;
}

/* A recording always reads a script's labels, since another may come to work beside it. Timed calls
 * are too many for that. */
void sample_labels_choose(struct session *session)
{
    const struct options *options = &session->options;
    struct settings *settings = &session->options.settings;
    settings->thread_names =
        session->keeps_labels || sample_labels_asked_for(options, LABEL_THREAD);
    settings->script_labels = !settings->time_calls || sample_labels_of_scripts_asked_for(options);
    settings->uri = sample_labels_asked_for(options, LABEL_URI);
}
