// The working memory of the vector kernels' convolution, which the executor provides.
#ifndef LOPE_COMPUTE_CPU_CONV_ROOM_H
#define LOPE_COMPUTE_CPU_CONV_ROOM_H

#include "formula/images.h"

#include <stddef.h>

typedef struct conv_room {
    size_t group;         // images that are taken together, so that small ones fill the tiles
    bool is_staged;       // they are copied first, to be decoded or padded
    size_t height, width; // with that padding
    size_t image_step, transposed_stride;
    // Where each part begins
    size_t images, gradients, transposed, corners, pixels, taps, weight_rows, filters,
        transposed_rows;
    size_t words;
} conv_room;

static inline size_t padded_size(lope_axis axis) {
    size_t reach = (size_t)(axis.outputs - 1) * axis.stride + axis.taps;
    return reach > axis.before + axis.size ? reach : axis.before + axis.size;
}

// A spare vector follows each part, since loads run on to a whole one.
static inline size_t take_room(conv_room *room, size_t words) {
    room->words += LOPE_PADDED(words) + 16;
    return room->words - LOPE_PADDED(words) - 16;
}

static inline conv_room conv_room_of(const lope_op *any) {
    enum {
        ENOUGH_PIXELS = 192,
        MOST_GROUP_WORDS = 1 << 16
    };
    const lope_conv_op *op = &any->as.conv;
    const lope_linear_op *linear = &op->linear;
    conv_room room = {.height = padded_size(op->sweep.down),
                      .width = padded_size(op->sweep.across)};
    size_t image = room.height * room.width * op->sweep.channels, pixels = output_pixels(op->sweep);
    room.is_staged = op->bytes.first != LOPE_NONE || image > image_words(op->sweep);
    room.image_step = room.is_staged ? LOPE_PADDED(image) | 16 : linear->x_stride;
    room.transposed_stride = LOPE_PADDED(linear->inputs) | 16; // odd, to spread over the cache
    room.group = (ENOUGH_PIXELS + pixels - 1) / pixels;
    if (room.group * image > MOST_GROUP_WORDS)
        room.group = 1 + MOST_GROUP_WORDS / image;

    size_t propagates = any->kind == LOPE_OP_CONV_BACKWARD && linear->kept != LOPE_NONE;
    room.images = take_room(&room, room.is_staged * room.group * room.image_step);
    room.gradients = take_room(&room, propagates * room.group * room.image_step);
    room.transposed =
        take_room(&room, propagates * LOPE_PADDED(linear->outputs) * room.transposed_stride);
    room.corners = take_room(&room, room.group * pixels);
    room.pixels = take_room(&room, room.group * pixels);
    room.taps = take_room(&room, linear->inputs);
    room.weight_rows = take_room(&room, linear->inputs);
    room.filters = take_room(&room, linear->outputs);
    room.transposed_rows = take_room(&room, linear->outputs);
    return room;
}

#endif
