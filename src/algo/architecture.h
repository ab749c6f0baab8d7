// The graph (nn/graph.h) that a config and the spaces call for.
#ifndef LOPE_ALGO_ARCHITECTURE_H
#define LOPE_ALGO_ARCHITECTURE_H

#include "config/config.h"
#include "env/spaces.h"

// A new reference, or NULL if memory ran out. The actor sees only the first `own_leaves` of the
// observation.
json_t *lope_architecture(const lope_model_config *model, const lope_spaces *spaces,
                          size_t own_leaves);

// Adds the layer "log_std": one learned value for each number of the action. False if memory ran
// out.
bool lope_add_free_log_std(json_t *graph, const lope_model_config *model,
                           const lope_spaces *spaces);

#endif
