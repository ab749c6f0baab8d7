// The layers that lope chooses when model.layers is not given.
#include "algo/architecture_parts.h"

#include "config/network.h"
#include "config/scalar.h"

enum {
    LONGEST_BOARD = 19,
    SHORTEST_SCREEN = 64,
    MOST_POSITIONS = 100, // that a screen's last convolution has
    MOST_ONE_HOT = 1024,
    EMBEDDING = 32
};

bool lope_leaf_is_image(const lope_model_config *model, const lope_leaf *leaf) {
    return leaf->kind != LOPE_CHOICES && !lope_leaf_is_mask(leaf) &&
           (leaf->shape.rank == 3 ||
            (leaf->shape.rank == 2 && (leaf->kind == LOPE_BYTES || model->conv_filters)));
}

bool lope_is_lone_image(lope_design design) {
    const lope_row_layout *layout = &design.spaces->observation;
    size_t images = 0, inputs = 0;
    for (size_t i = 0; i < layout->leaf_count; i++) {
        images += lope_leaf_is_image(design.model, &layout->leaves[i]);
        inputs += !lope_leaf_is_mask(&layout->leaves[i]);
    }
    return images == 1 && inputs == 1;
}

// If that fails, releases the list and gives NULL.
static json_t *append(json_t *list, json_t *item) {
    if (json_array_append_new(list, item) == 0)
        return list;
    json_decref(list);
    return NULL;
}

static json_t *append_conv(json_t *list, size_t sides[2], int filters, int kernel, int stride,
                           bool pads) {
    for (int axis = 0; axis < 2; axis++)
        sides[axis] = (sides[axis] - (pads ? 1 : (size_t)kernel)) / (size_t)stride + 1;
    return append(list, json_pack("{si si si ss}", "conv", filters, "kernel", kernel, "stride",
                                  stride, "padding", pads ? "same" : "valid"));
}

static json_t *choose_filters(size_t sides[2], const char *activation) {
    json_t *list = json_array();
    int units = 256, filters = 16;
    if (sides[0] <= LONGEST_BOARD && sides[1] <= LONGEST_BOARD) {
        list = append_conv(append_conv(list, sides, 32, 3, 1, true), sides, 32, 3, 1, true);
        return append(list, json_pack("{si ss}", "dense", 128, "activation", activation));
    }
    if (sides[0] >= SHORTEST_SCREEN && sides[1] >= SHORTEST_SCREEN) { // Mnih et al. (2015)
        list = append_conv(list, sides, 32, 8, 4, false);
        list = append_conv(list, sides, 64, 4, 2, false);
        list = append_conv(list, sides, 64, 3, 1, false);
        units = 512;
        filters = 64;
    }
    for (; sides[0] * sides[1] > MOST_POSITIONS || json_array_size(list) == 1;
         filters = filters < 64 ? 2 * filters : filters)
        list = append_conv(list, sides, filters, 4, 2, true);
    if (list && json_array_size(list) == 0)
        list = append_conv(list, sides, 32, 3, 1, true);
    return append(list, json_pack("{si ss}", "dense", units, "activation", activation));
}

static size_t side_of(const json_t *pair, size_t axis) {
    json_int_t size = 1;
    lope_as_integer(json_is_array(pair) ? json_array_get(pair, axis) : pair, &size);
    return (size_t)size;
}

// RLlib pads to keep the size, but its older models end in a kernel that covers the whole input.
static json_t *read_filters(const json_t *filters, size_t sides[2]) {
    json_t *list = json_array();
    bool is_tracked = true;
    for (size_t i = 0; i < json_array_size(filters); i++) {
        const json_t *entry = json_array_get(filters, i);
        json_t *kernel = json_array_get(entry, 1), *stride = json_array_get(entry, 2),
               *padding = json_array_get(entry, 3);
        is_tracked &= !padding;
        bool covers = is_tracked && i + 1 == json_array_size(filters);
        for (size_t axis = 0; axis < 2; axis++) {
            covers &= side_of(kernel, axis) == sides[axis];
            sides[axis] = (sides[axis] - 1) / side_of(stride, axis) + 1;
        }
        list = append(list, json_pack("{sO sO sO so}", "conv", json_array_get(entry, 0), "kernel",
                                      kernel, "stride", stride, "padding",
                                      padding ? json_incref(padding)
                                              : json_string(covers ? "valid" : "same")));
    }
    return list;
}

json_t *lope_default_encoder(lope_design design, const lope_leaf *leaf) {
    const lope_model_config *model = design.model;
    if (lope_leaf_is_image(model, leaf)) {
        lope_signal image = lope_image_of(leaf, &(const char *){NULL});
        return model->conv_filters
                   ? read_filters(model->conv_filters, image.sides)
                   : choose_filters(image.sides, lope_activation_name(model->conv_activation));
    }
    for (word i = 0;
         leaf->kind == LOPE_CHOICES && model->num_framestacks <= 1 && i < leaf->elements; i++)
        if (lope_leaf_options(&design.spaces->observation, leaf)[i] > MOST_ONE_HOT)
            return json_pack("[{si}]", "embedding", EMBEDDING);
    return json_array();
}

static json_t *dense_layers(const lope_widths *widths, lope_activation activation) {
    json_t *list = json_array();
    for (int i = 0; i < widths->count; i++)
        list = append(list, json_pack("{si ss}", "dense", widths->values[i], "activation",
                                      lope_activation_name(activation)));
    return list;
}

json_t *lope_default_network(lope_design design) {
    const lope_model_config *model = design.model;
    json_t *trunk = lope_is_lone_image(design)
                        ? json_array()
                        : dense_layers(&model->fcnet_hiddens, model->fcnet_activation);
    if (model->use_lstm || model->use_gru)
        trunk = append(trunk,
                       json_pack("{si}", model->use_gru ? "gru" : "lstm", model->lstm_cell_size));
    json_t *branch = dense_layers(&model->post_fcnet_hiddens, model->post_fcnet_activation);
    return json_pack("{so sO so}", "trunk", trunk, "policy", branch, "value", branch);
}

json_t *lope_critic_layers(lope_builder *self, const json_t *network) {
    const lope_model_config *model = self->design.model;
    json_t *both =
        json_pack("[O* O*]", json_is_array(network) ? network : json_object_get(network, "trunk"),
                  json_object_get(network, "value"));
    json_t *list = lope_splice_layers(self, both);
    bool is_mixed = !self->takes_action;
    for (size_t i = lope_layers_before_action(list); i < json_array_size(list); i++)
        is_mixed |= lope_entry_of(json_array_get(list, i)).kind == LOPE_ENTRY_DENSE;
    if (!is_mixed)
        list = append(list, dense_layers(&model->fcnet_hiddens, model->fcnet_activation));
    lope_builder_check(self, both && list);
    json_decref(both);
    return list;
}
