#include "agent/sink/push/courier.h"

#include <stdlib.h>
#include <string.h>

/* A server without the route may show its home page for it. */
static bool is_taken(const struct courier *courier, const struct http_reply *reply)
{
    return reply->status / 100 == 2 && (courier->route == INGEST_LEGACY || reply->text[0] != '<');
}

static bool is_shut_out(const struct http_reply *reply)
{
    long status = reply->status;
    return status / 100 == 2 || status == 403 || status == 404 || status == 405 || status == 415 ||
           status == 501;
}

/* A server's limits may be below the defaults. Its 429 is the same for a part that is larger than
 * its burst, and so can never pass, as for one that comes too soon. */
static bool may_be_too_large(const struct http_reply *reply, unsigned failures)
{
    return reply->status == 413 || (reply->status == 429 && failures) ||
           strstr(reply->text, "exceeds limit") || strstr(reply->text, "exceeds the size limit") ||
           strstr(reply->text, "exceeds the samples count limit");
}

static bool may_pass_later(const struct courier *courier, const struct http_reply *reply)
{
    long status = reply->status;
    if (status == 422 && courier->route == INGEST_LEGACY)
        return !strstr(reply->text, "invalid_argument");
    /* Where the same request has passed before, a gateway has lost sight of what is behind it. */
    if (status == 401 || is_shut_out(reply))
        return courier->is_proven;
    return !status || status == 408 || status == 409 || status == 429 || status >= 499;
}

static enum courier_outcome judge_failure(struct courier *courier, struct period *period,
                                          const struct part *part, const struct http_reply *reply)
{
    if (!courier->is_proven && is_shut_out(reply)) {
        bool has_other = courier->route != INGEST_LEGACY;
        courier->route = has_other ? INGEST_LEGACY : courier->ingest->route;
        if (has_other)
            return COURIER_ADAPTED;
    }
    if (may_be_too_large(reply, period->failures) && parts_shrink(&period->progress, part))
        return COURIER_ADAPTED;
    if (!may_pass_later(courier, reply))
        return COURIER_REFUSED;
    period->failures++;
    if (reply->status == 429 && period->failures > 1)
        period->progress.most_bytes = 0; /* it was not the size */
    return COURIER_FAILED;
}

void courier_try(struct courier *courier, struct period *period, const struct profile *profile,
                 const atomic_bool *cancel, struct courier_result *result)
{
    struct pprof_dialect dialect = ingest_dialect(courier->ingest, courier->route);
    struct part part = parts_next(profile, &period->progress, &dialect);
    struct http_request request =
        ingest_request(courier->ingest, courier->route, profile_header(profile), &part.packed);
    http_post(courier->http, &request, cancel, &result->reply);
    result->plain_size = part.plain_size;
    if (is_taken(courier, &result->reply)) {
        courier->is_proven = true;
        period->failures = 0;
        period->progress.parts++;
        period->progress.stacks += part.stacks;
        result->outcome = period->progress.stacks == profile_stack_count(profile)
                              ? COURIER_SENT_ALL
                              : COURIER_SENT_PART;
    } else {
        result->outcome = judge_failure(courier, period, &part, &result->reply);
    }
    free(request.url);
    free(request.body.bytes);
    free(part.packed.bytes);
}
