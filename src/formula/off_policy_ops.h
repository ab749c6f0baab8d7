// The operations of DQN, SAC and TD3: exploration, targets and losses.
#ifndef LOPE_FORMULA_OFF_POLICY_OPS_H
#define LOPE_FORMULA_OFF_POLICY_OPS_H

#include "formula/rollout_ops.h"

// The words that say how a policy explores.
enum {
    LOPE_EXPLORE_EPSILON,                     // the chance of a uniformly random action
    LOPE_EXPLORE_STDDEV,                      // of the noise, where there are no log_stds
    LOPE_EXPLORE_KEY,                         // two words, the same throughout a run
    LOPE_EXPLORE_TIME = LOPE_EXPLORE_KEY + 2, // this, the shift and the step add up to the
    LOPE_EXPLORE_SHIFT,                       // steps that each copy has taken
    LOPE_EXPLORE_WORDS
};

// ACT, for a policy whose numbers go through tanh. Of its behaviour it keeps only the actions.
typedef struct lope_explore_op {
    lope_act_op act; // its distribution's log_stds may be NONE
    word is_greedy;  // it takes the highest logit, and does not sample
    lope_address settings;
    float memory;        // of the noise, from one step to the next,
    word terms;          // over so many steps
    lope_address owners; // by row, the number of whose lasting noise it is; NONE: the row's own
} lope_explore_op;

// The value of an action is the sum of its options'. If the state has a value too, that is added,
// and each option's counts from the mean of those that its choice allows (Wang et al., 2016).
typedef struct lope_action_values {
    lope_distribution options; // their values stand for its logits
    lope_column state;         // may be NONE
} lope_action_values;

// By row: target = reward + discount x what follows.
typedef struct lope_bootstrap {
    lope_address rewards, discounts, targets;
} lope_bootstrap;

// What follows is the value of an action.
typedef struct lope_action_target_op {
    lope_action_values values;
    lope_address actions; // [rows][numbers, then choices]
    lope_bootstrap bootstrap;
} lope_action_target_op;

// The gradient of the squared error, or Huber's loss, between each action's value and its target.
typedef struct lope_td_loss_op {
    lope_action_values values;
    lope_column option_gradient, state_gradient;
    lope_address actions, targets, weights;
    word is_huber;
    float row_weight;
    lope_address errors, losses, estimates; // by row; the errors have no sign
} lope_td_loss_op;

// A policy's outputs, and the columns that SQUASH fills from them.
typedef struct lope_squashed {
    lope_distribution distribution; // log_stds is NONE if it is deterministic
    lope_column actions, noises;    // for each number; the noise is what was added to it
    lope_column chances;            // of each option
    lope_column log_prob;           // of the numbers, less the entropy of the choices
} lope_squashed;

// Draws each row's numbers, in a way that has a gradient.
typedef struct lope_squash_op {
    lope_squashed policy;
    lope_address key;        // NONE: no noise
    word draw;               // sets it apart from others with that key
    float noise, noise_clip; // of a deterministic policy
} lope_squash_op;

// Two critics' outputs at the squashed numbers: a value for each option, or one if there are none.
typedef struct lope_twins {
    lope_column first, twin; // the twin may be NONE
} lope_twins;

// What follows is the lower value that the critics expect of the policy, and its entropy's worth.
typedef struct lope_policy_target_op {
    lope_squashed policy;
    lope_twins critics;
    lope_address log_temperature; // NONE: entropy is worth nothing
    lope_bootstrap bootstrap;
} lope_policy_target_op;

// The actor's loss is the opposite of the same. Gives its gradient by the logits and, if there are
// numbers, by the critics' outputs.
typedef struct lope_climb_op {
    lope_squashed policy;
    lope_twins critics, gradients;
    lope_column logit_gradient;
    lope_address log_temperature;
    float row_weight;
    // The entropy that is wanted is the first, and a share of the most that the choices can have.
    float target_entropy, entropy_share;
    lope_address losses, log_probs; // by row
    lope_address surpluses;         // of entropy, times the row's weight
} lope_climb_op;

// Goes on from that loss's gradient by the squashed numbers, to the means and log_stds.
typedef struct lope_unsquash_op {
    lope_squashed policy;
    lope_column action_gradient, mean_gradient, log_std_gradient;
    lope_address log_temperature;
    float row_weight;
} lope_unsquash_op;

#endif
