// The operations of a network's layers, forward and backward.
#ifndef LOPE_FORMULA_LAYER_OPS_H
#define LOPE_FORMULA_LAYER_OPS_H

#include "formula/operands.h"

enum {
    LOPE_TANH,
    LOPE_RELU,
    LOPE_GELU,
    LOPE_LINEAR
};

// A linear layer, in any of four operations. x is a row-major matrix in scratch.
//   DENSE           y = activation(x W + bias), row-major. W is [inputs][y_stride].
//   HEAD            y = x W' + bias, a column an output. W is [outputs][x_stride].
//   DENSE_BACKWARD  y holds the gradient of the outputs before their activation. Sums the gradients
//   HEAD_BACKWARD   of W and bias over the rows. Then, unless `kept` is NONE, replaces x with its
//                   own gradient, taken back through the `activation` that made x.
// Strides are multiples of 16. Parameters are zero in their padding.
typedef struct lope_linear_op {
    lope_column x, y;
    word x_stride, y_stride;
    word inputs, outputs;
    lope_address weights, bias;
    lope_address weight_gradient; // NONE: only x's gradient is wanted
    lope_address bias_gradient;   // NONE then too, and for a bias that stays zero
    word activation;
    lope_column kept; // see lanes_activate. DENSE writes it unless it is y or NONE.
} lope_linear_op;

enum {
    LOPE_GRU_GATES = 3, // reset, update, new
    LOPE_LSTM_GATES = 4 // input, forget, cell, output
};

// The recurrence of an LSTM or a GRU, over sequences of rows. It alone lets a row see another, so
// its pass must keep `sequence` rows together. All its scratch is row-major matrices.
//   RECUR           From `gates`, the input's part of each gate, to the hidden state in y.
//   RECUR_BACKWARD  From the gradient in y to that of both parts of the gates. y is then undefined.
typedef struct lope_recurrent_op {
    // From the hidden state before each row, which RECUR leaves in x, to its part of the gates. For
    // an LSTM, y is `gates`.
    lope_linear_op hidden;
    word gate_count;
    lope_column gates;          // laid out as hidden.y
    lope_column y, cells, kept; // laid out as hidden.x; the last two are its own
    word sequence;              // these five are as in lope_source
    lope_column samples;
    lope_address next, states, new_states;
    word state_words; // between states, each of which is the hidden state and then an LSTM's cell
} lope_recurrent_op;

// How a kernel moves along one axis of an image.
typedef struct lope_axis {
    word size, taps, stride; // `taps` is the kernel's length
    word before;             // padding; there is as much after as the outputs need
    word outputs;
} lope_axis;

// An image is a row of a matrix: [down][across][channels], with no gaps.
typedef struct lope_sweep {
    lope_axis down, across;
    word channels;
} lope_sweep;

// An image that is read straight from each row's observation.
typedef struct lope_image_bytes {
    lope_address first; // of sample 0
    word row_words;
    lope_column samples; // NONE: the row's own number
    word channels_first;
    float scale;
} lope_image_bytes;

// CONV and CONV_BACKWARD are DENSE and DENSE_BACKWARD on each patch of the image x, which makes a
// pixel of the image y. A patch's `inputs` are [down][across][channels]. W is
// [inputs][LOPE_PADDED(outputs)]. CONV leaves the padding of y's rows undefined.
typedef struct lope_conv_op {
    lope_linear_op linear;
    lope_sweep sweep;
    lope_image_bytes bytes; // stands for x, unless `first` is NONE
} lope_conv_op;

// POOL takes each patch's maximum or mean, by channel. POOL_BACKWARD replaces x with its gradient,
// as in lope_linear_op.
typedef struct lope_pool_op {
    word span; // the pixels that are written, times LOPE_PADDED(channels)
    lope_sweep sweep;
    word takes_mean;
    lope_column x, y;
    word x_stride, y_stride;
    lope_column winners; // laid out as y: where in its patch each maximum was. May be NONE.
    word activation;
    lope_column kept;
} lope_pool_op;

// Makes each row [lines][length] from [length][lines], taken back through `activation`.
typedef struct lope_transpose_op {
    word span, lines, length;
    lope_column from, to;
    word stride; // of both
    word offset; // of what is written, within its row
    word activation;
    lope_column kept; // laid out as `to`
} lope_transpose_op;

// Layer normalisation. x, y and kept are row-major matrices of one stride.
//   NORM           y = activation((x - mean) / deviation * weight + bias), along each row.
//   NORM_BACKWARD  As DENSE_BACKWARD, from x and the statistics that NORM left.
typedef struct lope_norm_op {
    word span, width; // zeros follow each row that is written, up to `span`, a multiple of 16
    word stride;
    lope_column x, y;
    lope_column statistics;    // two columns: each row's mean, and 1 / its deviation
    lope_address weight, bias; // NONE for ones and for zeros. A bias needs a weight.
    lope_address weight_gradient, bias_gradient;
    float epsilon;
    word activation;
    lope_column kept; // as in lope_linear_op
} lope_norm_op;

// An embedding of some choices of each row's observation.
//   EMBED           y is the table's row for each choice in turn, and then zeros up to `span`.
//   EMBED_BACKWARD  y holds its own gradient. Sums the table's.
typedef struct lope_embed_op {
    word span;
    lope_column y;
    word y_stride;
    word elements;
    lope_address choices; // [samples][row_words], each starting with the elements
    word row_words;
    lope_column samples; // NONE: the row's own number
    word rows, size;
    lope_address table, table_gradient; // [rows][size]
} lope_embed_op;

#endif
