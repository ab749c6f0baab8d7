// The products in single precision. Each of a group's 16 x 16 threads sums one 4 x 4 square in each
// 64 x 64 part of the tile, and fetches the next slab while it works on the one that is shared.
#ifndef LOPE_COMPUTE_KERNELS_FP32_PRODUCTS_H
#define LOPE_COMPUTE_KERNELS_FP32_PRODUCTS_H

#include "compute/kernels/products.h"

#define MOST_PARTS (LARGE_TILE / 64)
#define SLAB_PITCH(tile) ((tile) / 4 + 1) // in quartets; the spare one spreads a transposing store

FORMULA void share_slab(LOCAL float4 *slab, operand from, word tile, word piece, quartet value) {
    slab_place place = place_in_slab(from, tile, piece);
    if (from.along_depth) {
        UNROLLED for (word j = 0; j < 4; j++) {
            ((LOCAL float *)slab)[(place.depth + j) * 4 * SLAB_PITCH(tile) + place.side] =
                value.at[j];
        }
    } else {
        slab[place.depth * SLAB_PITCH(tile) + place.side / 4] = vector_of(value);
    }
}

// Counts to `each` x `parts`. The loop's own bound is a constant, since OpenCL compilers unroll
// before they inline, and would otherwise leave the sums in memory.
#define EACH_PART(index, each)                                                                     \
    UNROLLED for (word index = 0; (index) < (each)*MOST_PARTS;                                     \
                  (index)++) if ((index) < (each)*parts)

// Does `action` for each of the thread's sums[i][j], with its destination `to`.
#define EACH_SUM(action)                                                                           \
    EACH_PART(i, 4) {                                                                              \
        EACH_PART(j, 1) {                                                                          \
            destination to =                                                                       \
                destination_of(op, &p, form, i / 4 * 64 + 4 * down + i % 4, j * 64 + 4 * across);  \
            action;                                                                                \
        }                                                                                          \
    }

// Which square is this thread's. A warp covers 4 x 8, so that it reads few quartets of either slab.
FORMULA word square_down(void) {
    return THREAD / 64 * 4 + THREAD % 32 / 8;
}

FORMULA word square_across(void) {
    return THREAD / 32 % 2 * 8 + THREAD % 8;
}

FORMULA void multiply_slabs(LOCAL float4 *a_slab, LOCAL float4 *b_slab, const product *p, word form,
                            word tile, quartet sums[4 * MOST_PARTS][MOST_PARTS], float *bias) {
    const word parts = tile / 64, down = square_down(), across = square_across();
    UNROLLED for (word k = 0; k < TILE_DEPTH; k++) {
        quartet a[MOST_PARTS], b[MOST_PARTS];
        EACH_PART(j, 1) {
            a[j] = quartet_of(a_slab[k * SLAB_PITCH(tile) + 16 * j + down]);
            b[j] = quartet_of(b_slab[k * SLAB_PITCH(tile) + 16 * j + across]);
        }
        EACH_PART(i, 4) {
            EACH_PART(j, 4) {
                sums[i][j / 4].at[j % 4] += a[i / 4].at[i % 4] * b[j / 4].at[j % 4];
            }
        }
    }
    if (sums_bias(p, form, tile))
        for (word k = 0; k < TILE_DEPTH; k++)
            *bias += ((LOCAL float *)b_slab)[k * 4 * SLAB_PITCH(tile) + THREAD];
}

FORMULA void multiply_fp32(GLOBAL float *memory, GLOBAL float *scratch, const lope_launch *launch,
                           LOCAL float4 *a_slab, LOCAL float4 *b_slab, word form, word tile) {
    lope_block block = block_of(memory, scratch, launch);
    product p = product_of(&block, launch, form, tile);
    const word parts = tile / 64, down = square_down(), across = square_across();

    quartet sums[4 * MOST_PARTS][MOST_PARTS];
    quartet next_a[MOST_PARTS] = {{{0.0f}}}, next_b[MOST_PARTS] = {{{0.0f}}};
    float bias = 0.0f;
    EACH_PART(j, 1) {
        EACH_PART(i, 4) {
            sums[i][j] = zero_quartet();
        }
        next_a[j] = fetch_from_slab(p.a, tile, j, p.begin, p.end);
        next_b[j] = fetch_from_slab(p.b, tile, j, p.begin, p.end);
    }
    for (word slab = p.begin; slab < p.end; slab += TILE_DEPTH) {
        SYNCHRONISE();
        EACH_PART(j, 1) {
            share_slab(a_slab, p.a, tile, j, next_a[j]);
            share_slab(b_slab, p.b, tile, j, next_b[j]);
            next_a[j] = fetch_from_slab(p.a, tile, j, slab + TILE_DEPTH, p.end);
            next_b[j] = fetch_from_slab(p.b, tile, j, slab + TILE_DEPTH, p.end);
        }
        SYNCHRONISE();
        multiply_slabs(a_slab, b_slab, &p, form, tile, sums, &bias);
    }

    const lope_linear_op *op = &launch->as.linear;
    if (form != WEIGHTS) {
        EACH_SUM(sums[i][j] = complete_sums(&block, scratch, launch, form, to, sums[i][j]))
    }
    if (form == WEIGHTS) { // which seldom loads, and has no registers to spare
        EACH_SUM(finish_sums(&block, scratch, launch, form, to, sums[i][j]))
    } else if (form == FORWARD &&
               op->activation == LOPE_TANH) { // the commonest gets code of its own
        EACH_SUM(store_sums(&block, scratch, launch, form, LOPE_TANH, to, sums[i][j]))
    } else {
        EACH_SUM(store_sums(&block, scratch, launch, form, op->activation, to, sums[i][j]))
    }
    if (sums_bias(&p, form, tile))
        finish_bias(scratch, launch, &p, bias);
}

#define DEFINE_FP32_PRODUCT(name, form, tile)                                                      \
    KERNEL(name) {                                                                                 \
        SHARED float4 a_slab[TILE_DEPTH * SLAB_PITCH(tile)];                                       \
        SHARED float4 b_slab[TILE_DEPTH * SLAB_PITCH(tile)];                                       \
        multiply_fp32(memory, scratch, &launch, a_slab, b_slab, form, tile);                       \
    }
EACH_PRODUCT(DEFINE_FP32_PRODUCT, fp32)

#endif
