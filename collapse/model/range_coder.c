#include "collapse/model/range_coder.h"

enum {
    CHANCE_BITS = 16,
    CERTAIN = 1 << CHANCE_BITS,
    EVEN = CERTAIN / 2,
    LEARNING_RATE = 32,
    /* A learned bit always takes some room, which bounds what a short input can expand to. */
    MOST_LEAN = EVEN - CERTAIN / 256,
};

static void shift_byte(struct range_coder *coder)
{
    if (coder->out) {
        buffer_append(coder->out, &(uint8_t){(uint8_t)(coder->low >> 24)}, 1);
    } else if (coder->in.size) {
        coder->seen = coder->seen << 8 | (uint8_t)*coder->in.bytes++;
        coder->in.size--;
    } else {
        coder->has_run_out = true;
    }
    coder->low <<= 8;
    coder->high = coder->high << 8 | UINT8_MAX;
}

struct range_coder range_coder_writing(struct buffer *out)
{
    return (struct range_coder){.out = out, .high = UINT32_MAX};
}

void range_coder_finish(struct range_coder *coder)
{
    for (size_t i = 0; i < sizeof coder->low; i++)
        shift_byte(coder);
}

struct range_coder range_coder_reading(struct span in)
{
    struct range_coder coder = {.in = in};
    range_coder_finish(&coder); /* reads as many bytes as it would write */
    return coder;
}

static bool code(struct range_coder *coder, uint32_t chance, bool bit)
{
    uint32_t middle =
        coder->low + (uint32_t)((uint64_t)(coder->high - coder->low) * chance >> CHANCE_BITS);
    bit = coder->out ? bit : coder->seen <= middle;
    coder->high = bit ? middle : coder->high;
    coder->low = bit ? coder->low : middle + 1;
    while ((coder->low ^ coder->high) >> 24 == 0)
        shift_byte(coder);
    return bit;
}

bool range_coder_share(struct range_coder *coder, uint64_t part, uint64_t whole, bool bit)
{
    if (part == 0 || part == whole)
        return part != 0;
    int excess = whole >> CHANCE_BITS ? 64 - CHANCE_BITS - __builtin_clzll(whole) : 0;
    uint32_t chance = (uint32_t)(part >> excess) * (CERTAIN - 2) / (uint32_t)(whole >> excess);
    return code(coder, chance + 1, bit);
}

bool range_coder_bit(struct range_coder *coder, struct bit_odds *odds, bool bit)
{
    bit = code(coder, (uint32_t)(EVEN + odds->lean), bit);
    odds->lean =
        (int16_t)(odds->lean + ((bit ? MOST_LEAN : -MOST_LEAN) - odds->lean) / LEARNING_RATE);
    return bit;
}

/* Elias's gamma code of the number plus one. */
uint64_t range_coder_number(struct range_coder *coder, struct number_odds *odds, uint64_t number)
{
    uint64_t given = number + 1, coded = 1;
    unsigned size = 0;
    while (size < 63 && range_coder_bit(coder, &odds->is_longer[size], given >> size > 1))
        size++;
    for (unsigned place = size; place-- > 0;) {
        bool bit = given >> place & 1;
        coded =
            coded << 1 | (place + 1 == size ? range_coder_bit(coder, &odds->second_bit[size], bit)
                                            : code(coder, EVEN, bit));
    }
    return coded - 1;
}
