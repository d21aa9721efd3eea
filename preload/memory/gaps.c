#include "preload/memory/gaps.h"

#include "preload/signal/process.h"
#include "preload/walk/hash.h"
#include "preload/wire/clock.h"

#include <errno.h>

/* While nothing is sampled, a thread looks this often for a new profile. */
#define IDLE_GAP (UINT64_C(256) << 10)
#define LOG_OF_2 UINT64_C(2977044472) /* times 2^32 */

enum {
    FRACTION_BITS = 20,
    USUAL_FRAMES = 256,
    LONGEST_STRETCH = 16 << 20,
};

LIBC_THREAD_LOCAL uint64_t gap_left;
static LIBC_THREAD_LOCAL uint64_t seed;
/* The profile's interval, or 0 if the gap is no random one; and the gap's own mean. */
static LIBC_THREAD_LOCAL uint32_t drawn_for, mean;

/* -log2(number / 2^32), with FRACTION_BITS. In whole numbers, since the host may trap or test the
 * floating-point unit's flags. Each squaring gives one more bit. */
static uint64_t bits_below(uint32_t number)
{
    unsigned zeros = (unsigned)__builtin_clz(number);
    uint64_t mantissa = (uint64_t)number << zeros, fraction = 0;
    for (unsigned i = 0; i < FRACTION_BITS; i++) {
        mantissa = mantissa * mantissa >> 31;
        fraction = fraction << 1 | mantissa >> 32;
        mantissa >>= mantissa >> 32;
    }
    return ((uint64_t)(zeros + 1) << FRACTION_BITS) - fraction;
}

/* Exponential, and rounded down: `size` bytes are then sampled with the chance 1 - e^(-size /
 * interval). */
static uint64_t draw(uint32_t interval)
{
    if (!seed) {
        int saved_errno = errno;
        seed = hash_word(hash_word(clock_now(), (uint64_t)&seed), process.program);
        errno = saved_errno;
    }
    uint32_t number = (uint32_t)(hash_word(++seed, 0) >> 32) | 1;
    return (bits_below(number) * LOG_OF_2 >> 32) * interval >> FRACTION_BITS;
}

uint32_t gaps_renew(size_t size)
{
    uint32_t interval = process_region() ? process.settings.alloc_interval : 0;
    bool was_random = drawn_for == interval;
    uint32_t ended = was_random ? mean : interval;
    drawn_for = mean = interval;
    gap_left = interval ? draw(interval) : IDLE_GAP;
    if (!interval || (!was_random && !gaps_run_out(size)))
        return 0;
    gap_left = was_random ? gap_left : draw(interval);
    return ended;
}

void gaps_stretch(uint32_t frames)
{
    uint64_t longer = (uint64_t)drawn_for * frames / USUAL_FRAMES;
    longer = longer < LONGEST_STRETCH ? longer : LONGEST_STRETCH;
    if (longer > mean)
        gap_left = draw(mean = (uint32_t)longer);
}

void gaps_after_fork(void)
{
    gap_left = seed = drawn_for = 0;
}
