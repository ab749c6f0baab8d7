#include "store/buffer.h"

#include <stdlib.h>
#include <string.h>

char *lope_buffer_grow(lope_buffer *buffer, size_t size) {
    if (buffer->failed)
        return NULL;
    if (!buffer->data || size > buffer->capacity - buffer->size) {
        size_t capacity = 2 * buffer->capacity + size + 256;
        char *data = size < SIZE_MAX / 4 ? realloc(buffer->data, capacity) : NULL;
        if (!data) {
            buffer->failed = true;
            return NULL;
        }
        buffer->data = data;
        buffer->capacity = capacity;
    }
    buffer->size += size;
    return buffer->data + buffer->size - size;
}

void lope_buffer_add(lope_buffer *buffer, const void *data, size_t size) {
    char *room = size > 0 ? lope_buffer_grow(buffer, size) : NULL;
    if (room)
        memcpy(room, data, size);
}

void lope_buffer_add_byte(lope_buffer *buffer, int byte) {
    unsigned char value = (unsigned char)byte;
    lope_buffer_add(buffer, &value, 1);
}

void lope_buffer_add_text(lope_buffer *buffer, const char *text) {
    lope_buffer_add(buffer, text, strlen(text));
}

lope_status lope_buffer_flush(lope_buffer *buffer, lope_file *file, lope_error *error) {
    size_t size = buffer->size;
    buffer->size = 0;
    if (buffer->failed)
        return lope_out_of_memory(error);
    return lope_file_append(file, buffer->data, size, error);
}

void lope_buffer_release(lope_buffer *buffer) {
    free(buffer->data);
    *buffer = (lope_buffer){0};
}
