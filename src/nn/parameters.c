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
    tensor.view.changed = &parameters->changed;
    if (lope_make_room(&parameters->tensors, &parameters->capacity, parameters->count + 1,
                       sizeof tensor))
        parameters->tensors[parameters->count++] = tensor;
    else
        parameters->out_of_memory = true;
}

void lope_parameters_name_weights(lope_parameters *parameters, const char *owner,
                                  const char *suffix, word offset, lope_shape shape,
                                  const size_t *strides, float gain) {
    lope_state_entry view = {.dtype = LOPE_F32, .shape = shape, .address = offset};
    memcpy(view.strides, strides, (size_t)shape.rank * sizeof *strides);
    add_tensor(parameters, owner, suffix, (lope_parameter){view, gain, 0});
}

void lope_parameters_name_matrix(lope_parameters *parameters, const char *owner, word offset,
                                 word outputs, word inputs, const size_t strides[2], float gain) {
    lope_parameters_name_weights(parameters, owner, ".weight", offset,
                                 (lope_shape){2, {outputs, inputs}}, strides, gain);
}

void lope_parameters_name_vector(lope_parameters *parameters, const char *owner, const char *suffix,
                                 word offset, word size, float value, word value_size) {
    lope_state_entry view = {.dtype = LOPE_F32, .shape = {1, {size}}, .address = offset};
    add_tensor(parameters, owner, suffix, (lope_parameter){view, value, value_size});
}

void lope_parameters_name_tensor(lope_parameters *parameters, const char *name, word offset,
                                 lope_shape shape) {
    lope_state_entry view = {.dtype = LOPE_F32, .shape = shape, .address = offset};
    add_tensor(parameters, name, "", (lope_parameter){.view = view});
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
    size_t rows = view->shape.sizes[0];
    float *matrix =
        lope_orthogonal_matrix(rows, lope_shape_elements(view->shape) / rows, gain, key);
    if (!matrix)
        return lope_out_of_memory(error);
    lope_status status = lope_state_write(device, view, matrix, error);
    free(matrix);
    return status;
}

static lope_status initialise(const lope_parameters *parameters, size_t index, lope_device *device,
                              lope_key key, lope_error *error) {
    const lope_parameter *tensor = &parameters->tensors[index];
    lope_state_entry view = view_in(tensor, parameters->values);
    if (view.shape.rank > 1)
        return initialise_matrix(&view, tensor->initial, device, random_key(key, (word)index, 0),
                                 error);
    *view.changed = true;
    return lope_device_fill(device, view.address + (word)view.shape.sizes[0] - tensor->initial_size,
                            tensor->initial, tensor->initial_size, error);
}

lope_status lope_parameters_initialise(const lope_parameters *parameters, lope_device *device,
                                       lope_key key, lope_error *error) {
    for (size_t i = 0; i < parameters->count; i++)
        LOPE_TRY(initialise(parameters, i, device, key, error));
    return LOPE_OK;
}

static lope_status find_tensor(const lope_parameters *parameters, const char *name, size_t *index,
                               lope_error *error) {
    for (*index = 0; *index < parameters->count; ++*index)
        if (strcmp(parameters->tensors[*index].view.name, name) == 0)
            return LOPE_OK;
    return lope_fail(error, LOPE_INVALID, "no layer has the parameter %s", name);
}

lope_status lope_parameters_initialise_one(const lope_parameters *parameters, lope_device *device,
                                           const char *name, lope_key key, lope_error *error) {
    size_t index = 0;
    LOPE_TRY(find_tensor(parameters, name, &index, error));
    return initialise(parameters, index, device, key, error);
}

lope_status lope_parameters_set(const lope_parameters *parameters, lope_device *device,
                                const char *name, lope_shape shape, const float *values,
                                lope_error *error) {
    size_t index = 0;
    LOPE_TRY(find_tensor(parameters, name, &index, error));
    lope_state_entry view = view_in(&parameters->tensors[index], parameters->values);
    if (shape.rank != view.shape.rank ||
        memcmp(shape.sizes, view.shape.sizes, (size_t)shape.rank * sizeof(size_t)) != 0)
        return lope_fail(error, LOPE_INVALID, "the parameter %s has another shape than its layer's",
                         name);
    return lope_state_write(device, &view, values, error);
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
