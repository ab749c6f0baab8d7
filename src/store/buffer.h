// Bytes that grow. Running out of memory is remembered, so it is checked once, at the end.
#ifndef LOPE_STORE_BUFFER_H
#define LOPE_STORE_BUFFER_H

#include "base/files.h"

// Starts as {0}. Lower `size` to reuse it.
typedef struct lope_buffer {
    char *data;
    size_t size, capacity;
    bool failed;
} lope_buffer;

// Adds `size` bytes for the caller to fill, or gives NULL.
char *lope_buffer_grow(lope_buffer *buffer, size_t size);

void lope_buffer_add(lope_buffer *buffer, const void *data, size_t size);
void lope_buffer_add_byte(lope_buffer *buffer, int byte);
void lope_buffer_add_text(lope_buffer *buffer, const char *text);

// Appends the bytes to `file` in one write, and empties the buffer.
lope_status lope_buffer_flush(lope_buffer *buffer, lope_file *file, lope_error *error);

void lope_buffer_release(lope_buffer *buffer);

#endif
