// Progress while training: a live view in a terminal, and ever rarer plain lines anywhere else.
#ifndef LOPE_CLI_VIEW_H
#define LOPE_CLI_VIEW_H

#include "cli/console.h"
#include "cli/curve.h"
#include "tune/trial.h"

typedef struct lope_view {
    lope_console *console;
    const lope_trial *trial;
    lope_curve returns;
    double started, first_fraction;    // for the time left
    double shown_at, steps_when_shown; // for the rate
    double next_look, next_line;       // on the clock of lope_seconds
} lope_view;

void lope_view_start(lope_view *view, lope_console *console, const lope_trial *trial);

// Call it after every iteration. Most calls only read the clock.
void lope_view_update(lope_view *view);

// Borrows {POLICY: its mean return} from a result, or gives NULL unless there are several.
json_t *lope_policy_returns_of(const json_t *row);

#endif
