// The convolution on any vector instruction set. plain_conv.h says the same in plain loops.
#ifndef LOPE_COMPUTE_CPU_VECTOR_CONV_H
#define LOPE_COMPUTE_CPU_VECTOR_CONV_H

#include "compute/cpu/conv_room.h"
#include "compute/cpu/indexed_product.h"
#include "compute/cpu/vector_kernels.h"

// One operation on one block, a group of rows at a time.
typedef struct convolution {
    const lope_block *block;
    const lope_conv_op *op;
    conv_room room;
    float *work;
    size_t planes, pixel_step; // a plane has one channel of an image, or all of them
    const word *corners;       // by row and output pixel: where its patch begins in the images,
    const word *pixels;        // and where it is in y
    const word *taps;          // by input: where it is in a patch,
    const word *weight_rows;   // and in the weights
} convolution;

static const word *count_in_steps(float *room, size_t count, size_t step) {
    word *table = (word *)room;
    for (size_t i = 0; i < count; i++)
        table[i] = (word)(i * step);
    return table;
}

static convolution begin_convolution(const lope_cpu_block *shared, const lope_op *any) {
    const lope_conv_op *op = &any->as.conv;
    const lope_sweep sweep = op->sweep;
    const conv_room room = conv_room_of(any);
    float *work = shared->work;
    size_t planes = op->bytes.first != LOPE_NONE && op->bytes.channels_first ? sweep.channels : 1;
    size_t pixel_step = sweep.channels / planes, line_step = room.width * pixel_step;
    size_t channel_step = planes > 1 ? room.height * line_step : 1;

    word *corner = (word *)(work + room.corners), *pixel = (word *)(work + room.pixels);
    for (size_t row = 0; row < room.group && row < shared->block.rows; row++) {
        for (size_t i = 0; i < sweep.down.outputs; i++) {
            for (size_t j = 0; j < sweep.across.outputs; j++) {
                *corner++ = (word)(row * room.image_step + i * sweep.down.stride * line_step +
                                   j * sweep.across.stride * pixel_step);
                *pixel++ = (word)(row * op->linear.y_stride +
                                  (i * sweep.across.outputs + j) * op->linear.outputs);
            }
        }
    }
    word *tap = (word *)(work + room.taps);
    for (size_t i = 0; i < sweep.down.taps; i++)
        for (size_t j = 0; j < sweep.across.taps; j++)
            for (size_t channel = 0; channel < sweep.channels; channel++)
                *tap++ = (word)(i * line_step + j * pixel_step + channel * channel_step);
    if (room.height > sweep.down.size || room.width > sweep.across.size)
        memset(work + room.images, 0, room.group * room.image_step * sizeof(float));
    return (convolution){.block = &shared->block,
                         .op = op,
                         .room = room,
                         .work = work,
                         .planes = planes,
                         .pixel_step = pixel_step,
                         .corners = (word *)(work + room.corners),
                         .pixels = (word *)(work + room.pixels),
                         .taps = (word *)(work + room.taps),
                         .weight_rows = count_in_steps(work + room.weight_rows, op->linear.inputs,
                                                       LOPE_PADDED(op->linear.outputs))};
}

// The rows of the group that begins at `first`.
static size_t group_rows(const convolution *self, size_t first) {
    size_t left = self->block->rows - first;
    return left < self->room.group ? left : self->room.group;
}

// Where a line of a plane begins, within a padded image.
static size_t padded_line(const convolution *self, size_t plane, size_t line) {
    const lope_sweep *sweep = &self->op->sweep;
    line += plane * self->room.height + sweep->down.before;
    return (line * self->room.width + sweep->across.before) * self->pixel_step;
}

static void decode_bytes(float *to, const unsigned char *from, size_t count, float scale) {
    size_t i = 0;
    for (; i + LANES <= count; i += LANES)
        lanes_store(to + i, lanes_from_bytes(from + i) * scale);
    for (; i < count; i++)
        to[i] = (float)from[i] * scale;
}

// A group's images, as `corners` and `taps` expect them.
static const float *images_from(const convolution *self, size_t first) {
    const lope_conv_op *op = self->op;
    const float *x = op->bytes.first == LOPE_NONE
                         ? column_at(self->block, op->linear.x) + first * op->linear.x_stride
                         : NULL;
    if (!self->room.is_staged)
        return x;
    float *images = self->work + self->room.images;
    size_t lines = self->room.width == op->sweep.across.size ? 1 : op->sweep.down.size;
    size_t length = image_words(op->sweep) / self->planes / lines;
    for (size_t row = 0; row < group_rows(self, first); row++) {
        for (size_t i = 0; i < self->planes * lines; i++) {
            float *to =
                images + row * self->room.image_step + padded_line(self, i / lines, i % lines);
            if (x)
                memcpy(to, x + row * op->linear.x_stride + i * length, length * sizeof(float));
            else
                decode_bytes(to, image_bytes(self->block, op, (word)(first + row)) + i * length,
                             length, op->bytes.scale);
        }
    }
    return images;
}

static void run_conv(const lope_cpu_block *shared, const lope_op *any) {
    const convolution self = begin_convolution(shared, any);
    const lope_linear_op *op = &self.op->linear;
    lope_linear_op whole_rows = *op;
    whole_rows.outputs *= output_pixels(self.op->sweep);
    for (size_t first = 0; first < self.block->rows; first += self.room.group) {
        lope_block group = *self.block;
        group.scratch += first * op->y_stride;
        group.rows = (word)group_rows(&self, first);
        multiply_indexed(
            &(indexed_product){.a = images_from(&self, first),
                               .a_rows = self.corners,
                               .a_steps = self.taps,
                               .b = floats_at(&group, op->weights),
                               .b_steps = self.weight_rows,
                               .c = column_at(&group, op->y),
                               .c_rows = self.pixels,
                               .rows = (size_t)group.rows * output_pixels(self.op->sweep),
                               .columns = op->outputs,
                               .depth = op->inputs,
                               .start = floats_at(&group, op->bias)});
        for (size_t row = 0; row < group.rows; row++) // tanh would let a NaN there spread
            memset(column_at(&group, op->y) + row * op->y_stride + whole_rows.outputs, 0,
                   (LOPE_PADDED(whole_rows.outputs) - whole_rows.outputs) * sizeof(float));
        activate(&group, &whole_rows);
    }
}

// `activation` is a constant wherever this is inlined.
FORMULA void store_line(float *x, const float *gradient, const float *kept, size_t length,
                        word activation) {
    for (word at = 0; at < length; at += LANES)
        lanes_store_first(
            x + at,
            lanes_activation_gradient(activation, lanes_load(gradient + at), lanes_load(kept + at)),
            live_elements(at, (word)length));
}

// Each output pixel adds its share to the lines of its patch, so no product is spent on a tap that
// the stride skips. `to_patches` is that product for the patches' first lines.
static void propagate_group(const convolution *self, indexed_product to_patches, size_t first) {
    const lope_linear_op *op = &self->op->linear;
    const lope_sweep *sweep = &self->op->sweep;
    float *gradients = to_patches.c;
    size_t rows = group_rows(self, first);
    memset(gradients, 0, rows * self->room.image_step * sizeof(float));
    for (size_t line = 0; line < sweep->down.taps; line++) {
        multiply_indexed(&to_patches);
        to_patches.b += to_patches.columns;
        to_patches.c += self->room.width * sweep->channels;
    }
    size_t length = (size_t)sweep->across.size * sweep->channels;
    for (size_t row = 0; row < rows; row++) {
        for (size_t line = 0; line < sweep->down.size; line++) {
            size_t index = (first + row) * op->x_stride + line * length;
            float *x = column_at(self->block, op->x) + index;
            const float *kept = column_at(self->block, op->kept) + index;
            const float *sums =
                gradients + row * self->room.image_step + padded_line(self, 0, line);
            if (op->activation == LOPE_RELU)
                store_line(x, sums, kept, length, LOPE_RELU);
            else
                store_line(x, sums, kept, length, op->activation);
        }
    }
}

// All but `a` and `rows`, which are each group's.
static indexed_product prepare_propagation(const convolution *self) {
    const conv_room *room = &self->room;
    lope_linear_op weights = self->op->linear;
    weights.x_stride = (word)room->transposed_stride;
    weights.y_stride = LOPE_PADDED(weights.outputs);
    transpose_weights(self->block->memory, &weights, self->work + room->transposed);
    return (indexed_product){
        .a_rows = self->pixels,
        .a_steps = count_in_steps(self->work + room->filters, weights.outputs, 1),
        .b = self->work + room->transposed,
        .b_steps =
            count_in_steps(self->work + room->transposed_rows, weights.outputs, weights.x_stride),
        .c = self->work + room->gradients,
        .c_rows = self->corners,
        .columns = weights.inputs / self->op->sweep.down.taps,
        .depth = weights.outputs};
}

static void add_bias_gradient(float *gradient, const indexed_product *sums) {
    for (word at = 0; at < sums->columns; at += LANES) {
        lanes sum = lanes_of(0.0f);
        for (size_t pixel = 0; pixel < sums->depth; pixel++)
            sum += lanes_load(sums->b + sums->b_steps[pixel] + at);
        lanes_store_first(gradient + at, lanes_load(gradient + at) + sum,
                          live_elements(at, (word)sums->columns));
    }
}

static void run_conv_backward(const lope_cpu_block *shared, const lope_op *any) {
    const convolution self = begin_convolution(shared, any);
    const lope_linear_op *op = &self.op->linear;
    indexed_product sums = {.a_rows = self.taps,
                            .a_steps = self.corners,
                            .b_steps = self.pixels,
                            .c = lope_gradient_at(shared, op->weight_gradient),
                            .c_rows = self.weight_rows,
                            .rows = op->inputs,
                            .columns = op->outputs};
    float *bias_gradient =
        op->bias_gradient == LOPE_NONE ? NULL : lope_gradient_at(shared, op->bias_gradient);
    if (!shared->accumulates)
        memset(sums.c, 0, sums.rows * LOPE_PADDED(sums.columns) * sizeof(float));
    if (!shared->accumulates && bias_gradient)
        memset(bias_gradient, 0, sums.columns * sizeof(float));
    indexed_product to_patches = {0};
    if (op->kept != LOPE_NONE)
        to_patches = prepare_propagation(&self);

    for (size_t first = 0; first < self.block->rows; first += self.room.group) {
        sums.a = images_from(&self, first);
        to_patches.a = sums.b = column_at(self.block, op->y) + first * op->y_stride;
        to_patches.rows = sums.depth = group_rows(&self, first) * output_pixels(self.op->sweep);
        multiply_indexed(&sums);
        if (bias_gradient)
            add_bias_gradient(bias_gradient, &sums);
        if (to_patches.c)
            propagate_group(&self, to_patches, first);
    }
}

#endif
