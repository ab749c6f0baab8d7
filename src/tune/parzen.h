// A density over a search space: a mixture of one kernel around each of some trials, and the prior.
//
// It works on positions. A position has, for each dimension, the option's index or the value's
// quantile, so that every scale looks uniform, and NAN where the dimension is inactive. A kernel
// is flat along the dimensions that its trial did not have.
#ifndef LOPE_TUNE_PARZEN_H
#define LOPE_TUNE_PARZEN_H

#include "config/space.h"
#include "tune/draws.h"

// Starts as {0}. Kernel 0 is the prior.
typedef struct lope_parzen {
    const lope_space *space;
    size_t count, capacity;
    double *weights; // [capacity]
    double *terms;   // [capacity], scratch
    double *widths;  // [dimensions]: a standard deviation, or the chance of redrawing an option
    // Each [dimensions][capacity]. A kernel's log density is peak - fall x squared distance.
    double *centres, *peaks, *falls;
} lope_parzen;

void lope_position_of(const lope_space *space, const double *point, double *position);

// They have the same options and dimensions, and differ by a fifth of a range at most, as a root
// mean square.
bool lope_positions_are_near(const lope_space *space, const double *first, const double *second);

// With room for `trials`. False if memory ran out.
bool lope_parzen_allocate(lope_parzen *parzen, const lope_space *space, size_t trials);
void lope_parzen_release(lope_parzen *parzen);

// To make a density: clear, add the trials, and fit. The prior has a weight of 1.
void lope_parzen_clear(lope_parzen *parzen);
void lope_parzen_add(lope_parzen *parzen, const double *position, double weight);

// `seen` counts, for each dimension, the trials of the whole search that had it, of which only a
// `share` count. The more there were, the narrower its kernels may be.
void lope_parzen_fit(lope_parzen *parzen, const size_t *seen, double share);

// Relative to the prior's, and up to a constant.
double lope_parzen_log_density(lope_parzen *parzen, const double *position);

// Draws the other coordinates of `point`, given its grid coordinates.
void lope_parzen_draw(lope_parzen *parzen, lope_draws *draws, double *point);

#endif
