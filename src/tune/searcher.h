// Choosing each trial's point. A searcher touches no file and no process, and its whole state is
// what it has been told, so telling a new one the same scores restores it.
#ifndef LOPE_TUNE_SEARCHER_H
#define LOPE_TUNE_SEARCHER_H

#include "config/experiment.h"

typedef struct lope_searcher lope_searcher;

// `space` must outlive it.
lope_status lope_searcher_create(const lope_search_config *config, const lope_space *space,
                                 uint64_t seed, lope_searcher **searcher, lope_error *error);
void lope_searcher_destroy(lope_searcher *searcher); // accepts NULL

// From now on the host's searcher chooses all but the grids' coordinates.
lope_status lope_searcher_use_host(lope_searcher *searcher, const lope_host *host,
                                   const lope_experiment *experiment, lope_error *error);

// Fills `point` for trial `number`. Its grid coordinates follow from the number alone, and so do
// all of them in a random search.
lope_status lope_searcher_suggest(lope_searcher *searcher, int number, double *point,
                                  lope_error *error);

// Once for each trial that has ended, in any order. A higher score is better, and NAN is the worst.
lope_status lope_searcher_observe(lope_searcher *searcher, const double *point, double score,
                                  lope_error *error);

#endif
