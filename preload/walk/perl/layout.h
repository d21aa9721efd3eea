/* What is known about one perl binary: a table of offsets that comes from its headers, and what its
 * exported symbols say. */
#pragma once

#include "preload/wire/facts.h"

#include <stdbool.h>

#define PERL_WALKER "perl"

struct perl_layout {
#define FIELD(name, expression) uint32_t name;
#include "preload/walk/perl/fields.h"
#include "preload/walk/perl/heap_fields.h"
#undef FIELD
};

/* The build options that move fields. agent/runtime/perl/probe.h gives them the same bits. */
enum perl_option {
    PERL_MULTIPLICITY = 1, /* the variables are fields of an interpreter, not globals */
    PERL_ITHREADS = 2,
    PERL_LONG_DOUBLE = 4,
    PERL_QUADMATH = 8,
    PERL_COUNTED_STACK = 16,
    PERL_LEAK_TRACING = 32,
};

#define PERL_VARIABLES(X)                                                                          \
    X(op)                                                                                          \
    X(curcop)                                                                                      \
    X(curstack)                                                                                    \
    X(curstackinfo)                                                                                \
    X(stack_sp)                                                                                    \
    X(top_env)                                                                                     \
    X(compiling)                                                                                   \
    X(runops)                                                                                      \
    X(reg_curpm)                                                                                   \
    X(origfilename)                                                                                \
    X(defgv)

/* An exported variable. A program that links libperl may hold the copy that is really used, so a
 * library's is reached as the library itself reaches it: through its offset table. */
struct perl_global {
    uint32_t offset; /* 0 if there is no such variable */
    uint32_t is_indirect;
};

enum perl_function {
    PERL_FUNCTION_OTHER,
    PERL_FUNCTION_RUN_LOOP,
    PERL_FUNCTION_DEBUG_LOOP, /* the run loop of a perl built with -DDEBUGGING */
    PERL_FUNCTION_RUN,
    PERL_FUNCTION_PARSE,
    PERL_FUNCTION_DESTRUCT,
    PERL_FUNCTION_CALL_SV,
    PERL_FUNCTION_EVAL_SV,
    PERL_FUNCTION_ENTERSUB, /* from here on, the functions of ops */
    PERL_FUNCTION_GOTO,
    PERL_FUNCTION_SORT,
    PERL_FUNCTION_COUNT
};

enum perl_op {
    PERL_OP_OTHER,
    PERL_OP_NULL, /* optimised away; it may have been a statement */
    PERL_OP_STATEMENT,
    PERL_OP_EVAL_BLOCK,
    PERL_OP_EVAL_STRING,
    PERL_OP_REQUIRE,
    PERL_OP_DO_FILE,
    PERL_OP_BRANCH,
    PERL_OP_LOOP,
    PERL_OP_LEAVING, /* it is still current when its sub is gone */
    PERL_OP_OPERAND, /* before 5.26, it has the pattern of a split */
    PERL_OP_SHOWN,   /* worth a frame of its own, as the next two are */
    PERL_OP_MATCH,   /* from here on they match */
    PERL_OP_SPLIT,
    PERL_OP_MATCH_AGAIN, /* goes on with a substitution, after its replacement has run */
};

enum {
    PERL_OP_TYPES = 512
};

struct __attribute__((may_alias)) perl_facts {
    /* Without a table, only the fields that say which perl this is are set. */
    struct perl_layout layout;
#define X(name) struct perl_global pl_##name;
    PERL_VARIABLES(X)
#undef X
    struct perl_global first_interpreter, thread_key;
    uint32_t functions[PERL_FUNCTION_COUNT];
    uint32_t matcher; /* the function that runs a compiled pattern */
    uint32_t op_names;
    uint8_t ops[PERL_OP_TYPES]; /* an enum perl_op for each op type */
};

_Static_assert(sizeof(struct perl_facts) <= FACTS_DATA_SIZE, "the facts must fit");

/* Releases of one version are binary compatible, so the patch level does not count. */
static inline bool perl_layout_fits(const struct perl_layout *table, const struct perl_layout *perl)
{
    return table->version == perl->version && table->options == perl->options &&
           table->interpreter_size == perl->interpreter_size;
}
