// How an experiment stands. Safe while another process trains, and loads no plugin.
#ifndef LOPE_TUNE_OVERVIEW_H
#define LOPE_TUNE_OVERVIEW_H

#include "base/error.h"
#include "base/listener.h"

#include <jansson.h>

// A new reference to {"dir", "run", "env", "best", "trials": [{"id", "status", "error", "dir",
// "config", "changes", "last", "checkpoint", "best_checkpoint"}]}. Paths are absolute, and hold the
// file system's bytes whether or not those are UTF-8. `listener` may be NULL.
lope_status lope_overview(const char *folder, const lope_listener *listener, json_t **overview,
                          lope_error *error);

// The entry of "trials" that "best" names, or NULL if there are no trials.
const json_t *lope_overview_best(const json_t *overview);

#endif
