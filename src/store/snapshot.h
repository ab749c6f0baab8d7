// A checkpoint's contents in host memory: named tensors, and text metadata.
#ifndef LOPE_STORE_SNAPSHOT_H
#define LOPE_STORE_SNAPSHOT_H

#include "base/bulk.h"
#include "base/tensor.h"

#include <jansson.h>

typedef struct lope_tensor {
    char *name;
    lope_dtype dtype;
    lope_shape shape;
    void *data; // row-major and aligned for its type; the snapshot owns it
} lope_tensor;

typedef enum lope_naming {
    LOPE_NOT_NAMED, // lope came to it by itself, as when it resumes
    LOPE_NAMED_BY_FOLDER,
    LOPE_NAMED_BY_FILE
} lope_naming;

// Where a snapshot was loaded from. Its bulks are read from there only when they are restored.
typedef struct lope_origin {
    lope_path folder;
    lope_naming naming;
    bool is_damaged; // set if a bulk's files are found to be
} lope_origin;

// Starts as {0}.
typedef struct lope_snapshot {
    lope_tensor *tensors;
    size_t count, capacity;
    json_t *metadata; // an object of strings, or NULL while empty
    // If it was captured: borrowed and not copied, so save it before their owner goes on.
    lope_bulk *const *bulks;
    size_t bulk_count;
    lope_origin *origin; // if it was loaded; owned
} lope_snapshot;

// Adds a tensor of zeros and gives its storage to fill.
lope_status lope_snapshot_add(lope_snapshot *snapshot, const char *name, lope_dtype dtype,
                              lope_shape shape, void **data, lope_error *error);

// NULL if there is none of that name.
const lope_tensor *lope_snapshot_find(const lope_snapshot *snapshot, const char *name);

// Metadata holds JSON values as text. `put` takes over the reference to `value`, and reports NULL
// as a lack of memory. `read` gives a new reference, or NULL if the key is missing or not JSON.
lope_status lope_snapshot_put(lope_snapshot *snapshot, const char *key, json_t *value,
                              lope_error *error);
lope_status lope_snapshot_read(const lope_snapshot *snapshot, const char *key, json_t **value,
                               lope_error *error);

// The same for a value that is only shown, since NULL may also mean that memory ran out.
json_t *lope_snapshot_get(const lope_snapshot *snapshot, const char *key);

// Leaves it as {0}.
void lope_snapshot_release(lope_snapshot *snapshot);

#endif
