// Convolutions, pools and transpositions.
#include "cases.h"

#include "formula/images.h"

static lope_axis draw_axis(rig *self, word most, bool pools) {
    lope_axis axis = {.size = 1 + draw_below(self, most), .stride = 1 + draw_below(self, 3)};
    axis.taps = 1 + draw_below(self, 3);
    word limit = draw_below(self, 2) ? 1 : pools ? axis.taps : 3;
    axis.before = draw_below(self, limit);
    word padded = axis.before + axis.size + draw_below(self, limit);
    axis.size += padded < axis.taps ? axis.taps - padded : 0;
    axis.outputs = (padded < axis.taps ? 0 : (padded - axis.taps) / axis.stride) + 1;
    return axis;
}

// Few enough that four images fit the rig's scratch.
static word draw_channels(rig *self, const char *name, word most, word pixels) {
    most = self->rows < 20 ? most : 5;
    return draw_width(self, name, most * pixels < 900 ? most : 900 / pixels);
}

// The fewer the rows, the larger the images.
static lope_sweep draw_sweep(rig *self, word most_channels, bool pools) {
    word most = self->rows < 8 ? 12 : self->rows < 20 ? 6 : 3;
    lope_sweep sweep = {.down = draw_axis(self, most, pools)};
    sweep.across = draw_axis(self, most, pools);
    sweep.channels =
        draw_channels(self, "channels", most_channels, sweep.down.size * sweep.across.size);
    return sweep;
}

// Multiples of a power of two, so that sums of their products are exact and on one side of a kink.
static void fill_on_grid(rig *self, lope_address table, word count, float grid) {
    for (word i = 0; i < count; i++)
        self->image[table + i].real = grid * ((float)draw_below(self, 9) - 4);
}

static void fill_matrix(rig *self, lope_column matrix, word width, float grid) {
    lope_address table = exact_array(self, "given", self->rows * width);
    fill_on_grid(self, table, self->rows * width, grid);
    move_table(self, table, matrix, stride_of(width), width, true);
}

static lope_column draw_matrix(rig *self, word width) {
    lope_column matrix = lope_program_scratch(&self->program, stride_of(width));
    fill_matrix(self, matrix, width, 0.25f);
    return matrix;
}

static void show(rig *self, const char *name, lope_column matrix, word width) {
    move_table(self, float_array(self, name, self->rows * width, SUMMING), matrix, stride_of(width),
               width, false);
}

static lope_image_bytes draw_bytes(rig *self, word size, bool channels_first) {
    lope_image_bytes bytes = {.row_words = (size + 3) / 4 + 1,
                              .samples = LOPE_NONE,
                              .channels_first = channels_first,
                              .scale = 1.0f / 256};
    bytes.first = 1 + random_words(self, "bytes", 2 * self->rows * bytes.row_words, UINT32_MAX);
    if (draw_below(self, 2))
        bytes.samples = record_pick(self, random_selection(self, self->rows, true), 0, false);
    return bytes;
}

static lope_adam_op draw_filters(rig *self, lope_linear_op *op) {
    word stride = LOPE_PADDED(op->outputs), size = (op->inputs + 1) * stride;
    lope_adam_op adam = reserve_adam(self, size, 0.01f);
    bool has_bias = draw_below(self, 4) > 0;
    memset(self->image + adam.parameters, 0, size * sizeof(cell));
    memset(self->image + adam.gradient, 0, size * sizeof(cell));
    for (word input = 0; input < op->inputs + has_bias; input++) {
        fill_on_grid(self, adam.parameters + input * stride, op->outputs, 1.0f / 16);
        for (word filter = 0; filter < op->outputs; filter++)
            self->image[adam.gradient + input * stride + filter].bits = GUARD;
    }
    draw_moments(self, &adam);
    op->weights = adam.parameters;
    op->bias = adam.parameters + size - stride;
    op->weight_gradient = adam.gradient;
    op->bias_gradient = has_bias ? adam.gradient + size - stride : LOPE_NONE;
    return adam;
}

void convolving(rig *self) {
    word activation = option(self, "activation", LOPE_LINEAR + 1);
    word source =
        option(self, "source", 4); // a deep image; a shallow one; bytes, channels last; and first
    lope_program_pass(&self->program, self->rows);
    lope_conv_op op = {.sweep = draw_sweep(self, source == 0 ? 70 : 8, false),
                       .bytes.first = LOPE_NONE};
    lope_linear_op *linear = &op.linear;
    linear->outputs = draw_channels(self, "filters", source > 0 ? 70 : 9, output_pixels(op.sweep));
    linear->inputs = op.sweep.down.taps * op.sweep.across.taps * op.sweep.channels;
    word before = image_words(op.sweep), after = output_pixels(op.sweep) * linear->outputs;
    lope_adam_op adam = draw_filters(self, linear);
    if (source >= 2)
        op.bytes = draw_bytes(self, before, source == 3);
    else
        linear->x = draw_matrix(self, before);
    linear->x_stride = stride_of(before);
    linear->y_stride = stride_of(after);
    linear->y = lope_program_scratch(&self->program, linear->y_stride);
    linear->activation = activation;
    linear->kept = activation == LOPE_GELU ? draw_matrix(self, after) : linear->y;
    LOPE_ADD_OP(&self->program, LOPE_OP_CONV, conv, op);
    show(self, "outputs", linear->y, after);
    show(self, "kept", linear->kept, after);

    fill_matrix(self, linear->y, after, 1.0f / 64);
    linear->kept = source >= 2 ? LOPE_NONE : source ? linear->x : draw_matrix(self, before);
    LOPE_ADD_OP(&self->program, LOPE_OP_CONV_BACKWARD, conv, op);
    if (source < 2)
        show(self, "gradient of the inputs", linear->x, before);
    lope_program_differentiates(&self->program, adam.gradient, adam.size);
    lope_program_optimise(&self->program, &adam);
    run_steps(self, 0, 1);
}

void pooling(rig *self) {
    lope_pool_op op = {.takes_mean = option(self, "mean", 2)};
    op.activation = option(self, "activation", LOPE_LINEAR + 1);
    lope_program_pass(&self->program, self->rows);
    op.sweep = draw_sweep(self, 35, true);
    word channels = op.sweep.channels;
    word before = image_words(op.sweep), after = output_pixels(op.sweep) * channels;
    op.kept = op.x = draw_matrix(self, before);
    op.x_stride = stride_of(before);
    op.y_stride = stride_of(after);
    op.y = lope_program_scratch(&self->program, op.y_stride);
    op.winners = op.takes_mean ? LOPE_NONE : lope_program_scratch(&self->program, op.y_stride);
    op.span = after / channels * LOPE_PADDED(channels);
    LOPE_ADD_OP(&self->program, LOPE_OP_POOL, pool, op);
    show(self, "pooled", op.y, after);
    fill_matrix(self, op.y, after, 0.25f);
    op.span = before / channels * LOPE_PADDED(channels);
    LOPE_ADD_OP(&self->program, LOPE_OP_POOL_BACKWARD, pool, op);
    show(self, "gradient", op.x, before);
    run_steps(self, 0, 1);
}

void transposing(rig *self) {
    lope_transpose_op op = {.activation = option(self, "activation", LOPE_LINEAR + 1)};
    lope_program_pass(&self->program, self->rows);
    op.lines = draw_width(self, "lines", 9);
    op.length = draw_width(self, "length", 20);
    op.span = op.lines * op.length;
    op.offset = draw_below(self, 5);
    word whole = op.span + 7;
    op.stride = stride_of(whole);
    op.from = draw_matrix(self, whole);
    op.kept = op.to = draw_matrix(self, whole);
    LOPE_ADD_OP(&self->program, LOPE_OP_TRANSPOSE, transpose, op);
    show(self, "transposed", op.to, whole);
    run_steps(self, 0, 1);
}
