// The layers that sweep a kernel over an image: convolution and pooling.
#include "nn/image.h"

enum {
    LONGEST_SIDE = 4096, // of a kernel, a stride or padding
    MOST_FILTERS = 1 << 16,
    MOST_WEIGHTS = 1 << 28
};

// Fills `sizes` from one number, or from a list of `count` or of two, each of which then stands for
// half of them. False if the field is anything else.
static bool read_sizes(const json_t *field, word least, word *sizes, size_t count) {
    size_t given = json_array_size(field);
    if (json_is_array(field) && given != count && given != 2)
        return false;
    for (size_t i = 0; i < count; i++) {
        const json_t *size = given ? json_array_get(field, i * given / count) : field;
        json_int_t number = json_integer_value(size);
        if (!json_is_integer(size) || number < least || number > LONGEST_SIDE)
            return false;
        sizes[i] = (word)number;
    }
    return true;
}

static lope_status read_pair(const lope_node *node, const char *field, word sizes[2],
                             lope_error *error) {
    if (read_sizes(json_object_get(node->fields, field), 1, sizes, 2))
        return LOPE_OK;
    return lope_refuse_layer(node, error, "needs %s, a whole number from 1 to %d or a list of two",
                             field, LONGEST_SIDE);
}

// Any odd line goes after the image, as in TensorFlow and RLlib.
static void pad_to_same(word size, word kernel, word stride, word padding[2]) {
    word reach = (size - 1) / stride * stride + kernel, total = reach > size ? reach - size : 0;
    padding[0] = total / 2;
    padding[1] = total - total / 2;
}

static lope_status define_sweep(lope_node *node, lope_error *error) {
    bool pools = node->type != &lope_conv_layer;
    lope_image_shape input = node->inputs->from->image;
    word size[2] = {input.height, input.width}, kernel[2] = {1, 1}, padding[4] = {0};
    LOPE_TRY(read_pair(node, "kernel", kernel, error));
    word stride[2] = {pools ? kernel[0] : 1, pools ? kernel[1] : 1};
    if (json_object_get(node->fields, "stride"))
        LOPE_TRY(read_pair(node, "stride", stride, error));
    const json_t *given = json_object_get(node->fields, "padding");
    bool is_same = json_is_string(given) && strcmp(json_string_value(given), "same") == 0;
    if (given && !is_same && !read_sizes(given, 0, padding, 4))
        return lope_refuse_layer(node, error,
                                 "needs as its padding the word same, a whole number from 0 to %d, "
                                 "or a list of two or four",
                                 LONGEST_SIDE);

    lope_axis axes[2];
    double padded_words = input.channels;
    for (size_t i = 0; i < 2; i++) {
        word *ends = padding + 2 * i;
        if (is_same)
            pad_to_same(size[i], kernel[i], stride[i], ends);
        word padded = ends[0] + size[i] + ends[1];
        if (kernel[i] > padded)
            return lope_refuse_layer(node, error,
                                     "has a kernel of %u x %u, which does not fit its image of %u "
                                     "x %u",
                                     kernel[0], kernel[1], size[0], size[1]);
        if (pools && (ends[0] >= kernel[i] || ends[1] >= kernel[i]))
            return lope_refuse_layer(node, error, "needs less padding than its kernel is long");
        axes[i] = (lope_axis){size[i], kernel[i], stride[i], ends[0],
                              (padded - kernel[i]) / stride[i] + 1};
        padded_words *= padded;
    }
    if (padded_words > 2.0 * LOPE_LARGEST_IMAGE)
        return lope_refuse_layer(node, error, "pads its image to %.0f values. Allowed: %d",
                                 padded_words, 2 * LOPE_LARGEST_IMAGE);
    node->sweep = (lope_sweep){axes[0], axes[1], input.channels};
    return LOPE_OK;
}

static lope_status shape_output(lope_node *node, word channels, lope_error *error) {
    return lope_shape_image(node, node->sweep.down.outputs, node->sweep.across.outputs, channels,
                            error);
}

static word patch_size(const lope_node *node) {
    return node->sweep.down.taps * node->sweep.across.taps * node->sweep.channels;
}

static lope_status define_conv(lope_graph *graph, lope_node *node, lope_error *error) {
    word filters = 0;
    LOPE_TRY(lope_read_size(node, "filters", 1, MOST_FILTERS, &filters, error));
    LOPE_TRY(define_sweep(node, error));
    LOPE_TRY(shape_output(node, filters, error));
    if ((size_t)patch_size(node) * LOPE_PADDED(filters) > MOST_WEIGHTS)
        return lope_refuse_layer(node, error, "has more than %d weights", MOST_WEIGHTS);
    graph->products += (patch_size(node) + 1.0) * node->width;
    return lope_read_activation(node, error);
}

static void lay_out(const lope_graph *graph, lope_node *node) {
    lope_sweep sweep = node->sweep;
    word filters = node->image.channels;
    size_t channel = LOPE_PADDED(filters), tap = channel * sweep.channels;
    node->weights = lope_parameters_extend(graph->parameters, patch_size(node) * channel);
    node->bias = lope_parameters_extend(graph->parameters, filters);
    lope_parameters_name_weights(
        graph->parameters, node->name, ".weight", node->weights,
        (lope_shape){4, {filters, sweep.channels, sweep.down.taps, sweep.across.taps}},
        (size_t[]){1, channel, tap * sweep.across.taps, tap},
        (float)lope_read_number(node, "gain", 1));
    if (lope_has_bias(node))
        lope_parameters_name_vector(graph->parameters, node->name, ".bias", node->bias, filters, 0,
                                    0);
}

static lope_conv_op conv_op(const lope_walk *walk, const lope_node *node, word activation,
                            lope_column kept) {
    const lope_node *input = node->inputs->from;
    lope_address values = lope_parameters_of(walk);
    return (lope_conv_op){.linear = {.x = node->inputs->matrix.values,
                                     .y = node->matrix.values,
                                     .x_stride = lope_row_stride(input->width),
                                     .y_stride = lope_row_stride(node->width),
                                     .inputs = patch_size(node),
                                     .outputs = node->image.channels,
                                     .weights = values + node->weights,
                                     .bias = values + node->bias,
                                     .activation = activation,
                                     .kept = kept},
                          .sweep = node->sweep,
                          .bytes = input->bytes};
}

static void conv_forward(lope_walk *walk, const lope_node *node) {
    LOPE_ADD_OP(walk->program, LOPE_OP_CONV, conv,
                conv_op(walk, node, node->activation, node->matrix.kept));
    lope_clear_padding(walk, node);
}

static void conv_backward(lope_walk *walk, const lope_node *node) {
    lope_conv_op op =
        conv_op(walk, node, node->inputs->from->activation, node->inputs->matrix.kept);
    op.linear.weight_gradient = walk->gradient + node->weights;
    op.linear.bias_gradient = lope_has_bias(node) ? walk->gradient + node->bias : LOPE_NONE;
    LOPE_ADD_OP(walk->program, LOPE_OP_CONV_BACKWARD, conv, op);
}

static lope_status define_pool(lope_graph *graph, lope_node *node, lope_error *error) {
    LOPE_TRY(define_sweep(node, error));
    LOPE_TRY(shape_output(node, node->sweep.channels, error));
    graph->products += (double)node->sweep.down.taps * node->sweep.across.taps * node->width;
    return LOPE_OK;
}

// In scratch that follows its own matrix.
static bool keeps_winners(const lope_node *node) {
    return node->type == &lope_max_pool_layer && node->matrix.kept != LOPE_NONE;
}

// Its elements are those of `over`.
static lope_pool_op pool_op(const lope_node *node, lope_image_shape over) {
    return (lope_pool_op){.span = over.height * over.width * LOPE_PADDED(over.channels),
                          .sweep = node->sweep,
                          .takes_mean = node->type == &lope_mean_pool_layer,
                          .x = node->inputs->matrix.values,
                          .y = node->matrix.values,
                          .x_stride = lope_row_stride(node->inputs->from->width),
                          .y_stride = lope_row_stride(node->width),
                          .winners = keeps_winners(node)
                                         ? node->matrix.values + lope_row_stride(node->width)
                                         : LOPE_NONE,
                          .activation = node->inputs->from->activation,
                          .kept = node->inputs->matrix.kept};
}

static void pool_forward(lope_walk *walk, const lope_node *node) {
    if (keeps_winners(node))
        lope_program_scratch(walk->program, lope_row_stride(node->width));
    LOPE_ADD_OP(walk->program, LOPE_OP_POOL, pool, pool_op(node, node->image));
    lope_clear_padding(walk, node);
}

static void pool_backward(lope_walk *walk, const lope_node *node) {
    LOPE_ADD_OP(walk->program, LOPE_OP_POOL_BACKWARD, pool,
                pool_op(node, node->inputs->from->image));
}

const lope_layer_type lope_conv_layer = {
    "conv", 1, 1, true, define_conv, lay_out, conv_forward, conv_backward};
const lope_layer_type lope_max_pool_layer = {
    "max_pool", 1, 1, false, define_pool, NULL, pool_forward, pool_backward};
const lope_layer_type lope_mean_pool_layer = {
    "mean_pool", 1, 1, false, define_pool, NULL, pool_forward, pool_backward};
