// The fields of a Protocol Buffers message, added to a buffer.
#ifndef LOPE_EXPORT_PROTOBUF_H
#define LOPE_EXPORT_PROTOBUF_H

#include "store/buffer.h"

void lope_proto_integer(lope_buffer *message, int field, int64_t value);
void lope_proto_bytes(lope_buffer *message, int field, const void *data, size_t size);
void lope_proto_text(lope_buffer *message, int field, const char *text);

// Releases `inner`.
void lope_proto_message(lope_buffer *message, int field, lope_buffer *inner);

#endif
