#include "base/memory.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

void *lope_allocate_pages(size_t bytes) {
    void *pages =
        mmap(NULL, bytes ? bytes : 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages != MAP_FAILED && bytes >= (size_t)16 << 20) // a wide layer outruns the TLB
        madvise(pages, bytes, MADV_HUGEPAGE);
    return pages == MAP_FAILED ? NULL : pages;
}

void lope_free_pages(void *pages, size_t bytes) {
    if (pages)
        munmap(pages, bytes ? bytes : 1);
}

void lope_clear_pages(void *pages, size_t bytes) {
    if (madvise(pages, bytes, MADV_DONTNEED) != 0) // as where they are locked
        memset(pages, 0, bytes);
}

bool lope_make_room(void *items, size_t *capacity, size_t needed, size_t item_size) {
    if (needed <= *capacity)
        return true;
    if (needed > SIZE_MAX / 2 / item_size)
        return false;
    size_t larger = needed > 2 * *capacity ? needed : 2 * *capacity;
    void *array = NULL;
    memcpy(&array, items, sizeof array);
    array = realloc(array, larger * item_size);
    if (!array)
        return false;
    memcpy(items, &array, sizeof array);
    *capacity = larger;
    return true;
}
