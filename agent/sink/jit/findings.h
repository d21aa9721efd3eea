/* What samples and records have told of LuaJIT's work, added up over all processes. */
#pragma once

#include "agent/symbols/program.h"
#include "collapse/base/table.h"
#include "preload/wire/jit.h"

/* Each of these tables has its items as values. Texts are clean, and live as long as the whole. */
struct findings {
    struct table *functions, *codes, *starts, *causes, *neighbours, *vms;
    struct profile *names;
    uint64_t interpreted, compiled; /* weight of all functions */
    bool has_luajit;
    bool is_hooked;     /* aborts were watched */
    bool is_unreadable; /* in some build, the compiler's state is */
    bool is_cut;        /* there was too much to keep */
};

/* Its weights are of the samples in which it was the innermost function of a script. */
struct found_function {
    const char *text;
    uint64_t interpreted, compiled;
};

/* The bytecode of a function. One that was loaded again, with changes, has several. */
struct found_code {
    const char *file;
    const struct found_function *function; /* NULL if it was never sampled */
    uint64_t looks, looks_while_off;
    bool is_disabled;
};

struct found_place {
    const struct found_code *code; /* NULL if unknown */
    uint64_t line;
};

struct found_start {
    struct found_place place;
    enum jit_origin origin;
    enum jit_reason reason; /* of its penalty */
    bool was[JIT_STANDINGS];
    uint64_t sightings; /* samples within the loop */
};

struct found_cause {
    const struct found_start *start;
    struct found_place place;
    enum jit_reason reason;
    enum jit_construct construct;
    const char *builtin; /* or NULL */
    uint64_t aborts;     /* 0 if it is only derived from the bytecode */
};

/* A function's caller, or else a builtin or C function that it calls through the interpreter. */
struct found_neighbour {
    const struct found_function *function, *caller;
    const char *callee;
    uint64_t line; /* of that call */
    uint64_t weight;
};

struct found_vm {
    struct jit_vm last;
    uint64_t last_ns;
    uint64_t flushes;  /* those that were noticed */
    uint64_t refusals; /* aborts at the limit of machine code */
    uint64_t most_code_bytes;
    uint32_t most_traces;
    bool has_flushed_full_table;
};

void findings_init(struct findings *findings);
void findings_free(struct findings *findings);

void findings_add_sample(struct findings *findings, struct program *program,
                         const struct sample *sample);

/* The record may be damaged. */
void findings_add_record(struct findings *findings, struct program *program,
                         const struct jit_record *record);

/* The item with that number, or NULL after the last. */
static inline const void *findings_item(const struct table *table, uint32_t number)
{
    return number < table_count(table) ? table_value(table, number) : NULL;
}
