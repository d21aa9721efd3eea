/* modules/Luasamp.pm keeps its labels in the hash %{^_LUASAMP}, whose glob is in the main package.
 * Each value is a reference to a string. Perl's hash function is not known here, so that package is
 * searched, and the outcome kept. */
#include "preload/walk/perl/labels.h"

#include "preload/walk/hash.h"
#include "preload/walk/labels.h"
#include "preload/walk/perl/interpreter.h"

#include <stdatomic.h>
#include <string.h>

#define GLOB_NAME "\037LUASAMP"

enum {
    NAME_TEXT = 8,
    LONGEST_CHAIN = 32,
    MOST_PACKAGE_BUCKETS = 1 << 16,
    MOST_LABEL_BUCKETS = 1 << 8,
    BATCH = 32, /* buckets */
    OUTCOMES = 64,
    OUTCOME_USES = 4096, /* a search may have met the package while it was growing */
};

struct hash {
    uint64_t buckets, bucket_count, key_count;
};

struct entry {
    uint64_t next, key, value;
};

/* Returns true to end the search. */
typedef bool entry_visitor(const struct perl_view *view, const struct entry *entry, void *context);

/* In the upper half, a digest of the package as it was; in the lower, the bucket that had the glob
 * plus one, or 0. Only hints, so relaxed. */
static _Atomic uint64_t outcomes[OUTCOMES], uses;

static bool read_hash(const struct perl_view *view, uint64_t address, struct hash *hash)
{
    const struct perl_layout *layout = view->layout;
    struct perl_sv head;
    struct perl_block body;
    if (!perl_read_sv(view, address, &head) || perl_sv_type(&head) != layout->sv_type_hv ||
        !memory_is_pointer(head.value) || !perl_block_read(view, head.body, layout->hv_size, &body))
        return false;
    *hash = (struct hash){head.value, perl_block_u64(&body, layout->hv_max) + 1,
                          perl_block_u64(&body, layout->hv_keys)};
    return true;
}

/* Gives the bucket in which the search was ended, plus one; or 0. */
static uint32_t each_entry(const struct perl_view *view, const struct hash *hash, uint32_t first,
                           uint32_t end, entry_visitor *visit, void *context)
{
    uint64_t buckets[BATCH];
    end = end < hash->bucket_count ? end : (uint32_t)hash->bucket_count;
    for (uint32_t at = first; at < end; at++) {
        uint32_t place = (at - first) % BATCH, count = end - at < BATCH ? end - at : BATCH;
        if (!place && !memory_read(view->memory, hash->buckets + at * sizeof *buckets, buckets,
                                   count * sizeof *buckets))
            return 0;
        struct entry entry = {.next = buckets[place]};
        for (unsigned i = 0; i < LONGEST_CHAIN && memory_is_pointer(entry.next) &&
                             memory_read(view->memory, entry.next, &entry, sizeof entry);
             i++)
            if (visit(view, &entry, context))
                return at + 1;
    }
    return 0;
}

static struct label_text key_of(const struct perl_view *view, const struct entry *entry)
{
    struct perl_name name;
    return perl_read_name(view, entry->key, &name)
               ? (struct label_text){name.address + NAME_TEXT, name.digest >> 32}
               : (struct label_text){0};
}

static bool match_glob(const struct perl_view *view, const struct entry *entry, void *glob)
{
    char name[sizeof GLOB_NAME - 1];
    struct label_text key = key_of(view, entry);
    if (key.size != sizeof name || !memory_read(view->memory, key.address, name, sizeof name) ||
        memcmp(name, GLOB_NAME, sizeof name) != 0)
        return false;
    *(uint64_t *)glob = entry->value;
    return true;
}

/* The glob, or 0. */
static uint64_t find_glob(const struct perl_view *view)
{
    struct perl_name name;
    struct hash package;
    uint64_t address, glob = 0;
    if (!PERL_READ(view, defgv, &address) ||
        !perl_read_glob(view, address, false, &name, &address) ||
        !read_hash(view, address, &package))
        return 0;
    uint64_t owner = hash_word((uint64_t)view->memory, address);
    uint64_t age = atomic_fetch_add_explicit(&uses, 1, memory_order_relaxed) / OUTCOME_USES;
    uint64_t digest = hash_bytes(owner + age, &package, sizeof package) >> 32;
    _Atomic uint64_t *slot = &outcomes[(owner >> 32) % OUTCOMES];
    uint64_t outcome = atomic_load_explicit(slot, memory_order_relaxed);
    uint32_t bucket = (uint32_t)outcome;
    if (bucket ? each_entry(view, &package, bucket - 1, bucket, match_glob, &glob)
               : outcome >> 32 == digest)
        return glob;
    bucket = each_entry(view, &package, 0, MOST_PACKAGE_BUCKETS, match_glob, &glob);
    atomic_store_explicit(slot, digest << 32 | bucket, memory_order_relaxed);
    return glob;
}

static bool add_entry(const struct perl_view *view, const struct entry *entry, void *texts)
{
    struct perl_sv value;
    uint64_t size;
    if (perl_read_sv(view, entry->value, &value) && value.flags & view->layout->sv_is_reference &&
        perl_read_sv(view, value.value, &value) && value.flags & view->layout->sv_is_string &&
        perl_read_pointer(view, value.body + view->layout->string_length, &size))
        labels_add(view->walk, texts, key_of(view, entry), (struct label_text){value.value, size});
    return false;
}

/* The interpreter of the notes is the one that this walk has found, if it has found any. */
static bool runs_here(struct perl_view *view)
{
    uint64_t interpreter = view->interpreter;
    struct perl_survey survey = perl_survey(view);
    return perl_find_interpreter(view, &survey) && view->interpreter == interpreter;
}

void perl_read_labels(struct walk *walk, const struct runtime *runtime, struct label_texts *texts)
{
    uint64_t *notes = walk->notes[runtime->index % WALK_MAX_RUNTIMES], labels;
    if (!walk->native_count || notes[PERL_NOTE_TRUSTED] != runtime->module.fingerprint)
        return;
    const struct perl_facts *facts = (const struct perl_facts *)runtime->facts->data;
    struct perl_view view = {.walk = walk,
                             .memory = walk->memory,
                             .module = &runtime->module,
                             .facts = facts,
                             .layout = &facts->layout,
                             .notes = notes,
                             .interpreter = notes[PERL_NOTE_INTERPRETER]};
    struct perl_sv glob;
    struct hash hash;
    if (perl_read_sv(&view, find_glob(&view), &glob) &&
        perl_sv_type(&glob) == view.layout->sv_type_gv &&
        perl_read_pointer(&view, glob.value + view.layout->gp_hv, &labels) &&
        read_hash(&view, labels, &hash) && hash.key_count && runs_here(&view))
        each_entry(&view, &hash, 0, MOST_LABEL_BUCKETS, add_entry, texts);
}
