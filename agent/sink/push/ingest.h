/* How a Pyroscope server is addressed: its two ways in, and the labels of a series. */
#pragma once

#include "agent/sink/push/http.h"
#include "collapse/write/pprof.h"

enum ingest_route {
    INGEST_PUSH_API,
    /* POST /ingest, which older servers and some proxies have alone. It answers 422 for a refusal
     * and for an outage alike, and cannot file off-CPU time as such. */
    INGEST_LEGACY,
};

struct ingest {
    char *base;              /* the address without a route */
    char *shown;             /* the address as given, without credentials */
    enum ingest_route route; /* the one to try first */
    char *service;           /* from the label service_name; NULL until the first profile */
    struct label *labels;    /* it owns their text */
    size_t label_count, label_capacity;
};

/* Each label is KEY=VALUE; of two with one key, the later counts. Free it whether or not this
 * succeeds. */
bool ingest_init(struct ingest *ingest, const char *url, const char *const *labels,
                 size_t label_count, struct error *error);
void ingest_free(struct ingest *ingest);

/* The first profile settles the service's name, so that a series does not move between programs. */
void ingest_name_service(struct ingest *ingest, const struct profile *profile);

/* The names under which that route takes a profile. */
struct pprof_dialect ingest_dialect(const struct ingest *ingest, enum ingest_route route);

/* The request for a gzipped profile with that header. The caller frees its URL and its body. */
struct http_request ingest_request(const struct ingest *ingest, enum ingest_route route,
                                   const struct profile_header *header,
                                   const struct buffer *packed);
