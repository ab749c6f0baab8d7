#include "store/chunks.h"

#include "base/memory.h"
#include "config/json.h"
#include "store/checkpoint.h"

#include <string.h>

// One bulk, as a state file lists it.
typedef struct listing {
    const lope_origin *origin;
    const char *name, *layout;
    json_int_t row_bytes, capacity, added, chunk_rows, held;
    json_t *files;
} listing;

typedef enum purpose {
    VERIFY, // the files alone, from the disk
    CHECK,  // their rows too
    LOAD
} purpose;

static lope_status bad_listing(const lope_origin *origin, lope_error *error) {
    return lope_fail(error, LOPE_INVALID,
                     "the state file in %s is damaged: its list of the replay buffer's files makes "
                     "no sense",
                     origin->folder.text);
}

static lope_status parse_listing(const lope_origin *origin, const char *name, json_t *entry,
                                 listing *from, lope_error *error) {
    const json_int_t most = (json_int_t)1 << 60;
    *from = (listing){.origin = origin, .name = name};
    json_int_t *sizes[] = {&from->row_bytes, &from->capacity, &from->chunk_rows, &from->added};
    const char *keys[] = {"row_bytes", "capacity", "chunk_rows", "added"};
    for (size_t i = 0; i < LOPE_COUNT(keys); i++) {
        *sizes[i] = json_integer_value(json_object_get(entry, keys[i]));
        if (*sizes[i] < (sizes[i] != &from->added) || *sizes[i] > most)
            return bad_listing(origin, error);
    }
    from->held = from->added < from->capacity ? from->added : from->capacity;
    from->layout = json_string_value(json_object_get(entry, "layout"));
    from->files = json_object_get(entry, "files");
    size_t count = json_array_size(from->files);
    bool is_sound =
        from->layout && count == lope_divide_up((size_t)from->held, (size_t)from->chunk_rows);
    for (size_t i = 0; is_sound && i < count; i++)
        is_sound = lope_is_checksum(json_string_value(json_array_get(from->files, i)));
    return is_sound ? LOPE_OK : bad_listing(origin, error);
}

static const char *checksum_of(const listing *from, size_t index) {
    return json_string_value(json_array_get(from->files, index));
}

static lope_status locate(const listing *from, size_t index, lope_path *path, bool *found,
                          lope_error *error) {
    lope_path_kind kind = LOPE_PATH_MISSING;
    LOPE_TRY(lope_path_join(path, from->origin->folder.text,
                            lope_name_chunk(checksum_of(from, index)).text, error));
    LOPE_TRY(lope_path_kind_of(path->text, &kind, error));
    *found = kind != LOPE_PATH_MISSING;
    return LOPE_OK;
}

// The caller releases `contents` whatever the status.
static lope_status read_chunk(const listing *from, size_t index, const char *path,
                              lope_snapshot *contents, lope_error *error) {
    char checksum[LOPE_CHECKSUM_DIGITS + 1];
    LOPE_TRY(lope_safetensors_read_summed(path, contents, &checksum, error));
    json_int_t rest = from->held - (json_int_t)index * from->chunk_rows;
    const lope_tensor *tensor = lope_snapshot_find(contents, from->name);
    if (strcmp(checksum, checksum_of(from, index)) == 0 && tensor && tensor->dtype == LOPE_U8 &&
        tensor->shape.rank == 2 && tensor->shape.sizes[1] == (size_t)from->row_bytes &&
        tensor->shape.sizes[0] == (size_t)(rest < from->chunk_rows ? rest : from->chunk_rows))
        return LOPE_OK;
    return lope_fail(error, LOPE_INVALID,
                     "%s is damaged: it is not the file that was saved under this name", path);
}

// `bulk->added` is as it will be, if they are loaded.
static lope_status take_rows(const listing *from, size_t index, const lope_tensor *tensor,
                             const char *path, lope_bulk *bulk, purpose why, lope_error *error) {
    for (size_t i = 0; i < tensor->shape.sizes[0]; i++) {
        const unsigned char *row = (const unsigned char *)tensor->data + i * bulk->row_bytes;
        json_int_t place = (json_int_t)index * from->chunk_rows + (json_int_t)i;
        json_int_t newer_rows = (from->added - 1 - place) % from->capacity;
        if (!bulk->is_sound(bulk, row, newer_rows))
            return lope_fail(error, LOPE_INVALID, "%s is damaged: its row %zu makes no sense", path,
                             i);
        if (why == LOAD && (size_t)newer_rows < bulk->capacity)
            memcpy(lope_bulk_change(bulk, (size_t)(bulk->added - 1 - newer_rows) % bulk->capacity),
                   row, bulk->row_bytes);
    }
    return LOPE_OK;
}

static lope_status visit_chunk(const listing *from, size_t index, lope_bulk *bulk, purpose why,
                               lope_error *error) {
    lope_path path;
    bool found = false;
    LOPE_TRY(locate(from, index, &path, &found, error));
    if (!found)
        return lope_fail(error, LOPE_INVALID,
                         "%s is missing, and it held part of the replay buffer", path.text);
    if (why == VERIFY)
        lope_forget_cached_file(path.text);
    lope_stamp stamp = lope_stamp_of(path.text);
    lope_snapshot contents = {0};
    lope_status status = read_chunk(from, index, path.text, &contents, error);
    if (status == LOPE_OK && why != VERIFY)
        status = take_rows(from, index, lope_snapshot_find(&contents, from->name), path.text, bulk,
                           why, error);
    lope_snapshot_release(&contents);
    if (status == LOPE_OK && why == LOAD && (size_t)from->capacity == bulk->capacity &&
        from->chunk_rows == (json_int_t)1 << bulk->chunk_bits) {
        lope_chunk *chunk = &bulk->chunks[index];
        *chunk = (lope_chunk){.is_saved = true, .stamp = stamp};
        memcpy(chunk->checksum, checksum_of(from, index), sizeof chunk->checksum);
    }
    return status;
}

static lope_status visit_chunks(const listing *from, lope_bulk *bulk, purpose why,
                                lope_error *error) {
    for (size_t i = 0; i < json_array_size(from->files); i++)
        LOPE_TRY(visit_chunk(from, i, bulk, why, error));
    return LOPE_OK;
}

// Whether the user named a state file that has been taken away from all its chunks.
static lope_status is_alone(const lope_origin *origin, json_t *all, bool *alone,
                            lope_error *error) {
    const char *name = NULL;
    json_t *entry = NULL;
    *alone = origin->naming == LOPE_NAMED_BY_FILE;
    json_object_foreach(all, name, entry) {
        listing from;
        LOPE_TRY(parse_listing(origin, name, entry, &from, error));
        for (size_t i = 0; *alone && i < json_array_size(from.files); i++) {
            lope_path path;
            bool found = false;
            LOPE_TRY(locate(&from, i, &path, &found, error));
            *alone = !found;
        }
    }
    return LOPE_OK;
}

static lope_status visit_bulk(const lope_origin *origin, json_t *entry, bool alone, lope_bulk *bulk,
                              purpose why, lope_error *error) {
    listing from = {0};
    if (entry)
        LOPE_TRY(parse_listing(origin, bulk->name, entry, &from, error));
    const char *why_empty = NULL;
    if (from.held > 0 && alone)
        why_empty = "the checkpoint's " LOPE_CHUNK_PREFIX "* files are not beside its state file";
    else if (from.held > 0 &&
             ((size_t)from.row_bytes != bulk->row_bytes || strcmp(from.layout, bulk->layout) != 0))
        why_empty = "the checkpoint's is laid out for another frame stack or another model";
    if (why == LOAD) {
        lope_bulk_empty(bulk);
        bulk->was_replaced = true;
        bulk->why_empty = why_empty;
    }
    if (from.held == 0 || why_empty)
        return LOPE_OK;
    if (why == LOAD) {
        // Into another capacity, the rows that are kept are numbered afresh.
        bulk->added = (size_t)from.capacity == bulk->capacity ? from.added
                      : (size_t)from.held < bulk->capacity    ? from.held
                                                              : (int64_t)bulk->capacity;
        LOPE_TRY(lope_path_absolute(&bulk->home, origin->folder.text, error));
    }
    return visit_chunks(&from, bulk, why, error);
}

// Rows that would be lost are given up only once all that replaces them is known to be good.
static lope_status replace_bulks(const lope_origin *origin, json_t *all, lope_bulk *const *bulks,
                                 size_t count, lope_error *error) {
    bool alone = false, have_rows = false;
    if (all)
        LOPE_TRY(is_alone(origin, all, &alone, error));
    for (size_t i = 0; i < count; i++)
        have_rows |= bulks[i]->added > 0;
    for (size_t i = 0; have_rows && i < count; i++)
        LOPE_TRY(visit_bulk(origin, json_object_get(all, bulks[i]->name), alone, bulks[i], CHECK,
                            error));
    lope_status status = LOPE_OK;
    for (size_t i = 0; status == LOPE_OK && i < count; i++)
        status =
            visit_bulk(origin, json_object_get(all, bulks[i]->name), alone, bulks[i], LOAD, error);
    for (size_t i = 0; status != LOPE_OK && i < count; i++) {
        lope_bulk_empty(bulks[i]);
        bulks[i]->why_empty = NULL;
    }
    if (status == LOPE_INVALID && have_rows) // the files changed between the two readings
        status = error->status = LOPE_STORAGE;
    return status;
}

// `*all` is NULL if it lists nothing.
static lope_status get_listings(const lope_snapshot *snapshot, json_t **all, lope_error *error) {
    *all = NULL;
    const char *text = json_string_value(json_object_get(snapshot->metadata, LOPE_CHUNKS_KEY));
    if (!snapshot->origin || !text)
        return LOPE_OK;
    LOPE_TRY(lope_json_try(text, 0, all, error));
    return *all ? LOPE_OK : bad_listing(snapshot->origin, error);
}

lope_status lope_read_bulks(const lope_snapshot *snapshot, lope_bulk *const *bulks, size_t count,
                            lope_error *error) {
    if (count == 0)
        return LOPE_OK;
    json_t *all = NULL;
    lope_status status = get_listings(snapshot, &all, error);
    if (status == LOPE_OK)
        status = replace_bulks(snapshot->origin, all, bulks, count, error);
    json_decref(all);
    if (status != LOPE_INVALID)
        return status;
    snapshot->origin->is_damaged = true;
    if (snapshot->origin->naming != LOPE_NOT_NAMED)
        lope_extend_error(error, "; to go on with an empty replay buffer, copy " LOPE_STATE_FILE
                                 " alone to another folder, and give that file's path");
    return status;
}

static lope_status verify_all(const lope_origin *origin, json_t *all, lope_error *error) {
    const char *name = NULL;
    json_t *entry = NULL;
    json_object_foreach(all, name, entry) {
        listing from;
        LOPE_TRY(parse_listing(origin, name, entry, &from, error));
        LOPE_TRY(visit_chunks(&from, NULL, VERIFY, error));
    }
    return LOPE_OK;
}

lope_status lope_verify_chunks(const lope_snapshot *snapshot, lope_error *error) {
    json_t *all = NULL;
    LOPE_TRY(get_listings(snapshot, &all, error));
    lope_status status = verify_all(snapshot->origin, all, error);
    json_decref(all);
    return status;
}
