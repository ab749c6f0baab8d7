// Sharing the machine between trials. All ask for the same, so it divides once into equal slots.
// On a cluster there is a slot for each worker, and more are added as workers come.
#ifndef LOPE_TUNE_SLOTS_H
#define LOPE_TUNE_SLOTS_H

#include "tune/cluster.h"
#include "tune/hosting.h"

typedef struct lope_slot {
    int trial;         // or -1 while it is free
    bool has_reported; // since that trial was started
    bool is_unstored;  // its latest report is not yet in the database
    char device[32];   // for lope's own algorithms
    char *cards;       // for a user's CUDA_VISIBLE_DEVICES; NULL if it has no share of a CUDA card
} lope_slot;

// Starts as {0}.
typedef struct lope_slots {
    lope_slot *all;
    size_t capacity;
    int count;  // at least 1
    int usable; // how many may have a trial now
    double cpu; // these two are of each
    int threads;
    char description[200];
} lope_slots;

// Fails, showing what was asked and what there is, unless at least one trial fits.
lope_status lope_slots_make(const lope_experiment *experiment, const lope_terms *terms,
                            lope_slots *slots, lope_error *error);

// The same for a cluster, to which it joins the executor.
lope_status lope_slots_make_on_cluster(const lope_experiment *experiment, const lope_host *host,
                                       lope_executor *executor, lope_slots *slots,
                                       lope_error *error);

// Asks the cluster for enough workers for `trials`, and makes usable a slot for each that is ready.
lope_status lope_slots_follow_cluster(lope_slots *slots, const lope_tuning *tuning, int trials,
                                      lope_executor *executor, lope_error *error);

void lope_slots_release(lope_slots *slots);

// A share of a GPU makes `device: auto` mean a GPU.
void lope_ask_for_gpu(lope_hardware *hardware, double gpu);

// The slot that has `trial`, or with -1 a free one. NULL if there is none.
lope_slot *lope_slot_of(const lope_slots *slots, int trial);

#endif
