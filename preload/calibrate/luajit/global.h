/* Finding the fields of the global state that the interpreter's code does not name. */
#pragma once

#include "preload/walk/luajit/object.h"

/* Fills in those that follow from the code's, and those that are usual where none do. */
void luajit_global_assume(struct luajit_facts *facts);

/* Objects of a scratch state, by which the fields are known. */
struct luajit_landmarks {
    uint64_t main_state, registry;
    uint64_t newest_object;
    const char *text; /* of a string */
};

/* Replaces what was usual with what is found. False if the state contradicts the rest. */
bool luajit_global_learn(const struct luajit *vm, const struct luajit_landmarks *landmarks,
                         struct luajit_facts *facts);
