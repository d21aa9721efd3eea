/* POST requests through libcurl, which is loaded on demand: linking it would add its many libraries
 * to every start of luasamp. One thread at a time may use a client. */
#pragma once

#include "collapse/base/buffer.h"
#include "collapse/base/error.h"

#include <stdatomic.h>

struct http;

struct http_request {
    char *url;
    bool is_protobuf; /* a Connect call; else plain bytes */
    struct buffer body;
};

struct http_reply {
    long status;        /* 0 if the server gave none */
    long retry_after;   /* in seconds; 0 if not given */
    char text[4096];    /* the start of the answer, raw */
    struct error cause; /* what to tell the user, unless the status is a success */
};

/* Takes credentials and TLS settings from the environment. NULL on failure. */
struct http *http_new(struct error *error);
void http_free(struct http *http);

/* Gives up within a second of another thread's setting `cancel`. */
void http_post(struct http *http, const struct http_request *request, const atomic_bool *cancel,
               struct http_reply *reply);
