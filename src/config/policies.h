// What a config says of each policy in a multi-agent run. In a training's `options`:
//   policies           {NAME: {"config": {...}}}, however it was written; {} if none was given. A
//                      policy's "observation_space" and "action_space" are kept for the host.
//   policy_mapping_fn  null, {PATTERN: POLICY}, or the name of a function that only a host can call
//   policies_to_train  null, or [NAME]
#ifndef LOPE_CONFIG_POLICIES_H
#define LOPE_CONFIG_POLICIES_H

#include "config/training.h"

bool lope_policy_is_trained(const lope_training *training, const char *policy);

// The name of the mapping function, or NULL if the config itself maps agents to policies.
const char *lope_mapping_function(const lope_training *training);

// Borrows the name of an agent's policy, unless a function chooses it. A failure names the agent.
lope_status lope_policy_of_agent(const lope_training *training, const char *agent,
                                 const char **policy, lope_error *error);

// Whether two trainings' `options` give the same agents the same policies, in the same order.
bool lope_policies_agree(const json_t *options, const json_t *others);

// For an environment with one agent: fails if the config has settings that need several.
lope_status lope_refuse_several_agents(const lope_training *training, const char *env,
                                       lope_error *error);

// The run's settings, with those of config.policies.POLICY.config in their place. On success,
// release the result.
lope_status lope_training_of_policy(const lope_training *training, const char *policy,
                                    lope_training *own, lope_error *error);

#endif
