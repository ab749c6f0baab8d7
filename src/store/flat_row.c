#include "store/flat_row.h"

typedef struct cell {
    size_t name; // an offset into `names`
    const json_t *value;
} cell;

static void add_members(lope_flat_row *flat, const json_t *object) {
    size_t prefix_size = flat->prefix.size;
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach((json_t *)object, key, value) {
        lope_buffer_add_text(&flat->prefix, key);
        if (json_is_object(value)) {
            lope_buffer_add_byte(&flat->prefix, '/');
            add_members(flat, value);
        } else {
            cell added = {flat->names.size, value};
            lope_buffer_add(&flat->names, flat->prefix.data, flat->prefix.size);
            lope_buffer_add_byte(&flat->names, '\0');
            lope_buffer_add(&flat->cells, &added, sizeof added);
        }
        flat->prefix.size = prefix_size;
    }
}

lope_status lope_flatten_row(lope_flat_row *flat, const json_t *row, lope_error *error) {
    flat->cells.size = flat->names.size = 0;
    add_members(flat, row);
    flat->count = flat->cells.size / sizeof(cell);
    if (flat->cells.failed || flat->names.failed || flat->prefix.failed)
        return lope_out_of_memory(error);
    return LOPE_OK;
}

static const cell *cell_at(const lope_flat_row *flat, size_t index) {
    return (const cell *)flat->cells.data + index;
}

const char *lope_flat_name(const lope_flat_row *flat, size_t index) {
    return flat->names.data + cell_at(flat, index)->name;
}

const json_t *lope_flat_value(const lope_flat_row *flat, size_t index) {
    return cell_at(flat, index)->value;
}

void lope_flat_row_release(lope_flat_row *flat) {
    lope_buffer_release(&flat->cells);
    lope_buffer_release(&flat->names);
    lope_buffer_release(&flat->prefix);
    flat->count = 0;
}
