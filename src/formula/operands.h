// How an operation names its storage.
//
// An operation works on the rows of a pass, and rows never see each other. It names two kinds of
// storage: memory, which lasts, and scratch, which lasts for one pass. A "sample" is the index of
// one transition in a rollout: step x copies + copy.
#ifndef LOPE_FORMULA_OPERANDS_H
#define LOPE_FORMULA_OPERANDS_H

#include "formula/portable.h"

typedef word lope_address; // in the device's memory, counted in words
typedef word lope_column;  // in scratch, counted in words a row

#define LOPE_NONE 0xFFFFFFFFu // no address or column

typedef struct lope_key {
    word low, high;
} lope_key;

#define LOPE_PADDED(count) (((count) + 15u) / 16u * 16u)

#endif
