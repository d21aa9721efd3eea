#include "preload/walk/labels.h"

#include "preload/walk/hash.h"
#include "preload/walk/names.h"
#include "preload/walk/nginx.h"
#include "preload/walk/walker.h"

#include <string.h>

#define SPELLED(number) #number
#define SPELL(number) SPELLED(number)

_Static_assert(sizeof(struct label_texts) <= sizeof((struct walk *)0)->scratch, "it is made there");

/* Copies it with a NUL, and gives the place after that; or NULL. One that is too long, or has a NUL
 * inside, is left empty. */
static char *copy_text(struct walk *walk, char *out, struct label_text text, size_t longest,
                       bool has_end)
{
    size_t size = text.size <= longest ? text.size : 0;
    out[size] = '\0';
    if (size && (!memory_read(walk->memory, text.address, out, size + has_end) || out[size]))
        return NULL;
    size = memchr(out, '\0', size) ? 0 : size;
    out[size] = '\0';
    return out + size + 1;
}

static void keep_up_to(struct label_texts *texts, const char *end)
{
    if (end) {
        texts->size = (uint32_t)(end - texts->bytes);
        texts->count++;
    }
}

void labels_add(struct walk *walk, struct label_texts *texts, struct label_text key,
                struct label_text value)
{
    if (!key.address || !value.address || !value.size)
        return;
    if (texts->count == LABELS_MOST_SET) {
        names_warn(walk, "a script has set more than " SPELL(
                             LABELS_MOST_SET) " labels at once, so some are left out");
        return;
    }
    char *start = texts->bytes + texts->size;
    char *end = copy_text(walk, start, key, LABELS_LONGEST_KEY, true);
    if (end && !*start)
        names_warn(walk, "a script's label is left out, since its key is not a text of 1 to " SPELL(
                             LABELS_LONGEST_KEY) " bytes");
    else if (end)
        keep_up_to(texts, copy_text(walk, end, value, LABELS_LONGEST_VALUE, true));
}

static void add_path(struct walk *walk, struct label_texts *texts)
{
    struct label_text path;
    char *start = texts->bytes + texts->size;
    *start = '\0';
    if (nginx_find_path(walk, texts->request, &path))
        keep_up_to(texts, copy_text(walk, start + 1, path, LABELS_LONGEST_VALUE, false));
}

void walk_labels(struct walk *walk)
{
    struct label_texts *texts = (struct label_texts *)walk->scratch;
    if (!walk->runtime_count && !walk->settings->uri)
        return;
    texts->request = texts->count = texts->size = 0;
    /* Two runtimes of one release would both read the same coroutine. */
    for (unsigned i = 0; i < walk->runtime_count && !texts->count; i++)
        if (walk->runtimes[i].walker->read_labels)
            walk->runtimes[i].walker->read_labels(walk, &walk->runtimes[i], texts);
    if (walk->settings->uri)
        add_path(walk, texts);
    uint64_t key = texts->size ? hash_bytes(WIRE_LABEL_TEXTS, texts->bytes, texts->size) | 1 : 0;
    walk->labels.of[WIRE_LABEL_TEXTS] = key;
    if (key)
        names_define(walk, &(struct name){.key = key,
                                          .flags = DEFINITION_LABELS,
                                          .file = texts->bytes,
                                          .file_size = texts->size});
}
