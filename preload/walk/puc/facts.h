/* What calibration learns about one build of PUC Lua. Code is given by its offset from the
 * module's start. A survey of the file gives less: no sites, and perhaps no layout. */
#pragma once

#include "preload/walk/offsets.h"
#include "preload/walk/puc/layout.h"
#include "preload/walk/walk.h"

#define PUC_WALKER "puc"
#define PUC_MANGLED_GETTOP "_Z10lua_gettopP9lua_State" /* the same in every release */
#define PUC_NO_COLLECTOR                                                                           \
    "a Lua that is stripped and exports no API gets no [gc] frames: keep its symbol table"
#define PUC_UNREAD                                                                                 \
    "it does not export the Lua API, and its file cannot be read: link it with -Wl,-E"
#define PUC_UNKNOWN_LAYOUT "its structures match no known layout (Lua 5.1 to 5.5, and skynet's)"

enum {
    PUC_MAX_SITES = 16,
    PUC_MAX_LIBRARY = 256,
    PUC_LIBRARY_NAME_SIZE = 28,
    PUC_PLACE_SLOTS = 32,
    PUC_MAX_OBJECTS = 100 * 1000 * 1000,
};

/* Native frames that say something about the Lua stack. One frame may be several. */
enum puc_anchor_kind {
    PUC_CALLS_C = 1,  /* is calling a C function: one CallInfo */
    PUC_EXECUTES = 2, /* luaV_execute: a run of Lua CallInfos */
    PUC_PROTECTS = 4, /* luaD_rawrunprotected, under every pcall and resume */
};

enum puc_role {
    PUC_DISPATCHES = 1,
    PUC_COLLECTS = 2,
    PUC_RESUMES = 4,    /* its protected call runs a coroutine */
    PUC_HOLDS_JUMP = 8, /* of one frame, in a build without sites */
    PUC_ANCHORS = 16,   /* of one frame: it is at a site, or in luaV_execute */
};

/* The functions of the string library that match. */
enum puc_matcher {
    PUC_MATCHER_FIND,
    PUC_MATCHER_MATCH,
    PUC_MATCHER_GSUB,
    PUC_MATCHER_ITERATOR,
    PUC_MATCHERS
};

extern const char *const puc_matcher_names[PUC_MATCHERS];

/* Where a native frame keeps the lua_State. */
struct puc_places {
    uint32_t slots; /* a bit for each word from its sp up */
    saved_set registers;
};

struct puc_site {
    uint16_t kind;
    uint16_t frame_pointer; /* from its sp; of use only with a link register */
    struct puc_places places;
};

struct puc_facts {
    struct puc_layout layout; /* its version is 0 if the walker has to prove one */
    uint16_t version;         /* then the one that the file states; or 0 */

    uint32_t execute, execute_size, execute_frame_size;
    struct puc_places execute_places;
    uint8_t pc_register; /* an enum cpu_register plus one; 0 if the saved pc is all there is */

    int32_t main_to_global;  /* the distance from a VM's main state to its global state */
    uint16_t global_objects; /* where the global state has its list of all objects; or 0 */
    uint16_t skynet_handle;  /* its offset in a skynet_context plus one; 0 outside skynet */

    uint32_t matchers[PUC_MATCHERS]; /* 0 if unknown */

    uint32_t site_count, library_count;
    struct puc_site sites[PUC_MAX_SITES];
    struct offsets site_numbers; /* by return address, from 1 */
    struct offsets roles;        /* by function */

    uint32_t library_functions[PUC_MAX_LIBRARY]; /* in rising order */
    char library_names[PUC_MAX_LIBRARY][PUC_LIBRARY_NAME_SIZE];
} __attribute__((may_alias));

_Static_assert(sizeof(struct puc_facts) <= FACTS_DATA_SIZE, "the facts fit");

void puc_facts_give_role(struct puc_facts *facts, uint32_t function, unsigned role);

bool puc_facts_know_collector(const struct puc_facts *facts);

/* The first name that a function of the standard library is given stays. */
void puc_facts_give_name(struct puc_facts *facts, uint32_t function, const char *name);

/* A count from the facts, which may be corrupt. */
static inline uint32_t puc_bounded(uint32_t count, uint32_t most)
{
    return count < most ? count : most;
}
