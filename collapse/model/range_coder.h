/* Binary arithmetic coding. The same calls write and read, so one function describes a code in both
 * directions: each takes the value to write, and returns the value written or read. */
#pragma once

#include "collapse/base/buffer.h"
#include "collapse/base/span.h"

#include <stdint.h>

struct range_coder {
    struct buffer *out; /* NULL when reading */
    struct span in;
    uint32_t low, high, seen;
    bool has_run_out; /* of input */
};

struct range_coder range_coder_writing(struct buffer *out);
struct range_coder range_coder_reading(struct span in);

/* After the last value written. */
void range_coder_finish(struct range_coder *coder);

/* A bit that is set in `part` cases of `whole`. It takes no room if that is none or all. */
bool range_coder_share(struct range_coder *coder, uint64_t part, uint64_t whole, bool bit);

/* What has been learned about one kind of bit, or of number. Zeroed, they know nothing. */
struct bit_odds {
    int16_t lean; /* the chance that it is set, in 65536ths, less a half */
};

struct number_odds {
    struct bit_odds is_longer[64], second_bit[64];
};

bool range_coder_bit(struct range_coder *coder, struct bit_odds *odds, bool bit);

/* Less than UINT64_MAX. */
uint64_t range_coder_number(struct range_coder *coder, struct number_odds *odds, uint64_t number);
