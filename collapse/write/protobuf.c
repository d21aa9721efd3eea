#include "collapse/write/protobuf.h"

#include "collapse/model/pprof.h"

void protobuf_put_varint(struct buffer *out, uint64_t value)
{
    unsigned char bytes[10];
    size_t size = 0;
    for (; value >= 0x80; value >>= 7)
        bytes[size++] = (unsigned char)(value | 0x80);
    bytes[size++] = (unsigned char)value;
    buffer_append(out, bytes, size);
}

void protobuf_put_number(struct buffer *out, unsigned field, uint64_t value)
{
    if (!value)
        return;
    protobuf_put_varint(out, field << 3 | PPROF_VARINT);
    protobuf_put_varint(out, value);
}

void protobuf_put_bytes(struct buffer *out, unsigned field, const void *bytes, size_t size)
{
    protobuf_put_varint(out, field << 3 | PPROF_BYTES);
    protobuf_put_varint(out, size);
    buffer_append(out, bytes, size);
}

void protobuf_put_message(struct buffer *out, unsigned field, struct buffer *message)
{
    protobuf_put_bytes(out, field, message->bytes, message->size);
    message->size = 0;
}
