#include "tests/unit/rig/reuse.h"

#include "preload/walk/hash.h"
#include "tests/stress/both_walks.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

enum {
    FOLLOWERS = 5,
    MOST_WORDS = 4096,
    TYPE_WORD = 8, /* in a Lua object or a Perl value */
};

static uint64_t audience;

/* The aligned words that a whole walk has read, each with its place in the read. */
static struct read_word {
    struct memory_word word;
    size_t offset, size;
} words[MOST_WORDS];
static size_t word_count;
static bool is_listing;
static struct memory_word altered; /* unless its address is 0 */

void reuse_forget(void)
{
    audience++;
}

void reuse_see_read(uint64_t address, uint8_t *bytes, size_t size)
{
    for (size_t at = -address % 8; is_listing && at + 8 <= size && word_count < MOST_WORDS; at += 8)
        words[word_count++] = (struct read_word){{address + at, bytes_u64(bytes, at)}, at, size};
    for (uint64_t at = 0; altered.address && at < sizeof altered.value; at++)
        if (altered.address + at - address < size)
            bytes[altered.address + at - address] = (uint8_t)(altered.value >> 8 * at);
}

static void report(const char *difference, const struct sample *sample, const struct sample *truth)
{
    char texts[2][RIG_TEXT_SIZE];
    rig_describe(sample, texts[0]);
    rig_describe(truth, texts[1]);
    fail_msg("reuse has changed %s:\n%s\n%s", difference, texts[0], texts[1]);
}

/* Each follower takes a quarter as many samples as the one before it. */
void reuse_compare(void)
{
    static struct whole_walk followers[FOLLOWERS], whole;
    static struct frame earlier[SAMPLE_MAX_DEPTH];
    static uint64_t calls;
    static struct settings settings;
    uint64_t random = hash_word(0, calls++) >> 32 | 1 << 2 * (FOLLOWERS - 1);
    struct whole_walk *follower = &followers[__builtin_ctzll(random) / 2];
    struct walk *walk = &follower->walk;
    struct sample *sample = &follower->buffer.sample;
    size_t earlier_depth = sample->depth;
    memcpy(earlier, sample->frames, earlier_depth * sizeof *earlier);
    settings = rig.settings;
    settings.lines = false;
    both_walks_share(walk, &rig.walk);
    walk->settings = &settings;
    walk->audience = audience;
    walk_sample(walk, sample);
    if (rig.damage || rig.has_false_facts) {
        walk->last.stamp = 0;
        return;
    }
    size_t common = walk->last.common_frames;
    assert_true(common <= earlier_depth && common <= sample->depth);
    assert_memory_equal(earlier + earlier_depth - common, sample->frames + sample->depth - common,
                        common * sizeof *earlier);
    const char *difference = both_walks_differ(walk, sample, &whole);
    rig.joins += walk->last.has_joined;
    rig.differences += difference != NULL;
    if (difference && !rig.is_blind)
        report(difference, sample, &whole.buffer.sample);
}

static bool is_same_stack(const struct sample *one, const struct sample *other)
{
    return one->depth == other->depth &&
           memcmp(one->frames, other->frames, one->depth * sizeof *one->frames) == 0;
}

/* Whether the alteration gives a whole walk other names, on a stack that is as sound as before. */
static bool renames(struct memory_word alteration)
{
    static struct whole_walk reusing, whole;
    static union sample_buffer before;
    struct sample *sample = &reusing.buffer.sample, *truth = &whole.buffer.sample;
    both_walks_share(&reusing.walk, &rig.walk);
    reusing.walk.audience = audience;
    walk_sample(&reusing.walk, &before.sample);
    altered = alteration;
    walk_sample(&reusing.walk, sample);
    const char *difference = both_walks_differ(&reusing.walk, sample, &whole);
    altered.address = 0;
    if (truth->flags != before.sample.flags || truth->depth != before.sample.depth ||
        is_same_stack(truth, &before.sample))
        return false;
    if (difference)
        report(difference, sample, truth);
    return true;
}

/* A pointer takes the value that another object has in the same field. */
static uint64_t other_value(const struct read_word *read)
{
    if (!memory_is_pointer(read->word.value & ~7ull))
        return read->word.value ^ UINT64_C(1) << 32;
    for (size_t i = 1; i < word_count; i++) {
        const struct read_word *other = &words[((size_t)(read - words) + i) % word_count];
        if (other->size == read->size && other->offset == read->offset &&
            other->word.value != read->word.value)
            return other->word.value;
    }
    return read->word.value;
}

unsigned rig_alter_each_word(const ucontext_t *context)
{
    unsigned renamings = 0;
    rig.settings.lines = false;
    rig_sample(context, CPU_ALL_KNOWN);
    word_count = 0;
    is_listing = true;
    walk_sample(&rig.walk, &rig.buffer.sample);
    is_listing = false;
    for (const struct read_word *read = words; read < words + word_count; read++)
        if (read->offset != TYPE_WORD)
            renamings += renames((struct memory_word){read->word.address, other_value(read)});
    return renamings;
}
