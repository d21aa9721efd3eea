#include "agent/sink/latency/rows.h"

#include "agent/session/sample_labels.h"
#include "agent/session/samples.h"
#include "collapse/base/alloc.h"
#include "collapse/base/buffer.h"
#include "preload/walk/walker.h"

#include <stdlib.h>
#include <string.h>

enum {
    MAX_ROWS = 4096,
    MAX_SHORTCUTS = 1 << 16,
};

/* All that a call's row depends on. It has no padding. */
struct shortcut {
    uint64_t program;
    struct wire_labels labels;
    struct frame function;
    uint32_t tid, kind;
};

struct rows rows_new(const struct options *options)
{
    return (struct rows){table_new(sizeof(struct timings_row)), options, table_new(sizeof(void *)),
                         profile_new()};
}

void rows_free(struct rows *rows)
{
    table_free(rows->rows);
    table_free(rows->shortcuts);
    profile_free(rows->names);
}

static const char *text_of(struct rows *self, const struct profile_frame *frame)
{
    return profile_frame_text(self->names, profile_intern(self->names, frame));
}

/* Of a native function, the outermost: the others were inlined at its start. */
const char *rows_frame_text(struct rows *self, struct program *program, const struct frame *frame,
                            bool lines)
{
    struct profile_frame named[PROGRAM_MAX_INLINED];
    if (!frame->key)
        return "[unknown]";
    return text_of(self, &named[program_resolve(program, frame, lines, named) - 1]);
}

/* All of a call that labels are made from. */
static struct sample head_of(const struct call *call)
{
    return (struct sample){.labels = call->labels, .tid = call->tid};
}

static char *describe(struct rows *self, struct program *program, const struct call *call)
{
    const struct labels_by *by = &self->options->by;
    const struct sample head = head_of(call);
    struct sample_labels room;
    struct labels labels = sample_labels_of(&room, program, &head);
    struct buffer text = {0};
    char frame[LABELS_FRAME_SIZE];
    for (size_t i = 0; i < by->count; i++) {
        if (!labels_frame(labels, by->keys[i], frame))
            continue;
        buffer_append_text(
            &text, text_of(self, &(struct profile_frame){.kind = PROFILE_ROOT, .name = frame}));
        buffer_append_text(&text, " ");
    }
    buffer_append_text(&text, rows_frame_text(self, program, &call->function, false));
    return text.bytes;
}

/* A row's key is a letter for its kind of call, then its text. */
static struct timings_row *row_named(struct table *rows, bool is_resume, const char *text)
{
    char *key = alloc_format("%c%s", is_resume ? 'r' : 'p', text);
    if (table_count(rows) >= MAX_ROWS && table_find(rows, key, strlen(key)) == TABLE_ABSENT) {
        free(key);
        key = alloc_format("%c[other functions]", is_resume ? 'r' : 'p');
    }
    uint32_t number = table_add(rows, key, strlen(key), NULL);
    free(key);
    struct timings_row *row = table_value(rows, number);
    row->call = is_resume ? "resume" : "pcall";
    row->text = (const char *)table_key(rows, number, NULL) + 1;
    return row;
}

struct timings_row *rows_find(struct rows *self, struct program *program, const struct call *call)
{
    struct shortcut key = {program->serial, call->labels, call->function, call->tid, call->kind};
    if (table_count(self->shortcuts) == MAX_SHORTCUTS) {
        table_free(self->shortcuts);
        self->shortcuts = table_new(sizeof(void *));
    }
    struct timings_row **known =
        table_value(self->shortcuts, table_add(self->shortcuts, &key, sizeof key, NULL));
    if (*known)
        return *known;
    char *text = describe(self, program, call);
    struct timings_row *row = row_named(self->rows, call->kind == CALL_RESUME, text);
    free(text);
    /* A name that was lost on its way is sent again. */
    if (call->function.kind != FRAME_NAMED || program_knows(program, call->function.key))
        *known = row;
    return row;
}

bool rows_select(const struct rows *self, struct program *program, const struct call *call)
{
    const struct sample head = head_of(call);
    return samples_are_selected(self->options, program, &head);
}
