// Looking rows up in a table, and summing their gradients.
#ifndef LOPE_COMPUTE_KERNELS_EMBEDDING_KERNELS_H
#define LOPE_COMPUTE_KERNELS_EMBEDDING_KERNELS_H

#include "compute/kernels/dialect.h"
#include "formula/embedding.h"

// Groups: the outputs of all the rows, in one line.
KERNEL(embed_forward) {
    lope_block block = block_of(memory, scratch, &launch);
    const lope_embed_op *op = &launch.as.embed;
    word number = GROUP_X * GROUP_SIZE + THREAD, row = number / op->span, at = number % op->span;
    if (row >= block.rows)
        return;
    word element = at / op->size;
    embedded_at(&block, op, row)[at] =
        element < op->elements
            ? memory[op->table + embedding_row(&block, op, row, element) * op->size + at % op->size]
            : 0.0f;
}

// The table's rows are dealt into `count` buckets, a power of two. A thread owns one column of one
// bucket, so no other writes there, and it takes its split's rows in order.
KERNEL(embed_weights) {
    lope_block block = block_of(memory, scratch, &launch);
    const lope_embed_op *op = &launch.as.embed;
    word number = GROUP_X * GROUP_SIZE + THREAD, bucket = number / op->size;
    word column = number % op->size, begin = GROUP_Y * launch.partials.split_rows;
    if (bucket >= launch.count)
        return;
    GLOBAL float *sums = partial_at(scratch, &launch, GROUP_Y, op->table_gradient + column);
    for (word own = bucket; !launch.partials.accumulates && own < op->rows; own += launch.count)
        sums[(long_word)own * op->size] = 0.0f;
    for (word row = begin; row < least(begin + launch.partials.split_rows, block.rows); row++) {
        for (word element = 0; element < op->elements; element++) {
            word found = embedding_row(&block, op, row, element);
            if ((found & (launch.count - 1u)) == bucket)
                sums[(long_word)found * op->size] +=
                    embedded_at(&block, op, row)[element * op->size + column];
        }
    }
}

#endif
