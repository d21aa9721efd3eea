/* pprof in memory, for callers that do not write it to a file. */
#pragma once

#include "collapse/base/buffer.h"
#include "collapse/model/profile.h"

/* What a receiver may want named its own way. */
struct pprof_dialect {
    const char *offcpu_type;              /* OLD */
    bool offcpu_has_period;               /* OLD */
    const char *thread_key, *service_key; /* OLD */
    bool is_push_api;                     /* the types are those of profile_mode.push_api */
    struct labels taken; /* a sample's label with one of these keys is written as sample_KEY */
};

/* That of luasamp's files. */
extern const struct pprof_dialect pprof_own_dialect;

/* The profile, which has no fractions, as a protocol buffer. The caller frees the bytes. */
struct buffer pprof_encode(const struct profile *profile, const struct pprof_dialect *dialect);

/* The same bytes gzipped; frees the plain ones. */
struct buffer pprof_pack(struct buffer plain);
