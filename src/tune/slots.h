// Sharing the machine between trials. All ask for the same, so it divides once into equal slots.
#ifndef LOPE_TUNE_SLOTS_H
#define LOPE_TUNE_SLOTS_H

#include "tune/hosting.h"

typedef struct lope_slot {
    int trial;         // or -1 while it is free
    bool has_reported; // since that trial was started
    char device[32];   // for lope's own algorithms
    char *cards;       // for a user's CUDA_VISIBLE_DEVICES; NULL if it has no share of a CUDA card
} lope_slot;

// Starts as {0}.
typedef struct lope_slots {
    lope_slot *all;
    int count;  // at least 1
    double cpu; // these two are of each
    int threads;
    char description[200];
} lope_slots;

// Fails, showing what was asked and what there is, unless at least one trial fits.
lope_status lope_slots_make(const lope_experiment *experiment, const lope_terms *terms,
                            lope_slots *slots, lope_error *error);
void lope_slots_release(lope_slots *slots);

// The slot that has `trial`, or with -1 a free one. NULL if there is none.
lope_slot *lope_slot_of(const lope_slots *slots, int trial);

#endif
