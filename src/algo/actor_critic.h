// What PPO, A2C, A3C, IMPALA and APPO share. An update is three programs:
//   estimate  the batch's advantages and value targets, in the algorithm's own way
//   optimise  one minibatch: forward, losses, backward, Adam; run for each in every epoch
//   conclude  statistics, the KL coefficient, the observation filter and the watch for NaN
#ifndef LOPE_ALGO_ACTOR_CRITIC_H
#define LOPE_ALGO_ACTOR_CRITIC_H

#include "algo/watchdog.h"
#include "nn/optimiser.h"

typedef struct lope_actor_critic lope_actor_critic;

// The part of each update that one instance does.
typedef enum lope_update_part {
    LOPE_WHOLE_UPDATE,
    LOPE_FINDS_GRADIENTS,  // on a worker's device: see lope_actor_critic_differentiate
    LOPE_APPLIES_GRADIENTS // on the learner's: see lope_actor_critic_apply
} lope_update_part;

// What sets one algorithm apart.
typedef struct lope_objective {
    // Fills the batch's advantages and targets, by the functions of algo/advantages.h.
    void (*record_estimate)(lope_actor_critic *self);
    bool weighs_importance; // it calls lope_record_importance
    bool normalises_advantages;
    // The policy's loss is the clipped surrogate, with use_kl_loss's penalty. Otherwise it is
    // -advantage x log-probability.
    bool is_proximal;
    // The value's loss is half the squared error. Otherwise it is all of it, up to vf_clip_param.
    bool halves_value_loss;
    word epochs;
    word minibatch_size; // 0: the whole batch, whatever its size
    lope_update_part part;
} lope_objective;

// The objective's minibatch_size for batches that vary in size: 0, unless the option asks for less
// than the whole rollouts that make up train_batch_size.
word lope_minibatch_or_whole(const lope_config *config);

// The arrays of a batch that are summarised. The last two only if it weighs importance.
enum {
    LOPE_OF_LOG_PROBS,
    LOPE_OF_REWARDS,
    LOPE_OF_VALUES,
    LOPE_OF_ADVANTAGES,
    LOPE_OF_TARGETS,
    LOPE_OF_RATIOS,
    LOPE_OF_RESIDUALS,
    LOPE_SUMMARIES
};

// The programs are recorded again when any of this changes.
typedef struct lope_batch_shape {
    lope_selection samples, in_order;
    lope_trajectories trajectories;
    word cuts, moves, most_of_others;
} lope_batch_shape;

struct lope_actor_critic {
    const lope_context *context;
    const lope_config *config;
    lope_device *device;
    lope_objective objective;
    lope_optimiser optimiser;
    lope_program estimate, optimise, conclude;
    lope_batch_shape recorded;
    word sequence;    // steps that a gradient flows through
    word rows;        // in a minibatch, which is whole sequences
    word minibatches; // in an update, over all its epochs

    size_t capacity;                // samples, of these two and of `proximal`
    lope_address ratios, residuals; // importance ratios, and targets less values
    lope_behaviour proximal;        // what the policy is kept near: the behaviour, or a target
    lope_address target_log_probs, target_distributions;

    lope_address settings;
    double learning_rate, clip, entropy_coeff; // in the latest update
    lope_address kl_coeff;                     // [2]: for the next update, and in the latest
    double kl_coeff_option;                    // the option from which the coefficient has adapted
    lope_moments returns;                      // running, for normalize_rewards

    lope_address statistics; // one block, which holds the moments below
    lope_moments summaries[LOPE_SUMMARIES], policy_statistics, value_statistics;
    word tallied_rows;
    lope_address policy_tally, value_tally;
    lope_watchdog watchdog;
};

// As a lope_algorithm's `create`.
lope_status lope_actor_critic_create(const lope_context *context, lope_objective objective,
                                     void **created, lope_error *error);

// The same for one that the caller has allocated and zeroed, at the start of a struct of its own.
lope_status lope_actor_critic_set_up(lope_actor_critic *self, const lope_context *context,
                                     lope_objective objective, lope_error *error);

// The other functions of a lope_algorithm. `update` is for a whole update only.
void lope_actor_critic_destroy(void *opaque);
lope_status lope_actor_critic_start(void *opaque, bool restored, lope_error *error);
lope_status lope_actor_critic_update(void *opaque, lope_error *error);
lope_status lope_actor_critic_check(void *opaque, lope_error *error);
lope_status lope_actor_critic_report(void *opaque, json_t **statistics, lope_error *error);

// An update in two parts, each an instance with a context and a device of its own. Both are
// started, and the one that applies is checked and reports. Between them pass "findings", so many
// floats in the host's memory: the gradient, and then the statistics of its batch.
size_t lope_findings_size(const lope_actor_critic *self);

// Finds the gradient of its context's batch, and moves neither the weights nor the observation
// filter. Its counters' `steps` and `updates` are read. With normalize_rewards, it scales by its
// own POLICY/return_filter, which should be copied from the learner's with the weights.
lope_status lope_actor_critic_differentiate(lope_actor_critic *self, float *findings,
                                            lope_error *error);

// Takes the optimiser's step. It reads its own context's batch only for the filters: `samples`,
// `observations` if the policy filters them, and `discounted_returns` with normalize_rewards.
lope_status lope_actor_critic_apply(lope_actor_critic *self, const float *findings,
                                    lope_error *error);

#endif
