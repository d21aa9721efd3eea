/* A definition names a variable of its own chunk, or a field of a table that such a variable holds.
 * So the search first takes what is near: the closures of that chunk, and their tables. It goes
 * through the modules and what the callers hold only while that has found nothing. */
#include "preload/walk/lua/holders.h"

#include "preload/walk/hash.h"
#include "preload/walk/lua/package.h"

#include <string.h>

enum {
    MAX_OBJECTS = 448,
    MAX_FAR_OBJECTS = 320,
    INDEX_SLOTS = 1024,
    MAX_LABELS = 96,
    CALLERS = 4,   /* of other chunks, whose variables are followed */
    STRANGERS = 8, /* closures of other chunks in a row, after which a table's are left unread */
    LAST_OBJECTS = 16, /* that are visited for more names, once the function has one */
    CLOSURE_BUDGET = 512,
    NODE_BUDGET = 8192,
};

struct object {
    uint64_t address : 48;
    uint64_t is_table : 1, is_globals : 1, is_near : 1, is_done : 1;
    uint64_t key; /* the name of the field in which a table was first seen */
};

/* A variable or a global that holds a table. */
struct label {
    uint64_t table : 48, kind : 8;
    uint64_t name;
};

struct search {
    const struct heap *heap;
    const struct heap_function *function;
    struct holders *holders;
    uint32_t nodes, closures, callers;
    uint64_t last_frame;

    /* The object or frame whose links are being visited. */
    const struct object *table;
    bool is_own, is_local;
    unsigned strangers;

    unsigned object_count, far_count, label_count;
    unsigned next_near, next_far; /* no object before these waits */
    uint16_t index[INDEX_SLOTS];  /* one more than an object's number */
    struct object objects[MAX_OBJECTS];
    struct label labels[MAX_LABELS];
};

_Static_assert(sizeof(struct search) <= sizeof(struct holders_space), "the search fits");

static uint16_t *slot_of(struct search *search, uint64_t address)
{
    uint64_t at = hash_word(0, address) >> 32;
    while (search->index[at % INDEX_SLOTS] &&
           search->objects[search->index[at % INDEX_SLOTS] - 1].address != address)
        at++;
    return &search->index[at % INDEX_SLOTS];
}

/* NULL if there is no room. */
static struct object *enqueue(struct search *search, uint64_t address, bool is_near)
{
    uint16_t *slot = memory_is_pointer(address) ? slot_of(search, address) : NULL;
    if (slot && !*slot && search->object_count < MAX_OBJECTS &&
        (is_near || search->far_count++ < MAX_FAR_OBJECTS)) {
        search->objects[search->object_count] = (struct object){.address = address & (~0ull >> 16)};
        *slot = (uint16_t)++search->object_count;
    }
    if (!slot || !*slot)
        return NULL;
    search->objects[*slot - 1].is_near |= is_near;
    if (is_near && *slot <= search->next_near)
        search->next_near = *slot - 1u;
    return &search->objects[*slot - 1];
}

static void add_holder(struct search *search, enum evidence_kind kind, uint64_t table,
                       const struct heap_link *link)
{
    struct holders *holders = search->holders;
    uint64_t text = heap_text(search->heap, link->name);
    unsigned upvalues = 0;
    for (unsigned i = 0; i < holders->count; i++) {
        const struct holder *other = &holders->items[i];
        if (other->name.text == text && other->name.kind == kind && other->table == table)
            return;
        upvalues += other->name.kind == EVIDENCE_UPVALUE;
    }
    /* In LuaJIT each closure has a text of its own for one variable. */
    if (text && holders->count < HOLDERS_MAX &&
        (kind != EVIDENCE_UPVALUE || upvalues < HOLDERS_MAX / 2))
        holders->items[holders->count++] = (struct holder){
            .name = {kind, text}, .slot = link->slot, .slot_size = link->slot_size, .table = table};
}

static void add_label(struct search *search, enum evidence_kind kind, const struct heap_link *link)
{
    /* Variables are what a definition most likely names, so globals leave them room. */
    unsigned room = kind == EVIDENCE_TABLE_GLOBAL ? MAX_LABELS * 2 / 3 : MAX_LABELS;
    for (unsigned i = 0; i < search->label_count; i++)
        if (search->labels[i].table == link->object && search->labels[i].kind == kind &&
            (search->labels[i].name == link->name || !search->is_local))
            return;
    if (link->name && search->label_count < room)
        search->labels[search->label_count++] =
            (struct label){link->object & (~0ull >> 16), kind & UINT8_MAX, link->name};
}

/* Whether it is the function. Another one of its chunk is searched later. */
static bool examine(struct search *search, uint64_t closure)
{
    struct heap_function function;
    if (closure == search->function->closure)
        return true;
    if (search->strangers >= STRANGERS || search->closures >= CLOSURE_BUDGET ||
        *slot_of(search, closure))
        return false;
    search->closures++;
    if (!search->heap->reader->read_function(search->heap, closure, &function) ||
        function.chunk != search->function->chunk) {
        search->strangers += search->table && !search->table->is_globals;
        return false;
    }
    search->strangers = 0;
    if (function.prototype == search->function->prototype)
        return true;
    enqueue(search, closure, true);
    return false;
}

static struct object *enqueue_table(struct search *search, const struct heap_link *link,
                                    bool is_near)
{
    struct object *object = enqueue(search, link->object, is_near);
    if (object) {
        object->is_table = true;
        object->is_globals |= link->is_globals;
    }
    return object;
}

static void visit_field(void *context, const struct heap_link *link)
{
    struct search *search = context;
    if (link->type == HEAP_FUNCTION && examine(search, link->object))
        add_holder(search, EVIDENCE_FIELD, search->table->address, link);
    if (link->type != HEAP_TABLE)
        return;
    struct object *object = enqueue_table(search, link, false);
    if (object && !object->key)
        object->key = link->name;
    if (search->table->is_globals)
        add_label(search, EVIDENCE_TABLE_GLOBAL, link);
}

static void visit_variable(void *context, const struct heap_link *link)
{
    struct search *search = context;
    const struct heap_function *function = search->function;
    if (link->type == HEAP_TABLE) {
        enqueue_table(search, link, search->is_own && !link->is_globals);
        if (search->is_own && !link->is_globals)
            add_label(search, EVIDENCE_TABLE_VARIABLE, link);
    }
    if (link->type != HEAP_FUNCTION || !examine(search, link->object) || !search->is_own)
        return;
    if (!search->is_local)
        add_holder(search, EVIDENCE_UPVALUE, 0, link);
    else if (function->first_line <= link->line && link->line <= function->last_line)
        add_holder(search, EVIDENCE_DECLARED, 0, link);
}

static bool encloses(const struct heap_function *outer, const struct heap_function *inner)
{
    return outer->chunk == inner->chunk && outer->prototype != inner->prototype &&
           (!outer->first_line ||
            (outer->first_line <= inner->first_line && inner->last_line <= outer->last_line));
}

static void visit_frame(void *context, const struct heap_function *frame)
{
    struct search *search = context;
    bool is_near = frame->chunk == search->function->chunk;
    if (frame->prototype == search->last_frame || (search->callers++ >= CALLERS && !is_near))
        return;
    search->last_frame = frame->prototype;
    search->is_own = encloses(frame, search->function);
    search->is_local = true;
    heap_each_variable(search->heap, frame, HEAP_REGISTER, visit_variable, search);
    search->is_own = search->is_local = false;
    if (is_near)
        enqueue(search, frame->closure, true);
    else
        heap_each_variable(search->heap, frame, HEAP_UPVALUE, visit_variable, search);
}

static void visit_module(void *context, uint64_t table, const struct heap_link *link)
{
    struct search *search = context;
    if (table) {
        add_holder(search, EVIDENCE_FIELD, table, link);
        enqueue(search, table, true);
        return;
    }
    struct object *object = enqueue_table(search, link, false);
    if (object)
        object->is_globals |= heap_name_is(search->heap, link->name, "_G");
}

/* The oldest that is near, or else the oldest. */
static struct object *next_object(struct search *search, bool only_near)
{
    for (; search->next_near < search->object_count; search->next_near++)
        if (search->objects[search->next_near].is_near &&
            !search->objects[search->next_near].is_done)
            return &search->objects[search->next_near];
    for (; !only_near && search->next_far < search->object_count; search->next_far++)
        if (!search->objects[search->next_far].is_done)
            return &search->objects[search->next_far];
    return NULL;
}

static bool visit_next(struct search *search, bool only_near)
{
    struct object *next = next_object(search, only_near);
    if (!next)
        return false;
    next->is_done = true;
    search->table = next->is_table ? next : NULL;
    search->is_own = !next->is_table;
    search->strangers = 0;
    struct heap_function function;
    /* Not by `is_table` again: in stale memory a closure's links may call it a table. */
    if (!search->table &&
        search->heap->reader->read_function(search->heap, next->address, &function))
        heap_each_variable(search->heap, &function, HEAP_UPVALUE, visit_variable, search);
    if (search->table && search->nodes < NODE_BUDGET)
        search->nodes += heap_each_field(search->heap, next->address, visit_field, search);
    return true;
}

/* A field of a table that nothing names may be a mere alias, as in `timer.callback = tick`. */
static bool is_settled(const struct search *search)
{
    for (unsigned i = 0; i < search->holders->count; i++) {
        const struct holder *holder = &search->holders->items[i];
        if (holder->name.kind != EVIDENCE_FIELD)
            return true;
        for (unsigned j = 0; j < search->label_count; j++)
            if (search->labels[j].table == holder->table)
                return true;
    }
    return false;
}

static void name_table(struct search *search, struct holder *holder)
{
    const struct heap *heap = search->heap;
    uint16_t number = *slot_of(search, holder->table);
    const struct object *table = number ? &search->objects[number - 1] : NULL;
    unsigned count = 0;
    if (table && table->is_globals)
        return;
    for (unsigned i = 0; i < search->label_count && count + 1 < HOLDER_TABLE_NAMES; i++) {
        const struct label *label = &search->labels[i];
        uint64_t text = label->table == holder->table ? heap_text(heap, label->name) : 0;
        if (text)
            holder->table_names[count++] = (struct holder_name){label->kind, text};
    }
    if (table && table->key)
        holder->table_names[count] =
            (struct holder_name){EVIDENCE_TABLE_FIELD, heap_text(heap, table->key)};
}

void holders_find(const struct heap *heap, bool is_thorough, struct holders_space *space,
                  struct holders *holders)
{
    struct search *search = memset(space, 0, sizeof *search);
    search->heap = heap, search->function = &heap->function, search->holders = holders;
    holders->count = 0;
    enqueue(search, heap->function.closure, true);
    heap->reader->each_frame(heap, visit_frame, search);
    package_scan(heap, holders->module_name, visit_module, search);
    for (unsigned left = LAST_OBJECTS; left;) {
        bool has_name = is_settled(search);
        left = visit_next(search, !is_thorough || has_name) ? left - has_name : 0;
    }
    for (unsigned i = 0; i < holders->count; i++)
        if (holders->items[i].table)
            name_table(search, &holders->items[i]);
}
