// An experiment on its way from its sources to lope_experiment: the steps of lope_experiment_load.
#ifndef LOPE_CONFIG_DRAFT_H
#define LOPE_CONFIG_DRAFT_H

#include "config/values.h"

// In experiment.json: {PATH: VALUE} for each default that depends on other options.
#define LOPE_DERIVED_KEY "derived"

// One source, moved to its place in the experiment: --seed 1 is {seed: 1}.
typedef struct lope_layer {
    lope_document document;
    bool stored;
    bool amends_stop; // it gives one of the stops, and leaves the others
} lope_layer;

// A value that some layer gave, not yet checked.
typedef struct lope_given {
    lope_node node;          // borrowed
    const lope_layer *layer; // NULL if nothing was given; a later layer has a greater address
    bool derived;            // its layer says that lope filled it in
    char key[256];           // its path as written
} lope_given;

typedef struct lope_draft {
    lope_layer *layers;
    size_t layer_count;
    int algorithm;
    lope_given options[LOPE_MAX_OPTIONS]; // by the option's number
    json_t *mappings[LOPE_MAX_OPTIONS];   // owned: each mapping option, merged so far
    lope_given stops[LOPE_MAX_STOPS];
    int stop_count;
    lope_given overruled; // a GPU count that lost to a device setting in an earlier layer
} lope_draft;

// layers.c: parses each source.
lope_status lope_draft_add_layers(lope_draft *draft, const lope_sources *sources,
                                  lope_error *error);

// merge.c: finds each option's last value, and refuses keys that are not options.
lope_status lope_draft_merge(lope_draft *draft, lope_error *error);

// The entry for an option, by its path.
lope_given *lope_draft_given(lope_draft *draft, const char *path);

// stop.c
lope_status lope_draft_merge_stops(lope_draft *draft, const lope_given *stop, lope_error *error);
lope_status lope_draft_read_stops(const lope_draft *draft, lope_experiment *experiment,
                                  lope_error *error);

// derive.c: before the options are read, forgets what a later layer has made out of date. After,
// works out whatever depends on several options.
void lope_draft_forget_stale(lope_draft *draft);
lope_status lope_draft_derive(lope_draft *draft, lope_experiment *experiment, lope_error *error);

// tree.c: the value at a dotted path, or NULL; storing one there, which takes over the reference;
// and noting for lope_experiment_blame where `key` was given.
json_t *lope_tree_get(const json_t *tree, const char *path);
lope_status lope_tree_put(json_t *tree, const char *path, json_t *value, lope_error *error);
lope_status lope_note_origin(lope_experiment *experiment, const char *key, const lope_given *given,
                             lope_error *error);

// refusals.c: each message starts with where `given` was written.
#define lope_given_fail(given, error, ...)                                                         \
    lope_document_fail(&(given)->layer->document, (given)->node.line, error, __VA_ARGS__)

lope_status lope_refuse_value(const lope_given *given, const char *allowed, lope_error *error);
lope_status lope_refuse_repeat(const lope_given *given, const lope_given *earlier,
                               lope_error *error);

// Fails if there is a search space anywhere in the value.
lope_status lope_refuse_search(const lope_given *given, lope_error *error);

// For a key that is no option. Succeeds only if it belongs to a feature that this version lacks
// and asks nothing of it, like `num_samples: 1`.
lope_status lope_refuse_key(const lope_given *given, int algorithm, lope_error *error);

#endif
