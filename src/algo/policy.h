// An actor and a critic over one observation filter: everything between a raw observation and an
// action or a value.
#ifndef LOPE_ALGO_POLICY_H
#define LOPE_ALGO_POLICY_H

#include "config/config.h"
#include "env/spaces.h"
#include "nn/foreign.h"
#include "nn/moments.h"

#define LOPE_PAST_NAME "past" // self-play's past versions, together
#define LOPE_PAST_PREFIX LOPE_PAST_NAME "/"

// Starts as {0} but for its name and spaces, and must not move once it is defined.
typedef struct lope_policy {
    char name[LOPE_LONGEST_POLICY_NAME + 16]; // begins the names of its state
    // Borrowed. They differ if its critic sees more: the agent's own leaves then come first.
    const lope_spaces *spaces, *own_spaces;
    lope_policy_form form;
    bool stretches_actions;
    lope_parameters parameters;
    lope_graph graph;          // what computes it,
    lope_foreign *foreign;     // unless this does
    lope_custom_model *custom; // borrowed, or NULL
    lope_network networks[2];  // the actor's first, and the critic's last
    int network_count;
    word state_words; // these three are as in lope_graph
    int roles_with_state;
    bool unrolls;
    size_t first_entry, entry_count; // in the register: all that decides how it acts
    bool filters;
    lope_moments filter;
    lope_moments filter_health; // of its variances: the mean is finite only if they all are
    lope_address action_bounds, action_options;
    const lope_exploration_config *exploration; // borrowed; these two unless it is stochastic
    lope_address exploring;                     // [LOPE_EXPLORE_WORDS]
} lope_policy;

// One pass through one network.
typedef struct lope_forward {
    int roles;
    lope_distribution distribution; // if it has the actor's role
    lope_column value;              // if it has the critic's, and the model has a value
    // For training: the columns that the losses fill
    lope_outputs gradients;
    lope_distribution distribution_gradient;
} lope_forward;

// The outputs that describe an action's distribution.
static inline word lope_distribution_width(const lope_spaces *spaces) {
    return spaces->action.option_total + 2 * spaces->action.numbers;
}

// Those that a model of some form gives, before its value.
static inline word lope_output_width(const lope_spaces *spaces, lope_policy_form form) {
    return form == LOPE_DETERMINISTIC ? spaces->action.numbers : lope_distribution_width(spaces);
}

// Lays out the model, which needs no device: `graph` (nn/graph.h), or if that is NULL, `custom` as
// the host computes it. With both, the graph starts from the custom model's values.
lope_status lope_policy_define(lope_policy *policy, const lope_config *config, json_t *graph,
                               lope_custom_model *custom, lope_error *error);

typedef struct lope_state_name {
    char text[128];
} lope_state_name;

// POLICY/`part`, under which state is registered.
lope_state_name lope_policy_part(const lope_policy *policy, const char *part);

// Multiplications in one row's forward pass, as far as lope knows.
double lope_policy_products(const lope_policy *policy);

// Reserves its memory and registers its state.
void lope_policy_attach(lope_policy *policy, lope_device *device, lope_state *state);

// Sets up all but the weights, which are then drawn or restored.
lope_status lope_policy_initialise(const lope_policy *policy, lope_device *device,
                                   lope_error *error);
lope_status lope_policy_draw_weights(lope_policy *policy, lope_device *device, lope_key key,
                                     lope_error *error);
void lope_policy_release(lope_policy *policy);

// Records the passes that bring the observation filter up to date, if there is one.
void lope_policy_record_filter(const lope_policy *policy, lope_program *program,
                               lope_address observations, lope_selection samples);

// Adds to the open pass what computes the outputs of `roles`. Of the pass's scratch, only
// `source.samples` is sure to survive.
void lope_policy_record(const lope_policy *policy, lope_program *program, int roles,
                        lope_source source, lope_forward *forward);

enum {
    LOPE_ALL_NETWORKS = -1
};

// The same for all that one network gives, or all of them, to be followed by the losses and then
// the backward pass.
void lope_policy_record_training(const lope_policy *policy, lope_program *program, int network,
                                 lope_source source, lope_forward *forward);
void lope_policy_record_backward(const lope_policy *policy, lope_program *program, int network,
                                 const lope_forward *forward, lope_address gradient);

// In place of a loss for a value that is not used.
void lope_record_no_value_loss(lope_program *program, const lope_forward *forward);

#endif
