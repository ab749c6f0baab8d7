// What the host and the GPU kernels agree on. Every kernel runs in groups of GROUP_SIZE threads and
// takes the device's memory, the scratch, and one lope_launch.
#ifndef LOPE_COMPUTE_KERNELS_LAUNCH_H
#define LOPE_COMPUTE_KERNELS_LAUNCH_H

#include "formula/operations.h"

enum {
    GROUP_SIZE = 256,
    FUSED_OPS = 5,     // formulas in one launch
    STORED_WORDS = 32, // that one launch can carry into memory
    SMALL_TILE = 64,   // the side of a group's part of a product
    LARGE_TILE = 128,
    TILE_DEPTH = 16,
    NARROW_SIDE = 8,     // a product's side up to this has kernels of its own, which take
    NARROW_COLUMNS = 64, // this many columns of the other side in a group
    HEAD_ROWS = 32,      // a group's rows of a head's forward pass, and
    HEAD_OUTPUTS = 4,    // its outputs
    BUNDLE = 4,          // sequences that one thread takes together
    NORM_WAYS = 32,      // threads that share a row of a layer norm
    NORM_ROWS = GROUP_SIZE / NORM_WAYS,
    MOST_SQUARE_GROUPS = 1024
};

// Each split of the rows sums its own copy of the gradient, in scratch.
typedef struct lope_partials {
    // At the start of the scratch: [splits][size], and then each group's sum of squares.
    lope_address origin; // the gradient that they stand for
    word size;
    word splits;
    word split_rows;  // a multiple of TILE_DEPTH
    word accumulates; // 0 in a pass's first block
} lope_partials;

typedef struct lope_launch {
    word first, rows, pitch, step; // as in lope_block
    word scratch_at;               // where the block's scratch begins, in words
    word spare_at;                 // and where it ends, after which an operation may have more
    word count;                    // of formulas, words or groups, as the kernel needs
    lope_partials partials;
    union {
        lope_op formulas[FUSED_OPS];
        lope_linear_op linear;
        lope_conv_op conv;
        lope_recurrent_op recurrent;
        lope_norm_op norm;
        lope_embed_op embed;
        lope_adam_op adam;
        struct {
            lope_address to;
            word words[STORED_WORDS];
        } store;
    } as;
} lope_launch;

// X(name): the kernels that every GPU back end has. Each product has its small tile, then its
// large.
#define LOPE_PRODUCT_KERNELS(X, precision)                                                         \
    X(forward_small_##precision)                                                                   \
    X(forward_large_##precision)                                                                   \
    X(propagate_small_##precision)                                                                 \
    X(propagate_large_##precision)                                                                 \
    X(weights_small_##precision)                                                                   \
    X(weights_large_##precision)

#define LOPE_SHARED_KERNELS(X)                                                                     \
    X(store_words)                                                                                 \
    X(run_formulas)                                                                                \
    X(run_elements)                                                                                \
    X(head_forward)                                                                                \
    X(head_propagate)                                                                              \
    X(head_weights)                                                                                \
    X(narrow_weights)                                                                              \
    X(conv_forward)                                                                                \
    X(conv_weights)                                                                                \
    X(conv_propagate)                                                                              \
    X(sum_conv_pieces)                                                                             \
    X(recur_forward)                                                                               \
    X(recur_backward)                                                                              \
    X(norm_forward)                                                                                \
    X(norm_weights)                                                                                \
    X(norm_propagate)                                                                              \
    X(embed_forward)                                                                               \
    X(embed_weights)                                                                               \
    X(sum_partials)                                                                                \
    X(take_adam_step)                                                                              \
    LOPE_PRODUCT_KERNELS(X, fp32)

// CUDA has the products on tensor cores too.
#define LOPE_CUDA_KERNELS(X)                                                                       \
    LOPE_SHARED_KERNELS(X) LOPE_PRODUCT_KERNELS(X, tf32) LOPE_PRODUCT_KERNELS(X, bf16)

#endif
