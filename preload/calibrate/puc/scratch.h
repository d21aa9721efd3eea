/* A Lua state of our own, in the throwaway copy of the process, and what is learnt on it. */
#pragma once

#include "preload/calibrate/calibrator.h"
#include "preload/walk/puc/object.h"

typedef struct scratch_state scratch_state;
typedef int scratch_function(scratch_state *state);

/* Lua's callbacks carry no context, and the copy calibrates one runtime: so this is global. */
extern struct scratch {
    const struct candidate *candidate;
    struct puc_facts *facts;
    struct puc vm; /* reads with the layout in `facts` */
    scratch_state *state;
    void (*on_free)(void); /* optional: called when Lua frees a block */

    scratch_function *(*to_c_function)(scratch_state *state, int index);
    const char *(*to_string)(scratch_state *state, int index, size_t *size);
} scratch;

/* False if the module lacks part of the API. */
bool scratch_open(const struct candidate *candidate, struct puc_facts *facts);
void scratch_open_libraries(void);

/* A function of the API, or NULL. */
void *scratch_symbol(const char *name);

#define SCRATCH_CHUNK "=luasamp"

/* Runs a chunk, whose arguments are these functions, up to a NULL. */
bool scratch_run(const char *source, scratch_function *const *functions);

/* An address in the module as an offset from its start; 0 for any other. */
uint32_t scratch_offset(uint64_t address);

/* The steps of calibration, in order. Each fills in its part of the facts. */
bool verify_layout(unsigned version); /* 0 if the version is unknown */
void library_learn(void);
bool observe_native_frames(void);
void stepping_find_pc(void);
uint32_t closing_find_function(void); /* closes the state */

/* In their place, where no state can be made. The second fails if the file cannot be read. */
bool hidden_detect(const struct candidate *candidate);
bool hidden_survey(const struct candidate *candidate, struct facts *facts);
