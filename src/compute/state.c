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

void lope_state_add_bulk(lope_state *state, lope_bulk *bulk) {
    if (lope_make_room((void *)&state->bulks, &state->bulk_capacity, state->bulk_count + 1,
                       sizeof(lope_bulk *)))
        state->bulks[state->bulk_count++] = bulk;
    else
        state->out_of_memory = true;
}

void lope_state_release(lope_state *state) {
    free((void *)state->bulks);
    free(state->entries);
    *state = (lope_state){0};
}

static size_t entry_bytes(const lope_state_entry *entry) {
    return lope_shape_elements(entry->shape) * lope_dtype_size(entry->dtype);
}

// Where a line of a strided tensor, along its last axis, begins.
static size_t start_of_line(const lope_state_entry *entry, size_t line) {
    size_t start = 0;
    for (int axis = entry->shape.rank - 2; axis >= 0; axis--) {
        start += line % entry->shape.sizes[axis] * entry->strides[axis];
        line /= entry->shape.sizes[axis];
    }
    return start;
}

// Copies a strided tensor to `to`, or from `from`. The words between its elements are kept.
static lope_status move_strided(lope_device *device, const lope_state_entry *entry, float *to,
                                const float *from, lope_error *error) {
    int last = entry->shape.rank - 1;
    size_t columns = entry->shape.sizes[last], step = entry->strides[last];
    size_t lines = lope_shape_elements(entry->shape) / columns;
    size_t words = start_of_line(entry, lines - 1) + (columns - 1) * step + 1;
    float *span = malloc(words * sizeof *span);
    if (!span)
        return lope_out_of_memory(error);
    lope_status status = lope_device_read(device, entry->address, span, words, error);
    for (size_t line = 0; status == LOPE_OK && line < lines; line++) {
        float *element = span + start_of_line(entry, line);
        for (size_t column = 0; column < columns; column++) {
            if (from)
                element[column * step] = from[line * columns + column];
            else if (to)
                to[line * columns + column] = element[column * step];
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
