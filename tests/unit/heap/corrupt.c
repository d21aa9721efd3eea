#include "tests/unit/heap/corrupt.h"

#include "preload/walk/hash.h"
#include "preload/wire/clock.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

enum {
    MOST_CHANGES = 256,
    TRIES = 64,
};

static uint64_t state;

static uint64_t random_below(uint64_t limit)
{
    return (hash_word(0, state++) >> 16) % limit;
}

static uint8_t *some_word(struct image *image, uint64_t *address)
{
    uint8_t *word = NULL;
    for (unsigned i = 0; !word || (i < TRIES && !bytes_u64(word, 0)); i++) {
        const struct segment *segment = &image->segments[random_below(image->count)];
        uint64_t offset = random_below(segment->size / sizeof offset) * sizeof offset;
        word = segment->bytes + offset;
        *address = segment->start + offset;
    }
    return word;
}

static uint64_t damaged(struct image *image, uint64_t word, uint64_t address)
{
    uint64_t elsewhere, other = bytes_u64(some_word(image, &elsewhere), 0);
    const struct segment *segment = image_segment(image, address);
    uint64_t values[] = {0,
                         UINT64_MAX,
                         address,
                         elsewhere,
                         other,
                         other,
                         segment->start + segment->size - sizeof word * random_below(8),
                         word + sizeof word * random_below(8),
                         word ^ UINT64_C(1) << random_below(64),
                         word ^ random_below(256) << 8 * random_below(8),
                         hash_word(1, state)};
    return values[random_below(sizeof values / sizeof *values)];
}

void corrupt_nothing(const struct object_reader *reader, const struct heap_input *input,
                     struct retention *retention)
{
    struct error error;
    retention_init(retention);
    if (!retention_add(retention, reader, input, &error))
        fail_msg("%s", error.text);
}

static uint64_t total_of_round(const struct object_reader *reader, const struct heap_input *input)
{
    struct {
        uint8_t *place;
        uint64_t word;
    } changes[MOST_CHANGES];
    size_t count = (size_t)MOST_CHANGES >> random_below(8);
    for (size_t i = 0; i < count; i++) {
        uint64_t address;
        changes[i].place = some_word(input->image, &address);
        changes[i].word = bytes_u64(changes[i].place, 0);
        uint64_t word = damaged(input->image, changes[i].word, address);
        memcpy(changes[i].place, &word, sizeof word);
    }
    struct retention retention;
    struct error error;
    retention_init(&retention);
    retention_add(&retention, reader, input, &error);
    uint64_t total = retention.total.bytes;
    for (size_t box = 0; box < retention.boxes.count; box++)
        assert_in_range(retention.boxes.nodes[box].depth, 0, 2 * PATH_MAX_DEPTH + 1);
    retention_free(&retention);
    while (count--)
        memcpy(changes[count].place, &changes[count].word, sizeof(uint64_t));
    return total;
}

unsigned corrupt_and_read(const struct object_reader *reader, const struct heap_input *input,
                          unsigned rounds)
{
    const char *seconds = getenv("HEAP_FUZZ_SECONDS");
    uint64_t deadline = seconds ? clock_now() + strtoull(seconds, NULL, 10) * SECOND : 0;
    struct retention truth;
    unsigned noticed = 0;
    corrupt_nothing(reader, input, &truth);
    for (uint64_t round = 0; round < rounds || clock_now() < deadline; round++) {
        state = round << 32;
        noticed += total_of_round(reader, input) != truth.total.bytes;
    }
    retention_free(&truth);
    return noticed;
}
