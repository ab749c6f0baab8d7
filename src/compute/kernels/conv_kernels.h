// A convolution's three products, on the small fp32 tile. Patches are gathered as they are fetched.
//   FORWARD    output pixels by filters, over a patch's inputs
//   WEIGHTS    inputs by filters, over one piece of the output pixels
//   PROPAGATE  input pixels by channels, over taps and filters. Pixels a stride apart, a "phase",
//              meet the same taps, so each tile keeps to one phase and skips the other taps.
#ifndef LOPE_COMPUTE_KERNELS_CONV_KERNELS_H
#define LOPE_COMPUTE_KERNELS_CONV_KERNELS_H

#include "compute/kernels/fp32_products.h"
#include "formula/images.h"

FORMULA word pieces_of(word count, word size) {
    return (count + size - 1) / size;
}

// A pixel of one row's image.
typedef struct spot {
    word row, down, across;
} spot;

FORMULA spot spot_of(word number, word height, word width) {
    word line = number / width;
    spot found = {line / height, line % height, number % width};
    return found;
}

FORMULA spot output_spot(const lope_conv_op *op, word pixel) {
    return spot_of(pixel, op->sweep.down.outputs, op->sweep.across.outputs);
}

FORMULA word output_at(const lope_conv_op *op, spot at) {
    return at.row * op->linear.y_stride +
           (at.down * op->sweep.across.outputs + at.across) * op->linear.outputs;
}

// The input pixel that has this number within its phase. It may lie outside the image.
FORMULA spot input_spot(const lope_conv_op *op, word phase, word number) {
    lope_axis down = op->sweep.down, across = op->sweep.across;
    spot at =
        spot_of(number, pieces_of(down.size, down.stride), pieces_of(across.size, across.stride));
    word phases_across = least(across.stride, across.size);
    at.down = at.down * down.stride + phase / phases_across;
    at.across = at.across * across.stride + phase % phases_across;
    return at;
}

// Four inputs of an output pixel's patch.
FORMULA quartet fetch_patch(const lope_block *block, const lope_conv_op *op, word pixel,
                            word input) {
    lope_sweep sweep = op->sweep;
    spot at = output_spot(op, pixel), tap = spot_of(input, sweep.across.taps, sweep.channels);
    word down = covered_place(sweep.down, at.down, tap.row);
    word left = covered_place(sweep.across, at.across, 0), across = left + tap.down;
    word channel = tap.across;
    quartet value = zero_quartet();
    if (op->bytes.first == LOPE_NONE && sweep.channels % 4 == 0) {
        word index = (down * sweep.across.size + across) * sweep.channels + channel;
        if (input < op->linear.inputs && down < sweep.down.size && across < sweep.across.size)
            value =
                load_quartet(column_at(block, op->linear.x) + at.row * op->linear.x_stride + index);
        return value;
    }
    UNROLLED for (word j = 0; j < 4; j++) {
        if (input + j < op->linear.inputs)
            value.at[j] = conv_input(block, op, at.row, down, across, channel);
        channel = channel + 1 == sweep.channels ? 0 : channel + 1;
        across += channel == 0;
        down += across == left + sweep.across.taps;
        across = across == left + sweep.across.taps ? left : across;
    }
    return value;
}

FORMULA quartet fetch_output(const lope_block *block, const lope_conv_op *op, spot at,
                             word filter) {
    const GLOBAL float *y = column_at(block, op->linear.y) + output_at(op, at);
    if (op->linear.outputs % 4 == 0)
        return load_quartet_within(y, filter, op->linear.outputs);
    quartet value;
    UNROLLED for (word j = 0; j < 4; j++) {
        value.at[j] = filter + j < op->linear.outputs ? y[filter + j] : 0.0f;
    }
    return value;
}

FORMULA quartet fetch_weights(const lope_block *block, const lope_linear_op *op, word input,
                              word filter) {
    return load_quartet_within(floats_at(block, op->weights + input * LOPE_PADDED(op->outputs)),
                               filter, op->outputs);
}

// PROPAGATE's operands at one depth. A slab lies within one tap.
FORMULA void fetch_for_propagation(const lope_block *block, const lope_conv_op *op, word phase,
                                   word number, word channel, word depth, quartet *a, quartet *b) {
    lope_sweep sweep = op->sweep;
    spot at = input_spot(op, phase, number);
    spot tap = spot_of(depth, pieces_of(sweep.across.taps, sweep.across.stride),
                       LOPE_PADDED(op->linear.outputs));
    word i = tap.row * sweep.down.stride + (at.down + sweep.down.before) % sweep.down.stride;
    word j =
        tap.down * sweep.across.stride + (at.across + sweep.across.before) % sweep.across.stride;
    if (i >= sweep.down.taps || j >= sweep.across.taps)
        return;
    at.down = covering_output(sweep.down, at.down, i);
    at.across = covering_output(sweep.across, at.across, j);
    if (at.row < block->rows && at.down < sweep.down.outputs && at.across < sweep.across.outputs)
        *a = fetch_output(block, op, at, tap.across);
    if (channel < sweep.channels)
        *b = fetch_weights(block, &op->linear,
                           (i * sweep.across.taps + j) * sweep.channels + channel, tap.across);
}

// Groups: the tiles in one line, phase after phase; by pieces for WEIGHTS. A piece has `count`
// pixels. The operands have no `values`.
FORMULA product conv_product(const lope_launch *launch, word form, word *phase) {
    const lope_conv_op *op = &launch->as.conv;
    lope_axis down = op->sweep.down, across = op->sweep.across;
    word pixels = launch->rows * output_pixels(op->sweep);
    product p = {{0, 0, 0, form == FORWARD ? pixels : op->linear.inputs, form != WEIGHTS},
                 {0, 0, 0, op->linear.outputs, form == PROPAGATE},
                 0,
                 op->linear.inputs};
    if (form == WEIGHTS) {
        p.begin = GROUP_Y * launch->count;
        p.end = least(p.begin + launch->count, pixels);
    } else if (form == PROPAGATE) {
        p.a.size = launch->rows * pieces_of(down.size, down.stride) *
                   pieces_of(across.size, across.stride);
        p.b.size = op->sweep.channels;
        p.end = pieces_of(down.taps, down.stride) * pieces_of(across.taps, across.stride) *
                LOPE_PADDED(op->linear.outputs);
    }
    spot tile = spot_of(GROUP_X, pieces_of(p.a.size, SMALL_TILE), pieces_of(p.b.size, SMALL_TILE));
    *phase = tile.row;
    p.a.first = tile.down * SMALL_TILE;
    p.b.first = tile.across * SMALL_TILE;
    return p;
}

FORMULA void fetch_conv_slab(const lope_block *block, const lope_conv_op *op, const product *p,
                             word form, word phase, word slab, quartet *a, quartet *b) {
    slab_place in_a = place_in_slab(p->a, SMALL_TILE, 0), in_b = place_in_slab(p->b, SMALL_TILE, 0);
    word row = p->a.first + in_a.side, column = p->b.first + in_b.side;
    word a_depth = slab + in_a.depth, b_depth = slab + in_b.depth;
    *a = *b = zero_quartet();
    if (form == FORWARD && row < p->a.size)
        *a = fetch_patch(block, op, row, a_depth);
    if (b_depth >= p->end)
        return;
    if (form == FORWARD) {
        *b = fetch_weights(block, &op->linear, b_depth, column);
    } else if (form == WEIGHTS) {
        *a = fetch_patch(block, op, a_depth, row);
        *b = fetch_output(block, op, output_spot(op, b_depth), column);
    } else {
        fetch_for_propagation(block, op, phase, row, column, a_depth, a, b);
    }
}

// One piece's sums: a row for each input, and then one for the bias.
FORMULA GLOBAL float *piece_at(GLOBAL float *scratch, const lope_launch *launch, word piece) {
    const lope_linear_op *op = &launch->as.conv.linear;
    return scratch + launch->spare_at + piece * (op->inputs + 1) * LOPE_PADDED(op->outputs);
}

FORMULA void finish_conv_sums(const lope_block *block, GLOBAL float *scratch,
                              const lope_launch *launch, word form, word phase, word row,
                              word column, quartet sums) {
    const lope_conv_op *conv = &launch->as.conv;
    const lope_linear_op *op = &conv->linear;
    if (form == WEIGHTS) {
        store_quartet(piece_at(scratch, launch, GROUP_Y) + row * LOPE_PADDED(op->outputs) + column,
                      sums);
    } else if (form == FORWARD) {
        word index = output_at(conv, output_spot(conv, row)) + column;
        UNROLLED for (word j = 0; j < 4; j++) {
            float kept, sum = sums.at[j] + floats_at(block, op->bias)[column + j];
            sum = lanes_activate(op->activation, sum, &kept);
            if (column + j < op->outputs)
                column_at(block, op->y)[index + j] = sum;
            if (column + j < op->outputs && op->kept != LOPE_NONE && op->kept != op->y)
                column_at(block, op->kept)[index + j] = kept;
        }
    } else {
        lope_sweep sweep = conv->sweep;
        spot at = input_spot(conv, phase, row);
        word index = at.row * op->x_stride + column +
                     (at.down * sweep.across.size + at.across) * sweep.channels;
        bool exists = at.down < sweep.down.size && at.across < sweep.across.size;
        UNROLLED for (word j = 0; j < 4; j++) {
            if (exists && column + j < sweep.channels)
                column_at(block, op->x)[index + j] =
                    back_through(block, op->activation, op->kept, index + j, 1, sums.at[j]);
        }
    }
}

FORMULA void convolve(GLOBAL float *memory, GLOBAL float *scratch, const lope_launch *launch,
                      LOCAL float4 *a_slab, LOCAL float4 *b_slab, word form) {
    lope_block block = block_of(memory, scratch, launch);
    const lope_conv_op *op = &launch->as.conv;
    word phase;
    product p = conv_product(launch, form, &phase);
    quartet sums[4 * MOST_PARTS][MOST_PARTS], next_a, next_b;
    float bias = 0.0f;
    UNROLLED for (word i = 0; i < 4; i++) {
        sums[i][0] = zero_quartet();
    }
    fetch_conv_slab(&block, op, &p, form, phase, p.begin, &next_a, &next_b);
    for (word slab = p.begin; slab < p.end; slab += TILE_DEPTH) {
        SYNCHRONISE();
        share_slab(a_slab, p.a, SMALL_TILE, 0, next_a);
        share_slab(b_slab, p.b, SMALL_TILE, 0, next_b);
        fetch_conv_slab(&block, op, &p, form, phase, slab + TILE_DEPTH, &next_a, &next_b);
        SYNCHRONISE();
        multiply_slabs(a_slab, b_slab, &p, form, SMALL_TILE, sums, &bias);
    }
    word row = p.a.first + 4 * square_down(), column = p.b.first + 4 * square_across();
    UNROLLED for (word i = 0; i < 4; i++) {
        if (row + i < p.a.size && column < p.b.size)
            finish_conv_sums(&block, scratch, launch, form, phase, row + i, column, sums[i][0]);
    }
    if (sums_bias(&p, form, SMALL_TILE))
        piece_at(scratch, launch, GROUP_Y)[p.a.size * LOPE_PADDED(p.b.size) + p.b.first + THREAD] =
            bias;
}

#define DEFINE_CONV_PRODUCT(name, form)                                                            \
    KERNEL(name) {                                                                                 \
        SHARED float4 a_slab[TILE_DEPTH * SLAB_PITCH(SMALL_TILE)];                                 \
        SHARED float4 b_slab[TILE_DEPTH * SLAB_PITCH(SMALL_TILE)];                                 \
        convolve(memory, scratch, &launch, a_slab, b_slab, form);                                  \
    }
DEFINE_CONV_PRODUCT(conv_forward, FORWARD)
DEFINE_CONV_PRODUCT(conv_weights, WEIGHTS)
DEFINE_CONV_PRODUCT(conv_propagate, PROPAGATE)

// Sums `count` pieces, in order, into the first split's gradient. The other splits stay zero.
KERNEL(sum_conv_pieces) {
    (void)memory;
    const lope_linear_op *op = &launch.as.conv.linear;
    word at = GROUP_X * GROUP_SIZE + THREAD, stride = LOPE_PADDED(op->outputs);
    word input = at / stride, filter = at % stride;
    if (filter >= op->outputs || input >= op->inputs + (op->bias_gradient != LOPE_NONE))
        return;
    float sum = 0.0f;
    for (word piece = 0; piece < launch.count; piece++)
        sum += piece_at(scratch, &launch, piece)[at];
    lope_address to = input < op->inputs ? op->weight_gradient + at : op->bias_gradient + filter;
    for (word split = 0; split < launch.partials.splits; split++)
        deposit(partial_at(scratch, &launch, split, to), split == 0 ? sum : 0.0f, &launch);
}

#endif
