// How an experiment stands, for people and as JSON.
#ifndef LOPE_CLI_STANDING_H
#define LOPE_CLI_STANDING_H

#include "tune/overview.h"

#include <stdio.h>

// For a tuned experiment: the table of trials, the errors of those that failed, and the best, whose
// folder alone is opened. `width` and `height` are as in lope_table.
lope_status lope_print_standing(FILE *stream, lope_overview *overview, int width, int height,
                                bool in_script, lope_error *error);

// One JSON value on stdout, made a trial at a time. Its "error" is `failure`, or if that is NULL,
// any failure on the way.
lope_status lope_print_standing_json(lope_overview *overview, const char *failure,
                                     lope_error *error);

// That value's members but for "dir" and "trials", as a new reference, and how many trials it
// lists.
lope_status lope_summarise_standing(lope_overview *overview, json_t **summary, lope_error *error);
int lope_listed_trials(const lope_overview *overview);

// How to carry on with an experiment, and how to use a checkpoint: a command, or a line of Python.
typedef struct lope_remedy {
    char text[2 * sizeof(lope_path)];
} lope_remedy;

lope_remedy lope_resume_remedy(const lope_experiment *experiment, const char *folder,
                               bool in_script);
lope_remedy lope_evaluate_remedy(const lope_experiment *experiment, const char *checkpoint,
                                 bool in_script);

// " --trust" if the experiment runs code that it names, and otherwise "".
const char *lope_trust_flag(const lope_experiment *experiment);

#endif
