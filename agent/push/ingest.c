#include "agent/push/ingest.h"

#include "collapse/base/alloc.h"
#include "collapse/base/text.h"
#include "collapse/model/copy.h"
#include "collapse/write/pprof.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define WORD "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_."
#define SERVICE_CHARACTERS WORD "-/"
#define SERVICE_KEY "service_name="
#define HOST_KEY "hostname="

enum {
    MAX_STACKS = 16000,
    MAX_UNPACKED = 4 << 20,
    MILLISECOND = 1000000,
    SECOND = 1000000000,
};

static bool set_address(struct ingest *ingest, const char *url, struct error *error)
{
    if (!text_starts_with(url, "http://") && !text_starts_with(url, "https://"))
        return error_set(error, "--push takes a URL such as http://localhost:4040");
    const char *authority = strstr(url, "://") + strlen("://");
    const char *sign = strrchr(authority, '@'), *host = sign ? sign + 1 : authority;
    if (!*host || *host == '/' || strpbrk(url, "?# \t\r\n"))
        return error_set(error, "--push takes a URL with a host, and no query or space");
    int size = (int)strlen(url);
    while (url[size - 1] == '/')
        size--;
    char *trimmed = alloc_format("%.*s", size, url);
    ingest->base =
        alloc_format("%s%s", trimmed, text_ends_with(trimmed, "/ingest") ? "" : "/ingest");
    ingest->shown = alloc_format("%.*s%s", (int)(authority - url), url, trimmed + (host - url));
    free(trimmed);
    return true;
}

static bool add_label(struct ingest *ingest, const char *label, struct error *error)
{
    size_t key_size = strspn(label, WORD);
    if (!key_size || label[key_size] != '=' || strchr("0123456789.", label[0]) ||
        text_starts_with(label, "__"))
        return error_set(error, "--label %s: expected KEY=VALUE, with a key like env or app.zone",
                         label);
    const char *value = label + key_size + 1;
    char *printable = text_printable(value, strlen(value));
    bool is_valid = *value && !strpbrk(value, ",{}") && strcmp(printable, value) == 0;
    free(printable);
    if (!is_valid)
        return error_set(error, "--label %.*s: the value must be UTF-8 text without , { or }",
                         (int)key_size, label);
    if (!text_starts_with(label, SERVICE_KEY)) {
        buffer_append_text(&ingest->labels, ingest->labels.size ? "," : "");
        buffer_append_text(&ingest->labels, label);
        return true;
    }
    if (value[strspn(value, SERVICE_CHARACTERS)])
        return error_set(error, "--label %s: a service name has letters, digits and _ . - /",
                         label);
    free(ingest->service);
    ingest->service = alloc_string(value);
    return true;
}

bool ingest_init(struct ingest *ingest, const char *url, const char *const *labels,
                 size_t label_count, struct error *error)
{
    *ingest = (struct ingest){0};
    buffer_append_text(&ingest->labels, "");
    bool has_host = false;
    for (size_t i = 0; i < label_count; i++) {
        if (!add_label(ingest, labels[i], error))
            return false;
        has_host |= text_starts_with(labels[i], HOST_KEY);
    }
    /* The server takes profiles with equal labels and times for copies of one. */
    char host[sizeof HOST_KEY + HOST_NAME_MAX + 1] = HOST_KEY;
    if (!has_host && gethostname(host + strlen(HOST_KEY), HOST_NAME_MAX + 1) == 0)
        add_label(ingest, host, &(struct error){""});
    return set_address(ingest, url, error);
}

void ingest_free(struct ingest *ingest)
{
    free(ingest->base);
    free(ingest->shown);
    free(ingest->service);
    free(ingest->labels.bytes);
}

static void append_encoded(struct buffer *out, const char *text)
{
    for (; *text; text++) {
        char piece[sizeof "%ff"] = {*text};
        if (!strchr(WORD "-", *text))
            snprintf(piece, sizeof piece, "%%%02X", (unsigned char)*text);
        buffer_append_text(out, piece);
    }
}

/* The first profile settles the name, so that a series does not move between programs. */
static void choose_service(struct ingest *ingest, const struct profile *profile)
{
    const char *program = profile_program(profile);
    ingest->service = alloc_string(*program ? program : "luasamp");
    for (char *at = ingest->service; *(at += strspn(at, SERVICE_CHARACTERS));)
        *at = '_';
}

static char *address_for(const struct ingest *ingest, const struct profile_header *header)
{
    struct buffer name = {0};
    char *plain = alloc_format("%s{%s}", ingest->service, ingest->labels.bytes);
    append_encoded(&name, plain);
    char *url =
        alloc_format("%s?name=%s&from=%" PRIu64 "&until=%" PRIu64 "&format=pprof&spyName=luasamp",
                     ingest->base, name.bytes, header->start_ns / SECOND,
                     (header->start_ns + header->duration_ns + SECOND - 1) / SECOND);
    free(plain);
    free(name.bytes);
    return url;
}

struct range {
    uint32_t next, first, end;
};

static void keep_range(struct profile_stack *stack, void *context)
{
    struct range *range = context;
    if (range->next < range->first || range->next >= range->end)
        stack->weight = 0;
    range->next++;
}

/* Each value of a label is a series on the server, and ids keep changing. */
static void drop_ids(struct profile_stack *stack, void *unused)
{
    (void)unused;
    stack->labels.pid = stack->labels.tid = 0;
    stack->labels.activity = PROFILE_ACTIVITY_UNKNOWN;
}

/* Parts are a millisecond apart, or the server would keep only one of them. */
static void add_bodies(struct ingest_parcel *parcel, const struct profile *profile)
{
    uint32_t count = profile_stack_count(profile), step = MAX_STACKS;
    for (uint32_t first = 0; first < count;) {
        struct profile *part =
            copy_profile(profile, keep_range, &(struct range){0, first, first + step});
        profile_header(part)->start_ns += parcel->count * MILLISECOND;
        struct buffer plain = pprof_encode(part);
        profile_free(part);
        if (plain.size > MAX_UNPACKED && step > 1) {
            free(plain.bytes);
            step /= 2;
            continue;
        }
        parcel->bodies =
            alloc_grow(parcel->bodies, &parcel->capacity, parcel->count + 1, sizeof plain);
        parcel->bodies[parcel->count] = pprof_pack(plain);
        parcel->size += parcel->bodies[parcel->count++].size;
        first += step;
    }
}

struct ingest_parcel ingest_parcel(struct ingest *ingest, const struct profile *profile)
{
    if (!ingest->service)
        choose_service(ingest, profile);
    struct ingest_parcel parcel = {.url = address_for(ingest, profile_header(profile))};
    struct profile *anonymous = copy_profile(profile, drop_ids, NULL);
    add_bodies(&parcel, anonymous);
    profile_free(anonymous);
    return parcel;
}

void ingest_parcel_free(struct ingest_parcel *parcel)
{
    for (size_t i = 0; i < parcel->count; i++)
        free(parcel->bodies[i].bytes);
    free(parcel->bodies);
    free(parcel->url);
}
