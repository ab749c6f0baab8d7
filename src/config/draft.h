// An experiment on its way from its sources to lope_experiment: the steps of lope_experiment_load.
#ifndef LOPE_CONFIG_DRAFT_H
#define LOPE_CONFIG_DRAFT_H

#include "config/values.h"

// In experiment.json: {PATH: VALUE} for each default that depends on other options.
#define LOPE_DERIVED_KEY "derived"
#define LOPE_POLICIES_KEY "config.policies"
#define LOPE_MUTATIONS_KEY "scheduler.hyperparam_mutations"

// One source, moved to its place in the experiment: --seed 1 is {seed: 1}.
typedef struct lope_layer {
    lope_document document;
    bool stored;
    bool is_hardware_flag; // --device or --threads
    bool implies_defaults; // it has "defaults: rllib" only because it is in RLlib's format
    bool amends_stop;      // it gives one of the stops, and leaves the others
} lope_layer;

// A value that some layer gave, not yet checked.
typedef struct lope_given {
    lope_node node;          // borrowed
    const lope_layer *layer; // NULL if nothing was given; a later layer has a greater address
    bool derived;            // its layer says that lope filled it in
    bool is_section;         // a search space for the whole of the section that `key` names
    char key[256];           // its path as written
} lope_given;

// Those of older_keys.c.
enum {
    LOPE_FAKE_GPUS,
    LOPE_NO_DONE_AT_END,
    LOPE_SOFT_HORIZON,
    LOPE_SCREEN_SIZE,
    LOPE_OLDER_KEYS
};

enum {
    LOPE_ACTOR_SIDE,
    LOPE_CRITIC_SIDE,
    LOPE_SIDES
};

enum {
    LOPE_SIDE_WIDTHS,
    LOPE_SIDE_ACTIVATION,
    LOPE_SIDE_PARTS
};

typedef struct lope_draft {
    lope_layer *layers;
    size_t layer_count;
    const json_t *origins; // for a trial: the experiment's
    int algorithm;         // or LOPE_PROGRAM
    bool takes_rllib_defaults;
    lope_given options[LOPE_MAX_OPTIONS]; // by the option's number
    json_t *mappings[LOPE_MAX_OPTIONS];   // owned: each mapping option, merged so far
    lope_given stops[LOPE_MAX_STOPS];
    int stop_count;
    lope_given absent;    // stands for any option that the algorithm lacks
    lope_given overruled; // a GPU count that lost to a device setting in an earlier layer
    lope_given older[LOPE_OLDER_KEYS];
    lope_given sides[LOPE_SIDES][LOPE_SIDE_PARTS];
    json_t *idle;         // owned: the keys that have no effect, as remarks.c keeps them
    json_t *replacements; // owned: a list of the values from lope_draft_replace
} lope_draft;

// experiment.c: loads a trial's document, which must hold no space. It shares `origins`.
lope_status lope_load_trial(const json_t *document, const char *name, const json_t *origins,
                            lope_experiment *trial, lope_error *error);

// layers.c: parses each source.
lope_status lope_draft_add_layers(lope_draft *draft, const lope_sources *sources,
                                  lope_error *error);

// merge.c: finds each option's last value, and refuses keys that are not options.
lope_status lope_draft_merge(lope_draft *draft, lope_error *error);

// Merges `given` as the option at `path`, which the algorithm has.
lope_status lope_draft_merge_as(lope_draft *draft, const char *path, const lope_given *given,
                                lope_error *error);

// givens.c: the entry for an option, by its path. One that the algorithm lacks is never given.
lope_given *lope_draft_given(lope_draft *draft, const char *path);

// The option at a path that the algorithm has, with the default that applies to this draft.
void lope_draft_option(const lope_draft *draft, const char *path, lope_option *option);

// Gives `given` a value that no source has. Takes over the reference; NULL is a lack of memory.
lope_status lope_draft_replace(lope_draft *draft, lope_given *given, json_t *value,
                               lope_error *error);

// older_keys.c: keeps `given` if it is one of that file's keys; and once all is merged, turns those
// and the sides into options.
bool lope_draft_keep_older(lope_draft *draft, const lope_given *given);
lope_status lope_draft_translate(lope_draft *draft, lope_error *error);

// older_networks.c: the same two steps for the keys that describe the actor's or the critics' side.
lope_status lope_draft_merge_side(lope_draft *draft, const lope_given *given, bool *is_one,
                                  lope_error *error);
lope_status lope_draft_join_sides(lope_draft *draft, lope_error *error);

// remarks.c: notes a key that has no effect, unless it is null or not given, with a sentence that
// says why; and once the load has succeeded, says all that there is to say.
lope_status lope_draft_note_idle(const lope_draft *draft, const lope_given *given,
                                 const char *reason, lope_error *error);
void lope_draft_report(lope_draft *draft, const lope_experiment *experiment,
                       const lope_listener *listener);

// A member of a mapping, with its key after the mapping's.
lope_given lope_given_member(const lope_given *mapping, const char *key);

// For a node in a merged value: `given` moved to the layer and the line that the node came from.
lope_given lope_draft_locate(const lope_draft *draft, const lope_given *given, const json_t *node);

// ranges.c: these check the form of each space in the value, and that all it can give is allowed.
// A NULL option allows anything.
lope_status lope_draft_check_spaces(const lope_draft *draft, const lope_option *option,
                                    const lope_given *given, lope_error *error);
lope_status lope_draft_check_section(const lope_draft *draft, const lope_given *given,
                                     lope_error *error);

// Names the first mistake in `value` if the option is model.layers. `value` is the given one, or
// one that its search spaces can give.
lope_status lope_draft_check_network(const lope_draft *draft, const lope_option *option,
                                     const lope_given *given, const json_t *value,
                                     lope_error *error);

// lope_space_parse, for a tree of the layers' nodes. `given` is blamed for any other node.
lope_status lope_draft_parse_space(const lope_draft *draft, const lope_given *given,
                                   const json_t *tree, lope_space *space, lope_error *error);

// tuning.c: once the options are read, finds the space and checks the tuner's settings together.
lope_status lope_draft_read_tuning(lope_draft *draft, lope_experiment *experiment,
                                   lope_error *error);

// Once the device is known, works out what a trial holds.
void lope_derive_resources(lope_experiment *experiment);

// Removes the tuner's settings from a document.
void lope_drop_tuning(json_t *document);

// mutations.c: finds what PBT may change. `tuned` has the document's env, seed and config; both
// gain what is mutated and not tuned.
lope_status lope_draft_read_mutations(lope_draft *draft, lope_experiment *experiment, json_t *tuned,
                                      lope_error *error);

// trial.c: fills `training` from a point whose values go together.
lope_status lope_find_legal_point(lope_draft *draft, lope_experiment *experiment,
                                  lope_error *error);

// policy_options.c: merges one layer's config.policies, in current spellings; checks the options
// that name policies; and, for one trial's settings, that each policy's own go together.
lope_status lope_draft_merge_policies(const lope_draft *draft, json_t **merged, lope_given *given,
                                      lope_error *error);
lope_status lope_draft_derive_policies(lope_draft *draft, lope_experiment *experiment,
                                       lope_error *error);
lope_status lope_check_each_policy(const lope_training *training, lope_error *error);

// stop.c
lope_status lope_draft_merge_stops(lope_draft *draft, const lope_given *stop, lope_error *error);
lope_status lope_draft_read_stops(const lope_draft *draft, lope_experiment *experiment,
                                  lope_error *error);

// derive.c: before the options are read, forgets what a later layer has made out of date. After,
// works out whatever depends on several options.
void lope_draft_forget_stale(lope_draft *draft);
lope_status lope_draft_derive(lope_draft *draft, lope_experiment *experiment, lope_error *error);

// Notes a value that the user did not give, so that a later run knows it may be derived afresh.
lope_status lope_draft_record(lope_draft *draft, lope_experiment *experiment, const char *path,
                              lope_error *error);

// The one of `paths` that was set last, or NULL; and whether `given` came before `other`, which may
// be NULL.
const lope_given *lope_draft_latest(lope_draft *draft, const char *const *paths, size_t count);
bool lope_given_is_older(const lope_given *given, const lope_given *other);

// sizes.c: the part of those two steps that concerns copies, rollouts and batches.
void lope_draft_forget_sizes(lope_draft *draft);
lope_status lope_draft_derive_sizes(lope_draft *draft, lope_experiment *experiment,
                                    lope_error *error);

// older_exploration.c: the part that concerns exploration_config; and removing from a run's
// document the older keys that a policy's `own` settings replace.
void lope_draft_forget_exploration(lope_draft *draft);
lope_status lope_draft_derive_exploration(lope_draft *draft, lope_experiment *experiment,
                                          lope_error *error);
void lope_yield_exploration(json_t *document, const json_t *own);

// tree.c: the value at a dotted path, or NULL; storing one there, which takes over the reference;
// and noting for lope_experiment_blame where `key` was given.
json_t *lope_tree_get(const json_t *tree, const char *path);
lope_status lope_tree_put(json_t *tree, const char *path, json_t *value, lope_error *error);
lope_status lope_note_origin(lope_experiment *experiment, const char *key, const lope_given *given,
                             lope_error *error);

// A mapping that is not a search space.
bool lope_is_branch(const json_t *node);

// Merges `source` into `*target`, which may be NULL and is released by the caller. Branches are
// copied or merged; anything else replaces what was there and is shared. False if memory ran out.
bool lope_tree_merge(json_t **target, const json_t *source);

// refusals.c: each message starts with where `given` was written.
#define lope_given_fail(given, error, ...)                                                         \
    lope_document_fail(&(given)->layer->document, (given)->node.line, error, __VA_ARGS__)

lope_status lope_refuse_value(const lope_given *given, const char *allowed, lope_error *error);
lope_status lope_refuse_repeat(const lope_given *given, const lope_given *earlier,
                               lope_error *error);

// Fails if there is a search space anywhere in a value that cannot be tuned.
lope_status lope_refuse_search(const lope_given *given, lope_error *error);

// For a key that is no option. Succeeds only if it belongs to a feature that this version lacks
// and asks nothing of it, like `use_gae: true`.
lope_status lope_refuse_key(const lope_given *given, int algorithm, lope_error *error);

#endif
