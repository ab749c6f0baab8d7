// What the report's files share. Private to them.
#ifndef LOPE_EXPORT_REPORT_PARTS_H
#define LOPE_EXPORT_REPORT_PARTS_H

#include "config/metric.h"
#include "store/buffer.h"
#include "store/history.h"
#include "tune/overview.h"

// Starts as {overview, flags, action_sizes}.
typedef struct lope_report {
    lope_overview *overview;
    json_t *flags;        // as lope_report_write gives them
    json_t *action_sizes; // how many numbers are in each policy's action, as far as that is known
    lope_buffer data;     // the page's JSON
    // Of the trial in hand.
    lope_path folder;
    lope_history history;
    lope_metric score; // empty until some trial has reported it
} lope_report;

// Adds what the history shows of that trial to `flags`.
lope_status lope_report_add_flags(lope_report *report, const char *trial, lope_error *error);

// Adds the history to `data` as {"PLACE": CURVE}, thinned to about `bytes`. A curve is a flat list
// of pairs: the iterations since the pair before, and a value.
void lope_report_add_curves(lope_report *report, size_t bytes);

#endif
