// What each type of layer supplies, and what it has to work with. Private to src/nn.
//
// A layer's output is a row-major matrix in scratch, with zeros in its padding. On the way back its
// gradient replaces it, already taken back through the layer's activation.
#ifndef LOPE_NN_LAYER_H
#define LOPE_NN_LAYER_H

#include "nn/graph.h"

// In the pass that is being recorded.
typedef struct lope_matrix {
    lope_column values;
    lope_column kept; // see lanes_activate; NONE if no gradient is wanted
} lope_matrix;

// One use of a layer's output, by a later layer or as an output of the graph. When learning, each
// use after the first has a copy, so that each can leave its gradient there.
struct lope_edge {
    lope_node *from;
    int roles; // of the outputs that depend on this use
    lope_matrix matrix;
    lope_column output, output_gradient; // of an output
};

// All 0 for a vector.
typedef struct lope_image_shape {
    word height, width, channels;
} lope_image_shape;

// What a pass is recorded with.
typedef struct lope_walk {
    const lope_graph *graph;
    lope_program *program;
    int roles;
    lope_source source;
    bool learns;
    bool has_archived;           // a layer has done so on its way
    lope_address gradient;       // of the whole block of parameters, on the way back
    lope_column action_gradient; // in its place, if the source is frozen
} lope_walk;

// Where the gradient of the parameters at `offset` goes, if it is wanted and there are any.
static inline lope_address lope_gradient_of(const lope_walk *walk, word offset) {
    return walk->source.is_frozen || offset == LOPE_NONE ? LOPE_NONE : walk->gradient + offset;
}

static inline lope_address lope_parameters_of(const lope_walk *walk) {
    lope_address other = walk->source.parameters;
    return other == LOPE_NONE ? walk->graph->parameters->values : other;
}

typedef struct lope_layer_type {
    const char *name;
    size_t least_inputs, most_inputs;
    bool has_parameters;
    // Reads its fields, and sets `width`.
    lope_status (*define)(lope_graph *graph, lope_node *node, lope_error *error);
    void (*lay_out)(const lope_graph *graph, lope_node *node); // its parameters, if it has any
    // From its inputs' matrices to its own, whose scratch is the last reserved.
    void (*forward)(lope_walk *walk, const lope_node *node);
    // From its own gradient to its parameters', and to that of each input whose `kept` is not NONE.
    void (*backward)(lope_walk *walk, const lope_node *node);
} lope_layer_type;

struct lope_node {
    const lope_layer_type *type;
    const json_t *fields;
    const char *name;
    lope_edge *inputs;
    size_t input_count;
    word width;
    word activation;
    int roles;         // of the outputs that depend on it
    bool learns;       // it depends on parameters
    bool takes_action; // it depends on an `action` layer
    size_t uses;

    // A head is a linear layer whose one use is as an output. It writes that output's columns, and
    // has no matrix. Neighbouring heads of one input are laid out, and learn, as one layer.
    lope_edge *head_of;
    lope_node *next_head; // that it is joined with
    bool follows_head;

    word weights, bias;      // offsets into the block of parameters
    word state, state_words; // its part of the graph's state, from lope_reserve_state
    word first;              // of a slice's input, or of its tables
    word frames;             // from lope_read_frames
    lope_image_shape image;
    lope_sweep sweep;
    lope_matrix matrix;
    lope_image_bytes bytes; // from lope_leave_as_bytes
    lope_source source;     // the pass's, kept for the way back
    bool is_taken;          // a use has its matrix
};

extern const lope_layer_type lope_features_layer, lope_dense_layer, lope_constant_layer,
    lope_activation_layer, lope_slice_layer, lope_concat_layer, lope_add_layer;

extern const lope_layer_type lope_lstm_layer, lope_gru_layer, lope_norm_layer, lope_embedding_layer,
    lope_action_layer;

// The words between rows of a matrix this wide.
word lope_row_stride(word width);

// LOPE_INVALID, with the layer named.
lope_status lope_refuse_layer(const lope_node *node, lope_error *error, const char *format, ...)
    LOPE_PRINTF(3, 4);

// A whole number from `least` to `most`.
lope_status lope_read_size(const lope_node *node, const char *field, word least, word most,
                           word *size, lope_error *error);
double lope_read_number(const lope_node *node, const char *field, double fallback);

// True unless "bias" is false.
bool lope_has_bias(const lope_node *node);

// Reads "activation", which is linear if it is not given.
lope_status lope_read_activation(lope_node *node, lope_error *error);

// In `define`, for a layer that remembers.
void lope_reserve_state(lope_graph *graph, lope_node *node, word words);

// In `define`, for a layer that reads observations: its "frames", which is 1 if it is not given.
lope_status lope_read_frames(lope_graph *graph, lope_node *node, lope_error *error);

// Where one of those frames is, by sample. The oldest is frame 0.
typedef struct lope_frame {
    lope_address observations;
    word row_words;
} lope_frame;

lope_frame lope_frame_of(const lope_walk *walk, const lope_node *node, word index);

// What the layer multiplies a leaf's bytes by.
float lope_byte_scale(const lope_node *node, const lope_leaf *leaf);

// The same for a leaf of any kind, and less if it is faint.
float lope_feature_scale(const lope_graph *graph, const lope_node *node, const lope_leaf *leaf);

// Brings a leaf of one frame `into` a matrix. A leaf of choices still needs its `table`.
lope_encode_op lope_encode_leaf(const lope_walk *walk, const lope_node *node, const lope_leaf *leaf,
                                word frame, lope_move_op into);

// For the graph: once its layers are defined, and once in each pass.
void lope_reserve_frames(lope_graph *graph);
void lope_shift_frames(const lope_walk *walk);

// Room for words that `initialise` will write to the device. NULL if memory ran out.
word *lope_extend_tables(lope_graph *graph, size_t words);

// Part of the matrix of a layer that is `width` wide.
lope_location lope_location_in(lope_column matrix, word width, word offset);

// A move of `count` elements into a matrix, from `offset`. If they are its last, the padding
// follows.
lope_move_op lope_move_into(lope_column matrix, word width, word offset, word count);

// Leaves in an input's matrix the gradient that is at `from`, taken back through its activation.
void lope_pass_back(lope_walk *walk, const lope_edge *input, lope_location from);

#endif
