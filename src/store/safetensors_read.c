#include "store/layout.h"

#include "config/json.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum {
    LONGEST_IN_FORMAT = 100000000 // bytes of any safetensors header
};

typedef struct reader {
    const char *path;
    lope_file *file;
    uint64_t data_start;
    json_t *header;       // without the metadata, once that is checked
    json_t *checksums;    // by tensor name
    lope_tensor *tensors; // in file order; names borrow from `header`, and there is no data
    size_t count;
    lope_checksum checksum; // of the header
} reader;

static lope_status damaged(const reader *from, const char *reason, lope_error *error) {
    return lope_fail(error, LOPE_INVALID, "%s is damaged: %s", from->path, reason);
}

static lope_status damaged_tensor(const reader *from, const char *name, const char *reason,
                                  lope_error *error) {
    return lope_fail(error, LOPE_INVALID, "%s is damaged: tensor '%s' %s", from->path, name,
                     reason);
}

static lope_status read_exactly(const reader *from, uint64_t offset, void *data, size_t size,
                                lope_error *error) {
    size_t got = 0;
    LOPE_TRY(lope_file_read(from->file, offset, data, size, &got, error));
    if (got < size)
        return lope_fail(error, LOPE_INVALID, "%s is truncated: it shrank while being read",
                         from->path);
    return LOPE_OK;
}

static lope_status read_header_length(const reader *from, uint64_t *length, lope_error *error) {
    uint64_t size = lope_file_size(from->file);
    char start[sizeof *length + 1];
    if (size < sizeof start)
        return lope_fail(error, LOPE_INVALID, "%s is truncated: it has only %d bytes", from->path,
                         (int)size);
    LOPE_TRY(read_exactly(from, 0, start, sizeof start, error));
    memcpy(length, start, sizeof *length);
    bool opens_object = start[sizeof *length] == '{';
    bool fits = *length >= 2 && *length <= LONGEST_IN_FORMAT;
    if (!opens_object || !fits)
        return lope_fail(error, LOPE_INVALID,
                         "%s is not a lope checkpoint: it is not a safetensors file, or its first "
                         "bytes are damaged",
                         from->path);
    if (*length > size - sizeof *length)
        return lope_fail(error, LOPE_INVALID, "%s is truncated: it ends within its header",
                         from->path);
    if (*length > LOPE_MAX_HEADER_BYTES)
        return lope_fail(error, LOPE_INVALID,
                         "%s is not a lope checkpoint: its header is longer than %s", from->path,
                         lope_format_size(LOPE_MAX_HEADER_BYTES).text);
    return LOPE_OK;
}

static lope_status read_header(reader *from, lope_error *error) {
    uint64_t length = 0;
    LOPE_TRY(read_header_length(from, &length, error));
    from->data_start = sizeof length + length;
    char *text = malloc(length);
    if (!text)
        return lope_out_of_memory(error);
    lope_status status = read_exactly(from, sizeof length, text, length, error);
    if (status == LOPE_OK &&
        lope_json_parse(text, length, JSON_REJECT_DUPLICATES, &from->header, error) == LOPE_MEMORY)
        status = LOPE_MEMORY;
    free(text);
    LOPE_TRY(status);
    return from->header ? LOPE_OK : damaged(from, "its header is not valid JSON", error);
}

// This comes before the checksums, which a newer format may compute in another way.
static lope_status check_format(const reader *from, const lope_snapshot *snapshot,
                                lope_error *error) {
    if (!json_object_get(snapshot->metadata, LOPE_FORMAT_KEY) &&
        !json_object_get(snapshot->metadata, LOPE_HEADER_CHECKSUM_KEY))
        return lope_fail(error, LOPE_INVALID,
                         "%s is not a lope checkpoint: it is a safetensors file without lope's "
                         "metadata",
                         from->path);
    json_t *value = NULL;
    LOPE_TRY(lope_snapshot_read(snapshot, LOPE_FORMAT_KEY, &value, error));
    long long format = json_integer_value(value);
    json_decref(value);
    if (format > LOPE_CHECKPOINT_FORMAT)
        return lope_fail(error, LOPE_INVALID,
                         "%s was written by a newer lope: its format is %lld, and this lope reads "
                         "format %d; upgrade lope",
                         from->path, format, LOPE_CHECKPOINT_FORMAT);
    return format < 1 ? damaged(from, "its format version is unreadable", error) : LOPE_OK;
}

static bool matches(const json_t *stored, lope_checksum computed) {
    return json_is_string(stored) && strcmp(json_string_value(stored), computed.text) == 0;
}

// Moves the metadata from the header to the snapshot, and its checksums to the reader.
static lope_status take_metadata(reader *from, lope_snapshot *snapshot, lope_error *error) {
    snapshot->metadata = json_incref(json_object_get(from->header, LOPE_METADATA_KEY));
    LOPE_TRY(check_format(from, snapshot, error));
    json_t *stored = NULL;
    LOPE_TRY(lope_snapshot_read(snapshot, LOPE_HEADER_CHECKSUM_KEY, &stored, error));
    json_object_del(snapshot->metadata, LOPE_HEADER_CHECKSUM_KEY);
    lope_status status = lope_checksum_header(from->header, &from->checksum, error);
    if (status == LOPE_OK && !matches(stored, from->checksum))
        status = damaged(from, "its header does not match its checksum", error);
    json_decref(stored);
    LOPE_TRY(status);

    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach(snapshot->metadata, key, value) {
        if (!json_is_string(value))
            return damaged(from, "its metadata is not all text", error);
    }
    LOPE_TRY(lope_snapshot_read(snapshot, LOPE_CHECKSUMS_KEY, &from->checksums, error));
    json_object_del(snapshot->metadata, LOPE_CHECKSUMS_KEY);
    json_object_del(from->header, LOPE_METADATA_KEY);
    if (json_object_size(from->checksums) != json_object_size(from->header))
        return damaged(from, "it does not have one checksum for each tensor", error);
    return LOPE_OK;
}

static bool parse_shape(const json_t *sizes, lope_shape *shape) {
    if (!json_is_array(sizes) || json_array_size(sizes) > LOPE_MAX_RANK)
        return false;
    shape->rank = (int)json_array_size(sizes);
    double bound = 1; // on the elements, and on every product on the way to them
    for (int axis = 0; axis < shape->rank; axis++) {
        const json_t *size = json_array_get(sizes, (size_t)axis);
        if (!json_is_integer(size) || json_integer_value(size) < 0)
            return false;
        shape->sizes[axis] = (size_t)json_integer_value(size);
        bound *= json_integer_value(size) > 0 ? json_number_value(size) : 1;
    }
    return bound < (double)SIZE_MAX / 32;
}

static lope_status parse_tensors(reader *from, lope_error *error) {
    from->tensors = calloc(json_object_size(from->header) + 1, sizeof *from->tensors);
    if (!from->tensors)
        return lope_out_of_memory(error);
    const char *name = NULL;
    json_t *entry = NULL;
    json_object_foreach(from->header, name, entry) {
        lope_tensor *tensor = &from->tensors[from->count++];
        tensor->name = (char *)name;
        const char *dtype = json_string_value(json_object_get(entry, "dtype"));
        if (!dtype || !lope_dtype_from_name(dtype, &tensor->dtype))
            return damaged_tensor(from, name, "has an unknown type", error);
        if (!parse_shape(json_object_get(entry, "shape"), &tensor->shape))
            return damaged_tensor(from, name, "has an impossible shape", error);
    }
    lope_sort_tensors(from->tensors, from->count);
    return LOPE_OK;
}

static bool is_offset(const json_t *value, uint64_t offset) {
    return json_is_integer(value) && json_integer_value(value) == (json_int_t)offset;
}

// The tensors must fill the rest of the file, each where the writer puts it.
static lope_status check_offsets(const reader *from, lope_error *error) {
    uint64_t offset = 0, available = lope_file_size(from->file) - from->data_start;
    for (size_t i = 0; i < from->count; i++) {
        const char *name = from->tensors[i].name;
        const json_t *range = json_object_get(json_object_get(from->header, name), "data_offsets");
        uint64_t end = offset + lope_tensor_bytes(&from->tensors[i]);
        if (json_array_size(range) != 2 || !is_offset(json_array_get(range, 0), offset) ||
            !is_offset(json_array_get(range, 1), end))
            return damaged_tensor(from, name, "has offsets that do not fit the shapes", error);
        if (end > available)
            return lope_fail(error, LOPE_INVALID, "%s is truncated: it ends within tensor '%s'",
                             from->path, name);
        offset = end;
    }
    return offset < available ? damaged(from, "it goes on after its last tensor", error) : LOPE_OK;
}

static lope_status read_tensors(const reader *from, lope_snapshot *snapshot, lope_error *error) {
    uint64_t offset = from->data_start;
    for (size_t i = 0; i < from->count; i++) {
        const lope_tensor *tensor = &from->tensors[i];
        size_t bytes = lope_tensor_bytes(tensor);
        void *data = NULL;
        LOPE_TRY(
            lope_snapshot_add(snapshot, tensor->name, tensor->dtype, tensor->shape, &data, error));
        LOPE_TRY(read_exactly(from, offset, data, bytes, error));
        if (!matches(json_object_get(from->checksums, tensor->name),
                     lope_checksum_bytes(data, bytes)))
            return damaged_tensor(from, tensor->name, "does not match its checksum", error);
        offset += bytes;
    }
    return LOPE_OK;
}

static lope_status read_parts(reader *from, bool with_tensors, lope_snapshot *snapshot,
                              lope_error *error) {
    LOPE_TRY(lope_file_open(from->path, LOPE_FILE_READ, &from->file, error));
    LOPE_TRY(read_header(from, error));
    LOPE_TRY(take_metadata(from, snapshot, error));
    LOPE_TRY(parse_tensors(from, error));
    LOPE_TRY(check_offsets(from, error));
    return with_tensors ? read_tensors(from, snapshot, error) : LOPE_OK;
}

static lope_status read_file(const char *path, bool with_tensors, lope_snapshot *snapshot,
                             char *checksum, lope_error *error) {
    reader from = {.path = path};
    errno = 0; // Jansson may report a lack of memory as bad syntax
    lope_status status = read_parts(&from, with_tensors, snapshot, error);
    if (status == LOPE_INVALID && errno == ENOMEM)
        status = lope_out_of_memory(error);
    if (checksum)
        memcpy(checksum, from.checksum.text, sizeof from.checksum.text);
    free(from.tensors);
    json_decref(from.checksums);
    json_decref(from.header);
    lope_file_close(from.file);
    if (status != LOPE_OK)
        lope_snapshot_release(snapshot);
    return status;
}

lope_status lope_safetensors_read(const char *path, lope_snapshot *snapshot, lope_error *error) {
    return read_file(path, true, snapshot, NULL, error);
}

lope_status lope_safetensors_read_summed(const char *path, lope_snapshot *snapshot,
                                         char (*checksum)[LOPE_CHECKSUM_DIGITS + 1],
                                         lope_error *error) {
    return read_file(path, true, snapshot, *checksum, error);
}

lope_status lope_safetensors_read_metadata(const char *path, lope_snapshot *snapshot,
                                           lope_error *error) {
    return read_file(path, false, snapshot, NULL, error);
}
