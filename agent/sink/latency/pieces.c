#include "agent/sink/latency/pieces.h"

enum {
    MOST_CLOSED = 1 << 16
};

struct key {
    uint64_t program, state;
};

struct piece *pieces_find(const struct pieces *pieces, const struct program *program,
                          uint64_t state)
{
    uint32_t number =
        table_find(pieces->table, &(struct key){program->serial, state}, sizeof(struct key));
    struct piece *piece = number == TABLE_ABSENT ? NULL : table_value(pieces->table, number);
    return piece && piece->is_open ? piece : NULL;
}

static struct piece *place_of(struct table *table, struct key key)
{
    return table_value(table, table_add(table, &key, sizeof key, NULL));
}

static void forget_closed(struct pieces *pieces)
{
    struct table *old = pieces->table;
    pieces->table = table_new(sizeof(struct piece));
    for (uint32_t i = 0; i < table_count(old); i++) {
        const struct piece *piece = table_value(old, i);
        if (piece->is_open)
            *place_of(pieces->table, *(const struct key *)table_key(old, i, NULL)) = *piece;
    }
    table_free(old);
}

struct piece *pieces_begin(struct pieces *pieces, const struct program *program,
                           const struct call *call)
{
    if (table_count(pieces->table) > 2 * pieces->open_count + MOST_CLOSED)
        forget_closed(pieces);
    struct piece *piece = place_of(pieces->table, (struct key){program->serial, call->state});
    if (piece->is_open)
        pieces_end(pieces, piece, CALL_YIELDED);
    *piece = (struct piece){.slow = {.call = *call, .pid = (uint32_t)program->identity.pid},
                            .program = program->serial,
                            .began_ns = call->time_ns - call->duration_ns,
                            .lost = pieces->settled_lost,
                            .is_open = true};
    piece->slow.call.function = call->handler;
    pieces->open_count++;
    return piece;
}

void pieces_drop(struct pieces *pieces, struct piece *piece)
{
    piece->is_open = false;
    pieces->open_count--;
}

/* After a loss, the start of one piece and the end of another could pass for one. */
void pieces_end(struct pieces *pieces, struct piece *piece, enum call_outcome outcome)
{
    struct slow_call *slow = &piece->slow;
    slow->call.outcome = (uint8_t)outcome;
    if (piece->resumed_ns && slow->call.time_ns > piece->resumed_ns)
        slow->split.unended_ns = slow->call.time_ns - piece->resumed_ns;
    slow->call.duration_ns =
        slow->call.time_ns > piece->began_ns ? slow->call.time_ns - piece->began_ns : 0;
    if (slow->split.yields && piece->lost != pieces->session->totals.lost)
        pieces->broken++;
    else
        pieces->calls.take(slow, pieces->calls.context);
    pieces_drop(pieces, piece);
}

void pieces_describe_wait(struct pieces *pieces, const struct piece *piece, struct program *program,
                          const struct sample *sample, uint64_t until_ns, struct slow_wait *wait)
{
    if (until_ns < piece->slow.call.time_ns + wait->ns)
        return;
    *wait = (struct slow_wait){.ns = until_ns - piece->slow.call.time_ns};
    for (uint32_t i = 0; i < sample->depth && wait->depth < SLOW_WAIT_DEPTH; i++)
        if (sample->frames[i].kind == FRAME_NAMED)
            wait->stack[wait->depth++] = rows_frame_text(pieces->rows, program, &sample->frames[i],
                                                         pieces->session->options.settings.lines);
}
