// How an experiment's trials are chosen, scheduled and given resources.
#ifndef LOPE_CONFIG_TUNING_H
#define LOPE_CONFIG_TUNING_H

#include "config/space.h"

typedef enum lope_search_kind {
    LOPE_SEARCH_RANDOM,
    LOPE_SEARCH_TPE,
    LOPE_SEARCH_HOSTED
} lope_search_kind;

typedef struct lope_search_config {
    lope_search_kind kind;
    int n_startup_trials; // TPE draws at random until it has this many scores
    int n_ei_candidates;
    const char *searcher; // names the host's object
} lope_search_config;

typedef enum lope_scheduler_kind {
    LOPE_SCHEDULER_FIFO,
    LOPE_SCHEDULER_ASHA,
    LOPE_SCHEDULER_MEDIAN,
    LOPE_SCHEDULER_PBT
} lope_scheduler_kind;

// Tune's names. Times are in units of `time_attr`.
typedef struct lope_scheduler_config {
    lope_scheduler_kind kind;
    const char *time_attr; // a metric's name
    double grace_period;   // ASHA and median
    // ASHA
    double max_t, reduction_factor;
    int brackets;
    // Median
    int min_samples_required;
    // PBT
    double perturbation_interval, burn_in_period;
    double quantile_fraction, resample_probability;
    double perturbation_factors[2];
    bool synch;
    const char *custom_explore_fn; // names a function of the host's, or NULL
    // Shaped as a trial's parameters, {"config": {...}}, with a space at each leaf: a plain list
    // has become a `choice`. With no hyperparam_mutations, it is every tuned option that may be
    // mutated.
    const json_t *mutations; // NULL for the other schedulers
} lope_scheduler_config;

typedef enum lope_executor_kind {
    LOPE_EXECUTOR_LOCAL,
    LOPE_EXECUTOR_RAY
} lope_executor_kind;

typedef struct lope_tuning {
    // False for one trial of an algorithm with no tuner setting, which runs in the caller's
    // process.
    bool is_tuned;
    // Over `env`, `seed` and `config`. A mutation that the config does not tune is in it too, so
    // that a trial's parameters hold all that PBT may change: as a space if the config is silent on
    // it, and as a choice of the one value if not.
    lope_space space;
    int num_samples;
    int64_t trial_count; // num_samples x the grid
    lope_search_config search;
    lope_scheduler_config scheduler;
    int max_concurrent_trials; // 0: as many as fit
    int max_failures;          // retries of each trial
    double report_timeout_s;   // a trial that is silent for longer has hung; INFINITY: no limit
    lope_executor_kind executor;
    bool wait_for_nodes;
    // What each trial holds. Unless resources_per_trial says, `cpu` is config.threads or 1, and
    // `gpu` is the config's GPU count, or 1 if its device is a GPU, or 0.
    double cpu, gpu;
    int runner_cores;      // more for asynchronous runners, as far as there are any, unless it says
    const json_t *command; // an array of strings in place of `run` and `env`, or NULL
    const char *trainable; // names the host's function or class in their place, or NULL
    const json_t *user_code; // whichever of those two was given; NULL for lope's own algorithms
} lope_tuning;

#endif
