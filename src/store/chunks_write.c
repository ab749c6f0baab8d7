#include "store/chunks.h"

#include "base/memory.h"
#include "config/json.h"
#include "store/checkpoint.h"

#include <string.h>

#define SUFFIX ".safetensors"

typedef struct writer {
    lope_path folder, unfinished;
    lope_bulk *bulk;
} writer;

lope_chunk_name lope_name_chunk(const char *checksum) {
    lope_chunk_name name;
    lope_format(name.text, sizeof name.text, LOPE_CHUNK_PREFIX "%s" SUFFIX, checksum);
    return name;
}

// Whether the folder has the very file that was written or read, untouched since.
static bool has_chunk(const char *folder, const lope_chunk *chunk, lope_path *path) {
    lope_error unused;
    return lope_path_join(path, folder, lope_name_chunk(chunk->checksum).text, &unused) ==
               LOPE_OK &&
           lope_has_stamp(path->text, chunk->stamp);
}

// A folder that was being written has since been renamed, to a checkpoint beside where it was.
static bool find_chunk(lope_bulk *bulk, const lope_chunk *chunk, lope_path *path) {
    if (has_chunk(bulk->home.text, chunk, path))
        return true;
    lope_path parent, folder;
    lope_names names;
    lope_error unused;
    if (lope_path_parent(&parent, bulk->home.text, &unused) != LOPE_OK ||
        lope_list_folder(parent.text, &names, &unused) != LOPE_OK)
        return false;
    bool found = false;
    for (size_t i = names.count; !found && i-- > 0;)
        found = lope_starts_with(names.names[i], "checkpoint_") &&
                lope_path_join(&folder, parent.text, names.names[i], &unused) == LOPE_OK &&
                has_chunk(folder.text, chunk, path);
    lope_names_release(&names);
    if (found)
        bulk->home = folder;
    return found;
}

static lope_status publish(const writer *to, const lope_chunk *chunk, lope_path *path,
                           lope_error *error) {
    LOPE_TRY(lope_path_join(path, to->folder.text, lope_name_chunk(chunk->checksum).text, error));
    return lope_rename(to->unfinished.text, path->text, error);
}

// Straight from the bulk's memory.
static lope_status write_chunk(const writer *to, size_t index, lope_error *error) {
    lope_bulk *bulk = to->bulk;
    lope_chunk *chunk = &bulk->chunks[index];
    size_t first = index << bulk->chunk_bits, rows = (size_t)1 << bulk->chunk_bits;
    rows = rows < lope_bulk_held(bulk) - first ? rows : lope_bulk_held(bulk) - first;
    lope_tensor tensor = {
        bulk->name, LOPE_U8, {2, {rows, bulk->row_bytes}}, bulk->rows + first * bulk->row_bytes};
    lope_snapshot contents = {.tensors = &tensor, .count = 1};
    lope_file *file = NULL;
    lope_path path;
    chunk->is_saved = false;
    lope_status status =
        lope_snapshot_put(&contents, "first_row", json_integer((json_int_t)first), error);
    if (status == LOPE_OK)
        status = lope_file_open(to->unfinished.text, LOPE_FILE_TEMPORARY, &file, error);
    if (status == LOPE_OK)
        status = lope_safetensors_write_summed(file, &contents, &chunk->checksum, error);
    if (status == LOPE_OK)
        status = lope_file_sync(file, error);
    if (status == LOPE_OK)
        status = publish(to, chunk, &path, error);
    lope_file_close(file);
    json_decref(contents.metadata);
    LOPE_TRY(status);
    chunk->stamp = lope_stamp_of(path.text);
    chunk->is_saved = true;
    return LOPE_OK;
}

static lope_status place_chunk(const writer *to, size_t index, lope_error *error) {
    const lope_chunk *chunk = &to->bulk->chunks[index];
    lope_path path;
    if (chunk->is_saved && has_chunk(to->folder.text, chunk, &path))
        return LOPE_OK;
    if (chunk->is_saved && find_chunk(to->bulk, chunk, &path) &&
        lope_link_file(path.text, to->unfinished.text))
        return publish(to, chunk, &path, error);
    return write_chunk(to, index, error);
}

static lope_status write_bulk(const writer *to, json_t *listed, lope_error *error) {
    lope_bulk *bulk = to->bulk;
    size_t chunk_rows = (size_t)1 << bulk->chunk_bits;
    json_t *entry =
        json_pack("{ss sI sI sI sI s[]}", "layout", bulk->layout, "row_bytes",
                  (json_int_t)bulk->row_bytes, "capacity", (json_int_t)bulk->capacity, "added",
                  (json_int_t)bulk->added, "chunk_rows", (json_int_t)chunk_rows, "files");
    if (json_object_set_new(listed, bulk->name, entry) != 0)
        return lope_out_of_memory(error);
    for (size_t i = 0; i < lope_divide_up(lope_bulk_held(bulk), chunk_rows); i++) {
        LOPE_TRY(place_chunk(to, i, error));
        if (json_array_append_new(json_object_get(entry, "files"),
                                  json_string(bulk->chunks[i].checksum)) != 0)
            return lope_out_of_memory(error);
    }
    bulk->home = to->folder;
    return LOPE_OK;
}

static lope_status write_bulks(const char *folder, const lope_snapshot *snapshot, json_t *listed,
                               lope_error *error) {
    writer to;
    LOPE_TRY(lope_path_absolute(&to.folder, folder, error));
    LOPE_TRY(lope_path_join(&to.unfinished, folder, LOPE_UNFINISHED_CHUNK, error));
    for (size_t i = 0; i < snapshot->bulk_count; i++) {
        to.bulk = snapshot->bulks[i];
        LOPE_TRY(write_bulk(&to, listed, error));
    }
    return lope_sync_folder(folder, error);
}

lope_status lope_write_state(const char *folder, lope_file *file, const lope_snapshot *snapshot,
                             lope_error *error) {
    if (snapshot->bulk_count == 0)
        return lope_safetensors_write(file, snapshot, error);
    lope_snapshot whole = *snapshot;
    whole.metadata = snapshot->metadata ? lope_json_copy(snapshot->metadata) : json_object();
    json_t *listed = json_object();
    lope_status status = json_object_size(whole.metadata) == json_object_size(snapshot->metadata)
                             ? write_bulks(folder, snapshot, listed, error)
                             : lope_out_of_memory(error);
    if (status == LOPE_OK)
        status = lope_snapshot_put(&whole, LOPE_CHUNKS_KEY, json_incref(listed), error);
    if (status == LOPE_OK)
        status = lope_safetensors_write(file, &whole, error);
    json_decref(listed);
    json_decref(whole.metadata);
    return status;
}

// `listing` is the metadata's text.
static bool is_stray(const char *name, const char *listing) {
    if (!lope_starts_with(name, LOPE_CHUNK_PREFIX))
        return false;
    char checksum[LOPE_CHECKSUM_DIGITS + 1];
    lope_format(checksum, sizeof checksum, "%.*s", LOPE_CHECKSUM_DIGITS,
                name + strlen(LOPE_CHUNK_PREFIX));
    return lope_is_checksum(checksum) && strcmp(lope_name_chunk(checksum).text, name) == 0 &&
           !(listing && strstr(listing, checksum));
}

void lope_sweep_chunks(const char *folder) {
    lope_snapshot state = {0};
    lope_path path;
    lope_names names;
    lope_error unused;
    bool found = false;
    if (lope_checkpoint_find(folder, &path, &found, &unused) == LOPE_OK &&
        (!found || lope_safetensors_read_metadata(path.text, &state, &unused) == LOPE_OK) &&
        lope_list_folder(folder, &names, &unused) == LOPE_OK) {
        const char *listing = json_string_value(json_object_get(state.metadata, LOPE_CHUNKS_KEY));
        for (size_t i = 0; i < names.count; i++)
            if (is_stray(names.names[i], listing) &&
                lope_path_join(&path, folder, names.names[i], &unused) == LOPE_OK)
                lope_remove_tree(path.text, &unused);
        lope_names_release(&names);
    }
    lope_snapshot_release(&state);
}
