/* Learning a runtime's facts from its file, where the library cannot learn them by itself: one
 * that exports no API, a Perl that no table covers. Each runtime registers with FILE_FACTS. */
#pragma once

#include "agent/symbols/program.h"
#include "preload/walk/elf_file.h"

struct module_file {
    const struct program_identity *owner; /* do nothing with more privilege than this */
    const char *path;                     /* as the process sees it */
    int fd;
    struct elf_file elf; /* the whole file; untrusted */
};

/* `facts` has `module` set. It also holds the calibrator's result, with its problem, if one
 * recognised the file. Returns true if it has changed them. */
typedef bool file_facts_learner(const struct module_file *file, struct facts *facts);

#define FILE_FACTS(learner)                                                                        \
    static file_facts_learner *const learner##_entry                                               \
        __attribute__((used, section("luasamp_file_facts"))) = learner

/* Offers a module of the program to each learner, until one changes the facts. An interpreter that
 * none knows is named in them, with the reason why it gets no frames. */
bool file_facts_learn(struct program *program, struct facts *facts);
