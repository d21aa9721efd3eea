#include "preload/walk/native/rules.h"

#include "preload/walk/hash.h"

#include <stdatomic.h>
#include <string.h>

/* A rule is filed under each block of addresses that it touches. The tiny ranges of prologues go
 * under small blocks of their own, so that return addresses do not have to search past them. */
enum {
    ENTRIES = 8192,
    PROBES = 12,
    LARGE_BLOCK = 1024,
    SMALL_BLOCK = 8 * CPU_NOP_SIZE,
    TINY_RANGE = 4 * CPU_NOP_SIZE,
    MAX_EXTRA_BLOCKS = 64,
    VERSION_MASK = 0xffff,
};

struct payload {
    _Alignas(uint64_t) uint16_t first;
    uint16_t end; /* both within the block */
    struct rule rule;
};

#define PAYLOAD_WORDS (sizeof(struct payload) / sizeof(uint64_t))

/* A sequence lock with one writer. `stamp` is the block's key, with a version in its low bits; 0 is
 * an entry never used. */
struct entry {
    _Atomic uint64_t stamp;
    _Atomic uint64_t words[PAYLOAD_WORDS];
};

static _Alignas(64) struct entry entries[ENTRIES];

static inline uint64_t key_of(const struct module *module, uint64_t offset, unsigned block)
{
    uint64_t key = hash_word(module->fingerprint, offset / block * block + (block == SMALL_BLOCK));
    return (key | 1ull << 63) & ~(uint64_t)VERSION_MASK;
}

static struct entry *entry_at(uint64_t key, unsigned probe)
{
    return &entries[((key >> 32 & ~1ull) + probe) % ENTRIES];
}

static inline __attribute__((always_inline)) bool
look_up(const struct module *module, uint64_t offset, unsigned block, struct rule *rule)
{
    uint64_t key = key_of(module, offset, block);
    for (unsigned probe = 0; probe < PROBES; probe++) {
        struct entry *entry = entry_at(key, probe);
        /* Pairs with the release store in `file`. */
        uint64_t stamp = atomic_load_explicit(&entry->stamp, memory_order_acquire);
        if (!stamp)
            break;
        uint64_t words[PAYLOAD_WORDS];
        words[0] = atomic_load_explicit(&entry->words[0], memory_order_relaxed);
        if ((stamp ^ key) > VERSION_MASK ||
            offset % block < bytes_u16(words, offsetof(struct payload, first)) ||
            offset % block >= bytes_u16(words, offsetof(struct payload, end)))
            continue;
#pragma GCC unroll 4
        for (unsigned i = 1; i < PAYLOAD_WORDS; i++)
            words[i] = atomic_load_explicit(&entry->words[i], memory_order_relaxed);
        atomic_thread_fence(memory_order_acquire); /* pairs with the fence in `file` */
        if (atomic_load_explicit(&entry->stamp, memory_order_relaxed) == stamp) {
            memcpy(rule, (const char *)words + offsetof(struct payload, rule), sizeof *rule);
            return true;
        }
    }
    return false;
}

static void file(uint64_t key, const struct payload *payload)
{
    static unsigned version;
    unsigned probe = 0;
    while (probe < PROBES &&
           atomic_load_explicit(&entry_at(key, probe)->stamp, memory_order_relaxed))
        probe++;
    version++;
    struct entry *entry = entry_at(key, probe < PROBES ? probe : version % PROBES);
    uint64_t words[PAYLOAD_WORDS];
    memcpy(words, payload, sizeof words);
    atomic_store_explicit(&entry->stamp, 1, memory_order_relaxed);
    atomic_thread_fence(memory_order_release);
    for (unsigned i = 0; i < PAYLOAD_WORDS; i++)
        atomic_store_explicit(&entry->words[i], words[i], memory_order_relaxed);
    atomic_store_explicit(&entry->stamp, key | (version & VERSION_MASK), memory_order_release);
}

struct question {
    const struct module *module;
    uint64_t offset;
    struct rule answer;
    unsigned extra_blocks;
};

static void file_block(const struct module *module, const struct rule *rule, uint64_t start,
                       uint64_t end, uint64_t offset, unsigned block)
{
    uint64_t low = offset / block * block;
    struct payload payload = {
        .rule = *rule,
        .first = (uint16_t)(start > low ? start - low : 0),
        .end = (uint16_t)(end < low + block ? end - low : block),
    };
    struct rule known;
    if (!look_up(module, low + payload.first, block, &known))
        file(key_of(module, low, block), &payload);
}

static void keep(const struct rule *rule, uint64_t start, uint64_t end, void *context)
{
    struct question *question = context;
    const struct module *module = question->module;
    start -= module->start, end -= module->start;
    unsigned block = end - start <= TINY_RANGE ? SMALL_BLOCK : LARGE_BLOCK;
    if (start <= question->offset && question->offset < end) {
        question->answer = *rule;
        file_block(module, rule, start, end, question->offset, block);
    }
    for (uint64_t at = start; at < end; at = (at / block + 1) * block) {
        if (at != start && ++question->extra_blocks > MAX_EXTRA_BLOCKS)
            break;
        file_block(module, rule, start, end, at, block);
    }
}

struct rule rules_find(struct memory *memory, const struct module *module, uint64_t address)
{
    struct question question = {.module = module, .offset = address - module->start};
    if (!look_up(module, question.offset, LARGE_BLOCK, &question.answer) &&
        !look_up(module, question.offset, SMALL_BLOCK, &question.answer))
        learn_rules(memory, module, address, keep, &question);
    return question.answer;
}

struct rule rules_recall(struct rules_memo *memo, struct memory *memory,
                         const struct module *module, uint64_t address)
{
    uint64_t offset = address - module->start;
    struct remembered_rule *set =
        memo->sets[(hash_word(module->fingerprint, offset) >> 32) % RULES_MEMO_SETS];
    for (unsigned i = 0; i < 2; i++)
        if (set[i].fingerprint == module->fingerprint && set[i].offset == offset)
            return set[i].rule;
    struct rule rule = rules_find(memory, module, address);
    if (rule.kind != RULE_NONE && offset <= UINT32_MAX) {
        set[1] = set[0];
        set[0] = (struct remembered_rule){module->fingerprint, (uint32_t)offset, rule};
    }
    return rule;
}
