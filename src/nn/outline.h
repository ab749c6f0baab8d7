// What a defined graph has worked out of its description, for those who compute it elsewhere.
#ifndef LOPE_NN_OUTLINE_H
#define LOPE_NN_OUTLINE_H

#include "nn/graph.h"

typedef struct lope_layer_outline {
    size_t number; // its place among the graph's layers
    const char *type, *name;
    const json_t *fields;
    size_t input_count;
    int roles; // of the outputs that depend on it
    word width, activation;
    word frames;      // of a layer that reads observations
    word channels;    // of its output; 0 for a vector
    lope_sweep sweep; // of a convolution or a pool
} lope_layer_outline;

lope_layer_outline lope_outline_layer(const lope_graph *graph, size_t layer);

// These two give a layer's number. The graph's outputs are in the order policy, value, log_std.
size_t lope_outline_input(const lope_graph *graph, size_t layer, size_t input);
size_t lope_outline_output(const lope_graph *graph, size_t output, int *role);

// What a `features` or an `image` layer multiplies the features of a leaf by.
float lope_outline_scale(const lope_graph *graph, size_t layer, const lope_leaf *leaf);

#endif
