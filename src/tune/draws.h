// A searcher's random numbers: one stream for each trial, which needs no state to be kept.
#ifndef LOPE_TUNE_DRAWS_H
#define LOPE_TUNE_DRAWS_H

#include "formula/random.h"

typedef struct lope_draws {
    lope_key key;
    word drawn;
} lope_draws;

// From [0, 1), with all of a double's 53 bits, so that a wide range of integers has no gaps.
static inline double lope_draw_unit(lope_draws *draws) {
    lope_key bits = random_key(draws->key, draws->drawn++, 0);
    return (double)(((uint64_t)bits.high << 32 | bits.low) >> 11) * 0x1p-53;
}

static inline double lope_draw_normal(lope_draws *draws) {
    return random_normal(draws->key, draws->drawn++, 0);
}

#endif
