// From the items of a list of layers to the graph's layers.
#include "algo/architecture_parts.h"

#include "base/memory.h"
#include "config/network.h"
#include "config/scalar.h"
#include "config/show.h"

lope_layer_name lope_name_layer(const char *format, ...) {
    lope_layer_name name;
    va_list arguments;
    va_start(arguments, format);
    lope_format_list(name.text, sizeof name.text, format, arguments);
    va_end(arguments);
    return name;
}

void lope_builder_check(lope_builder *self, bool has_memory) {
    if (!has_memory && self->status == LOPE_OK)
        self->status = lope_out_of_memory(self->error);
}

void lope_builder_tell(lope_builder *self, const char *format, ...) {
    if (!self->summary)
        return;
    char *text = self->summary->text;
    va_list arguments;
    va_start(arguments, format);
    lope_format_list(text + strlen(text), sizeof self->summary->text - strlen(text), format,
                     arguments);
    va_end(arguments);
}

static void put(lope_builder *self, json_t *fields, const char *key, json_t *value) {
    lope_builder_check(self, json_object_set_new(fields, key, value) == 0);
}

void lope_add_layer_to(lope_builder *self, lope_layer_name name, const char *type,
                       const lope_signal *input, json_t *fields) {
    put(self, fields, "name", json_string(name.text));
    put(self, fields, "type", json_string(type));
    if (input)
        put(self, fields, "inputs", json_pack("[s]", input->name.text));
    // The actor and the critic may both ask for an input, or for one image as a vector.
    for (size_t i = 0; i < json_array_size(self->layers); i++) {
        if (json_equal(json_array_get(self->layers, i), fields)) {
            json_decref(fields);
            return;
        }
    }
    lope_builder_check(self, json_array_append_new(self->layers, fields) == 0);
}

static size_t count_of(const json_t *value, size_t fallback) {
    json_int_t number = 0;
    return value && lope_as_integer(value, &number) ? (size_t)number : fallback;
}

static size_t item_of(const json_t *sizes, size_t index, size_t fallback) {
    return count_of(json_is_array(sizes) ? json_array_get(sizes, index) : sizes, fallback);
}

static bool is_on(const json_t *flag) {
    bool value = true;
    return !flag || !lope_as_boolean(flag, &value) || value;
}

static const lope_leaf *leaf_of(const lope_builder *self, lope_signal input, size_t index) {
    return &self->design.spaces->observation.leaves[item_of(input.leaves, index, 0)];
}

static size_t frames_of(const lope_builder *self) {
    return self->design.model->num_framestacks > 1 ? (size_t)self->design.model->num_framestacks
                                                   : 1;
}

// Takes over `fields`.
static void add_input(lope_builder *self, lope_layer_name name, const char *type, json_t *fields) {
    put(self, fields, "to_one", json_true());
    if (frames_of(self) > 1)
        put(self, fields, "frames", json_integer((json_int_t)frames_of(self)));
    lope_add_layer_to(self, name, type, NULL, fields);
}

lope_signal lope_as_vector(lope_builder *self, lope_signal input) {
    const lope_row_layout *layout = &self->design.spaces->observation;
    lope_signal output = {input.name, .channels = input.channels};
    if (input.leaves) {
        size_t count = json_array_size(input.leaves);
        for (size_t i = 0; i < count; i++)
            output.channels +=
                frames_of(self) * lope_leaf_features(layout, leaf_of(self, input, i));
        json_t *fields =
            json_pack("{sO*}", "leaves", count < layout->leaf_count ? input.leaves : NULL);
        // At full strength, the other agents' features slow a centralised critic's start.
        if (self->design.own_spaces->observation.leaf_count < layout->leaf_count)
            put(self, fields, "faint_from",
                json_integer((json_int_t)self->design.own_spaces->observation.leaf_count));
        add_input(self, input.name, "features", fields);
    } else if (input.sides[0]) {
        output.name = lope_name_layer("%s/flat", input.name.text);
        output.channels *= input.sides[0] * input.sides[1];
        lope_add_layer_to(self, output.name, "flatten", &input, json_object());
    }
    return output;
}

lope_signal lope_image_of(const lope_leaf *leaf, const char **order) {
    const size_t *sizes = leaf->shape.sizes;
    if (leaf->shape.rank == 2) {
        *order = "first";
        return (lope_signal){.channels = 1, .sides = {sizes[0], sizes[1]}};
    }
    if (!*order) // a square has the positions; failing that, the smaller end has the channels
        *order = sizes[0] == sizes[1] || (sizes[1] != sizes[2] && sizes[2] <= sizes[0]) ? "last"
                                                                                        : "first";
    return strcmp(*order, "last") == 0
               ? (lope_signal){.channels = sizes[2], .sides = {sizes[0], sizes[1]}}
               : (lope_signal){.channels = sizes[0], .sides = {sizes[1], sizes[2]}};
}

static lope_signal as_image(lope_builder *self, const char *user, const json_t *item,
                            lope_signal input) {
    if (input.sides[0])
        return input;
    const lope_leaf *leaf = leaf_of(self, input, 0);
    if (json_array_size(input.leaves) != 1 || leaf->kind == LOPE_CHOICES || leaf->shape.rank < 2 ||
        leaf->shape.rank > 3) {
        lope_builder_refuse(self,
                            "model.layers: the layer %s needs an image, which is one Box of rank 2 "
                            "or 3, and its input (%s) is not one%s",
                            lope_show_text(user).text, lope_show_text(input.name.text).text,
                            json_array_size(input.leaves) > 1
                                ? ": put the layer under encoders, at the image's key"
                                : "");
        return (lope_signal){input.name, .channels = 1, .sides = {1, 1}};
    }
    const char *order = json_string_value(json_object_get(item, "channels"));
    lope_signal image = lope_image_of(leaf, &order);
    image.name = lope_name_layer("%s/%s", input.name.text, order);
    image.channels *= frames_of(self);
    lope_builder_tell(self, " %zux%zu with %zu channels %s", image.sides[0], image.sides[1],
                      image.channels, order);
    add_input(self, image.name, "image",
              json_pack("{sO ss}", "leaf", json_array_get(input.leaves, 0), "channels", order));
    return image;
}

static const char *activation_of(const json_t *item, lope_activation fallback) {
    const char *given = json_string_value(json_object_get(item, "activation"));
    return given ? given : lope_activation_name(fallback);
}

static json_t *weighted(lope_builder *self, const char *key, size_t size, const json_t *item,
                        lope_activation fallback) {
    const char *activation = activation_of(item, fallback);
    json_t *fields = json_pack("{sI ss sf}", key, (json_int_t)size, "activation", activation,
                               "gain", strcmp(activation, "linear") == 0 ? 1 : sqrt(2));
    if (!is_on(json_object_get(item, "bias")))
        put(self, fields, "bias", json_false());
    return fields;
}

// A convolution or a pool. Takes over `fields`.
static lope_signal add_window(lope_builder *self, lope_layer_name name, const json_t *item,
                              lope_signal input, json_t *fields) {
    lope_entry entry = lope_entry_of(item);
    bool is_conv = entry.kind == LOPE_ENTRY_CONV;
    const json_t *padding = json_object_get(item, "padding");
    const char *rule = padding ? json_string_value(padding) : is_conv ? "same" : NULL;
    bool keeps_size = rule && strcmp(rule, "same") == 0, has_four = json_array_size(padding) == 4;
    lope_signal output = {name, .channels = is_conv ? count_of(entry.argument, 1) : input.channels};
    int kernel[2], stride[2], pads[4];
    for (size_t i = 0; i < 4; i++)
        pads[i] = (int)item_of(padding, has_four ? i : i / 2, 0);
    for (size_t axis = 0; axis < 2; axis++) {
        size_t size = item_of(is_conv ? json_object_get(item, "kernel") : entry.argument, axis, 3);
        size_t step = item_of(json_object_get(item, "stride"), axis, is_conv ? 1 : size);
        size_t padded = input.sides[axis] +
                        (keeps_size ? size - 1 : (size_t)(pads[2 * axis] + pads[2 * axis + 1]));
        if (padded < size)
            lope_builder_refuse(self,
                                "the model's layer %s has a kernel of %zu, and its input is only "
                                "%zux%zu: give it a smaller kernel or padding: same",
                                lope_show_text(name.text).text, size, input.sides[0],
                                input.sides[1]);
        output.sides[axis] = padded < size ? 1 : (padded - size) / step + 1;
        kernel[axis] = (int)size;
        stride[axis] = (int)step;
    }
    put(self, fields, "kernel", json_pack("[ii]", kernel[0], kernel[1]));
    put(self, fields, "stride", json_pack("[ii]", stride[0], stride[1]));
    put(self, fields, "padding",
        keeps_size ? json_string("same") : json_pack("[iiii]", pads[0], pads[1], pads[2], pads[3]));
    lope_add_layer_to(self, name, entry.name, &input, fields);
    lope_builder_tell(self, " > %s %zu (%dx%d, stride %d)", entry.name, output.channels, kernel[0],
                      kernel[1], stride[0]);
    return output;
}

static lope_signal add_embedding(lope_builder *self, lope_layer_name name, size_t size,
                                 lope_signal input) {
    const lope_leaf *leaf = leaf_of(self, input, 0);
    if (json_array_size(input.leaves) != 1 || leaf->kind != LOPE_CHOICES)
        lope_builder_refuse(self,
                            "model.layers: the embedding %s needs one Discrete, MultiDiscrete or "
                            "MultiBinary, and its input (%s) is not one",
                            lope_show_text(name.text).text, lope_show_text(input.name.text).text);
    if (frames_of(self) > 1)
        lope_builder_refuse(self, "model.layers: the embedding %s cannot go with num_framestacks",
                            lope_show_text(name.text).text);
    lope_add_layer_to(
        self, name, "embedding", NULL,
        json_pack("{sO sI}", "leaf", json_array_get(input.leaves, 0), "size", (json_int_t)size));
    return (lope_signal){name, .channels = size * leaf->elements};
}

static bool is_window(lope_entry entry) {
    return entry.kind >= LOPE_ENTRY_CONV && entry.kind <= LOPE_ENTRY_MEAN_POOL;
}

// The first convolution or pool in an item or a list, or NULL.
static const json_t *find_window(const json_t *item) {
    const json_t *found = NULL;
    for (size_t i = 0; !found && i < json_array_size(item); i++)
        found = find_window(json_array_get(item, i));
    lope_entry entry = lope_entry_of(item);
    if (entry.kind == LOPE_ENTRY_RESIDUAL)
        return find_window(entry.argument);
    return is_window(entry) ? item : found;
}

// Where the block changes the shape, a linear layer takes its input to the new one.
static lope_signal add_residual(lope_builder *self, lope_layer_name name, const json_t *item,
                                lope_signal input) {
    const json_t *window = find_window(item);
    input = window ? as_image(self, name.text, window, input) : lope_as_vector(self, input);
    lope_signal output = lope_add_list(self, lope_entry_of(item).argument, name.text, input);
    if (!output.sides[0])
        input = lope_as_vector(self, input);
    if (output.channels != input.channels || output.sides[0] != input.sides[0] ||
        output.sides[1] != input.sides[1]) {
        json_t *fields = weighted(self, output.sides[0] ? "filters" : "units", output.channels,
                                  NULL, LOPE_ACTIVATION_LINEAR);
        if (output.sides[0]) {
            put(self, fields, "kernel", json_integer(1));
            put(self, fields, "stride",
                json_pack("[II]", (json_int_t)lope_divide_up(input.sides[0], output.sides[0]),
                          (json_int_t)lope_divide_up(input.sides[1], output.sides[1])));
        }
        lope_layer_name shortcut = lope_name_layer("%s.shortcut", name.text);
        lope_add_layer_to(self, shortcut, output.sides[0] ? "conv" : "dense", &input, fields);
        input.name = shortcut;
    }
    lope_add_layer_to(self, name, "add", NULL,
                      json_pack("{s[ss] ss}", "inputs", input.name.text, output.name.text,
                                "activation", activation_of(item, LOPE_ACTIVATION_LINEAR)));
    output.name = name;
    return output;
}

static lope_signal add_item(lope_builder *self, lope_layer_name name, const json_t *item,
                            lope_signal input) {
    const lope_model_config *model = self->design.model;
    lope_entry entry = lope_entry_of(item);
    size_t size = count_of(entry.argument, 1);
    if (is_window(entry))
        return add_window(self, name, item, as_image(self, name.text, item, input),
                          entry.kind == LOPE_ENTRY_CONV
                              ? weighted(self, "filters", size, item, model->conv_activation)
                              : json_object());
    if (entry.kind == LOPE_ENTRY_RESIDUAL)
        return add_residual(self, name, item, input);
    if (entry.kind == LOPE_ENTRY_FLATTEN)
        return is_on(entry.argument) ? lope_as_vector(self, input) : input;
    lope_builder_tell(self, " > %s %zu", entry.name, size);
    if (entry.kind == LOPE_ENTRY_EMBEDDING)
        return add_embedding(self, name, size, input);
    bool skips_norm = entry.kind == LOPE_ENTRY_LAYER_NORM && !is_on(entry.argument);
    if (skips_norm && !json_object_get(item, "activation"))
        return input;
    if (input.leaves || (entry.kind != LOPE_ENTRY_ACTIVATION && !skips_norm))
        input = lope_as_vector(self, input);
    lope_signal output = input;
    output.name = name;
    json_t *fields = NULL;
    if (entry.kind == LOPE_ENTRY_ACTIVATION || entry.kind == LOPE_ENTRY_LAYER_NORM) {
        double epsilon = 0;
        fields = json_pack("{ss}", "activation",
                           entry.kind == LOPE_ENTRY_ACTIVATION
                               ? json_string_value(entry.argument)
                               : activation_of(item, LOPE_ACTIVATION_LINEAR));
        if (lope_as_number(json_object_get(item, "epsilon"), &epsilon))
            put(self, fields, "epsilon", json_real(epsilon));
    } else {
        output.channels = size;
        fields = entry.kind == LOPE_ENTRY_DENSE
                     ? weighted(self, "units", size, item, model->fcnet_activation)
                     : json_pack("{sI}", "units", (json_int_t)size);
    }
    lope_add_layer_to(self, name, skips_norm ? "activation" : entry.name, &input, fields);
    return output;
}

static void splice(lope_builder *self, const json_t *list, json_t *whole) {
    for (size_t i = 0; i < json_array_size(list); i++) {
        json_t *item = json_array_get(list, i);
        if (json_is_array(item))
            splice(self, item, whole);
        else
            lope_builder_check(self, json_array_append(whole, item) == 0);
    }
}

json_t *lope_splice_layers(lope_builder *self, const json_t *list) {
    json_t *whole = json_array();
    splice(self, list, whole);
    return whole;
}

size_t lope_encoding_layers(const json_t *list) {
    size_t count = json_array_size(list);
    while (count > 0 && !find_window(json_array_get(list, count - 1)) &&
           lope_entry_of(json_array_get(list, count - 1)).kind != LOPE_ENTRY_EMBEDDING)
        count--;
    return count;
}

static bool remembers(const json_t *item) {
    bool found = false;
    for (size_t i = 0; i < json_array_size(item); i++)
        found |= remembers(json_array_get(item, i));
    lope_entry entry = lope_entry_of(item);
    if (entry.kind == LOPE_ENTRY_RESIDUAL)
        return remembers(entry.argument);
    return found || entry.kind == LOPE_ENTRY_LSTM || entry.kind == LOPE_ENTRY_GRU;
}

size_t lope_layers_before_action(const json_t *list) {
    size_t count = json_array_size(list), least = lope_encoding_layers(list);
    while (count > least && !remembers(json_array_get(list, count - 1)))
        count--;
    return count;
}

lope_signal lope_add_layers(lope_builder *self, const json_t *list, size_t first, size_t end,
                            const char *owner, lope_signal input) {
    for (size_t i = first; self->status == LOPE_OK && i < end; i++)
        input = add_item(self, lope_name_layer("%s.%zu", owner, i), json_array_get(list, i), input);
    return input;
}

lope_signal lope_add_list(lope_builder *self, const json_t *list, const char *owner,
                          lope_signal input) {
    json_t *whole = lope_splice_layers(self, list);
    lope_signal output = lope_add_layers(self, whole, 0, json_array_size(whole), owner, input);
    json_decref(whole);
    return output;
}
