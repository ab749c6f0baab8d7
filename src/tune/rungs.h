// Sets of scores that only grow, each with one percentile kept at hand.
#ifndef LOPE_TUNE_RUNGS_H
#define LOPE_TUNE_RUNGS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// Starts as {0}.
typedef struct lope_rungs {
    struct lope_rung *rungs; // by key
    size_t count, capacity;
} lope_rungs;

// A rung is always given the same `fraction`, from 0 to 1. NAN is left out. False if memory ran
// out.
bool lope_rungs_enter(lope_rungs *rungs, int64_t key, double fraction, double score);

// Whether the rung has `least` scores or more, and `score` is NAN or strictly below their
// percentile, which is interpolated linearly.
bool lope_rungs_reject(const lope_rungs *rungs, int64_t key, size_t least, double score);

void lope_rungs_release(lope_rungs *rungs);

#endif
