/* Recognising PUC Lua by its API or its messages, and the order of calibration. */
#include "preload/calibrate/puc/scratch.h"

#include "preload/calibrate/puc/api.h"

#include <string.h>

enum {
    IDENT_SIZE = 64,
    CONTEXT_WORDS = 128,
};

static bool detect(const struct candidate *candidate)
{
    bool has_api = api_export(candidate->memory, candidate->module, "lua_newstate") &&
                   api_export(candidate->memory, candidate->module, "lua_load");
    return has_api ? !candidate_symbol(candidate, "luaJIT_setmode") : hidden_detect(candidate);
}

/* Shown a context whose every word holds its own offset, skynet tells where the handle is. */
static uint16_t find_skynet_handle(const struct candidate *candidate)
{
    uint32_t (*handle_of)(void *context) = candidate_symbol(candidate, "skynet_context_handle");
    _Alignas(16) uint32_t context[CONTEXT_WORDS];
    for (uint32_t i = 0; i < CONTEXT_WORDS; i++)
        context[i] = i * (uint32_t)sizeof *context + 1;
    uint32_t found = handle_of ? handle_of(context) : 0;
    return found < sizeof context ? (uint16_t)found : 0;
}

static void set_problem(struct facts *facts, const char *text)
{
    memcpy(facts->problem, text, strlen(text) + 1);
}

static void calibrate(const struct candidate *candidate, struct facts *facts)
{
    struct puc_facts *learnt = (void *)facts->data;
    struct puc_release release = {0};
    const char *ident = candidate_symbol(candidate, "lua_ident");
    if (!ident || !puc_release_parse(ident, IDENT_SIZE, &release, facts->version))
        memcpy(facts->version, "Lua", sizeof "Lua");
    if (!scratch_open(candidate, learnt)) {
        if (!hidden_survey(candidate, facts))
            set_problem(facts, PUC_UNREAD);
        return;
    }
    if (!verify_layout(release.version)) {
        set_problem(facts, PUC_UNKNOWN_LAYOUT);
        return;
    }
    scratch_open_libraries();
    library_learn();
    learnt->skynet_handle = find_skynet_handle(candidate);
    if (!observe_native_frames()) {
        hidden_survey(candidate, facts);
        return;
    }
    if (candidate->settings->lines && !puc_layout_saves_pc(&learnt->layout))
        stepping_find_pc();
    if (candidate->settings->malloc)
        facts->closer = closing_find_function();
}

CALIBRATOR(puc_calibrator, .walker = PUC_WALKER, .detect = detect, .calibrate = calibrate,
           .runs_code = true);
