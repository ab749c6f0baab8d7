// How an experiment stands, for people and as JSON.
#ifndef LOPE_CLI_STANDING_H
#define LOPE_CLI_STANDING_H

#include "tune/overview.h"

#include <stdio.h>

// For a tuned experiment: the table of trials, the errors of those that failed, and the best, whose
// folder alone is opened. `width` and `height` are as in lope_table.
lope_status lope_print_standing(FILE *stream, lope_overview *overview, int width, int height,
                                lope_error *error);

// One JSON value on stdout, made a trial at a time. Its "error" is `failure`, or if that is NULL,
// any failure on the way.
lope_status lope_print_standing_json(lope_overview *overview, const char *failure,
                                     lope_error *error);

// " --trust" if the experiment runs code that it names, and otherwise "".
const char *lope_trust_flag(const lope_experiment *experiment);

#endif
