/* A walker, calibrated for an interpreter in this process and run on this thread. */
#pragma once

#include "preload/walk/walker.h"

#include <ucontext.h>

enum {
    RIG_TEXT_SIZE = 4096
};

struct rig {
    struct settings settings;
    struct facts facts;
    struct runtime runtime;
    struct walk walk;
    uint64_t reads;
    /* If not 0, about one read in so many is altered or fails, as `random` has it. */
    uint32_t damage;
    uint64_t random;
    /* If not 0, what each word of a new frame holds until it is written, while stepping. */
    uint64_t litter;
    /* Of the walks that reuse an earlier sample: those that joined at a call, and those that
     * differed from a whole walk. That fails the test, unless all words are blindly taken to hold.
     */
    unsigned joins, differences;
    bool is_blind;
    bool has_false_facts; /* then, as under damage, the two walks are not compared */
    union sample_buffer buffer;
};

extern struct rig rig;

/* Once. The unit links one calibrator, which must recognise the module of `function` only. */
void rig_calibrate(const struct walker *walker, uint64_t function);

/* Before each test: takes the fault signals from cmocka, forgets names, resets the settings. */
void rig_reset(void);

/* Has `on_step` called after every instruction of this thread, until this is called with NULL. */
void rig_step(void (*on_step)(const ucontext_t *context));

void rig_forget_names(void);
const struct name *rig_name(uint64_t key);

/* `known` has a bit for each register that the walk may use. The instant is also walked without
 * lines: in whole, and reusing a sample from between one and some hundred calls ago. */
const struct sample *rig_sample(const ucontext_t *context, uint32_t known);

/* Alters each word that a whole walk reads, one at a time, as if another object had taken that
 * address since the last sample. Fails the test if a whole walk then gives other names and reuse
 * does not. Returns how often it gave others. */
unsigned rig_alter_each_word(const ucontext_t *context);

/* The names of the script frames and markers, root first, each followed by `;`. */
void rig_describe(const struct sample *sample, char text[RIG_TEXT_SIZE]);
