// What the files that lower a policy share.
#ifndef LOPE_EXPORT_LOWERING_PARTS_H
#define LOPE_EXPORT_LOWERING_PARTS_H

#include "export/lowering.h"
#include "nn/outline.h"

// What is known so far of one of the agent's own leaves.
typedef struct lope_lowered_leaf {
    lope_value raw;
    lope_value earlier;     // its frames in the state, oldest first; or LOPE_NO_VALUE
    lope_value mean, scale; // of the filter; or LOPE_NO_VALUE
} lope_lowered_leaf;

typedef struct lope_lowering {
    lope_plan *plan;
    const lope_policy *policy;
    const lope_graph *graph;
    const lope_snapshot *snapshot;
    lope_lowered_leaf *leaves;
    lope_value *layers; // the output of each that has been lowered
    lope_value state;
    lope_values new_state; // its parts, in the order in which they were recalled
    lope_error *error;     // its status is the first failure's, after which values mean nothing
} lope_lowering;

// The next part of the state. Gather its successor before recalling another.
lope_value lope_lower_recall(lope_lowering *self, word width);

// The checkpoint's POLICY/`folder`/`name``ending`. NULL after a failure if it has no such floats.
const float *lope_lower_tensor(lope_lowering *self, const char *folder, const char *name,
                               const char *ending, size_t elements);

// Lowers the layers that the outputs of `roles` need.
void lope_lower_layers(lope_lowering *self, int roles);

// The graph's outputs of one role, one after another.
lope_value lope_lower_outputs(lope_lowering *self, int role);

// The layers that read the observation.
lope_value lope_lower_features(lope_lowering *self, const lope_layer_outline *layer);
lope_value lope_lower_image(lope_lowering *self, const lope_layer_outline *layer);
lope_value lope_lower_embedding(lope_lowering *self, const lope_layer_outline *layer);

// From the model's outputs to the plan's. `value` is LOPE_NO_VALUE unless the Q-values need it.
lope_status lope_lower_actions(lope_lowering *self, lope_value outputs, lope_value value);

static inline bool lope_channels_are_last(const lope_layer_outline *layer) {
    const char *place = json_string_value(json_object_get(layer->fields, "channels"));
    return place && strcmp(place, "last") == 0;
}

static inline word lope_whole_field(const lope_layer_outline *layer, const char *field) {
    return (word)json_number_value(json_object_get(layer->fields, field));
}

#endif
