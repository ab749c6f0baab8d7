// What the cases of action distributions share.
#ifndef LOPE_TESTS_COMPUTE_POLICY_CASES_H
#define LOPE_TESTS_COMPUTE_POLICY_CASES_H

#include "cases.h"

enum {
    FIRST_STEP = 2,
    STEPS = 3
};

// One choice, some numbers, or several choices and some numbers. Its columns start at 0.
lope_distribution choose_distribution(rig *self);
lope_distribution distribution_at(lope_column first, lope_distribution shape);
word width_of(lope_distribution shape);
word options_of(const rig *self, lope_distribution shape, word choice);

// A [samples][width] table of logits, means and log standard deviations.
lope_address draw_distributions(rig *self, const char *name, word samples, lope_distribution shape);

// Changes such a table so that rounding decides no choice in those steps. `key` may be NONE.
void settle_logits(rig *self, lope_address table, lope_distribution shape, lope_address key);

lope_address draw_bounds(rig *self, word size);

#endif
