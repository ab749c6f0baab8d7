#include "store/checkpoint.h"

#include "store/chunks.h"
#include "store/layout.h"

#include <stdlib.h>
#include <string.h>

static lope_status replace_state(const char *folder, const char *path,
                                 const lope_snapshot *snapshot, lope_error *error) {
    lope_file *file = NULL;
    LOPE_TRY(lope_file_open_beside(path, &file, error));
    lope_status status = lope_write_state(folder, file, snapshot, error);
    if (status == LOPE_OK)
        status = lope_file_publish(file, path, LOPE_SURVIVES_POWER_CUT, error);
    lope_file_close(file);
    return status;
}

lope_status lope_checkpoint_save(const char *folder, const lope_snapshot *snapshot,
                                 lope_error *error) {
    lope_path file;
    LOPE_TRY(lope_path_join(&file, folder, LOPE_STATE_FILE, error));
    LOPE_TRY(lope_make_folders(folder, LOPE_SURVIVES_POWER_CUT, error));
    lope_status status = replace_state(folder, file.text, snapshot, error);
    if (snapshot->bulk_count > 0) // the old state's chunks, or after a failure, the new one's
        lope_sweep_chunks(folder);
    return status;
}

lope_status lope_checkpoint_find(const char *path, lope_path *file, bool *found,
                                 lope_error *error) {
    lope_path_kind kind = LOPE_PATH_MISSING;
    *found = false;
    LOPE_TRY(lope_path_kind_of(path, &kind, error));
    if (kind == LOPE_PATH_MISSING)
        return lope_fail(error, LOPE_INVALID, "%s does not exist", path);
    if (kind == LOPE_PATH_FOLDER) {
        LOPE_TRY(lope_path_join(file, path, LOPE_STATE_FILE, error));
        LOPE_TRY(lope_path_kind_of(file->text, &kind, error));
    } else {
        LOPE_TRY(lope_path_set(file, path, error));
    }
    *found = kind != LOPE_PATH_MISSING;
    return LOPE_OK;
}

static lope_status require_file(const char *path, lope_path *file, lope_error *error) {
    bool found = false;
    LOPE_TRY(lope_checkpoint_find(path, file, &found, error));
    if (!found)
        return lope_fail(error, LOPE_INVALID, "%s is not a checkpoint: it has no " LOPE_STATE_FILE,
                         path);
    return LOPE_OK;
}

lope_status lope_checkpoint_load(const char *path, lope_snapshot *snapshot, lope_error *error) {
    lope_path file;
    LOPE_TRY(require_file(path, &file, error));
    LOPE_TRY(lope_safetensors_read(file.text, snapshot, error));
    snapshot->origin = calloc(1, sizeof *snapshot->origin);
    lope_status status = snapshot->origin
                             ? lope_path_parent(&snapshot->origin->folder, file.text, error)
                             : lope_out_of_memory(error);
    if (status != LOPE_OK)
        lope_snapshot_release(snapshot);
    return status;
}

static bool same_tensor(const lope_tensor *first, const lope_tensor *second) {
    return second && first->dtype == second->dtype && first->shape.rank == second->shape.rank &&
           memcmp(first->shape.sizes, second->shape.sizes,
                  (size_t)first->shape.rank * sizeof first->shape.sizes[0]) == 0 &&
           memcmp(first->data, second->data, lope_tensor_bytes(first)) == 0;
}

static lope_status compare_with_disk(const char *path, const lope_snapshot *snapshot,
                                     lope_snapshot *read, lope_error *error) {
    lope_path file;
    LOPE_TRY(require_file(path, &file, error));
    lope_forget_cached_file(file.text);
    LOPE_TRY(lope_checkpoint_load(file.text, read, error));
    if (read->count != snapshot->count)
        return lope_fail(error, LOPE_INVALID, "%s has %zu tensors, not %zu", file.text, read->count,
                         snapshot->count);
    for (size_t i = 0; i < snapshot->count; i++) {
        const lope_tensor *tensor = &snapshot->tensors[i];
        if (!same_tensor(tensor, lope_snapshot_find(read, tensor->name)))
            return lope_fail(error, LOPE_INVALID, "tensor '%s' is different in %s", tensor->name,
                             file.text);
    }
    return lope_verify_chunks(read, error);
}

lope_status lope_checkpoint_verify(const char *path, const lope_snapshot *snapshot,
                                   lope_error *error) {
    lope_snapshot read = {0};
    lope_status status = compare_with_disk(path, snapshot, &read, error);
    lope_snapshot_release(&read);
    if (status != LOPE_INVALID)
        return status;
    return lope_fail(error, LOPE_STORAGE,
                     "a checkpoint did not read back as it was written, so its disk is not safe "
                     "to use: %s",
                     error->message);
}
