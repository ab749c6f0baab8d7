// A multilayer perceptron: hidden layers, then one linear head whose outputs are scratch columns.
#ifndef LOPE_NN_MLP_H
#define LOPE_NN_MLP_H

#include "compute/program.h"
#include "config/config.h"
#include "nn/parameters.h"

// `weights` and `bias` are offsets into the block of parameters.
typedef struct lope_layer {
    word inputs, outputs;
    word weights, bias;
} lope_layer;

// Some of a head's outputs, which a checkpoint holds as a layer of their own.
typedef struct lope_head_part {
    const char *name;
    word outputs;
    float gain;
} lope_head_part;

typedef struct lope_mlp {
    word activation;
    int depth;
    lope_layer hidden[LOPE_MAX_LAYERS];
    lope_layer head;
} lope_mlp;

// Where one pass keeps each layer's input: x[0] is the network's, and x[depth] the head's.
typedef struct lope_mlp_pass {
    lope_column x[LOPE_MAX_LAYERS + 1];
    lope_column kept[LOPE_MAX_LAYERS + 1];
} lope_mlp_pass;

// The words between rows of a matrix this wide.
word lope_row_stride(word width);

// Lays out the hidden layers, named `name`.0, `name`.1, ..., and then the head.
void lope_mlp_define(lope_mlp *mlp, lope_parameters *parameters, const char *name, word inputs,
                     const lope_model_config *model, const lope_head_part *parts, int part_count);

// The caller has filled `pass->x[0]`. With no hidden layers, zeros must follow it up to its stride.
void lope_mlp_record_hidden(const lope_mlp *mlp, const lope_parameters *parameters,
                            lope_program *program, bool for_backward, lope_mlp_pass *pass);

// Computes some of a head's outputs from the matrix `x`. Returns the first one's column.
lope_column lope_head_record(const lope_layer *head, const lope_parameters *parameters,
                             lope_program *program, lope_column x, word first, word outputs);

// From the gradient of every output of the head, to that of every parameter.
void lope_mlp_record_backward(const lope_mlp *mlp, const lope_parameters *parameters,
                              lope_program *program, const lope_mlp_pass *pass,
                              lope_column output_gradient, lope_address gradient);

// The same for a head of no inputs, which is just a learned vector.
void lope_constant_record_backward(const lope_layer *head, const lope_parameters *parameters,
                                   lope_program *program, lope_column output_gradient,
                                   lope_address gradient);

#endif
