// A network as a list of layers, each computed from earlier ones. Every model that lope computes is
// one. It is written in JSON:
//
//   {"layers": [LAYER, ...], "policy": [NAME, ...], "log_std": NAME, "value": NAME}
//
// The outputs of the `policy` layers and of `log_std` are one after another those that nn/custom.h
// describes. `log_std` and `value` may be left out. In a graph of critics, `policy` is the first
// and `value` its twin. A LAYER has a "name", a "type", "inputs" (a list of names) and the fields
// of its type:
//
//   features    No inputs. The features of nn/custom.h, with bytes times "byte_scale": of the
//               observation's "leaves", by number, or of them all. With "frames" above 1,
//               those of so many latest observations, oldest first, from raw zeros at the start.
//               If "to_one" is true, bytes are instead divided by their leaf's upper bound.
//               Leaves from number "faint_from" on count for a quarter.
//   action      No inputs, "size". The numbers of an action. Only dense, layer_norm and the layers
//               that have no parameters may follow it.
//   dense       "units", "activation". Has NAME.weight and, unless "bias" is false, NAME.bias.
//   activation  "activation": tanh, relu, gelu or linear.
//   slice       "first", "size".
//   concat      Two inputs or more.
//   add         Two inputs or more, and "activation".
//   constant    No inputs, "size". A learned vector, the parameter NAME; if "row", of one row.
//   layer_norm  "epsilon" (1e-5), "activation". PyTorch's, over the whole vector, with NAME.weight
//               and, unless "bias" is false, NAME.bias. If "affine" is false it has neither.
//   embedding   No inputs, "size". For each element of a "leaf" of choices, or for "elements" of
//               them from the "first", its row of NAME.weight. That has "rows", or else as many as
//               one of them has options at most.
//   lstm, gru   "units". PyTorch's, with its MODULE.weight_ih, .weight_hh and, unless "bias" is
//               false, .bias_ih and .bias_hh. "module" is NAME unless it is given, and each name
//               ends in "suffix", by default "_l0". Its output is the hidden state.
//
// The output of each of these is an image, and so is that of an `activation` or an `add` of images
// of one shape. Other layers refuse images. A PAIR is [down, across], or one number for both.
//
//   image       No inputs. The observation's "leaf", by number: a Box of rank 3 with "channels"
//               first (the default) or last, or of rank 2. Bytes are scaled as above. With
//               "frames", so many of the latest are stacked as channels, the oldest first.
//   unflatten   Of a vector, read as an array of "shape" (rank 2 or 3), with "channels" as above.
//   conv        "filters", "activation", "kernel" (a PAIR), "stride" (a PAIR; 1) and "padding" with
//               zeros: a PAIR (0), [top, bottom, left, right], or "same" for size / stride outputs,
//               rounded up. Has NAME.weight, [filters][channels][down][across], and a bias as
//               `dense` does.
//   max_pool    "kernel", "stride" (the kernel) and "padding", as for `conv`. Padding never wins a
//   mean_pool   maximum, and counts as zeros in a mean.
//
// `flatten` makes a vector of an image, with "channels" first (the default, as in PyTorch) or last.
//
// A layer that is used twice is computed once; no two layers share a parameter. Weights start
// orthogonal, times "gain". A constant starts at "initial", and so do the last "initial_size"
// biases of a dense layer.
#ifndef LOPE_NN_GRAPH_H
#define LOPE_NN_GRAPH_H

#include "compute/program.h"
#include "nn/layout.h"
#include "nn/parameters.h"

// The outputs that a pass wants, as bits.
enum {
    LOPE_ACTOR = 1,
    LOPE_CRITIC = 2
};

// Layers that learn together. An actor and a critic that share none are two.
typedef struct lope_network {
    int roles;
    word begin, end; // its part of the parameters
} lope_network;

// Where a pass finds its observations, and what the graph remembers of those before them.
typedef struct lope_source {
    lope_address observations; // [samples][words]
    lope_address states;       // [samples][state_words], before each observation; zeros at first
    lope_column samples;       // NONE: each row's own number

    // For acting, where `samples` is NONE. Each may be NONE.
    lope_address new_states;             // receives the state of every layer that is computed
    lope_address archive, state_archive; // receive the two inputs, `copies` rows further each step
    word copies;

    // For learning: each so many rows are a sequence, through which gradients flow. A row starts
    // from its own stored state if it is the first, or the row before has a `next` (lope_record_op)
    // other than LOPE_NEXT_SAMPLE. Otherwise it takes that row's new state.
    word sequence;
    lope_address next;

    lope_address parameters; // NONE, or a block to use in place of its own: a target network's
    lope_location actions;   // for an `action` layer
    bool is_frozen;          // a gradient is wanted for those, and not for the parameters
} lope_source;

// Rows that are independent, in order, and that write nothing.
static inline lope_source lope_plain_source(lope_address observations, lope_address states) {
    return (lope_source){.observations = observations,
                         .states = states,
                         .samples = LOPE_NONE,
                         .new_states = LOPE_NONE,
                         .archive = LOPE_NONE,
                         .state_archive = LOPE_NONE,
                         .sequence = 1,
                         .next = LOPE_NONE,
                         .parameters = LOPE_NONE};
}

// The first column of each output, or of its gradient. LOPE_NONE if it is not computed.
typedef struct lope_outputs {
    lope_column policy, log_std, value;
} lope_outputs;

typedef struct lope_node lope_node;
typedef struct lope_edge lope_edge;

// Starts as {0}, and may be released at any stage.
typedef struct lope_graph {
    json_t *description;
    const lope_row_layout *observation; // borrowed
    lope_node *nodes;
    size_t node_count;
    lope_edge *edges; // each node's inputs in turn, and then the outputs: policy, log_std, value
    size_t edge_count, output_count;
    word policy_width, log_std_width, value_width;
    word state_words;         // that its layers remember from one step to the next
    word earlier_frames;      // observations among those
    int roles_with_state;     // of the outputs that depend on a layer's own state
    bool unrolls;             // it learns from sequences
    double products;          // multiplications in one row's forward pass
    lope_network networks[2]; // the actor's first, and the critic's last
    int network_count;
    lope_parameters *parameters; // borrowed
    lope_address filter;         // the moments of the observation's numbers, or LOPE_NONE
    word *tables;                // what its operations look up
    size_t table_words, table_capacity;
    lope_address table_address;
} lope_graph;

// Checks the description, and lays out its parameters. It needs no device.
lope_status lope_graph_define(lope_graph *graph, json_t *description,
                              const lope_row_layout *observation, lope_parameters *parameters,
                              lope_error *error);
void lope_graph_release(lope_graph *graph);

// Reserves its tables, which `initialise` then fills.
void lope_graph_attach(lope_graph *graph, lope_device *device, lope_address filter);
lope_status lope_graph_initialise(const lope_graph *graph, lope_device *device, lope_error *error);

// Adds to the open pass what computes the outputs of `roles`. Unless `gradients` is NULL, it gets
// the columns that the losses must fill, and the backward pass must be the next that is recorded.
lope_outputs lope_graph_record(const lope_graph *graph, lope_program *program, int roles,
                               lope_source source, lope_outputs *gradients);

// From those columns to the gradient of every parameter of one network.
void lope_graph_record_backward(const lope_graph *graph, lope_program *program, int roles,
                                lope_address gradient);

// The same after a frozen source, to the gradient of the action. Returns its first column.
lope_column lope_graph_record_action_gradient(const lope_graph *graph, lope_program *program,
                                              int roles, word numbers);

#endif
