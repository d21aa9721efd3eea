#include "agent/sink/push/ingest.h"

#include "collapse/base/alloc.h"
#include "collapse/base/text.h"
#include "collapse/write/protobuf.h"
#include "preload/wire/clock.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define WORD "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_."
#define SERVICE_CHARACTERS WORD "-/"
#define SERVICE_KEY "service_name"
#define HOST_KEY "hostname"
#define LEGACY_PATH "/ingest"
#define PUSH_API_PATH "/push.v1.PusherService/Push"

/* The fields of push.v1.PushRequest and of the messages in it. */
enum {
    REQUEST_SERIES = 1,
    SERIES_LABEL = 1,
    SERIES_SAMPLE = 2,
    PAIR_NAME = 1,
    PAIR_VALUE = 2,
    SAMPLE_PROFILE = 1,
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
    ingest->route =
        text_ends_with(trimmed + (host - url), LEGACY_PATH) ? INGEST_LEGACY : INGEST_PUSH_API;
    const char *path = ingest->route == INGEST_LEGACY           ? LEGACY_PATH
                       : text_ends_with(trimmed, PUSH_API_PATH) ? PUSH_API_PATH
                                                                : "";
    ingest->base = alloc_format("%.*s", size - (int)strlen(path), url);
    ingest->shown = alloc_format("%.*s%s", (int)(authority - url), url, trimmed + (host - url));
    free(trimmed);
    return true;
}

static struct label *find_label(const struct ingest *ingest, const char *key)
{
    for (size_t i = 0; i < ingest->label_count; i++)
        if (strcmp(ingest->labels[i].key, key) == 0)
            return &ingest->labels[i];
    return NULL;
}

/* Takes the key. */
static void set_label(struct ingest *ingest, char *key, const char *value)
{
    struct label *label = find_label(ingest, key);
    if (label) {
        free((char *)label->key);
        free((char *)label->value);
    } else {
        ingest->labels = alloc_grow(ingest->labels, &ingest->label_capacity,
                                    ingest->label_count + 1, sizeof *label);
        label = &ingest->labels[ingest->label_count++];
    }
    *label = (struct label){.key = key, .value = alloc_string(value)};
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
    if (!text_starts_with(label, SERVICE_KEY "=")) {
        set_label(ingest, alloc_format("%.*s", (int)key_size, label), value);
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
    /* The server takes profiles with equal labels and times for copies of one. */
    char host[sizeof HOST_KEY + HOST_NAME_MAX + 2] = HOST_KEY "=";
    if (gethostname(host + strlen(host), HOST_NAME_MAX + 1) == 0)
        add_label(ingest, host, &(struct error){""});
    for (size_t i = 0; i < label_count; i++)
        if (!add_label(ingest, labels[i], error))
            return false;
    return set_address(ingest, url, error);
}

void ingest_free(struct ingest *ingest)
{
    free(ingest->base);
    free(ingest->shown);
    free(ingest->service);
    for (size_t i = 0; i < ingest->label_count; i++) {
        free((char *)ingest->labels[i].key);
        free((char *)ingest->labels[i].value);
    }
    free(ingest->labels);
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

void ingest_name_service(struct ingest *ingest, const struct profile *profile)
{
    if (ingest->service)
        return;
    const char *program = profile_program(profile);
    ingest->service = alloc_string(*program ? program : "luasamp");
    for (char *at = ingest->service; *(at += strspn(at, SERVICE_CHARACTERS));)
        *at = '_';
}

/* The server lets a label of the series replace the samples' own. */
struct pprof_dialect ingest_dialect(const struct ingest *ingest, enum ingest_route route)
{
    return (struct pprof_dialect){.is_push_api = route == INGEST_PUSH_API,
                                  .taken = {.items = ingest->labels, .count = ingest->label_count}};
}

static char *legacy_url(const struct ingest *ingest, const struct profile_header *header)
{
    struct buffer name = {0};
    append_encoded(&name, ingest->service);
    append_encoded(&name, "{");
    for (size_t i = 0; i < ingest->label_count; i++) {
        char *pair =
            alloc_format("%s%s=%s", i ? "," : "", ingest->labels[i].key, ingest->labels[i].value);
        append_encoded(&name, pair);
        free(pair);
    }
    append_encoded(&name, "}");
    char *url = alloc_format("%s" LEGACY_PATH "?name=%s&from=%" PRIu64 "&until=%" PRIu64
                             "&format=pprof&spyName=luasamp",
                             ingest->base, name.bytes, header->start_ns / SECOND,
                             (header->start_ns + header->duration_ns + SECOND - 1) / SECOND);
    free(name.bytes);
    return url;
}

static void put_label(struct buffer *series, const char *key, const char *value)
{
    struct buffer pair = {0};
    protobuf_put_bytes(&pair, PAIR_NAME, key, strlen(key));
    protobuf_put_bytes(&pair, PAIR_VALUE, value, strlen(value));
    protobuf_put_message(series, SERIES_LABEL, &pair);
    free(pair.bytes);
}

/* With the labels that /ingest adds by itself, so that both routes feed one series. */
static struct buffer push_api_body(const struct ingest *ingest, const struct profile_mode *mode,
                                   const struct buffer *packed)
{
    struct buffer body = {0}, series = {0}, sample = {0};
    put_label(&series, "__name__", mode->push_api.series);
    put_label(&series, "__delta__", "false");
    put_label(&series, SERVICE_KEY, ingest->service);
    if (!find_label(ingest, "pyroscope_spy"))
        put_label(&series, "pyroscope_spy", "luasamp");
    for (size_t i = 0; i < ingest->label_count; i++)
        put_label(&series, ingest->labels[i].key, ingest->labels[i].value);
    protobuf_put_bytes(&sample, SAMPLE_PROFILE, packed->bytes, packed->size);
    protobuf_put_message(&series, SERIES_SAMPLE, &sample);
    protobuf_put_message(&body, REQUEST_SERIES, &series);
    free(sample.bytes);
    free(series.bytes);
    return body;
}

struct http_request ingest_request(const struct ingest *ingest, enum ingest_route route,
                                   const struct profile_header *header, const struct buffer *packed)
{
    if (route == INGEST_PUSH_API)
        return (struct http_request){alloc_format("%s" PUSH_API_PATH, ingest->base), true,
                                     push_api_body(ingest, header->mode, packed)};
    struct http_request request = {.url = legacy_url(ingest, header)};
    buffer_append(&request.body, packed->bytes, packed->size);
    return request;
}
