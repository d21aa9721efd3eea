/* Packing bytes in memory as a gzip file. */
#pragma once

#include "collapse/base/buffer.h"

#include <zlib.h>

/* Each section, up to one of the `ends`, gets codes of its own. The last end is that of the bytes,
 * which it frees. `header` may be NULL. */
struct buffer gzip_pack(struct buffer plain, const size_t *ends, gz_header *header);
