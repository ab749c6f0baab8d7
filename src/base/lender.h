// Lends each of its items to one thread at a time, with no lock and no waiting. A thread usually
// gets the one that it had last, which is then still in its cache.
#ifndef LOPE_BASE_LENDER_H
#define LOPE_BASE_LENDER_H

#include <stddef.h>

typedef struct lope_lender lope_lender;

// NULL if there is no memory.
lope_lender *lope_lender_create(void);

// Calls `release` on each item, and frees them. None may be on loan. Accepts NULL.
void lope_lender_destroy(lope_lender *lender, void (*release)(void *item));

// NULL if all are on loan.
void *lope_lender_borrow(lope_lender *lender);

// A new item of zeros that is on loan to the caller, or NULL if there is no memory.
void *lope_lender_add(lope_lender *lender, size_t bytes);

void lope_lender_return(void *item);

#endif
