// The tree-structured Parzen estimator (Bergstra et al., 2011), with one joint density over all
// dimensions (Falkner et al., 2018) and more weight on better trials (Watanabe, 2023). Some
// suggestions go by the best trials of separate neighbourhoods, so that one optimum does not take
// all.
#ifndef LOPE_TUNE_TPE_H
#define LOPE_TUNE_TPE_H

#include "config/tuning.h"
#include "tune/draws.h"

typedef struct lope_tpe lope_tpe;

// `space` has at least one dimension, and must outlive it. NULL if memory ran out.
lope_tpe *lope_tpe_create(const lope_search_config *config, const lope_space *space);
void lope_tpe_destroy(lope_tpe *tpe); // accepts NULL

// False if memory ran out.
bool lope_tpe_observe(lope_tpe *tpe, const double *point, double score);

// Replaces all but the grid coordinates of `point`, once there are enough scores to go by.
void lope_tpe_improve(lope_tpe *tpe, lope_draws *draws, double *point);

#endif
