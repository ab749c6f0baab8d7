// The table of an experiment's trials, in printable ASCII whatever the users' text.
#ifndef LOPE_CLI_TABLE_H
#define LOPE_CLI_TABLE_H

#include "cli/amounts.h"
#include "config/experiment.h"
#include "store/buffer.h"
#include "tune/database.h"

typedef struct lope_table {
    const lope_experiment *experiment;
    const lope_trial_list *trials;
    const json_t *parameters; // from lope_list_parameters
    int width;                // the most columns of text; 0: no limit
    int height;               // the most lines, at least 3; 0: no limit
    bool colour;
    const char *line_end;
} lope_table;

// Adds a heading, a line for each trial, and one that says what did not fit. If the trials do not
// all fit, the running come first and then the best. Gives the number of lines.
int lope_table_draw(const lope_table *table, lope_buffer *text);

// "3 running, 40 finished, 1 failed, 20 pending".
lope_amount lope_show_states(const lope_experiment *experiment, const lope_trial_list *trials);

// A metric's value, with the digits that tell trials apart.
lope_amount lope_show_metric(double value);

#endif
