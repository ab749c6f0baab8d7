// What the program around the library can supply, such as Python's environments and models. It
// travels with the listener. The command built from C has none of it.
#ifndef LOPE_BASE_HOST_H
#define LOPE_BASE_HOST_H

// Each table may be NULL, and is declared by the layer that calls it. All are called only on the
// thread that called into lope, but for the environments and models of asynchronous runners.
typedef struct lope_host {
    void *context; // the first argument of each table's functions
    const struct lope_env_source *envs;
    const struct lope_model_source *models;
    const struct lope_result_hook *results;
    const struct lope_runner_hook *runners;
    const struct lope_remote_source *remotes;
    const struct lope_learner_hook *learners;
    const struct lope_trial_source *trials;
    const struct lope_search_source *searchers;
    const struct lope_cluster_source *cluster;
    const char *const *worker; // the command that starts a worker or a learner, ending in NULL
} lope_host;

#endif
