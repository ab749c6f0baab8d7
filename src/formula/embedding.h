// Finding the row of an embedding's table that an element of an observation chooses.
#ifndef LOPE_FORMULA_EMBEDDING_H
#define LOPE_FORMULA_EMBEDDING_H

#include "formula/block.h"

// A choice that is out of range takes the nearest row.
FORMULA word embedding_row(const lope_block *block, const lope_embed_op *op, word row,
                           word element) {
    word sample = sample_of_row(block, op->samples, row);
    float choice = *floats_at(block, op->choices + sample * op->row_words + element);
    return choice >= (float)op->rows ? op->rows - 1u : choice > 0.0f ? (word)choice : 0u;
}

FORMULA GLOBAL float *embedded_at(const lope_block *block, const lope_embed_op *op, word row) {
    return column_at(block, op->y) + (long_word)row * op->y_stride;
}

#endif
