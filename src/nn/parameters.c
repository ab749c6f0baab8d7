#include "nn/parameters.h"

#include "base/memory.h"
#include "formula/random.h"
#include "nn/orthogonal.h"

#include <stdlib.h>

word lope_parameters_extend(lope_parameters *parameters, size_t words) {
    word offset = (word)parameters->size;
    parameters->size += lope_round_up(words, 16);
    return offset;
}

static void add_tensor(lope_parameters *parameters, const char *owner, const char *suffix,
                       lope_parameter tensor) {
    lope_format(tensor.view.name, sizeof tensor.view.name, "%s%s", owner, suffix);
    if (lope_make_room(&parameters->tensors, &parameters->capacity, parameters->count + 1,
                       sizeof tensor))
        parameters->tensors[parameters->count++] = tensor;
    else
        parameters->out_of_memory = true;
}

void lope_parameters_name_matrix(lope_parameters *parameters, const char *owner, word offset,
                                 word outputs, word inputs, const size_t strides[2], float gain) {
    lope_state_entry view = {.dtype = LOPE_F32,
                             .shape = {2, {outputs, inputs}},
                             .address = offset,
                             .strides = {strides[0], strides[1]}};
    add_tensor(parameters, owner, ".weight", (lope_parameter){view, gain});
}

void lope_parameters_name_vector(lope_parameters *parameters, const char *owner, const char *suffix,
                                 word offset, word size, float value) {
    lope_state_entry view = {.dtype = LOPE_F32, .shape = {1, {size}}, .address = offset};
    add_tensor(parameters, owner, suffix, (lope_parameter){view, value});
}

static lope_state_entry view_in(const lope_parameter *tensor, lope_address block) {
    lope_state_entry view = tensor->view;
    view.address += block;
    return view;
}

void lope_parameters_register(const lope_parameters *parameters, lope_address block,
                              const char *prefix, lope_state *state) {
    state->out_of_memory |= parameters->out_of_memory;
    for (size_t i = 0; i < parameters->count; i++)
        lope_state_add(state, view_in(&parameters->tensors[i], block), "%s/%s", prefix,
                       parameters->tensors[i].view.name);
}

static lope_status initialise_matrix(const lope_state_entry *view, float gain, lope_device *device,
                                     lope_key key, lope_error *error) {
    float *matrix = lope_orthogonal_matrix(view->shape.sizes[0], view->shape.sizes[1], gain, key);
    if (!matrix)
        return lope_out_of_memory(error);
    lope_status status = lope_state_write(device, view, matrix, error);
    free(matrix);
    return status;
}

lope_status lope_parameters_initialise(const lope_parameters *parameters, lope_device *device,
                                       lope_key key, lope_error *error) {
    for (size_t i = 0; i < parameters->count; i++) {
        const lope_parameter *tensor = &parameters->tensors[i];
        lope_state_entry view = view_in(tensor, parameters->values);
        if (view.shape.rank == 2)
            LOPE_TRY(initialise_matrix(&view, tensor->initial, device, random_key(key, (word)i, 0),
                                       error));
        else
            LOPE_TRY(lope_device_fill(device, view.address, tensor->initial, view.shape.sizes[0],
                                      error));
    }
    return LOPE_OK;
}

lope_status lope_parameters_find_fault(const lope_parameters *parameters, lope_device *device,
                                       lope_address block, const char **name, lope_error *error) {
    *name = NULL;
    float *values = malloc(parameters->size * sizeof *values);
    if (!values)
        return lope_out_of_memory(error);
    lope_status status = LOPE_OK;
    for (size_t i = 0; status == LOPE_OK && !*name && i < parameters->count; i++) {
        lope_state_entry view = view_in(&parameters->tensors[i], block);
        status = lope_state_read(device, &view, values, error);
        if (status == LOPE_OK && !lope_all_finite(values, lope_shape_elements(view.shape)))
            *name = parameters->tensors[i].view.name;
    }
    free(values);
    return status;
}

void lope_parameters_release(lope_parameters *parameters) {
    free(parameters->tensors);
    *parameters = (lope_parameters){0};
}
