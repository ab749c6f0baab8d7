// The one declaration of every option and algorithm.
#ifndef LOPE_CONFIG_OPTIONS_H
#define LOPE_CONFIG_OPTIONS_H

#include <stdbool.h>
#include <stddef.h>

enum {
    LOPE_MAX_OPTIONS = 128, // that one algorithm has, the shared ones included
    LOPE_MAX_ALIASES = 3,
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
    LOPE_OPTION_DEVICE,
    LOPE_OPTION_STOP,
    LOPE_OPTION_MAPPING, // any keys, merged between sources
    LOPE_OPTION_IGNORED  // accepted, reported and dropped
} lope_option_type;

typedef struct lope_option {
    const char *path; // dotted, from the top of the experiment
    lope_option_type type;
    bool above_least;    // `least` itself is not allowed
    bool allows_auto;    // the word auto is allowed, and makes the field 0
    size_t offset, size; // of its field in lope_experiment; a size of 0 if it has none
    double least, most;  // of a number, or of each number in a list
    const char *const *choices;
    const char *null_means; // null is allowed, and makes the field INFINITY if a double, else 0
    const char *fallback;   // the default, as YAML; NULL if the option must be given
    const char *derivation; // follows the default in the docs, if derive.c adapts it
    const char *aliases[LOPE_MAX_ALIASES];
    const char *help;
    const char *group; // filled in by lope_option_at
} lope_option;

// Gives option number `index` of an algorithm, with that algorithm's default. False past the last.
bool lope_option_at(int algorithm, int index, lope_option *option);

// The number of the option that has `path` as its own or as an alias, or -1.
int lope_option_find(int algorithm, const char *path, lope_option *option);

// Hardware options are left out of checkpoints.
bool lope_option_is_hardware(const lope_option *option);

#endif
