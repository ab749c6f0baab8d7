#include "store/snapshot.h"

#include "base/memory.h"
#include "config/json.h"
#include "config/show.h"

#include <stdlib.h>
#include <string.h>

lope_status lope_snapshot_add(lope_snapshot *snapshot, const char *name, lope_dtype dtype,
                              lope_shape shape, void **data, lope_error *error) {
    if (lope_snapshot_find(snapshot, name))
        return lope_fail(error, LOPE_INVALID, "two tensors are named '%s'", name);
    if (!lope_make_room(&snapshot->tensors, &snapshot->capacity, snapshot->count + 1,
                        sizeof *snapshot->tensors))
        return lope_out_of_memory(error);
    size_t elements = lope_shape_elements(shape);
    lope_tensor tensor = {lope_copy_text(name), dtype, shape,
                          calloc(elements > 0 ? elements : 1, lope_dtype_size(dtype))};
    if (!tensor.name || !tensor.data) {
        free(tensor.name);
        free(tensor.data);
        return lope_fail(error, LOPE_MEMORY, "out of memory: tensor '%s' needs %s", name,
                         lope_format_size((double)elements * (double)lope_dtype_size(dtype)).text);
    }
    snapshot->tensors[snapshot->count++] = tensor;
    *data = tensor.data;
    return LOPE_OK;
}

const lope_tensor *lope_snapshot_find(const lope_snapshot *snapshot, const char *name) {
    for (size_t i = 0; i < snapshot->count; i++)
        if (strcmp(snapshot->tensors[i].name, name) == 0)
            return &snapshot->tensors[i];
    return NULL;
}

lope_status lope_snapshot_put(lope_snapshot *snapshot, const char *key, json_t *value,
                              lope_error *error) {
    char *text = value ? lope_json_text(value, JSON_COMPACT) : NULL;
    json_decref(value);
    if (!snapshot->metadata)
        snapshot->metadata = json_object();
    bool stored = text && json_object_set_new(snapshot->metadata, key, json_string(text)) == 0;
    free(text);
    return stored ? LOPE_OK : lope_out_of_memory(error);
}

lope_status lope_snapshot_read(const lope_snapshot *snapshot, const char *key, json_t **value,
                               lope_error *error) {
    const char *text = json_string_value(json_object_get(snapshot->metadata, key));
    return lope_json_try(text, JSON_DECODE_ANY | JSON_ALLOW_NUL, value, error);
}

json_t *lope_snapshot_get(const lope_snapshot *snapshot, const char *key) {
    json_t *value = NULL;
    lope_snapshot_read(snapshot, key, &value, &(lope_error){0});
    return value;
}

void lope_snapshot_release(lope_snapshot *snapshot) {
    for (size_t i = 0; i < snapshot->count; i++) {
        free(snapshot->tensors[i].name);
        free(snapshot->tensors[i].data);
    }
    free(snapshot->tensors);
    free(snapshot->origin);
    json_decref(snapshot->metadata);
    *snapshot = (lope_snapshot){0};
}
