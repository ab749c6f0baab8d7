#include "base/bulk.h"

#include "base/memory.h"

#include <stdlib.h>
#include <string.h>

// Each file costs a wait for the disk, and each save rewrites the chunk that is being filled.
enum {
    MOST_CHUNKS = 256,
    SMALL_CHUNK = 256 << 10, // bytes
    LARGE_CHUNK = 32 << 20
};

static size_t chunk_count(const lope_bulk *bulk) {
    return (bulk->capacity >> bulk->chunk_bits) + 1;
}

lope_status lope_bulk_allocate(lope_bulk *bulk, lope_error *error) {
    for (size_t bytes = bulk->row_bytes;
         bytes < SMALL_CHUNK || (bytes < LARGE_CHUNK && chunk_count(bulk) > MOST_CHUNKS);
         bytes *= 2)
        bulk->chunk_bits++;
    bulk->chunks = calloc(chunk_count(bulk), sizeof *bulk->chunks);
    bulk->rows = lope_allocate_pages(bulk->capacity * bulk->row_bytes);
    if (bulk->chunks && bulk->rows)
        return LOPE_OK;
    return lope_fail(error, LOPE_MEMORY, "out of memory: %s needs %s", bulk->name,
                     lope_format_size((double)bulk->capacity * (double)bulk->row_bytes).text);
}

void lope_bulk_release(lope_bulk *bulk) {
    lope_free_pages(bulk->rows, bulk->capacity * bulk->row_bytes);
    free(bulk->chunks);
}

void lope_bulk_empty(lope_bulk *bulk) {
    lope_clear_pages(bulk->rows, lope_bulk_held(bulk) * bulk->row_bytes);
    memset(bulk->chunks, 0, chunk_count(bulk) * sizeof *bulk->chunks);
    bulk->added = 0;
}
