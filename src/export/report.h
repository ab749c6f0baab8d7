// An experiment as one HTML page that needs no other file.
#ifndef LOPE_EXPORT_REPORT_H
#define LOPE_EXPORT_REPORT_H

#include "tune/overview.h"

// Replaces the file at `path` in one step. Safe while the experiment runs. `parameters` is an array
// of {"name", "keys"}: the tuned ones, and where each lies in a trial's. `flags` is set to a new
// array of {"trial", "kind", "title", "metric", "iteration", "value", "limit", "advice"}.
lope_status lope_report_write(lope_overview *overview, const json_t *parameters, const char *path,
                              json_t **flags, lope_error *error);

#endif
