/* pprof in memory, for callers that do not write it to a file. */
#pragma once

#include "collapse/base/buffer.h"
#include "collapse/model/profile.h"

/* What a receiver may want named its own way. Zeroed, it is that of luasamp's files. */
struct pprof_dialect {
    bool is_push_api;    /* the types are those of profile_mode.push_api */
    struct labels taken; /* a sample's label with one of these keys is written as sample_KEY */
};

/* The profile, which has no fractions, as a protocol buffer. The caller frees the bytes. */
struct buffer pprof_encode(const struct profile *profile, const struct pprof_dialect *dialect);

/* The same bytes gzipped; frees the plain ones. */
struct buffer pprof_pack(struct buffer plain);
