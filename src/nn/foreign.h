// A custom model that the host computes, between the passes of a program. Its parameters live on
// the device like any others, and lope's optimiser moves them.
#ifndef LOPE_NN_FOREIGN_H
#define LOPE_NN_FOREIGN_H

#include "nn/custom.h"
#include "nn/graph.h"

typedef struct lope_foreign lope_foreign;

// Lays out the model's learned tensors, and `log_stds` log standard deviations of lope's own. The
// model is borrowed. `*made` is to be destroyed whatever the status.
lope_status lope_foreign_create(lope_custom_model *model, const lope_row_layout *observation,
                                word log_stds, float initial_log_std, lope_parameters *parameters,
                                lope_foreign **made, lope_error *error);
void lope_foreign_destroy(lope_foreign *foreign); // accepts NULL

// The graph that makes its features, to be attached and initialised.
lope_graph *lope_foreign_features(lope_foreign *foreign);

// What the model draws at random follows from `key` and the program's step, until the next call.
void lope_foreign_seed(lope_foreign *foreign, lope_key key);

// As lope_graph_record, for both roles. Of the pass's scratch, only `source.samples` survives.
lope_outputs lope_foreign_record(lope_foreign *foreign, lope_program *program, lope_source source,
                                 lope_outputs *gradients);

// Leaves the whole gradient in place, and an empty pass open.
void lope_foreign_record_backward(lope_foreign *foreign, lope_program *program,
                                  lope_outputs gradients, lope_address gradient);

#endif
