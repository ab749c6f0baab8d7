// The operations that choose samples, and move their data between memory and scratch.
#ifndef LOPE_FORMULA_DATA_OPS_H
#define LOPE_FORMULA_DATA_OPS_H

#include "formula/operands.h"

// Some of a rollout's samples.
typedef struct lope_selection {
    lope_address list; // NONE: the first `count`
    word count;
} lope_selection;

// Chooses each row's sample. With a key, step s takes minibatch s of an endless run of shuffled
// epochs. Without, the rows take the selection in order. What is shuffled may be sequences, of
// which the last goes on from the start of the selection.
typedef struct lope_pick_op {
    lope_selection from;
    lope_address key;
    word bits;      // enough to count what is shuffled
    word minibatch; // in rows
    lope_column samples;
    word sequence; // its length, if it is above 1
} lope_pick_op;

// Running or batch statistics are four arrays of one word a column, in this order.
enum {
    LOPE_MOMENT_MEAN,
    LOPE_MOMENT_VARIANCE,
    LOPE_MOMENT_SCALE, // 1 / sqrt(variance + 1e-8)
    LOPE_MOMENT_COUNT,
    LOPE_MOMENT_ARRAYS
};

// Brings observations into scratch, standardised.
typedef struct lope_observe_op {
    lope_address observations; // [samples][size]
    word size;
    lope_column samples;  // NONE: the row's own number
    lope_address moments; // NONE: no filter
    lope_address archive; // NONE, or [steps][copies][size], which receives them raw
    word copies;
    lope_column x;
    word x_stride;
    word padded_size; // zeros follow up to here
} lope_observe_op;

// The kinds of value that an observation or an action holds. A row has those of each kind together,
// in this order.
typedef enum lope_leaf_kind {
    LOPE_NUMBERS, // a Box: a float for each element
    LOPE_CHOICES, // Discrete, MultiDiscrete or MultiBinary: a float for each, counted from 0
    LOPE_BYTES,   // an observed Box of uint8: its bytes, and then zeros to a whole word
    LOPE_LEAF_KINDS
} lope_leaf_kind;

enum {
    LOPE_NOWHERE, // reads as zeros
    LOPE_IN_MATRIX,
    LOPE_IN_COLUMNS,
    LOPE_IN_MEMORY
};

// Where some elements of each row are.
typedef struct lope_location {
    word storage;
    word start;       // a column or an address
    word offset;      // of the first element, within the row
    word stride;      // between rows, unless they are in columns
    word rows_a_step; // in memory: each step has so many rows of its own
} lope_location;

// to = activation(from), or with `adds`, activation(from + to). Going `backward`, that sum is taken
// back through the activation instead. Without either, every bit is kept.
typedef struct lope_move_op {
    word span, width; // zeros follow the elements, up to `span`
    lope_location from, to;
    word adds, backward;
    word activation;
    lope_column kept; // laid out as `to`. As in lope_linear_op.
} lope_move_op;

// Makes features of one leaf of each row's observation.
typedef struct lope_encode_op {
    word span, width; // as in lope_move_op
    lope_location to;
    word kind;
    lope_address observations; // [samples][row_words]
    word row_words, first_word;
    lope_column samples;  // NONE: the row's own number
    lope_address moments; // of numbers, by their word; NONE: no filter
    word moment_columns;
    lope_address table; // of choices: [width][2], each feature's element and option
    float scale;        // of each feature; 0: every bit is kept
} lope_encode_op;

// Moves `to` a share of the way to `from`. Both are [rows][span], and `span` is a multiple of 16.
typedef struct lope_blend_op {
    word span;
    lope_address from, to;
    float share;
} lope_blend_op;

// Copies a column to memory.
typedef struct lope_keep_op {
    lope_column values;
    lope_column samples; // NONE: the row's own number
    lope_address to;
} lope_keep_op;

#endif
