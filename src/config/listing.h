// The algorithms and their options, described for people.
#ifndef LOPE_CONFIG_LISTING_H
#define LOPE_CONFIG_LISTING_H

#include "base/error.h"

typedef struct lope_algorithm_info {
    const char *name; // the value of `run`
    const char *help;
} lope_algorithm_info;

// Describes algorithm number `index`. False past the last.
bool lope_algorithm_info_at(int index, lope_algorithm_info *info);

// Gives the number of the algorithm called `name`, in either case. The error lists the known ones.
lope_status lope_algorithm_find(const char *name, int *index, lope_error *error);

// If `name` is another library's algorithm, sets an error that names lope's nearest, and is true.
bool lope_refuse_absent_algorithm(const char *name, lope_error *error);

typedef struct lope_option_info {
    const char *name;  // the dotted path that --set takes, such as "config.model.fcnet_hiddens"
    const char *group; // "Experiment", "Checkpoints", "Sampling" and so on
    const char *type;  // "integer", "number", "boolean", "schedule" and so on
    const char *help;  // whole sentences
    char allowed[256]; // "a number from 0 to 1"
    char default_value[128];
    char aliases[192]; // other paths that mean the same, with ", " between; or ""
} lope_option_info;

// Describes option number `index` of an algorithm, given by its number. A group's options are
// consecutive. False past the last.
bool lope_option_info_at(int algorithm, int index, lope_option_info *info);

#endif
