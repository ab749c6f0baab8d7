#include "nn/target.h"

void lope_target_create(lope_target *target, lope_device *device, const lope_parameters *parameters,
                        double tau, const char *prefix, lope_state *state) {
    *target = (lope_target){parameters, lope_device_reserve(device, parameters->size),
                            .follow.device = device};
    lope_parameters_register(parameters, target->values, prefix, state);
    word span = 16;
    while (span < 256 && parameters->size % ((size_t)2 * span) == 0)
        span *= 2;
    lope_program_pass(&target->follow, (word)(parameters->size / span));
    LOPE_ADD_OP(&target->follow, LOPE_OP_BLEND, blend,
                {span, parameters->values, target->values, (float)tau});
}

void lope_target_release(lope_target *target) {
    lope_program_release(&target->follow);
}

lope_status lope_target_start(lope_target *target, lope_error *error) {
    return lope_device_copy(target->follow.device, target->values, target->parameters->values,
                            target->parameters->size, error);
}

lope_status lope_target_follow(lope_target *target, lope_error *error) {
    return lope_program_run(&target->follow, 0, 1, error);
}
