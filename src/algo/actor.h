// Choosing actions for observations that the caller gives, with no environment.
#ifndef LOPE_ALGO_ACTOR_H
#define LOPE_ALGO_ACTOR_H

#include "base/listener.h"
#include "config/training.h"
#include "env/spaces.h"
#include "store/snapshot.h"

typedef struct lope_actor lope_actor;

// Rows are laid out as the spaces say.
typedef struct lope_acting {
    const float *observations; // [rows][observation.words], raw
    size_t rows;
    bool explore;
    float *actions;   // [rows][action.words], as the environment takes them
    float *log_probs; // [rows], or NULL; NaN unless the policy is stochastic
    float *values;    // the same
    // [rows][lope_actor_state_words]: zeros at an episode's start, and replaced by each call
    float *states;
} lope_acting;

// The policy in `snapshot`, on the hardware that `training` names; `auto` is one CPU thread.
// `policy` may be NULL if there is no choice. `seed` starts its exploration. The listener's host is
// needed only for a model that runs there.
lope_status lope_actor_open(const lope_training *training, const lope_snapshot *snapshot,
                            const char *policy, uint64_t seed, const lope_listener *listener,
                            lope_actor **opened, lope_error *error);
void lope_actor_close(lope_actor *actor); // accepts NULL

const lope_spaces *lope_actor_spaces(const lope_actor *actor);

// 0 unless the policy remembers.
size_t lope_actor_state_words(const lope_actor *actor);

// An observation that is not finite, is no value of its space or allows no action is LOPE_INVALID.
lope_status lope_actor_act(lope_actor *actor, const lope_acting *acting, lope_error *error);

// Starts its exploration again, as if it had been opened with `seed`.
void lope_actor_reseed(lope_actor *actor, uint64_t seed);

// For one that was opened on the CPU, with a model that lope computes. It can then act only through
// twins, which any number of threads may make at once.
lope_status lope_actor_freeze(lope_actor *actor, lope_error *error);

// An actor that shares the weights of a frozen one, which outlives it. It acts with no allocation,
// whatever the other twins do, and must not be asked for log-probabilities or values.
lope_status lope_actor_twin(const lope_actor *frozen, lope_actor **made, lope_error *error);

#endif
