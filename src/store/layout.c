#include "store/layout.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

// In the order that the safetensors library writes them, so that it can save a checkpoint again.
static const struct {
    lope_dtype dtype;
    const char *name;
} dtypes[] = {
    {LOPE_I64, "I64"}, {LOPE_F64, "F64"}, {LOPE_F32, "F32"}, {LOPE_U32, "U32"}, {LOPE_U8, "U8"},
};

static size_t place_of(lope_dtype dtype) {
    size_t place = 0;
    while (place + 1 < LOPE_COUNT(dtypes) && dtypes[place].dtype != dtype)
        place++;
    return place;
}

const char *lope_dtype_name(lope_dtype dtype) {
    return dtypes[place_of(dtype)].name;
}

bool lope_dtype_from_name(const char *name, lope_dtype *dtype) {
    for (size_t place = 0; place < LOPE_COUNT(dtypes); place++) {
        if (strcmp(dtypes[place].name, name) == 0) {
            *dtype = dtypes[place].dtype;
            return true;
        }
    }
    return false;
}

size_t lope_tensor_bytes(const lope_tensor *tensor) {
    return lope_shape_elements(tensor->shape) * lope_dtype_size(tensor->dtype);
}

static int compare_tensors(const void *first, const void *second) {
    const lope_tensor *left = first, *right = second;
    if (left->dtype != right->dtype)
        return place_of(left->dtype) < place_of(right->dtype) ? -1 : 1;
    return strcmp(left->name, right->name);
}

void lope_sort_tensors(lope_tensor *tensors, size_t count) {
    qsort(tensors, count, sizeof *tensors, compare_tensors);
}

lope_checksum lope_checksum_bytes(const void *data, size_t size) {
    lope_checksum checksum;
    lope_format(checksum.text, sizeof checksum.text, "%016" PRIx64, XXH3_64bits(data, size));
    return checksum;
}

bool lope_is_checksum(const char *text) {
    return text && strspn(text, "0123456789abcdef") == LOPE_CHECKSUM_DIGITS &&
           !text[LOPE_CHECKSUM_DIGITS];
}

static int collect(const char *text, size_t size, void *buffer) {
    lope_buffer_add(buffer, text, size);
    return 0;
}

void lope_buffer_add_header(lope_buffer *buffer, const json_t *header) {
    if (json_dump_callback(header, collect, buffer, JSON_COMPACT | JSON_SORT_KEYS) != 0)
        buffer->failed = true;
}

lope_status lope_checksum_header(const json_t *header, lope_checksum *checksum, lope_error *error) {
    lope_buffer text = {0};
    lope_buffer_add_header(&text, header);
    lope_status status = text.failed ? lope_out_of_memory(error) : LOPE_OK;
    *checksum = lope_checksum_bytes(text.data, text.size);
    lope_buffer_release(&text);
    return status;
}
