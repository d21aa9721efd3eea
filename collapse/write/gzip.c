#include "collapse/write/gzip.h"

#include "collapse/base/alloc.h"

#include <stdint.h>
#include <stdlib.h>

enum {
    GZIP_WINDOW = MAX_WBITS + 16,
    GZIP_MEMORY_LEVEL = 8,
};

static void *zlib_allocate(void *unused, unsigned count, unsigned size)
{
    (void)unused;
    return alloc_zeroed(count, size);
}

struct buffer gzip_pack(struct buffer plain, const size_t *ends, gz_header *header)
{
    unsigned char chunk[1 << 14];
    struct buffer packed = {0};
    z_stream stream = {.zalloc = zlib_allocate, .next_in = (unsigned char *)plain.bytes};
    int status = deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW,
                              GZIP_MEMORY_LEVEL, Z_DEFAULT_STRATEGY);
    deflateSetHeader(&stream, header);
    while (status == Z_OK || status == Z_BUF_ERROR) {
        size_t left = *ends - stream.total_in;
        stream.avail_in = (unsigned)(left < INT32_MAX ? left : INT32_MAX);
        stream.next_out = chunk;
        stream.avail_out = sizeof chunk;
        int flush = stream.avail_in < left ? Z_NO_FLUSH : *ends < plain.size ? Z_BLOCK : Z_FINISH;
        status = deflate(&stream, flush);
        buffer_append(&packed, chunk, sizeof chunk - stream.avail_out);
        ends += flush == Z_BLOCK && stream.avail_out;
    }
    deflateEnd(&stream);
    free(plain.bytes);
    return packed;
}
