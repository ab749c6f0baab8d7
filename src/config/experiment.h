// The whole specification of an experiment, from a file and the flags that amend it.
#ifndef LOPE_CONFIG_EXPERIMENT_H
#define LOPE_CONFIG_EXPERIMENT_H

#include "base/listener.h"
#include "config/training.h"
#include "config/tuning.h"

enum {
    LOPE_MAX_FILE_BYTES = 1 << 20, // of an experiment file, experiment.json included
    LOPE_MAX_STOPS = 32
};

// A flag that sets one key, such as --checkpoint-freq.
typedef struct lope_keyed_flag {
    const char *name, *path, *text;
    bool is_word; // `text` is taken letter for letter, and not as YAML
} lope_keyed_flag;

// Every member may be NULL or 0. They apply in this order, and the later wins.
typedef struct lope_sources {
    const char *file; // names `text` or `json` in messages
    const char *text; // the file's bytes: YAML or JSON, in UTF-8 or UTF-16
    size_t size;
    const json_t *json; // in place of `text`: a checkpoint's training document, for one
    bool stored;        // the file is from an earlier run, so its device yields to any other given
    const char *chosen; // which of the file's named experiments, if it has several

    const json_t *changes; // part of an experiment, from a host

    const char *run, *env, *seed, *threads; // the values of those flags, as typed
    const char *config;                     // --config: merged into `config`
    const char *stop;                       // --stop: replaces `stop` as a whole
    const lope_keyed_flag *flags;
    size_t flag_count;
    const char *const *settings; // each --set: PATH=VALUE
    size_t setting_count;
    const char *device; // --device
} lope_sources;

typedef struct lope_stop {
    const char *metric; // as the user named it: see lope_metric_resolve
    const char *key;    // "stop.METRIC", for lope_experiment_blame
    double value;
    bool below; // stop on a fall to `value`, not a rise
} lope_stop;

typedef enum lope_order {
    LOPE_MAXIMIZE,
    LOPE_MINIMIZE
} lope_order;

typedef struct lope_checkpoint_config {
    int frequency; // iterations; 0: never by count
    bool at_end;
    int num_to_keep;             // 0: all
    const char *score_attribute; // NULL: rank by recency
    lope_order score_order;
    double interval_s; // INFINITY: never by time
} lope_checkpoint_config;

// Its strings live as long as it does.
typedef struct lope_experiment {
    const char *name;         // NULL if none was given; else fit to be part of a folder's name
    const char *storage_path; // where the command makes its folder; NULL if none was given
    // In a tuned experiment, that of one legal point. With `user_code`, `run` and `env` are NULL,
    // and `options` is the user's own config.
    lope_training training;
    lope_tuning tuning;
    lope_stop stops[LOPE_MAX_STOPS];
    int stop_count; // 0: none was given
    lope_order mode;
    const char *metric;
    double time_budget_s; // INFINITY: none
    const char *restore;  // a checkpoint's path, or NULL
    lope_checkpoint_config checkpoint;
    json_t *document; // owned: experiment.json, which loads back to the same experiment
    json_t *origins;  // owned: where each key was given
} lope_experiment;

// Merges the sources, checks them and fills in the defaults. `listener`, which may be NULL, hears
// of keys that have no effect, and only on success. A failure leaves nothing to release.
// The `env` and the metrics' names are not looked up here.
lope_status lope_experiment_load(const lope_sources *sources, const lope_listener *listener,
                                 lope_experiment *experiment, lope_error *error);

// A new array with the names of the experiments in a file of RLlib's format, in its order. It is
// empty for any other file.
lope_status lope_experiment_names(const lope_sources *sources, json_t **names, lope_error *error);

// One trial of a tuned experiment, as an experiment of its own with no spaces and no tuner settings
// but `command`. Unless the seed is tuned, it is the experiment's plus `number`. `device` and
// `threads` replace the config's, unless they are NULL and 0. A command's config takes neither.
// Only what the space tunes is read from `parameters`. Fails if these values do not go together.
lope_status lope_experiment_of_trial(const lope_experiment *experiment, int number,
                                     const json_t *parameters, const char *device, int threads,
                                     lope_experiment *trial, lope_error *error);

// Leaves it as {0}, which may be released again.
void lope_experiment_release(lope_experiment *experiment);

// For a problem found later: puts "FILE:LINE: KEY: " before the message and returns its status.
// `key` is a current dotted path ("env", "metric", "checkpoint.score_attribute",
// "config.env_config") or a stop's `key`.
lope_status lope_experiment_blame(const lope_experiment *experiment, const char *key,
                                  lope_error *error);

// A new array with one {"key": "config.lr", "from": "0.001", "to": "0.0003"} for each setting that
// differs. All three are strings, fit to print. NULL if memory ran out.
json_t *lope_experiment_changes(const lope_experiment *before, const lope_experiment *after);

// Refuses a change to a setting that gives the weights their meaning, even one that leaves their
// shapes alone. `trained` is the training document that was stored with them.
lope_status lope_experiment_fit_weights(const lope_experiment *experiment, const json_t *trained,
                                        lope_error *error);

#endif
