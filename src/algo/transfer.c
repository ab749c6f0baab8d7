#include "algo/transfer.h"

#include "store/chunks.h"

static const char remedy[] = "The model's layout and observation_filter must stay as they were";

lope_status lope_capture_state(lope_device *device, const lope_state *state,
                               lope_snapshot *snapshot, lope_error *error) {
    snapshot->bulks = state->bulks;
    snapshot->bulk_count = state->bulk_count;
    for (size_t i = 0; i < state->count; i++) {
        const lope_state_entry *entry = &state->entries[i];
        void *data = NULL;
        LOPE_TRY(
            lope_snapshot_add(snapshot, entry->name, entry->dtype, entry->shape, &data, error));
        LOPE_TRY(lope_state_read(device, entry, data, error));
        if (entry->dtype == LOPE_F32 && !entry->may_be_infinite &&
            !lope_all_finite(data, lope_shape_elements(entry->shape)))
            return lope_fail(error, LOPE_DIVERGED, "a NaN or an infinity appeared in %s",
                             entry->name);
    }
    return LOPE_OK;
}

static bool fits(const lope_state_entry *entry, const lope_tensor *tensor) {
    if (!tensor || tensor->dtype != entry->dtype || tensor->shape.rank != entry->shape.rank)
        return false;
    return entry->scope == LOPE_RECENT || memcmp(tensor->shape.sizes, entry->shape.sizes,
                                                 (size_t)entry->shape.rank * sizeof(size_t)) == 0;
}

bool lope_copies_fit(const lope_state *state, const lope_snapshot *snapshot) {
    for (size_t i = 0; i < state->count; i++) {
        const lope_state_entry *entry = &state->entries[i];
        if (entry->scope == LOPE_PER_COPY &&
            !fits(entry, lope_snapshot_find(snapshot, entry->name)))
            return false;
    }
    return true;
}

static void describe_shape(lope_error *error, lope_shape shape) {
    for (int axis = 0; axis < shape.rank; axis++)
        lope_extend_error(error, "%s%zu", axis ? " x " : "", shape.sizes[axis]);
    if (shape.rank == 0)
        lope_extend_error(error, "one number");
}

// Every 64-bit integer that lope keeps for itself counts something, and is added to.
static lope_status check_counts(const lope_state_entry *entry, const lope_tensor *tensor,
                                lope_error *error) {
    const int64_t *counts = tensor->data;
    if (tensor->dtype != LOPE_I64 || entry->may_be_infinite)
        return LOPE_OK;
    for (size_t i = 0; i < lope_shape_elements(tensor->shape); i++)
        if (counts[i] < 0 || counts[i] > (int64_t)1 << 53)
            return lope_fail(error, LOPE_INVALID, "the checkpoint is damaged: its %s is %lld",
                             entry->name, (long long)counts[i]);
    return LOPE_OK;
}

static lope_status check_entry(const lope_state_entry *entry, const lope_snapshot *snapshot,
                               lope_error *error) {
    const lope_tensor *tensor = lope_snapshot_find(snapshot, entry->name);
    if (fits(entry, tensor))
        return check_counts(entry, tensor, error);
    if (!tensor)
        return lope_fail(error, LOPE_INVALID,
                         "this config needs %s, which the checkpoint does not have. %s",
                         entry->name, remedy);
    lope_set_error(error, LOPE_INVALID, "the checkpoint's %s is ", entry->name);
    describe_shape(error, tensor->shape);
    lope_extend_error(error, "%s, and this config needs ",
                      tensor->dtype == entry->dtype ? "" : " of another type");
    describe_shape(error, entry->shape);
    return lope_extend_error(error, ". %s", remedy);
}

static lope_status check_tensor(const lope_state *state, const char *name, const char *owned,
                                lope_error *error) {
    if (!owned || !lope_starts_with(name, owned) || lope_starts_with(name, LOPE_COPY_PREFIX))
        return LOPE_OK;
    for (size_t i = 0; i < state->count; i++)
        if (strcmp(state->entries[i].name, name) == 0)
            return LOPE_OK;
    return lope_fail(error, LOPE_INVALID,
                     "the checkpoint has %.200s, for which this config has no place. %s", name,
                     remedy);
}

// Such an entry is on the host.
static void restore_recent(const lope_state_entry *entry, const lope_tensor *tensor) {
    size_t room = lope_shape_elements(entry->shape) * lope_dtype_size(entry->dtype);
    size_t stored = lope_shape_elements(tensor->shape) * lope_dtype_size(tensor->dtype);
    size_t kept = stored < room ? stored : room;
    memset(entry->host, 0, room);
    memcpy((char *)entry->host + room - kept, (const char *)tensor->data + stored - kept, kept);
}

lope_status lope_restore_state(lope_device *device, const lope_state *state,
                               const lope_snapshot *snapshot, bool with_copies, const char *owned,
                               lope_error *error) {
    const lope_state_entry *end = state->entries + state->count;
    for (const lope_state_entry *entry = state->entries; entry < end; entry++)
        if (with_copies || entry->scope != LOPE_PER_COPY)
            LOPE_TRY(check_entry(entry, snapshot, error));
    for (size_t i = 0; i < snapshot->count; i++)
        LOPE_TRY(check_tensor(state, snapshot->tensors[i].name, owned, error));
    LOPE_TRY(lope_read_bulks(snapshot, state->bulks, state->bulk_count, error));

    for (const lope_state_entry *entry = state->entries; entry < end; entry++) {
        const lope_tensor *tensor = lope_snapshot_find(snapshot, entry->name);
        if (entry->scope == LOPE_RECENT)
            restore_recent(entry, tensor);
        else if (with_copies || entry->scope != LOPE_PER_COPY)
            LOPE_TRY(lope_state_write(device, entry, tensor->data, error));
    }
    return LOPE_OK;
}
