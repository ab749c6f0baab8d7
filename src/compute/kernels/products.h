// A dense layer's three matrix products, c = a b, as far as they are the same in every precision:
// which tile a group has, how its operands are fetched, and what becomes of the sums.
#ifndef LOPE_COMPUTE_KERNELS_PRODUCTS_H
#define LOPE_COMPUTE_KERNELS_PRODUCTS_H

#include "compute/kernels/dialect.h"
#include "formula/elementary.h"

enum {
    FORWARD,   // y = x W
    PROPAGATE, // x = y W'
    WEIGHTS    // the gradient of W = x' y, over one split of the rows
};

// One side of a product: a's rows, or b's columns, by the depth.
typedef struct operand {
    const GLOBAL float *values;
    word stride;
    word first, size; // the tile's first index on this side, and the whole side
    bool along_depth; // neighbours in memory differ in depth, not in side
} operand;

typedef struct product {
    operand a, b;
    word begin, end; // of the depth
} product;

// Groups: the tiles in one line, by splits. `form` and `tile` are constants wherever this is
// inlined.
FORMULA product product_of(const lope_block *block, const lope_launch *launch, word form,
                           word tile) {
    const lope_linear_op *op = &launch->as.linear;
    const GLOBAL float *x = column_at(block, op->x), *y = column_at(block, op->y);
    word columns = form == PROPAGATE ? op->inputs : op->outputs,
         across = (columns + tile - 1) / tile;
    operand a = {form == PROPAGATE ? y : x, form == PROPAGATE ? op->y_stride : op->x_stride,
                 GROUP_X / across * tile, form == WEIGHTS ? op->inputs : block->rows,
                 form != WEIGHTS};
    operand b = {form == WEIGHTS ? y : floats_at(block, op->weights), op->y_stride,
                 GROUP_X % across * tile, columns, form == PROPAGATE};
    product p = {a, b, 0, form == FORWARD ? op->inputs : op->outputs};
    if (form == WEIGHTS) {
        p.begin = GROUP_Y * launch->partials.split_rows;
        p.end = least(p.begin + launch->partials.split_rows, block->rows);
    }
    return p;
}

// A slab is TILE_DEPTH of depth by a tile's side. Each thread moves tile / 64 quartets of it.
typedef struct slab_place {
    word depth, side;
} slab_place;

FORMULA slab_place place_in_slab(operand from, word tile, word piece) {
    word number = piece * GROUP_SIZE + THREAD,
         quartets = (from.along_depth ? (word)TILE_DEPTH : tile) / 4;
    word line = number / quartets, along = number % quartets * 4;
    slab_place place = {from.along_depth ? along : line, from.along_depth ? line : along};
    return place;
}

// Zero outside the matrix.
FORMULA quartet fetch_from_slab(operand from, word tile, word piece, word slab, word end) {
    slab_place place = place_in_slab(from, tile, piece);
    word depth = slab + place.depth, side = from.first + place.side;
    if (from.along_depth)
        return side < from.size ? load_quartet_within(from.values + side * from.stride, depth, end)
                                : zero_quartet();
    return depth < end ? load_quartet_within(from.values + depth * from.stride, side, from.size)
                       : zero_quartet();
}

// Where four neighbouring sums go in the product's result. `row` and `column` count from the tile's
// corner. Sums are first all completed and then all stored, so that no load waits behind a store.
typedef struct destination {
    bool exists;
    word column, index;
} destination;

FORMULA destination destination_of(const lope_linear_op *op, const product *p, word form, word row,
                                   word column) {
    row += p->a.first;
    column += p->b.first;
    destination to = {row < p->a.size && column < p->b.size, column,
                      row * (form == PROPAGATE ? op->x_stride : op->y_stride) + column};
    return to;
}

FORMULA quartet complete_sums(const lope_block *block, GLOBAL float *scratch,
                              const lope_launch *launch, word form, destination to, quartet sums) {
    const lope_linear_op *op = &launch->as.linear;
    quartet other = zero_quartet();
    if (to.exists && form == FORWARD)
        other = load_quartet(floats_at(block, op->bias + to.column));
    else if (to.exists && form == PROPAGATE)
        other = load_quartet(column_at(block, op->kept) + to.index);
    else if (to.exists && launch->partials.accumulates)
        other = load_quartet(partial_at(scratch, launch, GROUP_Y, op->weight_gradient + to.index));
    UNROLLED for (word j = 0; j < 4; j++) {
        sums.at[j] = form == PROPAGATE
                         ? lanes_activation_gradient(op->activation, sums.at[j], other.at[j])
                         : sums.at[j] + other.at[j];
    }
    return sums;
}

FORMULA void store_sums(const lope_block *block, GLOBAL float *scratch, const lope_launch *launch,
                        word form, word activation, destination to, quartet sums) {
    const lope_linear_op *op = &launch->as.linear;
    if (!to.exists)
        return;
    if (form == WEIGHTS) {
        store_quartet(partial_at(scratch, launch, GROUP_Y, op->weight_gradient + to.index), sums);
        return;
    }
    if (form == FORWARD) {
        quartet kept;
        UNROLLED for (word j = 0; j < 4; j++) {
            sums.at[j] = lanes_activate(activation, sums.at[j], &kept.at[j]);
        }
        if (op->kept != LOPE_NONE && op->kept != op->y)
            store_quartet(column_at(block, op->kept) + to.index, kept);
    }
    store_quartet(column_at(block, form == FORWARD ? op->y : op->x) + to.index, sums);
}

FORMULA void finish_sums(const lope_block *block, GLOBAL float *scratch, const lope_launch *launch,
                         word form, destination to, quartet sums) {
    store_sums(block, scratch, launch, form, launch->as.linear.activation, to,
               complete_sums(block, scratch, launch, form, to, sums));
}

// The bias's gradient is the sum of each column of b. In the first row of tiles, thread c sums
// column c.
FORMULA bool sums_bias(const product *p, word form, word tile) {
    return form == WEIGHTS && p->a.first == 0 && THREAD < tile && p->b.first + THREAD < p->b.size;
}

FORMULA void finish_bias(GLOBAL float *scratch, const lope_launch *launch, const product *p,
                         float sum) {
    lope_address address = launch->as.linear.bias_gradient + p->b.first + THREAD;
    if (launch->as.linear.bias_gradient != LOPE_NONE)
        deposit(partial_at(scratch, launch, GROUP_Y, address), sum, launch);
}

// X(name, form, tile): the kernels of LOPE_PRODUCT_KERNELS.
#define EACH_PRODUCT(X, precision)                                                                 \
    X(forward_small_##precision, FORWARD, SMALL_TILE)                                              \
    X(forward_large_##precision, FORWARD, LARGE_TILE)                                              \
    X(propagate_small_##precision, PROPAGATE, SMALL_TILE)                                          \
    X(propagate_large_##precision, PROPAGATE, LARGE_TILE)                                          \
    X(weights_small_##precision, WEIGHTS, SMALL_TILE)                                              \
    X(weights_large_##precision, WEIGHTS, LARGE_TILE)

#endif
