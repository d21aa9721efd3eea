/* Appending the fields of a protocol buffer. */
#pragma once

#include "collapse/base/buffer.h"

#include <stdint.h>

void protobuf_put_varint(struct buffer *out, uint64_t value);

/* Leaves out a 0, which is every field's default. */
void protobuf_put_number(struct buffer *out, unsigned field, uint64_t value);

void protobuf_put_bytes(struct buffer *out, unsigned field, const void *bytes, size_t size);

/* Empties `message` for its next use. */
void protobuf_put_message(struct buffer *out, unsigned field, struct buffer *message);
