#include "export/protobuf.h"

#include <string.h>

// Wire types.
enum {
    VARINT = 0,
    WITH_LENGTH = 2
};

static void add_number(lope_buffer *message, uint64_t number) {
    do {
        lope_buffer_add_byte(message, (int)(number & 0x7F) | (number > 0x7F ? 0x80 : 0));
    } while (number >>= 7);
}

void lope_proto_integer(lope_buffer *message, int field, int64_t value) {
    add_number(message, (uint64_t)field << 3 | VARINT);
    add_number(message, (uint64_t)value);
}

void lope_proto_bytes(lope_buffer *message, int field, const void *data, size_t size) {
    add_number(message, (uint64_t)field << 3 | WITH_LENGTH);
    add_number(message, size);
    if (size > 0)
        lope_buffer_add(message, data, size);
}

void lope_proto_text(lope_buffer *message, int field, const char *text) {
    lope_proto_bytes(message, field, text, strlen(text));
}

void lope_proto_message(lope_buffer *message, int field, lope_buffer *inner) {
    message->failed |= inner->failed;
    lope_proto_bytes(message, field, inner->data, inner->size);
    lope_buffer_release(inner);
}
