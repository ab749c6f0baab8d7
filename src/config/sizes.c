// The sizes of rollouts, batches and minibatches, which depend on each other.
#include "base/memory.h"
#include "config/declarations.h"
#include "config/draft.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

static const char runners[] = "config.num_env_runners";
static const char per_runner[] = "config.num_envs_per_env_runner";
static const char batch[] = "config.train_batch_size";
static const char own_batch[] = "config.train_batch_size_per_learner";
static const char learners[] = "config.num_learners";
static const char fragment[] = "config.rollout_fragment_length";
static const char minibatch[] = "config.minibatch_size";

// A derived size depends on those before it.
static const char *const size_paths[] = {runners,   per_runner, learners, fragment,
                                         own_batch, batch,      minibatch};
enum {
    BATCH_INPUTS = LOPE_COUNT(size_paths) - 1
};

void lope_draft_forget_sizes(lope_draft *draft) {
    lope_given *own = lope_draft_given(draft, own_batch), *whole = lope_draft_given(draft, batch);
    if (whole->layer && !whole->derived && lope_given_is_older(own, whole))
        *own = (lope_given){0};
    for (size_t index = 0; index < LOPE_COUNT(size_paths); index++) {
        lope_given *given = lope_draft_given(draft, size_paths[index]);
        if (given->derived &&
            lope_given_is_older(given, lope_draft_latest(draft, size_paths, index)))
            *given = (lope_given){0};
    }
}

// Gives the option `value`, unless it was given.
static lope_status derive(lope_draft *draft, lope_experiment *experiment, const char *path,
                          int *field, int64_t value, lope_error *error) {
    if (!lope_draft_given(draft, path)->layer) {
        *field = (int)value;
        LOPE_TRY(lope_tree_put(experiment->document, path, json_integer(value), error));
    }
    return lope_draft_record(draft, experiment, path, error);
}

// Unless it is fixed, a batch is one fragment of each copy.
static bool is_batch_fixed(lope_draft *draft, const lope_config *config) {
    return lope_draft_given(draft, batch)->layer || config->train_batch_size_per_learner > 0 ||
           draft->takes_rllib_defaults;
}

static int64_t steps_per_copy(lope_draft *draft, const lope_config *config, int64_t copies) {
    int64_t length = config->rollout_fragment_length;
    int64_t share = lope_divide_up(config->train_batch_size, copies);
    if (length == 0)
        return config->form == LOPE_STOCHASTIC ? share : config->replay.n_step[1];
    bool covers_batch = lope_is_among(draft->algorithm, PPO | A2C) && is_batch_fixed(draft, config);
    return covers_batch ? (int64_t)lope_round_up(share, length) : length;
}

static lope_status derive_rollout(lope_draft *draft, lope_experiment *experiment,
                                  lope_error *error) {
    lope_config *config = &experiment->training.config;
    int64_t groups = config->num_env_runners > 0 ? config->num_env_runners : 1;
    LOPE_TRY(derive(draft, experiment, per_runner, &config->num_envs_per_env_runner,
                    lope_divide_up(config->num_envs_per_env_runner, groups), error));
    config->num_env_runners =
        (int)lope_divide_up(config->num_env_runners, lope_learner_count(config));
    int64_t copies = (int64_t)lope_runner_count(config) * config->num_envs_per_env_runner;
    int64_t steps = steps_per_copy(draft, config, copies);
    if (steps > LOPE_MAX_BATCH / copies) {
        const lope_given *cause = lope_draft_latest(draft, size_paths, BATCH_INPUTS);
        return lope_given_fail(cause, error,
                               "%s is %s, which makes a batch of %" PRId64 " environment copies x "
                               "%" PRId64 " steps, but a batch may have at most %d steps",
                               cause->key, lope_node_show(cause->node).text, copies, steps,
                               LOPE_MAX_BATCH);
    }
    config->copies = (int)copies;
    config->steps_per_copy = (int)steps;
    return LOPE_OK;
}

// A minibatch of 0 is all of the batch's `steps`.
static lope_status fit_minibatch(lope_draft *draft, lope_config *config, int steps,
                                 lope_error *error) {
    bool is_default = !lope_draft_given(draft, minibatch)->layer;
    if (config->minibatch_size == 0 || (is_default && config->minibatch_size > steps))
        config->minibatch_size = steps;
    if (config->minibatch_size <= steps)
        return LOPE_OK;
    char allowed[160];
    lope_format(
        allowed, sizeof allowed,
        "at most the batch's %d steps (train_batch_size%s is %d, over %d environment copies)",
        steps, config->num_learners > 1 ? "_per_learner" : "", config->train_batch_size,
        config->copies);
    return lope_refuse_value(lope_draft_given(draft, minibatch), allowed, error);
}

// As in RLlib, the option is the batch of all learners together. The field is this one's part.
static void divide_batch(lope_config *config) {
    int part = config->train_batch_size / lope_learner_count(config);
    if (config->train_batch_size_per_learner > 0)
        config->train_batch_size = config->train_batch_size_per_learner;
    else if (config->train_batch_size > 0)
        config->train_batch_size = part > 0 ? part : 1;
}

static lope_status derive_whole_batch(lope_draft *draft, lope_experiment *experiment, int steps,
                                      lope_error *error) {
    lope_config *config = &experiment->training.config;
    if (config->rollout_fragment_length && !is_batch_fixed(draft, config))
        config->train_batch_size = steps;
    int64_t whole = (int64_t)config->train_batch_size * lope_learner_count(config);
    return derive(draft, experiment, batch, &(int){0},
                  whole < LOPE_MAX_BATCH ? whole : LOPE_MAX_BATCH, error);
}

static lope_status derive_all(lope_draft *draft, lope_experiment *experiment, lope_error *error) {
    lope_config *config = &experiment->training.config;
    divide_batch(config);
    LOPE_TRY(derive_rollout(draft, experiment, error));
    int steps = config->copies * config->steps_per_copy;
    if (config->form != LOPE_STOCHASTIC) {
        if (isinf(config->replay.training_intensity))
            config->replay.training_intensity = (double)config->train_batch_size / steps;
        steps = config->train_batch_size;
    } else if (config->is_asynchronous) {
        int rollout = config->num_envs_per_env_runner * config->steps_per_copy;
        if (config->train_batch_size == 0)
            config->train_batch_size = rollout;
        steps = (int)lope_round_up(config->train_batch_size, rollout);
    } else {
        LOPE_TRY(derive_whole_batch(draft, experiment, steps, error));
    }
    if (lope_is_among(draft->algorithm, PPO))
        LOPE_TRY(derive(draft, experiment, minibatch, &config->minibatch_size,
                        config->minibatch_size < steps ? config->minibatch_size : steps, error));
    return fit_minibatch(draft, config, steps, error);
}

lope_status lope_draft_derive_sizes(lope_draft *draft, lope_experiment *experiment,
                                    lope_error *error) {
    const json_t *tuned = experiment->tuning.space.tree;
    bool is_any_tuned = false;
    for (size_t index = 0; index < LOPE_COUNT(size_paths); index++)
        is_any_tuned = is_any_tuned || lope_tree_get(tuned, size_paths[index]);
    if (!is_any_tuned)
        return derive_all(draft, experiment, error);
    // Left out of the document, they are derived for each trial.
    for (size_t index = 0; index < LOPE_COUNT(size_paths); index++) {
        lope_option option;
        const char *path = size_paths[index];
        const lope_given *given = lope_draft_given(draft, path);
        if (lope_option_find(draft->algorithm, path, &option) >= 0 && option.derivation &&
            (!given->layer || given->derived) && !lope_tree_get(tuned, path))
            json_object_del(json_object_get(experiment->document, "config"), strchr(path, '.') + 1);
    }
    return LOPE_OK;
}
