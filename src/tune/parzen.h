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

// With room for `trials`. False if memory ran out.
bool lope_parzen_allocate(lope_parzen *parzen, const lope_space *space, size_t trials);
void lope_parzen_release(lope_parzen *parzen);

// To use it: clear, add the trials, set the widths, shape the kernels.
void lope_parzen_clear(lope_parzen *parzen, double prior_weight);
void lope_parzen_add(lope_parzen *parzen, const double *position, double weight);

// From the spread of its trials, and never narrower than `least`.
void lope_parzen_fit_widths(lope_parzen *parzen, double least);
void lope_parzen_shape(lope_parzen *parzen);

// Up to a constant.
double lope_parzen_log_density(lope_parzen *parzen, const double *position);

// Draws the other coordinates of `point`, given its grid coordinates.
void lope_parzen_draw(lope_parzen *parzen, lope_draws *draws, double *point);

#endif
