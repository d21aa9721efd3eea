/* What a Lua VM holds about one function, by which the agent judges whether a source file is the
 * running code. It is a run of items: an enum evidence_kind in one byte, then a name and its NUL.
 */
#pragma once

enum {
    EVIDENCE_MAX_SIZE = 2048
};

enum evidence_kind {
    /* The function's holders. A variable counts only if it is of the function's own chunk. */
    EVIDENCE_DECLARED = 1, /* a local that was declared with the function as its value */
    EVIDENCE_UPVALUE,
    EVIDENCE_FIELD, /* or a global */

    /* After a field: the holders of its table. */
    EVIDENCE_TABLE_VARIABLE,
    EVIDENCE_TABLE_GLOBAL,
    EVIDENCE_TABLE_FIELD,

    /* The function's own prototype. */
    EVIDENCE_VARIABLE, /* a local or an upvalue */
    EVIDENCE_CONSTANT, /* a string */
};
