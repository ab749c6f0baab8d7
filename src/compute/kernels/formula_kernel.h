// The kernels in which a thread is a row, or one element of a row.
#ifndef LOPE_COMPUTE_KERNELS_FORMULA_KERNEL_H
#define LOPE_COMPUTE_KERNELS_FORMULA_KERNEL_H

#include "compute/kernels/dialect.h"
#include "formula/formulas.h"

// A small write, as a kernel: it needs no copy and no wait.
KERNEL(store_words) {
    lope_block block = block_of(memory, scratch, &launch);
    if (THREAD < launch.count)
        words_at(&block, launch.as.store.to)[THREAD] = launch.as.store.words[THREAD];
}

// Takes each row through several formulas. Independent ones may have a row of groups each instead.
KERNEL(run_formulas) {
    lope_block block = block_of(memory, scratch, &launch);
    word row = GROUP_X * GROUP_SIZE + THREAD;
    if (row >= block.rows)
        return;
    for (word i = GROUP_Y; i < launch.count; i += GROUPS_Y) {
        const lope_op *op = &launch.as.formulas[i];
        switch (op->kind) {
#define RUN_FORMULA(kind, function, member, rows_a_call)                                           \
    case LOPE_OP_##kind:                                                                           \
        function(&block, &op->as.member, row);                                                     \
        break;
            LOPE_FORMULA_OPERATIONS(RUN_FORMULA)
        default:
            break;
        }
    }
}

// Groups: the elements of all the rows, in one line.
KERNEL(run_elements) {
    lope_block block = block_of(memory, scratch, &launch);
    const lope_op *op = launch.as.formulas;
    word number = GROUP_X * GROUP_SIZE + THREAD;
    word row = number / op->as.span, at = number % op->as.span;
    if (row >= block.rows)
        return;
    switch (op->kind) {
#define RUN_ELEMENTS(kind, function, member)                                                       \
    case LOPE_OP_##kind:                                                                           \
        function(&block, &op->as.member, row, at);                                                 \
        break;
        LOPE_ELEMENT_OPERATIONS(RUN_ELEMENTS)
    default:
        break;
    }
}

#endif
