// The one declaration of every option and algorithm.
#ifndef LOPE_CONFIG_OPTIONS_H
#define LOPE_CONFIG_OPTIONS_H

#include "config/config.h"

#include <stdbool.h>
#include <stddef.h>

enum {
    LOPE_MAX_OPTIONS = 160, // that one algorithm has, the shared ones included
    LOPE_MAX_ALIASES = 3,
    LOPE_LONGEST_NAME = 64,
    LOPE_PROGRAM = -1, // in place of an algorithm's number: the options that go with users' code
    LOPE_ANY_ALGORITHM = -2, // or this: every declaration, though several may share a path
    LOPE_MAX_BATCH = 1 << 26 // steps in one update
};

// In brackets, the type of the option's field.
typedef enum lope_option_type {
    LOPE_OPTION_INTEGER,   // (int)
    LOPE_OPTION_SPAN,      // (int[2]) an integer, or the fewest and the most
    LOPE_OPTION_SEED,      // (uint64_t)
    LOPE_OPTION_NUMBER,    // (double)
    LOPE_OPTION_BOOLEAN,   // (bool)
    LOPE_OPTION_CHOICE,    // (an enum in the order of `choices`, or a bool)
    LOPE_OPTION_SCHEDULE,  // (lope_schedule)
    LOPE_OPTION_WIDTHS,    // (lope_widths)
    LOPE_OPTION_TEXT,      // (const char *)
    LOPE_OPTION_NAME,      // (const char *) part of a folder's name
    LOPE_OPTION_ALGORITHM, // (const char *)
    LOPE_OPTION_FACTORS,   // (double[2])
    LOPE_OPTION_COMMAND,   // (const json_t *)
    LOPE_OPTION_FILTERS,   // (const json_t *)
    LOPE_OPTION_NETWORK,   // (const json_t *)
    LOPE_OPTION_DEVICE,
    LOPE_OPTION_POLICIES,       // a list of names
    LOPE_OPTION_POLICY_MAPPING, // from patterns to names, or the name of a function
    LOPE_OPTION_STOP,
    LOPE_OPTION_MAPPING, // any keys, merged between sources
    LOPE_OPTION_IGNORED  // accepted, reported and dropped
} lope_option_type;

// What has one value of an option.
typedef enum lope_option_scope {
    LOPE_OF_RUN,
    LOPE_OF_POLICY,
    LOPE_OF_TUNER,
    LOPE_OF_MACHINE
} lope_option_scope;

typedef struct lope_option {
    const char *path; // dotted, from the top of the experiment
    lope_option_type type;
    bool above_least;    // `least` itself is not allowed
    bool allows_auto;    // auto is allowed, and makes the field INFINITY if a double, else 0
    bool allows_switch;  // of a number: true and false are allowed, and make the field -1 and 0
    bool shapes_weights; // stored weights mean nothing under another value
    int true_means;      // unless this is 0, true stands for it and false for 0
    unsigned of;         // the algorithms that have it, as in declarations.h; 0: all
    size_t offset, size; // of its field in lope_experiment; a size of 0 if it has none
    double least, most;  // of a number, or of each number in a list
    const char *const *choices; // each has its usual word first, and then any others
    const char *null_means; // null is allowed, and makes a number with no bound INFINITY, else 0
    const char *fallback;   // the default, as JSON or a bare word; NULL if it must be given
    const char *derivation; // follows the default in the docs, if derive.c adapts it
    const char *aliases[LOPE_MAX_ALIASES];
    const char *only_for; // the values of its section's `type` that have it, with spaces between
    const char *help;
    const char *group; // lope_option_at fills in this and `scope`
    lope_option_scope scope;
} lope_option;

// Gives option number `index` of an algorithm, with that algorithm's default. False past the last.
bool lope_option_at(int algorithm, int index, lope_option *option);

// The number of the option that has `path` as its own or as an alias, or -1.
int lope_option_find(int algorithm, const char *path, lope_option *option);

// Gives it RLlib's default, if that differs from lope's.
void lope_option_take_rllib_default(int algorithm, lope_option *option);

// Hardware options are left out of checkpoints.
bool lope_option_is_hardware(const lope_option *option);

// The tuner's own settings, which a trial does not have.
bool lope_option_is_tuning(const lope_option *option);

// Whether each policy may have its own value.
bool lope_option_is_per_policy(const lope_option *option);

// Whether a search space may stand in for its value.
bool lope_option_is_tunable(const lope_option *option);

// Whether it lies somewhere under the dotted path `section`.
bool lope_option_is_under(const lope_option *option, const char *section);

// True if `path` is no option but has options under it, as config.model does.
bool lope_is_section(int algorithm, const char *path);

// True if all that lies under it is older spellings, as with config.multiagent.
bool lope_is_older_section(int algorithm, const char *path);

// Gives the fields for which an algorithm has no option the values that describe what it does.
void lope_config_start(int algorithm, lope_config *config);

#endif
