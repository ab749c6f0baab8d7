#include "repair.h"

#include "fuzz.h"
#include "store/checkpoint.h"
#include "store/chunks.h"
#include "store/layout.h"

#include <stdlib.h>
#include <string.h>

enum {
    MOST_BYTES = 1 << 20, // of one file's tensors
    MOST_CHUNKS = 8
};

typedef struct input {
    const char *data;
    size_t size;
} input;

static void take(input *rest, void *to, size_t size) {
    size = size < rest->size ? size : rest->size;
    if (to)
        memcpy(to, rest->data, size);
    *rest = (input){rest->data + size, rest->size - size};
}

// The header ends where its JSON does, whatever its length says.
static json_t *take_header(input *rest) {
    uint64_t length = 0;
    json_error_t end;
    take(rest, &length, sizeof length);
    json_t *header = json_loadb(rest->data, rest->size, JSON_DISABLE_EOF_CHECK, &end);
    if (!header)
        return NULL;
    take(rest, NULL, (size_t)end.position);
    // The first tensor may begin with what looks like padding.
    for (uint64_t at = (uint64_t)end.position; at != length && rest->size && *rest->data == ' ';
         at++)
        take(rest, NULL, 1);
    return header;
}

static bool add_tensor(lope_snapshot *snapshot, const char *name, const json_t *entry,
                       double *bytes) {
    const json_t *sizes = json_object_get(entry, "shape");
    const char *type = json_string_value(json_object_get(entry, "dtype"));
    lope_dtype dtype = LOPE_U8;
    if (!type || !lope_dtype_from_name(type, &dtype) || json_array_size(sizes) > LOPE_MAX_RANK)
        return false;
    lope_shape shape = {.rank = (int)json_array_size(sizes)};
    double most = (double)lope_dtype_size(dtype);
    for (int axis = 0; axis < shape.rank; axis++) {
        shape.sizes[axis] = (size_t)json_integer_value(json_array_get(sizes, (size_t)axis));
        most *= shape.sizes[axis] > 0 ? (double)shape.sizes[axis] : 1;
    }
    void *data = NULL;
    *bytes += most;
    return *bytes <= MOST_BYTES &&
           lope_snapshot_add(snapshot, name, dtype, shape, &data, &fuzz_error) == LOPE_OK;
}

// Tensors that run past the input end in zeros. Release the snapshot whatever the result.
static bool take_file(input *rest, lope_snapshot *snapshot) {
    json_t *header = take_header(rest), *entry = NULL;
    const char *name = NULL;
    double bytes = 0;
    snapshot->metadata = json_incref(json_object_get(header, LOPE_METADATA_KEY));
    bool is_whole = json_is_object(snapshot->metadata);
    json_object_del(header, LOPE_METADATA_KEY);
    json_object_foreach(header, name, entry) {
        is_whole = is_whole && add_tensor(snapshot, name, entry, &bytes);
    }
    json_decref(header);
    if (snapshot->count > 0)
        lope_sort_tensors(snapshot->tensors, snapshot->count);
    for (size_t i = 0; i < snapshot->count; i++)
        take(rest, snapshot->tensors[i].data, lope_tensor_bytes(&snapshot->tensors[i]));
    return is_whole;
}

// `name` is NULL for a chunk, which is named after its checksum.
static void write_file(const lope_snapshot *snapshot, const char *name,
                       char (*checksum)[LOPE_CHECKSUM_DIGITS + 1]) {
    lope_file *file = NULL;
    MUST(lope_file_open(fuzz_path("unnamed").text, LOPE_FILE_TEMPORARY, &file, &fuzz_error));
    MUST(lope_safetensors_write_summed(file, snapshot, checksum, &fuzz_error));
    MUST(lope_file_publish(file, fuzz_path(name ? name : lope_name_chunk(*checksum).text).text,
                           LOPE_SURVIVES_KILL, &fuzz_error));
    lope_file_close(file);
}

// The state goes on listing a chunk that is listed by the checksum in its own metadata.
static bool repair_chunk(input *rest, lope_snapshot *state) {
    lope_snapshot chunk = {0};
    bool is_whole = take_file(rest, &chunk);
    json_t *old = lope_snapshot_get(&chunk, LOPE_HEADER_CHECKSUM_KEY);
    const json_t *listing = json_object_get(state->metadata, LOPE_CHUNKS_KEY);
    if (is_whole && lope_is_checksum(json_string_value(old)) && json_is_string(listing)) {
        char checksum[LOPE_CHECKSUM_DIGITS + 1], *text = lope_copy_text(json_string_value(listing));
        REQUIRE(text, "out of memory");
        write_file(&chunk, NULL, &checksum);
        char *place = strstr(text, json_string_value(old));
        if (place)
            memcpy(place, checksum, LOPE_CHECKSUM_DIGITS);
        json_object_set_new(state->metadata, LOPE_CHUNKS_KEY, json_string(text));
        free(text);
    }
    json_decref(old);
    lope_snapshot_release(&chunk);
    return is_whole;
}

bool fuzz_repair_checkpoint(const char *data, size_t size) {
    input rest = {data, size};
    lope_snapshot state = {0};
    char checksum[LOPE_CHECKSUM_DIGITS + 1];
    bool is_whole = take_file(&rest, &state);
    for (int chunks = 0; is_whole && chunks < MOST_CHUNKS && repair_chunk(&rest, &state);)
        chunks++;
    if (is_whole)
        write_file(&state, LOPE_STATE_FILE, &checksum);
    lope_snapshot_release(&state);
    return is_whole;
}
