// The layers that make images, and that make vectors of them.
#include "nn/image.h"

#include "config/show.h"

static bool is_image(const lope_node *node) {
    return node->image.channels > 0;
}

static bool needs_image(const lope_node *node) {
    return node->type == &lope_conv_layer || node->type == &lope_max_pool_layer ||
           node->type == &lope_mean_pool_layer || node->type == &lope_flatten_layer;
}

lope_status lope_check_images(lope_node *node, lope_error *error) {
    bool keeps_shape = node->type == &lope_add_layer || node->type == &lope_activation_layer;
    if (keeps_shape)
        node->image = node->inputs->from->image;
    for (size_t i = 0; i < node->input_count; i++) {
        const lope_node *input = node->inputs[i].from;
        if (keeps_shape && memcmp(&input->image, &node->image, sizeof node->image) != 0)
            return lope_refuse_layer(node, error, "adds '%s' to '%s', which has another shape",
                                     lope_show_text(input->name).text,
                                     lope_show_text(node->inputs->from->name).text);
        if (!keeps_shape && is_image(input) != needs_image(node))
            return lope_refuse_layer(node, error,
                                     is_image(input)
                                         ? "takes a vector, and '%s' is an image: flatten it first"
                                         : "takes an image, and '%s' is a vector",
                                     lope_show_text(input->name).text);
    }
    return LOPE_OK;
}

lope_status lope_shape_image(lope_node *node, size_t height, size_t width, size_t channels,
                             lope_error *error) {
    double words = (double)height * (double)width * (double)channels;
    if (words < 1 || words > LOPE_LARGEST_IMAGE)
        return lope_refuse_layer(node, error, "has an image of %.0f values. Allowed: 1 to %d",
                                 words, LOPE_LARGEST_IMAGE);
    node->image = (lope_image_shape){(word)height, (word)width, (word)channels};
    node->width = (word)words;
    return LOPE_OK;
}

void lope_clear_padding(lope_walk *walk, const lope_node *node) {
    if (node->width % 16)
        LOPE_ADD_OP(walk->program, LOPE_OP_MOVE, move,
                    lope_move_into(node->matrix.values, node->width, node->width, 0));
}

static bool channels_are(const lope_node *node, const char *place) {
    const char *given = json_string_value(json_object_get(node->fields, "channels"));
    return given && strcmp(given, place) == 0;
}

static lope_status check_channels(const lope_node *node, lope_error *error) {
    const json_t *given = json_object_get(node->fields, "channels");
    if (!given || channels_are(node, "first") || channels_are(node, "last"))
        return LOPE_OK;
    return lope_refuse_layer(node, error, "has the channels %s. Allowed: first or last",
                             lope_show_value(given).text);
}

static lope_status read_as_image(lope_node *node, lope_shape shape, lope_error *error) {
    const size_t *sizes = shape.sizes;
    LOPE_TRY(check_channels(node, error));
    if (shape.rank == 2)
        return lope_shape_image(node, sizes[0], sizes[1], 1, error);
    if (shape.rank != 3)
        return lope_refuse_layer(node, error, "needs a shape of rank 2 or 3, not %d", shape.rank);
    return channels_are(node, "last") ? lope_shape_image(node, sizes[0], sizes[1], sizes[2], error)
                                      : lope_shape_image(node, sizes[1], sizes[2], sizes[0], error);
}

static lope_transpose_op transposition(const lope_node *node, lope_column from, lope_column to,
                                       word lines, word length) {
    return (lope_transpose_op){.span = lines * length,
                               .lines = length == 1 ? 1 : lines,
                               .length = length == 1 ? lines : length,
                               .from = from,
                               .to = to,
                               .stride = lope_row_stride(node->width),
                               .activation = LOPE_LINEAR,
                               .kept = LOPE_NONE};
}

// Between an image and a vector that has the node's order of channels.
static lope_transpose_op reorder(const lope_node *node, lope_column from, lope_column to,
                                 bool to_image) {
    word channels = (is_image(node) ? node : node->inputs->from)->image.channels;
    word planes = channels_are(node, "last") ? 1 : channels, plane = node->width / planes;
    return transposition(node, from, to, to_image ? plane : planes, to_image ? planes : plane);
}

static void reorder_forward(lope_walk *walk, const lope_node *node) {
    LOPE_ADD_OP(walk->program, LOPE_OP_TRANSPOSE, transpose,
                reorder(node, node->inputs->matrix.values, node->matrix.values, is_image(node)));
    lope_clear_padding(walk, node);
}

static void reorder_backward(lope_walk *walk, const lope_node *node) {
    lope_transpose_op op =
        reorder(node, node->matrix.values, node->inputs->matrix.values, !is_image(node));
    op.activation = node->inputs->from->activation;
    op.kept = node->inputs->matrix.kept;
    LOPE_ADD_OP(walk->program, LOPE_OP_TRANSPOSE, transpose, op);
}

static lope_status define_flatten(lope_graph *graph, lope_node *node, lope_error *error) {
    (void)graph;
    node->width = node->inputs->from->width;
    return check_channels(node, error);
}

static lope_status define_unflatten(lope_graph *graph, lope_node *node, lope_error *error) {
    (void)graph;
    const json_t *sizes = json_object_get(node->fields, "shape");
    lope_shape shape = {.rank = (int)json_array_size(sizes)};
    for (int axis = 0; axis < shape.rank && axis < LOPE_MAX_RANK; axis++)
        shape.sizes[axis] = (size_t)json_integer_value(json_array_get(sizes, (size_t)axis));
    LOPE_TRY(read_as_image(node, shape, error));
    if (node->width != node->inputs->from->width)
        return lope_refuse_layer(node, error, "has a shape of %u values, and is given %u",
                                 node->width, node->inputs->from->width);
    return LOPE_OK;
}

static lope_status define_image(lope_graph *graph, lope_node *node, lope_error *error) {
    const lope_row_layout *layout = graph->observation;
    LOPE_TRY(lope_read_size(node, "leaf", 0, (word)layout->leaf_count - 1, &node->first, error));
    if (layout->leaves[node->first].kind == LOPE_CHOICES)
        return lope_refuse_layer(node, error, "takes a leaf that is not a Box");
    LOPE_TRY(read_as_image(node, layout->leaves[node->first].shape, error));
    LOPE_TRY(lope_read_frames(graph, node, error));
    return lope_shape_image(node, node->image.height, node->image.width,
                            (size_t)node->image.channels * node->frames, error);
}

bool lope_leave_as_bytes(const lope_walk *walk, lope_node *node) {
    const lope_graph *graph = walk->graph;
    node->bytes.first = LOPE_NONE;
    if (node->type != &lope_image_layer || node->frames > 1)
        return false;
    const lope_leaf *leaf = &graph->observation->leaves[node->first];
    if (leaf->kind != LOPE_BYTES)
        return false;
    for (const lope_node *user = node; user < graph->nodes + graph->node_count; user++)
        for (size_t i = 0; i < user->input_count; i++)
            if (user->inputs[i].from == node && user->type != &lope_conv_layer)
                return false;
    node->bytes = (lope_image_bytes){.first = walk->source.observations + leaf->offset,
                                     .row_words = graph->observation->words,
                                     .samples = walk->source.samples,
                                     .channels_first = !channels_are(node, "last"),
                                     .scale = lope_byte_scale(node, leaf)};
    return true;
}

static void encode(lope_walk *walk, const lope_node *node, word frame, lope_column matrix,
                   word offset) {
    const lope_leaf *leaf = &walk->graph->observation->leaves[node->first];
    LOPE_ADD_OP(walk->program, LOPE_OP_ENCODE, encode,
                lope_encode_leaf(walk, node, leaf, frame,
                                 lope_move_into(matrix, node->width, offset, leaf->elements)));
}

// Unless it is in order as it comes, each frame's channels are first laid out as planes.
static void image_forward(lope_walk *walk, const lope_node *node) {
    word channels = node->image.channels, pixels = node->width / channels;
    word own = channels / node->frames; // of one frame
    bool is_interleaved = own > 1 && channels_are(node, "last");
    lope_column matrix = node->matrix.values;
    if (channels == 1 || (is_interleaved && node->frames == 1)) {
        encode(walk, node, 0, matrix, 0);
        return;
    }
    lope_column planes = lope_program_scratch(walk->program, lope_row_stride(node->width));
    for (word frame = 0; frame < node->frames; frame++) {
        lope_transpose_op to_planes = transposition(node, matrix, planes, own, pixels);
        to_planes.offset = frame * own * pixels;
        if (is_interleaved) {
            encode(walk, node, frame, matrix, 0);
            LOPE_ADD_OP(walk->program, LOPE_OP_TRANSPOSE, transpose, to_planes);
        } else {
            encode(walk, node, frame, planes, to_planes.offset);
        }
    }
    LOPE_ADD_OP(walk->program, LOPE_OP_TRANSPOSE, transpose,
                transposition(node, planes, matrix, pixels, channels));
    lope_clear_padding(walk, node);
}

const lope_layer_type lope_image_layer = {"image",       0,   0, false, define_image, NULL,
                                          image_forward, NULL};
const lope_layer_type lope_flatten_layer = {
    "flatten", 1, 1, false, define_flatten, NULL, reorder_forward, reorder_backward};
const lope_layer_type lope_unflatten_layer = {
    "unflatten", 1, 1, false, define_unflatten, NULL, reorder_forward, reorder_backward};
