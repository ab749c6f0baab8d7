#include "base/memory.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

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

void *lope_freeze_pages(const void *from, size_t kept, size_t bytes) {
    void *pages = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED)
        return NULL;
    memcpy(pages, from, kept);
    mprotect(pages, bytes, PROT_READ);
    return pages;
}

void *lope_twin_pages(void *frozen, size_t kept, size_t bytes) {
    size_t common = kept - kept % (size_t)sysconf(_SC_PAGESIZE);
    char *pages = mremap(frozen, 0, bytes, MREMAP_MAYMOVE); // from no size: a second mapping
    if (pages == MAP_FAILED) {
        common = 0;
        pages = lope_allocate_pages(bytes);
    } else if (common < bytes &&
               mmap(pages + common, bytes - common, PROT_READ | PROT_WRITE,
                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == MAP_FAILED) {
        munmap(pages, bytes);
        return NULL;
    }
    if (pages)
        memcpy(pages + common, (const char *)frozen + common, kept - common);
    return pages;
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
