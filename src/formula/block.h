// The rows that an operation is being run on: as many as fit the cache on a CPU, all on a GPU.
// A formula's `row` counts from the start of the block.
#ifndef LOPE_FORMULA_BLOCK_H
#define LOPE_FORMULA_BLOCK_H

#include "formula/operations.h"

typedef struct lope_block {
    GLOBAL float *memory;
    GLOBAL float *scratch;
    word first; // the pass's number for row 0
    word rows;
    word pitch; // the rows that scratch has room for, a multiple of 16
    word step;
} lope_block;

FORMULA GLOBAL float *floats_at(const lope_block *block, lope_address address) {
    return block->memory + address;
}

FORMULA GLOBAL word *words_at(const lope_block *block, lope_address address) {
    return (GLOBAL word *)(block->memory + address);
}

// A row-major matrix that is n words wide fills n columns from here.
FORMULA GLOBAL float *column_at(const lope_block *block, lope_column column) {
    return block->scratch + (long_word)column * block->pitch;
}

FORMULA GLOBAL word *word_column_at(const lope_block *block, lope_column column) {
    return (GLOBAL word *)column_at(block, column);
}

FORMULA word sample_of_row(const lope_block *block, lope_column samples, word row) {
    return samples == LOPE_NONE ? block->first + row : word_column_at(block, samples)[row];
}

FORMULA word selected_sample(const lope_block *block, lope_selection selection, word index) {
    return selection.list == LOPE_NONE ? index : words_at(block, selection.list)[index];
}

#endif
