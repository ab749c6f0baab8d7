// The one declaration of every option and algorithm.
#ifndef LOPE_CONFIG_OPTIONS_H
#define LOPE_CONFIG_OPTIONS_H

#include <stdbool.h>
#include <stddef.h>

enum {
    LOPE_MAX_OPTIONS = 160, // that one algorithm has, the shared ones included
    LOPE_MAX_ALIASES = 3,
    LOPE_LONGEST_NAME = 64,
    LOPE_PROGRAM = -1, // in place of an algorithm's number: the options that go with users' code
    LOPE_MAX_BATCH = 1 << 26 // steps in one update
};

// In brackets, the type of the option's field.
typedef enum lope_option_type {
    LOPE_OPTION_INTEGER,   // (int)
    LOPE_OPTION_SEED,      // (uint64_t)
    LOPE_OPTION_NUMBER,    // (double)
    LOPE_OPTION_BOOLEAN,   // (bool)
    LOPE_OPTION_CHOICE,    // (an enum in the order of `choices`)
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

typedef struct lope_option {
    const char *path; // dotted, from the top of the experiment
    lope_option_type type;
    bool above_least;    // `least` itself is not allowed
    bool allows_auto;    // the word auto is allowed, and makes the field 0
    bool allows_switch;  // of a number: true and false are allowed, and make the field -1 and 0
    bool shapes_weights; // stored weights mean nothing under another value
    int true_means;      // unless this is 0, true stands for it and false for 0
    size_t offset, size; // of its field in lope_experiment; a size of 0 if it has none
    double least, most;  // of a number, or of each number in a list
    const char *const *choices;
    const char *null_means; // null is allowed, and makes the field INFINITY if a double, else 0
    const char *fallback;   // the default, as JSON or a bare word; NULL if it must be given
    const char *derivation; // follows the default in the docs, if derive.c adapts it
    const char *aliases[LOPE_MAX_ALIASES];
    const char *only_for; // the values of its section's `type` that have it, with spaces between
    const char *help;
    const char *group; // filled in by lope_option_at
} lope_option;

// Gives option number `index` of an algorithm, with that algorithm's default. False past the last.
bool lope_option_at(int algorithm, int index, lope_option *option);

// The number of the option that has `path` as its own or as an alias, or -1.
int lope_option_find(int algorithm, const char *path, lope_option *option);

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

#endif
