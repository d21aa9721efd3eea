#include "agent/observe/runtime_facts.h"

#include "agent/observe/calibration_child.h"
#include "agent/observe/file_facts.h"
#include "agent/os/proc.h"
#include "collapse/base/alloc.h"
#include "collapse/base/table.h"
#include "collapse/base/text.h"
#include "preload/walk/puc/facts.h"
#include "preload/walk/walker.h"
#include "preload/wire/executable.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A file that exports one of these is worth a calibration. */
static const char *const telltales[] = {"lua_gettop", "lua_newstate", PUC_MANGLED_GETTOP,
                                        "perl_run"};

static bool may_be_runtime(struct memory *memory, const struct module *module)
{
    for (size_t i = 0; i < sizeof telltales / sizeof *telltales; i++)
        if (module_export(memory, module, telltales[i]))
            return true;
    return false;
}

/* The child ran the target's code, so its words are not trusted. */
static void make_printable(char *text, size_t capacity)
{
    char *printable = text_printable(text, strnlen(text, capacity));
    snprintf(text, capacity, "%s", printable);
    free(printable);
}

static void explain_failure(const struct process *process, const struct error *error,
                            struct facts *facts)
{
    struct proc_path program = proc_path(proc_live_thread(process->pid), "exe");
    const char *fix = executable_judge(AT_FDCWD, program.text) == EXECUTABLE_LOADS
                          ? "start it with `luasamp record --engine signal -- COMMAND`"
                          : "use a build that is linked dynamically with this machine's glibc";
    snprintf(facts->problem, sizeof facts->problem,
             "its layout cannot be learnt from outside (%.140s): %s", error->text, fix);
}

static struct facts *learn(const struct process *process, const struct loaded_module *loaded)
{
    struct facts *facts = alloc_zeroed(1, sizeof *facts);
    struct error error;
    bool is_tried = may_be_runtime(process->memory, &loaded->module);
    enum calibration_outcome outcome =
        is_tried ? calibration_child_run(process, loaded, facts, &error) : CALIBRATION_NO_RUNTIME;
    facts->module = loaded->module.fingerprint;
    bool is_learnt = file_facts_learn(process->program, facts);
    bool is_unknown = strncmp(facts->walker, WALKER_UNKNOWN, sizeof facts->walker) == 0;
    /* A calibrator may know an interpreter that exports nothing. */
    if (is_unknown && !is_tried)
        outcome = calibration_child_run(process, loaded, facts, &error);
    facts->module = loaded->module.fingerprint;
    if (!is_learnt && outcome == CALIBRATION_NO_RUNTIME) {
        free(facts);
        return NULL;
    }
    if (outcome == CALIBRATION_FAILED && (!is_learnt || is_unknown))
        explain_failure(process, &error, facts);
    facts->walker[sizeof facts->walker - 1] = 0;
    make_printable(facts->version, sizeof facts->version);
    make_printable(facts->problem, sizeof facts->problem);
    return facts;
}

const struct facts *runtime_facts_of(const struct process *process,
                                     const struct loaded_module *loaded)
{
    static struct table *known;
    if (!known)
        known = table_new(sizeof(struct facts *));
    uint64_t key[] = {loaded->module.fingerprint, process->program->identity.uid};
    uint32_t number = table_find(known, key, sizeof key);
    if (number != TABLE_ABSENT)
        return *(struct facts **)table_value(known, number);
    struct facts *facts = learn(process, loaded);
    /* A failure says nothing about the file if the process has let go of it meanwhile. */
    if ((!facts || facts->problem[0]) && !modules_still_loaded(process->memory, loaded)) {
        free(facts);
        return NULL;
    }
    *(struct facts **)table_value(known, table_add(known, key, sizeof key, NULL)) = facts;
    return facts;
}
