#include "algo/architecture.h"

// A small gain starts the actor near uniform.
static const double actor_gain = 0.01, critic_gain = 1;

typedef struct builder {
    json_t *graph, *layers;
    const lope_model_config *model;
    bool failed;
} builder;

typedef struct name {
    char text[48];
} name;

// Takes over the layer.
static void add(builder *self, json_t *layer) {
    self->failed |= json_array_append_new(self->layers, layer) != 0;
}

static json_t *dense(const char *own, const char *input, int units, const char *activation,
                     double gain) {
    return json_pack("{ss ss s[s] si ss sf}", "name", own, "type", "dense", "inputs", input,
                     "units", units, "activation", activation, "gain", gain);
}

// Of the first `count` leaves, but for masks, unless those are all that there is.
static name add_features(builder *self, const char *own, const lope_row_layout *layout,
                         size_t count) {
    json_t *leaves = json_array();
    for (int masks = 0; masks < 2 && json_array_size(leaves) == 0; masks++)
        for (size_t i = 0; i < count; i++)
            if (masks || !lope_leaf_is_mask(&layout->leaves[i]))
                self->failed |= json_array_append_new(leaves, json_integer((json_int_t)i)) != 0;
    add(self, json_pack("{ss ss sf sO*}", "name", own, "type", "features", "byte_scale", 1.0 / 255,
                        "leaves", json_array_size(leaves) < layout->leaf_count ? leaves : NULL));
    json_decref(leaves);
    name added;
    lope_format(added.text, sizeof added.text, "%s", own);
    return added;
}

// The hidden layers `owner`.0, `owner`.1, ... Gives the last one's name.
static name add_hidden(builder *self, const char *owner, name last) {
    static const char *const activations[] = {[LOPE_ACTIVATION_TANH] = "tanh",
                                              [LOPE_ACTIVATION_RELU] = "relu",
                                              [LOPE_ACTIVATION_GELU] = "gelu",
                                              [LOPE_ACTIVATION_LINEAR] = "linear"};
    lope_activation activation = self->model->fcnet_activation;
    for (int i = 0; i < self->model->fcnet_hiddens.count; i++) {
        name input = last;
        lope_format(last.text, sizeof last.text, "%s.%d", owner, i);
        add(self,
            dense(last.text, input.text, self->model->fcnet_hiddens.values[i],
                  activations[activation], activation == LOPE_ACTIVATION_LINEAR ? 1 : sqrt(2)));
    }
    return last;
}

bool lope_add_free_log_std(json_t *graph, const lope_model_config *model,
                           const lope_spaces *spaces) {
    json_t *layer = json_pack("{ss ss si sf}", "name", "log_std", "type", "constant", "size",
                              (int)spaces->action.numbers, "initial", model->log_std_init);
    return json_array_append_new(json_object_get(graph, "layers"), layer) == 0 &&
           json_object_set_new(graph, "log_std", json_string("log_std")) == 0;
}

json_t *lope_architecture(const lope_model_config *model, const lope_spaces *spaces,
                          size_t own_leaves) {
    builder self = {.model = model,
                    .graph = json_pack("{s[] s[s] ss}", "layers", "policy", "policy_head", "value",
                                       "value_head")};
    self.layers = json_object_get(self.graph, "layers");
    const lope_row_layout *layout = &spaces->observation;
    name own = add_features(&self, "observation", layout, own_leaves);
    int numbers = (int)spaces->action.numbers, log_stds = model->free_log_std ? 0 : numbers;
    name last = add_hidden(&self, model->vf_share_layers ? "shared" : "policy", own);
    json_t *head =
        dense("policy_head", last.text, (int)spaces->action.option_total + numbers + log_stds,
              "linear", actor_gain);
    self.failed |= json_object_update_new(head, json_pack("{sf si}", "initial", model->log_std_init,
                                                          "initial_size", log_stds)) != 0;
    add(&self, head);
    if (numbers > log_stds)
        self.failed |= !lope_add_free_log_std(self.graph, model, spaces);
    if (!model->vf_share_layers)
        last =
            add_hidden(&self, "value",
                       own_leaves == layout->leaf_count
                           ? own
                           : add_features(&self, "joint_observation", layout, layout->leaf_count));
    add(&self, dense("value_head", last.text, 1, "linear", critic_gain));
    if (!self.failed)
        return self.graph;
    json_decref(self.graph);
    return NULL;
}
