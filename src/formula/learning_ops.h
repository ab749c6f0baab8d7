// The operations of the on-policy losses, and of the optimiser that every algorithm uses.
#ifndef LOPE_FORMULA_LEARNING_OPS_H
#define LOPE_FORMULA_LEARNING_OPS_H

#include "formula/rollout_ops.h"

// The columns of the actor's table of statistics, and of the critic's.
enum {
    LOPE_PPO_POLICY_LOSS,
    LOPE_PPO_ENTROPY,
    LOPE_PPO_KL,
    LOPE_PPO_CLIPPED,
    LOPE_PPO_POLICY_STATISTICS
};

enum {
    LOPE_PPO_VALUE_LOSS,
    LOPE_PPO_VALUE_LOSS_UNCLIPPED,
    LOPE_PPO_VALUE_STATISTICS
};

// Each row's statistics, averaged over the steps from `first_step` on.
typedef struct lope_tally {
    lope_address table; // [rows][statistics]
    word first_step;
    float weight; // 1 / those steps
} lope_tally;

// The gradient of the policy's loss, with its entropy bonus and KL penalty.
typedef struct lope_policy_loss_op {
    lope_distribution distribution, gradient;
    lope_column samples;
    lope_behaviour behaviour;
    lope_address advantages;
    lope_address advantage_moments; // NONE: advantages are not standardised
    lope_address clip; // of PPO's surrogate; NONE: the loss is -advantage x log-probability
    lope_address entropy_coeff;
    lope_address kl_coeff; // NONE: no penalty
    float row_weight;      // 1 / the minibatch's size
    lope_tally tally;
} lope_policy_loss_op;

// The gradient of the squared value error, capped at `cap`.
typedef struct lope_value_loss_op {
    lope_column values, gradient, samples;
    lope_address targets;
    float cap;
    float row_weight; // the loss's coefficient / the minibatch's size
    lope_tally tally;
} lope_value_loss_op;

// Moves the KL penalty's coefficient towards its target. One row.
typedef struct lope_adapt_kl_op {
    lope_address kl, coefficient;
    float target;
    lope_address before; // receives the coefficient as it was
} lope_adapt_kl_op;

enum {
    LOPE_MAX_WATCHED = 12
};

// Notes the first of some words that is not finite, unless a fault is noted already. One row.
typedef struct lope_watch_op {
    lope_address watched[LOPE_MAX_WATCHED];
    word count;
    lope_address update; // one word: this update's number within the iteration
    lope_address fault;  // [2]: 1 + the index into `watched`, and the update
} lope_watch_op;

// Clips a gradient by its global norm and takes an Adam step. A norm that is not finite stays in
// `norm` and stops this and every later step, so that the cause can be found.
typedef struct lope_adam_op {
    lope_address parameters; // NONE: the gradient and its norm are found, and no step is taken
    lope_address gradient, first_moment, second_moment;
    word size; // a multiple of 16
    lope_address learning_rate;
    lope_address steps_before; // a float: steps taken before step 0 of this run
    lope_address norm;
    float max_norm, epsilon;
} lope_adam_op;

#endif
