// What a config says of each policy in a multi-agent run.
#ifndef LOPE_CONFIG_POLICIES_H
#define LOPE_CONFIG_POLICIES_H

#include "config/training.h"

bool lope_policy_is_trained(const lope_training *training, const char *policy);

// The run's settings, with those of config.policies.POLICY.config in their place. On success,
// release the result.
lope_status lope_training_of_policy(const lope_training *training, const char *policy,
                                    lope_training *own, lope_error *error);

#endif
