// An actor and a critic over one observation filter: everything between a raw observation and an
// action or a value.
#ifndef LOPE_ALGO_POLICY_H
#define LOPE_ALGO_POLICY_H

#include "env/spaces.h"
#include "nn/mlp.h"
#include "nn/moments.h"

#define LOPE_POLICY_NAME "default_policy"

// The outputs that a pass wants, as bits.
enum {
    LOPE_ACTOR = 1,
    LOPE_CRITIC = 2
};

typedef struct lope_network {
    lope_mlp mlp;
    int roles;
    word begin, end; // its part of the parameters
} lope_network;

// Starts as {0}.
typedef struct lope_policy {
    const lope_spaces *spaces; // borrowed
    bool stretches_actions;
    lope_parameters parameters;
    lope_network networks[2]; // the actor's first, and the critic's last
    int network_count;
    word actor_outputs; // of the head
    lope_layer log_std; // no outputs unless it is a parameter of its own
    float initial_log_std;
    bool filters;
    lope_moments filter;
    lope_moments filter_health; // of its variances: the mean is finite only if they all are
    lope_address action_bounds;
} lope_policy;

// Where a pass finds its observations. As in lope_observe_op.
typedef struct lope_source {
    lope_address observations;
    lope_column samples;
    lope_address archive;
    word copies;
} lope_source;

// One pass through one network.
typedef struct lope_forward {
    const lope_network *network;
    lope_mlp_pass layers;
    lope_distribution distribution; // if it has the actor's role
    lope_column value;              // if it has the critic's
    // For training: the columns that the losses fill
    lope_distribution distribution_gradient;
    lope_column value_gradient;
} lope_forward;

// Lays out the networks, which needs no device.
void lope_policy_define(lope_policy *policy, const lope_spaces *spaces, const lope_config *config);

// Reserves its memory and registers its state.
void lope_policy_attach(lope_policy *policy, lope_device *device, lope_state *state);

// Sets up all but the weights, which are then drawn or restored.
lope_status lope_policy_initialise(const lope_policy *policy, lope_device *device,
                                   lope_error *error);
lope_status lope_policy_draw_weights(const lope_policy *policy, lope_device *device, lope_key key,
                                     lope_error *error);
void lope_policy_release(lope_policy *policy);

// Records the passes that bring the observation filter up to date, if there is one.
void lope_policy_record_filter(const lope_policy *policy, lope_program *program,
                               lope_address observations, lope_selection samples);

// Adds to the open pass what computes LOPE_ACTOR's or LOPE_CRITIC's outputs.
void lope_policy_record(const lope_policy *policy, lope_program *program, int role,
                        lope_source source, lope_forward *forward);

// The same for all that one network gives, to be followed by the losses and then the backward pass.
void lope_policy_record_training(const lope_policy *policy, lope_program *program, int network,
                                 lope_source source, lope_forward *forward);
void lope_policy_record_backward(const lope_policy *policy, lope_program *program,
                                 const lope_forward *forward, lope_address gradient);

#endif
