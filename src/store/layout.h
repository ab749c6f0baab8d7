// What the writer and the reader of safetensors files agree on. Private to src/store.
#ifndef LOPE_STORE_LAYOUT_H
#define LOPE_STORE_LAYOUT_H

#include "store/buffer.h"
#include "store/safetensors.h"

// Tensors, lengths and TensorBoard's numbers are all written as they lie in memory.
_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the file formats are little-endian");

#define LOPE_METADATA_KEY "__metadata__"
#define LOPE_FORMAT_KEY "lope_format"
#define LOPE_CHECKSUMS_KEY "checksums"
#define LOPE_HEADER_CHECKSUM_KEY "header_checksum"

enum {
    LOPE_MAX_HEADER_BYTES = 16 << 20 // the format allows 100 MB, which parsed could take 8 GB
};

bool lope_dtype_from_name(const char *name, lope_dtype *dtype);

size_t lope_tensor_bytes(const lope_tensor *tensor);

// Into file order: the widest type first, which aligns every tensor, and then by name.
void lope_sort_tensors(lope_tensor *tensors, size_t count);

typedef struct lope_checksum {
    char text[LOPE_CHECKSUM_DIGITS + 1]; // XXH3, 64 bits, in hexadecimal
} lope_checksum;

lope_checksum lope_checksum_bytes(const void *data, size_t size);

// As compact JSON with sorted keys.
void lope_buffer_add_header(lope_buffer *buffer, const json_t *header);

// Of that text, so the order of the keys in a file does not matter.
lope_status lope_checksum_header(const json_t *header, lope_checksum *checksum, lope_error *error);

#endif
