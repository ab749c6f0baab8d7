// Ways into and out of scratch, and a small network, for the cases of test_operations.
#ifndef LOPE_TESTS_COMPUTE_RECORDING_H
#define LOPE_TESTS_COMPUTE_RECORDING_H

#include "rig.h"

// For a few single-precision operations, and for long sums of them.
#define ROUNDING 2e-6
#define SUMMING 2e-5

word stride_of(word width);

// The column of each row's sample. With `shuffles`, every step takes another minibatch.
lope_column record_pick(rig *self, lope_selection from, word minibatch, bool shuffles);

// An OBSERVE of a [samples][size] table into new scratch, with no filter, archive or padding.
lope_observe_op observation_of(rig *self, lope_address table, word size, lope_column samples);

// Brings a [samples][width] table into as many columns, exactly.
lope_column record_columns(rig *self, lope_address table, word width, lope_column samples);

// Copies `count` columns to a new [count][rows] array.
void record_output(rig *self, const char *name, lope_column first, word count, double tolerance);

enum {
    MAX_DEPTH = 2
};

// Hidden layers and a head. The caller sets the first four members.
typedef struct network {
    word activation, depth;
    word widths[MAX_DEPTH + 2];           // of the input, each hidden layer and the output
    word learned_constants;               // the outputs of a second head, which has no inputs
    lope_linear_op layers[MAX_DEPTH + 2]; // the second head follows the first
    lope_column outputs, constants;
} network;

// The words of its parameters, a multiple of 16.
word network_size(const network *net);

// Draws the parameters at `parameters`, and marks the same words at `gradient`, unless that is
// NONE, as not yet written. Both are zero in their padding.
void draw_network(rig *self, network *net, lope_address parameters, lope_address gradient);

// [samples][inputs], chosen so that no ReLU of a drawn network is near its kink.
lope_address draw_inputs(rig *self, const network *net, word samples);

// Sets `outputs` and `constants`.
void record_forward(rig *self, network *net, lope_observe_op input, bool for_backward);

// `gradient` has a column for each output, and then one for each constant. The layers after the
// first may all be frozen.
void record_backward(rig *self, const network *net, lope_column gradient);

#endif
