// PBT's mutation of a donor's parameters.
#ifndef LOPE_TUNE_EXPLORE_H
#define LOPE_TUNE_EXPLORE_H

#include "tune/scheduler_rule.h"

// A new reference, in which each of `config->mutations` has a value from its space. NULL if memory
// ran out.
json_t *lope_explore(const lope_scheduler_config *config, const json_t *parameters,
                     lope_draws draws);

#endif
