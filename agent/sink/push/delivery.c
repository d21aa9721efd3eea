#include "agent/sink/push/delivery.h"

#include <stdlib.h>
#include <string.h>

/* A server without the route may show its home page for it. */
static bool is_taken(const struct delivery *delivery, const struct http_reply *reply)
{
    return reply->status / 100 == 2 && (delivery->route == INGEST_LEGACY || reply->text[0] != '<');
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

static bool may_pass_later(const struct delivery *delivery, const struct http_reply *reply)
{
    long status = reply->status;
    if (status == 422 && delivery->route == INGEST_LEGACY)
        return !strstr(reply->text, "invalid_argument");
    /* Where the same request has passed before, a gateway has lost sight of what is behind it. */
    if (status == 401 || is_shut_out(reply))
        return delivery->is_proven;
    return !status || status == 408 || status == 409 || status == 429 || status >= 499;
}

static enum delivery_outcome judge_failure(struct delivery *delivery, struct period *period,
                                           const struct part *part, const struct http_reply *reply)
{
    if (!delivery->is_proven && is_shut_out(reply)) {
        bool has_other = delivery->route != INGEST_LEGACY;
        delivery->route = has_other ? INGEST_LEGACY : delivery->ingest->route;
        if (has_other)
            return DELIVERY_ADAPTED;
    }
    if (may_be_too_large(reply, period->failures) && parts_shrink(&period->progress, part))
        return DELIVERY_ADAPTED;
    if (!may_pass_later(delivery, reply))
        return DELIVERY_REFUSED;
    period->failures++;
    if (reply->status == 429 && period->failures > 1)
        period->progress.most_bytes = 0; /* it was not the size */
    return DELIVERY_FAILED;
}

void delivery_try(struct delivery *delivery, struct period *period, const struct profile *profile,
                  const atomic_bool *cancel, struct delivery_result *result)
{
    struct pprof_dialect dialect = ingest_dialect(delivery->ingest, delivery->route);
    struct part part = parts_next(profile, &period->progress, &dialect);
    struct http_request request =
        ingest_request(delivery->ingest, delivery->route, profile_header(profile), &part.packed);
    http_post(delivery->http, &request, cancel, &result->reply);
    result->plain_size = part.plain_size;
    if (is_taken(delivery, &result->reply)) {
        delivery->is_proven = true;
        period->failures = 0;
        period->progress.parts++;
        period->progress.stacks += part.stacks;
        result->outcome = period->progress.stacks == profile_stack_count(profile)
                              ? DELIVERY_SENT_ALL
                              : DELIVERY_SENT_PART;
    } else {
        result->outcome = judge_failure(delivery, period, &part, &result->reply);
    }
    free(request.url);
    free(request.body.bytes);
    free(part.packed.bytes);
}
