// The embedding's kernels, for the lanes of whichever file includes this.
#ifndef LOPE_COMPUTE_CPU_EMBEDDING_H
#define LOPE_COMPUTE_CPU_EMBEDDING_H

#include "compute/cpu/kernels.h"
#include "formula/elements.h"
#include "formula/embedding.h"

static void run_embed(const lope_cpu_block *shared, const lope_op *any) {
    const lope_block block = shared->block;
    const lope_embed_op op = any->as.embed;
    for (word row = 0; row < block.rows; row++) {
        float *y = embedded_at(&block, &op, row);
        for (word element = 0; element < op.elements; element++, y += op.size) {
            const float *found =
                floats_at(&block, op.table + embedding_row(&block, &op, row, element) * op.size);
            for (word at = 0; at < op.size; at += LANES) {
                word live = live_elements(at, op.size);
                lanes_scatter(y + at, 1, lanes_load_first(found + at, live), live);
            }
        }
        memset(y, 0, (op.span - op.elements * op.size) * sizeof *y);
    }
}

static void run_embed_backward(const lope_cpu_block *shared, const lope_op *any) {
    const lope_block block = shared->block;
    const lope_embed_op op = any->as.embed;
    float *table = lope_gradient_at(shared, op.table_gradient);
    if (!shared->accumulates)
        memset(table, 0, (size_t)op.rows * op.size * sizeof *table);
    for (word row = 0; row < block.rows; row++) {
        const float *y = embedded_at(&block, &op, row);
        for (word element = 0; element < op.elements; element++, y += op.size) {
            float *sums = table + (size_t)embedding_row(&block, &op, row, element) * op.size;
            for (word at = 0; at < op.size; at += LANES) {
                word live = live_elements(at, op.size);
                lanes sum = lanes_load_first(sums + at, live) + lanes_load_first(y + at, live);
                lanes_scatter(sums + at, 1, sum, live);
            }
        }
    }
}

#endif
