// Finding a number in a result by the name that a user gave it.
#ifndef LOPE_CONFIG_METRIC_H
#define LOPE_CONFIG_METRIC_H

#include "base/error.h"

#include <jansson.h>

typedef struct lope_metric {
    char path[256]; // in full, such as "env_runners/episode_return_mean"
} lope_metric;

// Looks for `name` in `result`, which must have every key that will ever be reported; a null counts
// as a number. Parts of the `/` path but the last may be left out: the shallowest match wins, and a
// tie is an error. Older spellings are understood. The error for an unknown name gives the nearest.
lope_status lope_metric_resolve(const json_t *result, const char *name, lope_metric *metric,
                                lope_error *error);

// NAN if it is missing from this result, or null.
double lope_metric_value(const lope_metric *metric, const json_t *result);

// False if this result has no such key. A null is present.
bool lope_metric_is_present(const lope_metric *metric, const json_t *result);

// Older spelling number `index` of one part of a path. False past the last.
bool lope_metric_spelling_at(size_t index, const char **old, const char **now);

// True if two names are spellings of one metric, as far as that shows without a result.
bool lope_metric_names_match(const char *first, const char *second);

#endif
