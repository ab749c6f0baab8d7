// What DQN, SAC and TD3 share: each batch goes into a replay buffer, and gradient steps on draws
// from it follow, as many as training_intensity asks for.
#ifndef LOPE_ALGO_OFF_POLICY_H
#define LOPE_ALGO_OFF_POLICY_H

#include "algo/measurements.h"
#include "algo/replay.h"
#include "algo/watchdog.h"
#include "nn/optimiser.h"

// What is measured of the latest gradient step. Up to the norms, each is the mean of an array by
// row that the losses fill. A twin's follows the first critic's.
typedef enum lope_measure {
    LOPE_TD_ERROR,
    LOPE_TWIN_TD_ERROR,
    LOPE_Q_LOSS,
    LOPE_TWIN_Q_LOSS,
    LOPE_Q_VALUE,
    LOPE_TWIN_Q_VALUE,
    LOPE_ACTOR_LOSS,
    LOPE_LOG_PROB,
    LOPE_ENTROPY_SURPLUS,
    LOPE_Q_NORM,
    LOPE_ACTOR_NORM,
    LOPE_MEASURES
} lope_measure;

typedef struct lope_off_policy lope_off_policy;

typedef struct lope_off_policy_rule {
    lope_status (*learn)(lope_off_policy *self, lope_error *error);  // from the minibatch
    lope_status (*follow)(lope_off_policy *self, lope_error *error); // moves the target networks
} lope_off_policy_rule;

// Each algorithm's own type begins with this. It starts as {0}, and may be released at any stage.
struct lope_off_policy {
    const lope_off_policy_rule *rule;
    const lope_context *context;
    const lope_config *config;
    const lope_policy *policy;
    lope_device *device;
    lope_replay *replay;
    const lope_minibatch *minibatch;
    lope_optimiser optimiser; // of the policy's model
    lope_address key;         // of this gradient step's noise, and then the update's number
    lope_address targets;     // [rows]
    lope_address table;       // [LOPE_Q_NORM][rows]
    lope_address q_norm;      // of the gradient that lowers the TD error
    lope_watchdog watchdog;
    lope_program conclude;
    lope_selection filtered; // what `conclude` was recorded for, with
    word filtered_moves;
    double pooled_size;   // of several learners' buffers, as of the latest update
    bool has_measured[2]; // since the last check: the critics, and the actor

    // Checkpoints hold these
    int64_t gradient_steps;
    int64_t followed_at; // the environment steps at which the target networks last moved
    double credit;       // rows that may yet be learned from
    double measures[LOPE_MEASURES];
};

lope_status lope_off_policy_create(lope_off_policy *self, const lope_off_policy_rule *rule,
                                   const lope_context *context, lope_error *error);
void lope_off_policy_release(lope_off_policy *self);

// These two are a lope_algorithm's.
lope_status lope_off_policy_update(void *opaque, lope_error *error);
lope_status lope_off_policy_check(void *opaque, lope_error *error);

// Gives what all of them report, and the algorithm's own values.
lope_status lope_off_policy_report(const lope_off_policy *self, const lope_named_value *own,
                                   size_t count, json_t **statistics, lope_error *error);

// A schedule's value in the present update.
double lope_off_policy_setting(const lope_off_policy *self, const lope_schedule *schedule);

// Whether the actor learns in the present gradient step.
bool lope_is_actors_turn(const lope_off_policy *self);

static inline lope_address lope_measure_at(const lope_off_policy *self, word measure) {
    return self->table + measure * self->minibatch->rows;
}

// For a pass over the minibatch, `now` or `then`.
lope_source lope_minibatch_source(const lope_off_policy *self, const lope_replay_view *view);

static inline lope_bootstrap lope_bootstrap_of(const lope_off_policy *self) {
    return (lope_bootstrap){self->minibatch->rewards, self->minibatch->discounts, self->targets};
}

// Adds the loss between the values of the minibatch's actions and their targets. `critic` is 0, or
// 1 for a twin.
void lope_record_td_loss(const lope_off_policy *self, lope_program *program, word critic,
                         lope_action_values values, lope_action_values gradients);

#endif
