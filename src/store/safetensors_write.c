#include "store/layout.h"

#include <stdlib.h>
#include <string.h>

static json_t *describe(const lope_tensor *tensor, size_t offset) {
    json_t *shape = json_array();
    for (int axis = 0; axis < tensor->shape.rank; axis++) {
        if (json_array_append_new(shape, json_integer((json_int_t)tensor->shape.sizes[axis]))) {
            json_decref(shape);
            return NULL;
        }
    }
    size_t end = offset + lope_tensor_bytes(tensor);
    return json_pack("{ss so s[II]}", "dtype", lope_dtype_name(tensor->dtype), "shape", shape,
                     "data_offsets", (json_int_t)offset, (json_int_t)end);
}

// Adds the tensors to `header`, and their checksums to `checksums`.
static lope_status describe_all(const lope_tensor *tensors, size_t count, json_t *header,
                                json_t *checksums, lope_error *error) {
    size_t offset = 0;
    for (const lope_tensor *tensor = tensors; tensor < tensors + count; tensor++) {
        if (strcmp(tensor->name, LOPE_METADATA_KEY) == 0)
            return lope_fail(error, LOPE_INVALID, "no tensor may be named '%s'", tensor->name);
        size_t bytes = lope_tensor_bytes(tensor);
        if (json_object_set_new(header, tensor->name, describe(tensor, offset)) ||
            json_object_set_new(checksums, tensor->name,
                                json_string(lope_checksum_bytes(tensor->data, bytes).text)))
            return lope_out_of_memory(error);
        offset += bytes;
    }
    return LOPE_OK;
}

// `own` is a snapshot of nothing but the file's metadata, which the caller releases.
static lope_status fill_header(const lope_snapshot *snapshot, const lope_tensor *tensors,
                               json_t *header, lope_snapshot *own, lope_checksum *checksum,
                               lope_error *error) {
    own->metadata = json_object();
    if (json_object_set(header, LOPE_METADATA_KEY, own->metadata) ||
        (snapshot->metadata && json_object_update(own->metadata, snapshot->metadata)))
        return lope_out_of_memory(error);
    json_object_del(own->metadata, LOPE_HEADER_CHECKSUM_KEY);
    LOPE_TRY(lope_snapshot_put(own, LOPE_FORMAT_KEY, json_integer(LOPE_CHECKPOINT_FORMAT), error));

    json_t *checksums = json_object();
    lope_status status = describe_all(tensors, snapshot->count, header, checksums, error);
    if (status == LOPE_OK)
        status = lope_snapshot_put(own, LOPE_CHECKSUMS_KEY, json_incref(checksums), error);
    json_decref(checksums);
    LOPE_TRY(status);

    LOPE_TRY(lope_checksum_header(header, checksum, error));
    return lope_snapshot_put(own, LOPE_HEADER_CHECKSUM_KEY, json_string(checksum->text), error);
}

static lope_status write_header(lope_file *file, const json_t *header, lope_error *error) {
    lope_buffer buffer = {0};
    uint64_t length = 0;
    lope_buffer_add(&buffer, &length, sizeof length);
    lope_buffer_add_header(&buffer, header);
    lope_buffer_add(&buffer, "       ", (8 - buffer.size % 8) % 8);
    if (!buffer.failed) {
        length = buffer.size - sizeof length;
        memcpy(buffer.data, &length, sizeof length);
    }
    lope_status status =
        length > LOPE_MAX_HEADER_BYTES
            ? lope_fail(error, LOPE_INVALID,
                        "a checkpoint's header would take %s, but may take at most %s",
                        lope_format_size((double)length).text,
                        lope_format_size(LOPE_MAX_HEADER_BYTES).text)
            : lope_buffer_flush(&buffer, file, error);
    lope_buffer_release(&buffer);
    return status;
}

lope_status lope_safetensors_write_summed(lope_file *file, const lope_snapshot *snapshot,
                                          char (*checksum)[LOPE_CHECKSUM_DIGITS + 1],
                                          lope_error *error) {
    lope_tensor *tensors = calloc(snapshot->count + 1, sizeof *tensors); // they borrow everything
    if (!tensors)
        return lope_out_of_memory(error);
    for (size_t i = 0; i < snapshot->count; i++)
        tensors[i] = snapshot->tensors[i];
    lope_sort_tensors(tensors, snapshot->count);

    json_t *header = json_object();
    lope_snapshot own = {0};
    lope_checksum summed = {""};
    lope_status status = fill_header(snapshot, tensors, header, &own, &summed, error);
    memcpy(*checksum, summed.text, sizeof *checksum);
    if (status == LOPE_OK)
        status = write_header(file, header, error);
    for (size_t i = 0; i < snapshot->count && status == LOPE_OK; i++)
        status = lope_file_append(file, tensors[i].data, lope_tensor_bytes(&tensors[i]), error);
    lope_snapshot_release(&own);
    json_decref(header);
    free(tensors);
    return status;
}

lope_status lope_safetensors_write(lope_file *file, const lope_snapshot *snapshot,
                                   lope_error *error) {
    lope_checksum unused;
    return lope_safetensors_write_summed(file, snapshot, &unused.text, error);
}
