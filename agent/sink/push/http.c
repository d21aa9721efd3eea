#include "agent/sink/push/http.h"

#include "collapse/base/alloc.h"
#include "collapse/base/text.h"

#include <curl/curl.h>
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

enum {
    CONNECT_SECONDS = 10,
    REQUEST_SECONDS = 30,
    QUOTED_START = 100,
    QUOTED_END = 200,
};

#define CURL_FUNCTIONS(each)                                                                       \
    each(easy_init) each(easy_setopt) each(easy_perform) each(easy_getinfo) each(easy_cleanup)     \
        each(easy_strerror) each(slist_append) each(slist_free_all)

struct http {
#define DECLARE(name) __typeof__(curl_##name) *(name);
    CURL_FUNCTIONS(DECLARE)
    CURL *handle;
    struct curl_slist *headers[2]; /* by is_protobuf */
    char failure[CURL_ERROR_SIZE];
};

static const struct {
    const char *variable, *prefix;
} header_variables[] = {
    {"PYROSCOPE_AUTH_TOKEN", "Authorization: Bearer "},
    {"PYROSCOPE_TENANT_ID", "X-Scope-OrgID: "},
};

/* Of two for one option, the later wins. */
static const struct {
    const char *variable;
    CURLoption option;
} option_variables[] = {
    {"PYROSCOPE_BASIC_AUTH_USER", CURLOPT_USERNAME},
    {"PYROSCOPE_BASIC_AUTH_PASSWORD", CURLOPT_PASSWORD},
    {"SSL_CERT_FILE", CURLOPT_CAINFO},
    {"CURL_CA_BUNDLE", CURLOPT_CAINFO},
    {"PYROSCOPE_TLS_CERT_FILE", CURLOPT_SSLCERT},
    {"PYROSCOPE_TLS_KEY_FILE", CURLOPT_SSLKEY},
};

static bool load_library(struct http *http, struct error *error)
{
    void *library = dlopen("libcurl.so.4", RTLD_LAZY | RTLD_LOCAL);
    if (!library)
        library = dlopen("libcurl-gnutls.so.4", RTLD_LAZY | RTLD_LOCAL);
    bool found = library != NULL;
#define FIND(name) found = found && (http->name = dlsym(library, "curl_" #name)) != NULL;
    CURL_FUNCTIONS(FIND)
    if (!found)
        error_set(error, "--push needs libcurl.so.4 (Debian's libcurl4): %s", dlerror());
    return found;
}

static size_t keep_answer(const char *bytes, size_t size, size_t count, void *context)
{
    struct http_reply *reply = context;
    size_t used = strlen(reply->text), room = sizeof reply->text - 1 - used;
    memcpy(reply->text + used, bytes, size * count < room ? size * count : room);
    return size * count;
}

static int is_cancelled(void *cancel, curl_off_t to_get, curl_off_t got, curl_off_t to_send,
                        curl_off_t sent)
{
    (void)to_get, (void)got, (void)to_send, (void)sent;
    /* Relaxed: the flag guards no data. */
    return atomic_load_explicit((atomic_bool *)cancel, memory_order_relaxed);
}

static void add_header(struct http *http, const char *header)
{
    for (size_t i = 0; i < sizeof http->headers / sizeof(void *); i++)
        http->headers[i] = http->slist_append(http->headers[i], header);
}

static bool read_environment(struct http *http, struct error *error)
{
    for (size_t i = 0; i < sizeof option_variables / sizeof *option_variables; i++) {
        const char *value = getenv(option_variables[i].variable);
        if (value && *value)
            http->easy_setopt(http->handle, option_variables[i].option, value);
    }
    for (size_t i = 0; i < sizeof header_variables / sizeof *header_variables; i++) {
        const char *value = getenv(header_variables[i].variable);
        if (!value || !*value)
            continue;
        if (strpbrk(value, "\r\n"))
            return error_set(error, "%s holds a line break", header_variables[i].variable);
        char *header = alloc_format("%s%s", header_variables[i].prefix, value);
        add_header(http, header);
        free(header);
    }
    return true;
}

/* Redirects are not followed: they would take the profile somewhere the user did not name. */
static bool set_up(struct http *http, struct error *error)
{
    CURL *handle = http->handle = http->easy_init();
    if (!handle)
        return error_set(error, "--push: libcurl could not start");
    http->headers[false] = http->slist_append(NULL, "Content-Type: application/octet-stream");
    http->headers[true] = http->slist_append(NULL, "Content-Type: application/proto");
    http->headers[true] = http->slist_append(http->headers[true], "Connect-Protocol-Version: 1");
    add_header(http, "Expect:");
    http->easy_setopt(handle, CURLOPT_USERAGENT, "luasamp/" LUASAMP_VERSION);
    http->easy_setopt(handle, CURLOPT_NOSIGNAL, 1L);
    http->easy_setopt(handle, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_SECONDS);
    http->easy_setopt(handle, CURLOPT_TIMEOUT, (long)REQUEST_SECONDS);
    http->easy_setopt(handle, CURLOPT_ERRORBUFFER, http->failure);
    http->easy_setopt(handle, CURLOPT_WRITEFUNCTION, keep_answer);
    http->easy_setopt(handle, CURLOPT_XFERINFOFUNCTION, is_cancelled);
    http->easy_setopt(handle, CURLOPT_NOPROGRESS, 0L);
#if LIBCURL_VERSION_NUM >= 0x075700
    http->easy_setopt(handle, CURLOPT_QUICK_EXIT, 1L); /* do not wait out a hung name lookup */
#endif
    return read_environment(http, error);
}

struct http *http_new(struct error *error)
{
    struct http *http = alloc_zeroed(1, sizeof *http);
    if (load_library(http, error) && set_up(http, error))
        return http;
    http_free(http);
    return NULL;
}

void http_free(struct http *http)
{
    if (http && http->handle) {
        http->easy_cleanup(http->handle);
        http->slist_free_all(http->headers[false]);
        http->slist_free_all(http->headers[true]);
    }
    free(http);
}

/* Pyroscope puts a series' labels, which can be long, before its reason. */
static void describe_answer(struct http_reply *reply)
{
    size_t size = strlen(reply->text);
    while (size && strchr(" \r\n", reply->text[size - 1]))
        size--;
    char *quoted = size <= QUOTED_START + QUOTED_END
                       ? alloc_format("%.*s", (int)size, reply->text)
                       : alloc_format("%.*s ... %.*s", QUOTED_START, reply->text, QUOTED_END,
                                      reply->text + size - QUOTED_END);
    char *text = text_printable(quoted, strlen(quoted));
    free(quoted);
    error_set(&reply->cause, "HTTP %ld%s%s%s", reply->status, *text ? ": " : "", text,
              reply->status == 401 ? " (credentials come from PYROSCOPE_BASIC_AUTH_USER and "
                                     "_PASSWORD, PYROSCOPE_AUTH_TOKEN and PYROSCOPE_TENANT_ID)"
                                   : "");
    free(text);
}

void http_post(struct http *http, const struct http_request *request, const atomic_bool *cancel,
               struct http_reply *reply)
{
    *reply = (struct http_reply){0};
    http->failure[0] = '\0';
    http->easy_setopt(http->handle, CURLOPT_URL, request->url);
    http->easy_setopt(http->handle, CURLOPT_HTTPHEADER, http->headers[request->is_protobuf]);
    http->easy_setopt(http->handle, CURLOPT_WRITEDATA, reply);
    http->easy_setopt(http->handle, CURLOPT_POSTFIELDS, request->body.bytes);
    http->easy_setopt(http->handle, CURLOPT_POSTFIELDSIZE, (long)request->body.size);
    http->easy_setopt(http->handle, CURLOPT_XFERINFODATA, cancel);
    CURLcode code = http->easy_perform(http->handle);
    if (code != CURLE_OK) {
        /* libcurl's own account holds a time, which would make each warning a new one. */
        bool timed = code == CURLE_COULDNT_CONNECT || code == CURLE_OPERATION_TIMEDOUT;
        const char *cause = timed || !*http->failure ? http->easy_strerror(code) : http->failure;
        char *text = text_printable(cause, strlen(cause));
        error_set(&reply->cause, "%s", code == CURLE_ABORTED_BY_CALLBACK ? "no answer" : text);
        free(text);
        return;
    }
    http->easy_getinfo(http->handle, CURLINFO_RESPONSE_CODE, &reply->status);
#if LIBCURL_VERSION_NUM >= 0x074200
    curl_off_t retry_after = 0;
    http->easy_getinfo(http->handle, CURLINFO_RETRY_AFTER, &retry_after);
    reply->retry_after = retry_after;
#endif
    describe_answer(reply);
}
