// State that is too large to copy: a ring of rows in the host's memory. A checkpoint keeps it in
// files of its own, a chunk of rows each (store/chunks.h).
#ifndef LOPE_BASE_BULK_H
#define LOPE_BASE_BULK_H

#include "base/links.h"
#include "base/path.h"

enum {
    LOPE_CHECKSUM_DIGITS = 16
};

typedef struct lope_chunk {
    bool is_saved; // it has not changed since it was in the file with this checksum and stamp
    char checksum[LOPE_CHECKSUM_DIGITS + 1];
    lope_stamp stamp;
} lope_chunk;

// Rows are numbered as they are added, and row N lies in place N modulo the capacity.
typedef struct lope_bulk {
    // These are set before lope_bulk_allocate.
    char name[128];
    char layout[128]; // what a row holds, in words; stored rows of another layout are left out
    size_t row_bytes, capacity;
    // Asked of each row that is read from a file.
    bool (*is_sound)(const struct lope_bulk *bulk, const void *row, int64_t newer_rows);
    const void *owner; // for that

    unsigned char *rows;
    int64_t added;
    int chunk_bits; // a chunk has 2 to this power of places
    lope_chunk *chunks;
    lope_path home; // the folder in which the chunks' files were last seen

    // A restore sets these, and the owner clears them.
    bool was_replaced;
    const char *why_empty; // NULL unless stored rows were left out
} lope_bulk;

// Its rows are zeros, and cost nothing until they are touched. Release it whatever the status.
lope_status lope_bulk_allocate(lope_bulk *bulk, lope_error *error);
void lope_bulk_release(lope_bulk *bulk);

// Leaves it as it was when it was allocated.
void lope_bulk_empty(lope_bulk *bulk);

static inline size_t lope_bulk_held(const lope_bulk *bulk) {
    return (size_t)bulk->added < bulk->capacity ? (size_t)bulk->added : bulk->capacity;
}

// The row in a place, which the caller is about to change.
static inline void *lope_bulk_change(lope_bulk *bulk, size_t place) {
    bulk->chunks[place >> bulk->chunk_bits].is_saved = false;
    return bulk->rows + place * bulk->row_bytes;
}

#endif
