// The products in single precision. Each of a group's 16 x 16 threads sums one 4 x 4 square in each
// 64 x 64 part of the tile, and fetches the next slab while it works on the one that is shared.
#ifndef LOPE_COMPUTE_KERNELS_FP32_PRODUCTS_H
#define LOPE_COMPUTE_KERNELS_FP32_PRODUCTS_H

#include "compute/kernels/products.h"

#define MOST_PARTS (LARGE_TILE / 64)
#define SLAB_PITCH(tile) ((tile) / 4 + 1) // in quads; the spare one spreads a transposing store

FORMULA void share_slab(LOCAL float4 *slab, operand from, word tile, word piece, quad value) {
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

FORMULA void multiply_fp32(GLOBAL float *memory, GLOBAL float *scratch, const lope_launch *launch,
                           LOCAL float4 *a_slab, LOCAL float4 *b_slab, word form, word tile) {
    lope_block block = block_of(memory, scratch, launch);
    product p = product_of(&block, launch, form, tile);
    // A warp covers 4 x 8 threads, so that it reads few different quads of either slab.
    const word parts = tile / 64, warp = THREAD / 32;
    const word down = warp / 2 * 4 + THREAD % 32 / 8, across = warp % 2 * 8 + THREAD % 8;

    quad sums[4 * MOST_PARTS][MOST_PARTS], next_a[MOST_PARTS], next_b[MOST_PARTS];
    float bias = 0.0f;
    UNROLLED for (word j = 0; j < parts; j++) {
        UNROLLED for (word i = 0; i < 4 * parts; i++) {
            sums[i][j] = zero_quad();
        }
        next_a[j] = fetch_from_slab(p.a, tile, j, p.begin, p.end);
        next_b[j] = fetch_from_slab(p.b, tile, j, p.begin, p.end);
    }
    for (word slab = p.begin; slab < p.end; slab += TILE_DEPTH) {
        SYNCHRONISE();
        UNROLLED for (word j = 0; j < parts; j++) {
            share_slab(a_slab, p.a, tile, j, next_a[j]);
            share_slab(b_slab, p.b, tile, j, next_b[j]);
            next_a[j] = fetch_from_slab(p.a, tile, j, slab + TILE_DEPTH, p.end);
            next_b[j] = fetch_from_slab(p.b, tile, j, slab + TILE_DEPTH, p.end);
        }
        SYNCHRONISE();
        UNROLLED for (word k = 0; k < TILE_DEPTH; k++) {
            quad a[MOST_PARTS], b[MOST_PARTS];
            UNROLLED for (word j = 0; j < parts; j++) {
                a[j] = quad_of(a_slab[k * SLAB_PITCH(tile) + 16 * j + down]);
                b[j] = quad_of(b_slab[k * SLAB_PITCH(tile) + 16 * j + across]);
            }
            UNROLLED for (word i = 0; i < 4 * parts; i++) {
                UNROLLED for (word j = 0; j < 4 * parts; j++) {
                    sums[i][j / 4].at[j % 4] += a[i / 4].at[i % 4] * b[j / 4].at[j % 4];
                }
            }
        }
        if (sums_bias(&p, form, tile))
            for (word k = 0; k < TILE_DEPTH; k++)
                bias += ((LOCAL float *)b_slab)[k * 4 * SLAB_PITCH(tile) + THREAD];
    }

    UNROLLED for (word stores = 0; stores < 2; stores++) {
        UNROLLED for (word i = 0; i < 4 * parts; i++) {
            UNROLLED for (word j = 0; j < parts; j++) {
                destination to = destination_of(&launch->as.linear, &p, form,
                                                i / 4 * 64 + 4 * down + i % 4, j * 64 + 4 * across);
                if (stores)
                    store_sums(&block, scratch, launch, form, to, sums[i][j]);
                else
                    sums[i][j] = complete_sums(&block, scratch, launch, form, to, sums[i][j]);
            }
        }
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
