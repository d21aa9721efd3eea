#include "preload/walk/lua/naming.h"

#include "preload/walk/hash.h"
#include "preload/walk/lua/callsite.h"
#include "preload/walk/lua/cosocket.h"
#include "preload/walk/lua/describe.h"
#include "preload/walk/lua/package.h"

#include <stdatomic.h>
#include <string.h>

enum {
    FIRST_SLOTS = 128, /* one page, and most programs fill little more */
    SLOTS = 16384,
    WAYS = 4,
    PROBES = 2 * WAYS,
    KEYED_UPVALUES = 3,
    CHUNK_IS_FILE = 1, /* in the digest of its name, which is never 0 */
    MAX_SLOT_SIZE = 24,
    MAX_MOVES = 7, /* a holder that moves more often, as a field of each request, is not watched */
};

#define ADDRESS_MASK (~0ull >> 16)

struct identity {
    uint64_t content; /* a digest that is the same wherever this code is loaded */
    uint64_t place;   /* a digest of the addresses of this copy */
};

/* `seal` is a digest of all the rest, and of the watched bytes. So an entry that two threads have
 * written at once is merely found to be stale, and relaxed order will do. */
union entry {
    struct {
        uint32_t tag, seal;
        uint64_t key;
        uint64_t slot : 48, slot_size : 8, moves : 8;
        uint64_t text : 48, text_size : 8;
    };
    uint64_t words[4];
};

static _Alignas(CPU_MIN_PAGE) _Atomic uint64_t memo[SLOTS][4];

static uint64_t mark_of(struct identity identity)
{
    return hash_word(identity.content, identity.place) | 1;
}

/* Gives the function's place in the memo, or one that it can take; then `entry` is all 0. */
static _Atomic uint64_t *find(uint64_t mark, union entry *entry)
{
    uint64_t first = (mark >> 32) % FIRST_SLOTS;
    uint64_t second = FIRST_SLOTS + (mark >> 32) % (SLOTS - FIRST_SLOTS);
    for (unsigned probe = 0; probe < PROBES; probe++) {
        _Atomic uint64_t *words = memo[(probe < WAYS ? first : second) ^ probe % WAYS];
#pragma GCC unroll 4
        for (unsigned i = 0; i < 4; i++)
            entry->words[i] = atomic_load_explicit(&words[i], memory_order_relaxed);
        if (entry->tag == (uint32_t)mark || !entry->tag)
            return words;
    }
    *entry = (union entry){0};
    return memo[second ^ (mark >> 8) % WAYS];
}

/* Reads the aligned words that hold these bytes, notes them, and adds them to a digest. */
static bool seal_bytes(struct walk *walk, uint64_t address, uint8_t size, uint64_t *hash)
{
    uint64_t values[UINT8_MAX / 8 + 2], at = address - address % sizeof *values;
    uint32_t count = (uint32_t)memory_word_count(address, size);
    if (count && !memory_read(walk->memory, at, values, count * sizeof *values))
        return false;
    struct memory_word *noted = depends_add(&walk->depends, count);
    for (uint32_t i = 0; i < count; i++) {
        *hash = hash_word(*hash, values[i]);
        if (noted)
            noted[i] = (struct memory_word){at + i * sizeof *values, values[i]};
    }
    return true;
}

/* 0 if the holder is no longer readable. */
static uint32_t seal_of(struct walk *walk, uint64_t mark, const union entry *entry)
{
    uint64_t hash = hash_word(mark, entry->key);
    return seal_bytes(walk, entry->slot, entry->slot_size, &hash) &&
                   seal_bytes(walk, entry->text, entry->text_size, &hash)
               ? (uint32_t)(hash >> 32) | 1
               : 0;
}

/* The key, if it is remembered and has been defined; else 0. */
static uint64_t recall(struct walk *walk, struct identity identity)
{
    union entry entry;
    uint64_t mark = mark_of(identity);
    find(mark, &entry);
    return entry.tag && entry.seal && seal_of(walk, mark, &entry) == entry.seal &&
                   names_known(walk, entry.key)
               ? entry.key
               : 0;
}

static __attribute__((cold)) void remember(struct walk *walk, uint64_t mark, uint64_t key,
                                           const struct holder *holder)
{
    union entry old, entry = {.tag = (uint32_t)mark, .key = key};
    _Atomic uint64_t *words = find(mark, &old);
    char text[UINT8_MAX];
    size_t size;
    bool has_moved = old.moves <= MAX_MOVES && seal_of(walk, mark, &old) != old.seal;
    entry.moves = old.key == key ? (old.moves + has_moved) & UINT8_MAX : 0;
    if (holder && entry.moves <= MAX_MOVES &&
        memory_string(walk->memory, holder->name.text, text, sizeof text, &size)) {
        entry.slot = holder->slot & ADDRESS_MASK;
        entry.slot_size = holder->slot_size < MAX_SLOT_SIZE ? holder->slot_size : MAX_SLOT_SIZE;
        entry.text = holder->name.text & ADDRESS_MASK;
        entry.text_size = (size + 1) & UINT8_MAX;
    }
    entry.seal = seal_of(walk, mark, &entry);
    for (unsigned i = 0; i < 4; i++)
        atomic_store_explicit(&words[i], entry.words[i], memory_order_relaxed);
}

/* The one whose name is most likely that of the definition. */
static const struct holder *chief_of(const struct holders *holders)
{
    const struct holder *chief = NULL;
    for (const struct holder *at = holders->items; at < holders->items + holders->count; at++)
        if (!chief || at->name.kind < chief->name.kind)
            chief = at;
    return chief;
}

static __attribute__((cold, noinline)) uint64_t define(struct walk *walk, struct identity identity,
                                                       const struct heap *heap)
{
    struct {
        struct chunk source;
        struct holders holders;
        struct description description;
        struct holders_space space;
    } *work = (void *)walk->scratch;
    _Static_assert(sizeof *work <= sizeof walk->scratch, "the work fits");
    const struct description *description = &work->description;
    const struct heap_function *function = &heap->function;
    chunk_read(walk->memory, heap_text(heap, function->chunk), &work->source);
    bool is_file = chunk_is_file(&work->source);
    holders_find(heap, is_file, &work->space, &work->holders);
    describe_function(heap, &work->holders, is_file, &work->description);

    uint64_t copy = hash_word(0, identity.place) >> (64 - KEY_COPY_BITS);
    uint64_t key = hash_word(identity.content, description->digest) << KEY_COPY_BITS | copy | 1;
    struct name name = name_with_text(key, LANGUAGE_LUA, description->name);
    name.line = function->first_line;
    name.last_line = function->last_line;
    name.evidence = description->evidence;
    name.evidence_size = is_file ? description->evidence_size : 0;
    chunk_describe(&work->source, &name);
    if (!names_known(walk, key))
        names_define(walk, &name);
    remember(walk, mark_of(identity), key, chief_of(&work->holders));
    return key;
}

static __attribute__((cold, noinline)) void define_main(struct walk *walk, const struct heap *heap,
                                                        uint64_t key)
{
    struct name name = name_with_text(key, LANGUAGE_LUA, "<main>");
    struct chunk chunk;
    chunk_read(walk->memory, heap_text(heap, heap->function.chunk), &chunk);
    chunk_describe(&chunk, &name);
    names_define(walk, &name);
}

static __attribute__((noinline)) uint64_t digest_chunk(struct walk *walk, const struct heap *heap)
{
    struct chunk chunk;
    uint64_t text = heap_text(heap, heap->function.chunk);
    uint32_t first = walk->depends.count;
    if (chunk_read(heap->memory, text, &chunk))
        depend_on_bytes(&walk->depends, walk->memory, text, chunk.size + 1);
    else if (heap->function.chunk)
        depend_on_unknown(&walk->depends);
    uint64_t digest = hash_bytes(0, chunk.text, chunk.size) << 2 | 2 |
                      (chunk_is_file(&chunk) ? CHUNK_IS_FILE : 0);
    key_cache_add(walk, heap->function.chunk, digest, first);
    depends_undo(&walk->depends, first);
    return digest;
}

static __attribute__((noinline)) uint64_t key_of(struct walk *walk, const struct heap *heap,
                                                 uint64_t chunk, bool is_main_chunk)
{
    const struct heap_function *function = &heap->function;
    uint64_t lines = (uint64_t)function->first_line << 32 | function->last_line;
    uint64_t content = hash_word(hash_word(chunk, lines), function->sizes);
    if (is_main_chunk) { /* which has no name to get wrong */
        if (!names_known(walk, content | 1))
            define_main(walk, heap, content | 1);
        return content | 1;
    }
    uint64_t place =
        hash_word(hash_word(hash_word(0, function->prototype), function->chunk), function->code);
    /* One-liners share a line, stripped code may have none, and only files have names of their own.
     */
    if (!(chunk & CHUNK_IS_FILE) || function->first_line == function->last_line)
        content = hash_word(content, place);
    uint32_t noted = walk->depends.count;
    uint64_t key = recall(walk, (struct identity){content, place});
    if (key)
        return key;
    key = define(walk, (struct identity){content, place}, heap);
    depends_undo(&walk->depends, noted);
    if (recall(walk, (struct identity){content, place}) != key)
        depend_on_unknown(&walk->depends);
    return key;
}

uint64_t naming_lua(struct walk *walk, struct chunk_memo *chunks, const struct heap *heap,
                    bool is_main_chunk)
{
    const struct heap_function *function = &heap->function;
    if (chunks->string != function->chunk || !chunks->digest) {
        uint64_t digest = key_cache_check(walk, function->chunk);
        *chunks = (struct chunk_memo){function->chunk, digest ? digest : digest_chunk(walk, heap)};
    }
    uint64_t lines = (uint64_t)function->first_line << 32 | function->last_line;
    uint64_t subject = hash_join(hash_join(chunks->digest, function->prototype), function->code);
    subject = hash_join(hash_join(hash_join(subject, function->chunk), lines), function->sizes);
    uint64_t key = key_cache_find(walk, subject);
    uint32_t first = walk->depends.count;
    if (!key)
        key_cache_add(walk, subject, key = key_of(walk, heap, chunks->digest, is_main_chunk),
                      first);
    return key;
}

uint64_t naming_key_of_c(struct walk *walk, uint64_t code, struct naming_upvalues upvalues)
{
    uint64_t key = hash_word(frame_of_function(walk->memory, code).key, code), bits;
    for (uint64_t i = 0; i < upvalues.count && i < KEYED_UPVALUES; i++) {
        uint64_t address = upvalues.address + i * upvalues.size;
        if (!memory_u64(walk->memory, address, &bits))
            continue;
        depend_on_word(&walk->depends, address, bits);
        key = bits == upvalues.ignored ? key : hash_word(key, bits);
    }
    return key | 1;
}

__attribute__((cold)) void naming_define_builtin(struct walk *walk, const struct heap *heap,
                                                 uint64_t key, uint64_t code, const char *standard,
                                                 const char *otherwise)
{
    char found[NAME_MAX_SIZE];
    const char *text = standard ? standard
                       : package_scan(heap, found, NULL, NULL) || cosocket_name(heap, found)
                           ? found
                           : otherwise;
    if (!text)
        callsite_name(heap, found);
    struct name name = name_with_text(key, LANGUAGE_LUA, text ? text : found);
    name.flags = text ? 0 : DEFINITION_PREFER_SYMBOL;
    name.native = frame_of_function(walk->memory, code);
    names_define(walk, &name);
}
