// What the layers of images share. An image's row is [height][width][channels], with no gaps.
#ifndef LOPE_NN_IMAGE_H
#define LOPE_NN_IMAGE_H

#include "nn/layer.h"

enum {
    LOPE_LARGEST_IMAGE = 1 << 24 // values
};

extern const lope_layer_type lope_image_layer, lope_flatten_layer, lope_unflatten_layer,
    lope_conv_layer, lope_max_pool_layer, lope_mean_pool_layer;

// Before `define`: refuses an image where a vector is wanted and the reverse, and gives a layer
// that works on each value alone its inputs' shape.
lope_status lope_check_images(lope_node *node, lope_error *error);

// In `define`: sets `image` and `width`.
lope_status lope_shape_image(lope_node *node, size_t height, size_t width, size_t channels,
                             lope_error *error);

// Sets `bytes`. True for an image of bytes that only convolutions use: they read it from the
// observations, so it has no matrix and is not computed.
bool lope_leave_as_bytes(const lope_walk *walk, lope_node *node);

void lope_clear_padding(lope_walk *walk, const lope_node *node);

#endif
