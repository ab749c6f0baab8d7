// Allocation beyond what malloc offers.
#ifndef LOPE_BASE_MEMORY_H
#define LOPE_BASE_MEMORY_H

#include <stdbool.h>
#include <stddef.h>

// Zeroed, page-aligned memory that costs nothing until it is touched. NULL if there is none.
void *lope_allocate_pages(size_t bytes);
void lope_free_pages(void *pages, size_t bytes);

// Zeroes the first of those bytes and gives their memory back. All the rest must be zeros already.
void lope_clear_pages(void *pages, size_t bytes);

// So many read-only bytes that begin with a copy of the first `kept` of `from`, or NULL.
void *lope_freeze_pages(const void *from, size_t kept, size_t bytes);

// As many again, or NULL. The first `kept` are those of `frozen` and must not be written, since
// both have the same memory there wherever the system allows. The rest are zeros of its own.
// lope_free_pages frees either, in any order.
void *lope_twin_pages(void *frozen, size_t kept, size_t bytes);

// Makes room in a malloc'ed array for `needed` items. `items` is the address of its pointer.
// False, with the array untouched, if memory ran out.
bool lope_make_room(void *items, size_t *capacity, size_t needed, size_t item_size);

static inline size_t lope_divide_up(size_t value, size_t divisor) {
    return (value + divisor - 1) / divisor;
}

static inline size_t lope_round_up(size_t value, size_t multiple) {
    return lope_divide_up(value, multiple) * multiple;
}

#endif
