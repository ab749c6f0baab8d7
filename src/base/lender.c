#include "base/lender.h"

#include "base/memory.h"

#include <pthread.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum {
    APART = 128, // bytes, so that no two threads write to one pair of cache lines
    HINT_BITS = 10
};

typedef struct entry {
    struct entry *next; // never changes once it is listed
    atomic_bool is_lent;
    alignas(APART) unsigned char item[];
} entry;

struct lope_lender {
    _Atomic(entry *) first;
    _Atomic(entry *) hints[1 << HINT_BITS]; // by a hash of the thread, which others may share
};

lope_lender *lope_lender_create(void) {
    return calloc(1, sizeof(lope_lender));
}

void lope_lender_destroy(lope_lender *lender, void (*release)(void *item)) {
    for (entry *at = lender ? atomic_load(&lender->first) : NULL, *next; at; at = next) {
        next = at->next;
        release(at->item);
        free(at);
    }
    free(lender);
}

static _Atomic(entry *) *own_hint(lope_lender *lender) {
    uint64_t hash = (uint64_t)pthread_self() * 0x9E3779B97F4A7C15u;
    return &lender->hints[hash >> (64 - HINT_BITS)];
}

// Looking first leaves the cache line with a thread that has it on loan.
static bool take(entry *wanted) {
    return !atomic_load_explicit(&wanted->is_lent, memory_order_relaxed) &&
           !atomic_exchange_explicit(&wanted->is_lent, true, memory_order_acquire);
}

void *lope_lender_borrow(lope_lender *lender) {
    _Atomic(entry *) *hint = own_hint(lender);
    entry *found = atomic_load_explicit(hint, memory_order_acquire);
    if (found && take(found))
        return found->item;
    found = atomic_load(&lender->first);
    while (found && !take(found))
        found = found->next;
    if (!found)
        return NULL;
    atomic_store_explicit(hint, found, memory_order_release);
    return found->item;
}

void *lope_lender_add(lope_lender *lender, size_t bytes) {
    bytes = lope_round_up(sizeof(entry) + bytes, APART);
    entry *added = aligned_alloc(APART, bytes);
    if (!added)
        return NULL;
    memset(added, 0, bytes);
    atomic_init(&added->is_lent, true);
    added->next = atomic_load(&lender->first);
    while (!atomic_compare_exchange_weak(&lender->first, &added->next, added))
        continue;
    atomic_store_explicit(own_hint(lender), added, memory_order_release);
    return added->item;
}

void lope_lender_return(void *item) {
    entry *returned = (entry *)((unsigned char *)item - offsetof(entry, item));
    atomic_store_explicit(&returned->is_lent, false, memory_order_release);
}
