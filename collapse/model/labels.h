/* Labels: the keys and values that say where a sample was taken, and what --by and --where make of
 * them. Any text may be a key. */
#pragma once

#include "collapse/base/error.h"

#include <stddef.h>

#define LABEL_PID "pid"
#define LABEL_TID "tid"
#define LABEL_THREAD "thread"     /* its name */
#define LABEL_SERVICE "service"   /* skynet's */
#define LABEL_HANDLE "handle"     /* of that service, such as ":0000000a" */
#define LABEL_ACTIVITY "activity" /* see activity.h */

/* Those keys, in the order of their root frames, and a NULL. */
extern const char *const labels_own_keys[];

#define LABEL_URI "uri" /* the path of nginx's request. A script may set it too */

/* luasamp's own keys, then that one, and a NULL: for help and completions. */
extern const char *const labels_known_keys[];

struct label {
    const char *key;
    const char *value; /* NULL or "" is the same as no such label */
    const char *unit;  /* NULL for text. Otherwise the value is a number, and this may be "" */
};

/* A set, in any order. It owns nothing; a profile interns the sets that it is given. */
struct labels {
    const struct label *items;
    size_t count;
};

/* "" if there is no such label. */
const char *labels_value(struct labels labels, const char *key);

#define LABELS_OTHER_RANK ((size_t)-1)

/* Orders keys as their root frames are: luasamp's own, and then all others. */
size_t labels_rank(const char *key);

enum {
    LABELS_MAX_CHOSEN = 16,
    LABELS_KEY_SIZE = 128,
    LABELS_FRAME_SIZE = 1024,
};

/* The keys of --by, in the order of their frames. Zeroed, it has none. */
struct labels_by {
    char keys[LABELS_MAX_CHOSEN][LABELS_KEY_SIZE];
    size_t count;
};

/* Adds the keys of a list with commas, each once. */
bool labels_by_add(struct labels_by *by, const char *list, struct error *error);

/* The root frame that shows the key: `[KEY VALUE]`, or `[thread TID NAME]`. False if the set has
 * nothing to show. */
bool labels_frame(struct labels labels, const char *key, char text[LABELS_FRAME_SIZE]);

/* Whether a frame's name begins as that of the key's root frame does. */
bool labels_frame_shows(const char *name, const char *key);

/* The conditions of --where. Zeroed, it has none. */
struct labels_where {
    struct {
        char key[LABELS_KEY_SIZE];
        const char *value;
    } conditions[LABELS_MAX_CHOSEN];
    size_t count;
};

/* Adds KEY=VALUE, which must outlive `where`. `KEY=` asks for samples without that label. */
bool labels_where_add(struct labels_where *where, const char *condition, struct error *error);

/* Whether every condition holds. */
bool labels_satisfy(struct labels labels, const struct labels_where *where);
