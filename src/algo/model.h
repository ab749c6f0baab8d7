// Deciding what computes a policy: lope's own layers, a custom model converted to them, or the
// host.
#ifndef LOPE_ALGO_MODEL_H
#define LOPE_ALGO_MODEL_H

#include "algo/policy.h"
#include "base/listener.h"
#include "config/training.h"
#include "store/snapshot.h"

// In a checkpoint's metadata: {POLICY: the graph of its converted model}.
#define LOPE_GRAPHS_KEY "models"

// Defines a policy that has its name and spaces, and says where a custom model runs. `stored` is
// NULL, or a snapshot that will only be acted on: one of a converted model is then enough without
// the host.
lope_status lope_model_create(lope_policy *policy, const lope_training *training,
                              const lope_snapshot *stored, const lope_listener *listener,
                              lope_error *error);

// Defines a policy that is laid out as another is. Only a model that the host computes is made
// anew.
lope_status lope_model_mirror(lope_policy *policy, const lope_policy *original,
                              const lope_training *training, const lope_listener *listener,
                              lope_error *error);

// The same for a policy that has its name and spaces, from the other's graph, or NULL if the host
// computes that one.
lope_status lope_model_rebuild(lope_policy *policy, json_t *graph, const lope_training *training,
                               const lope_listener *listener, lope_error *error);

// Releases the policy and its custom model, at any stage.
void lope_model_release(lope_policy *policy);

// Restores what acting needs from a snapshot, into a policy that is attached with `state`.
lope_status lope_model_load(const lope_policy *policy, lope_device *device, const lope_state *state,
                            const lope_snapshot *snapshot, lope_error *error);

#endif
