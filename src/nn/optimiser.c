#include "nn/optimiser.h"

void lope_optimiser_create(lope_optimiser *optimiser, lope_device *device,
                           const lope_parameters *parameters, double max_norm, double epsilon,
                           const char *prefix, lope_state *state) {
    lope_adam_op *op = &optimiser->op;
    op->parameters = parameters->values;
    op->size = (word)parameters->size;
    op->gradient = lope_device_reserve(device, parameters->size);
    op->first_moment = lope_device_reserve(device, parameters->size);
    op->second_moment = lope_device_reserve(device, parameters->size);
    op->learning_rate = lope_device_reserve(device, 2);
    op->steps_before = op->learning_rate + 1;
    op->norm = lope_device_reserve(device, 1);
    op->max_norm = (float)max_norm;
    op->epsilon = (float)epsilon;

    char name[128];
    lope_format(name, sizeof name, "%s/first_moment", prefix);
    lope_parameters_register(parameters, op->first_moment, name, state);
    lope_format(name, sizeof name, "%s/second_moment", prefix);
    lope_parameters_register(parameters, op->second_moment, name, state);
    lope_state_add(state, (lope_state_entry){.dtype = LOPE_I64, .host = &optimiser->steps},
                   "%s/steps", prefix);
}

lope_status lope_optimiser_run(lope_optimiser *optimiser, lope_program *program,
                               double learning_rate, word steps, lope_error *error) {
    const float settings[2] = {(float)learning_rate, (float)optimiser->steps};
    LOPE_TRY(lope_device_write(program->device, optimiser->op.learning_rate, settings, 2, error));
    optimiser->steps += steps;
    return lope_program_run(program, 0, steps, error);
}
