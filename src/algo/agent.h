// A policy and its environments on a device, with the register of their state: what learning and
// evaluating both start from.
#ifndef LOPE_ALGO_AGENT_H
#define LOPE_ALGO_AGENT_H

#include "algo/policy.h"
#include "base/listener.h"
#include "config/training.h"
#include "env/envs.h"
#include "store/snapshot.h"

// Starts as {0}, and may be released at any stage.
typedef struct lope_agent {
    lope_device *device;
    lope_envs *envs;
    lope_policy policy;
    lope_state state;
} lope_agent;

// Chooses the device: for learning, or with `stored`, for acting on that snapshot. Nothing is
// initialised yet, so that the caller can reserve its own memory first.
lope_status lope_agent_create(lope_agent *agent, const lope_training *training, word copies,
                              const lope_snapshot *stored, const lope_listener *listener,
                              lope_error *error);
void lope_agent_release(lope_agent *agent);

// A new reference to what a checkpoint keeps as "spaces": {"env", "observation", "action"}.
json_t *lope_agent_spaces_json(const lope_agent *agent);

// Fails unless the snapshot was made with the same spaces. Says whether the environment had the
// same name too.
lope_status lope_agent_check_spaces(const lope_agent *agent, const lope_snapshot *snapshot,
                                    bool *same_env, lope_error *error);

#endif
