// The graph (nn/graph.h) that a config and the spaces call for.
#ifndef LOPE_ALGO_ARCHITECTURE_H
#define LOPE_ALGO_ARCHITECTURE_H

#include "algo/policy.h"

// The actor sees `own_spaces`. If `spaces` are others, their observation is a Tuple of agents'
// observations, which starts with its own.
typedef struct lope_design {
    const lope_model_config *model;
    const lope_spaces *spaces, *own_spaces;
    lope_policy_form form;
    bool has_value;
} lope_design;

static inline lope_design lope_design_of(const lope_policy *policy, const lope_config *config) {
    return (lope_design){&config->model, policy->spaces, policy->own_spaces, config->form,
                         config->form == LOPE_STOCHASTIC ||
                             (config->form == LOPE_GREEDY && config->dueling)};
}

typedef struct lope_summary {
    char text[400];
} lope_summary;

// Gives a new reference, and says what lope chose, or "" for a plain MLP or the user's own layers.
lope_status lope_architecture(lope_design design, json_t **graph, lope_summary *summary,
                              lope_error *error);

// The same for one critic of actions, or two. Each has a value for every option, or else one.
lope_status lope_critic_architecture(lope_design design, bool has_twin, json_t **graph,
                                     lope_error *error);

// Of a setting that these spaces leave without effect, or NULL.
const char *lope_design_warning(lope_design design);

// Whether the actor and the critic have one trunk.
bool lope_design_shares(lope_design design);

// Adds the layer "log_std": one learned value for each number of the action. False if memory ran
// out.
bool lope_add_free_log_std(json_t *graph, const lope_model_config *model,
                           const lope_spaces *spaces);

#endif
