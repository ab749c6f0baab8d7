#include "compute/state.h"

#include "base/memory.h"

#include <stdlib.h>

void lope_state_add(lope_state *state, lope_state_entry entry, const char *name_format, ...) {
    va_list arguments;
    va_start(arguments, name_format);
    lope_format_list(entry.name, sizeof entry.name, name_format, arguments);
    va_end(arguments);
    if (lope_make_room(&state->entries, &state->capacity, state->count + 1, sizeof entry))
        state->entries[state->count++] = entry;
    else
        state->out_of_memory = true;
}

void lope_state_release(lope_state *state) {
    free(state->entries);
    *state = (lope_state){0};
}

static size_t entry_bytes(const lope_state_entry *entry) {
    return lope_shape_elements(entry->shape) * lope_dtype_size(entry->dtype);
}

// The words from a strided matrix's first element to its last.
static size_t span_of(const lope_state_entry *entry) {
    const size_t *sizes = entry->shape.sizes;
    return (sizes[0] - 1) * entry->strides[0] + (sizes[1] - 1) * entry->strides[1] + 1;
}

// Copies a strided matrix to `to`, or from `from`. The words between its elements are kept.
static lope_status move_strided(lope_device *device, const lope_state_entry *entry, float *to,
                                const float *from, lope_error *error) {
    size_t words = span_of(entry), columns = entry->shape.sizes[1];
    float *span = malloc(words * sizeof *span);
    if (!span)
        return lope_out_of_memory(error);
    lope_status status = lope_device_read(device, entry->address, span, words, error);
    for (size_t row = 0; status == LOPE_OK && row < entry->shape.sizes[0]; row++) {
        for (size_t column = 0; column < columns; column++) {
            float *element = &span[row * entry->strides[0] + column * entry->strides[1]];
            if (from)
                *element = from[row * columns + column];
            else if (to)
                to[row * columns + column] = *element;
        }
    }
    if (status == LOPE_OK && from)
        status = lope_device_write(device, entry->address, span, words, error);
    free(span);
    return status;
}

lope_status lope_state_read(lope_device *device, const lope_state_entry *entry, void *to,
                            lope_error *error) {
    if (entry->host) {
        memcpy(to, entry->host, entry_bytes(entry));
        return LOPE_OK;
    }
    if (entry->strides[0])
        return move_strided(device, entry, to, NULL, error);
    return lope_device_read(device, entry->address, to, entry_bytes(entry) / sizeof(word), error);
}

lope_status lope_state_write(lope_device *device, const lope_state_entry *entry, const void *from,
                             lope_error *error) {
    if (entry->changed)
        *entry->changed = true;
    if (entry->host) {
        memcpy(entry->host, from, entry_bytes(entry));
        return LOPE_OK;
    }
    if (entry->strides[0])
        return move_strided(device, entry, NULL, from, error);
    return lope_device_write(device, entry->address, from, entry_bytes(entry) / sizeof(word),
                             error);
}
