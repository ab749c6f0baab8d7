// A model's parameters: one flat block, with named tensors laid out inside it. The gradient and the
// optimiser's moments are further blocks of the same layout.
#ifndef LOPE_NN_PARAMETERS_H
#define LOPE_NN_PARAMETERS_H

#include "compute/state.h"

typedef struct lope_parameter {
    lope_state_entry view; // its address counts from the start of the block
    float initial;         // a matrix starts orthogonal with this gain; a vector, at 0
    word initial_size;     // but for its last elements, so many, which start at `initial`
} lope_parameter;

// Starts as {0}.
typedef struct lope_parameters {
    lope_parameter *tensors;
    size_t count, capacity;
    bool out_of_memory;
    bool changed;        // a tensor has been written since the owner last cleared this
    size_t size;         // words
    lope_address values; // reserved by the owner once the layout is whole
} lope_parameters;

// Extends the block. Returns the offset of the new words, a multiple of 16.
word lope_parameters_extend(lope_parameters *parameters, size_t words);

// These name part of the block `owner` + `suffix`. A matrix is [outputs][inputs], as in PyTorch.
void lope_parameters_name_matrix(lope_parameters *parameters, const char *owner, word offset,
                                 word outputs, word inputs, const size_t strides[2], float gain);
void lope_parameters_name_vector(lope_parameters *parameters, const char *owner, const char *suffix,
                                 word offset, word size, float value, word value_size);
void lope_parameters_name_weights(lope_parameters *parameters, const char *owner,
                                  const char *suffix, word offset, lope_shape shape,
                                  const size_t *strides, float gain);

// A row-major tensor, whose first values its owner gives.
void lope_parameters_name_tensor(lope_parameters *parameters, const char *name, word offset,
                                 lope_shape shape);

// Registers a block of this layout, each tensor as `prefix`/its name.
void lope_parameters_register(const lope_parameters *parameters, lope_address block,
                              const char *prefix, lope_state *state);

lope_status lope_parameters_initialise(const lope_parameters *parameters, lope_device *device,
                                       lope_key key, lope_error *error);

// Gives one tensor the first values that lope_parameters_initialise would.
lope_status lope_parameters_initialise_one(const lope_parameters *parameters, lope_device *device,
                                           const char *name, lope_key key, lope_error *error);

// Fails unless there is a tensor of that name and shape.
lope_status lope_parameters_set(const lope_parameters *parameters, lope_device *device,
                                const char *name, lope_shape shape, const float *values,
                                lope_error *error);

// Sets `*name` to the first tensor of the block that holds a NaN or an infinity, or to NULL.
lope_status lope_parameters_find_fault(const lope_parameters *parameters, lope_device *device,
                                       lope_address block, const char **name, lope_error *error);

void lope_parameters_release(lope_parameters *parameters);

#endif
