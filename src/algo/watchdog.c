#include "algo/watchdog.h"

void lope_watchdog_create(lope_watchdog *watchdog, lope_device *device, lope_address update) {
    watchdog->op = (lope_watch_op){.update = update, .fault = lope_device_reserve(device, 2)};
}

void lope_watchdog_add(lope_watchdog *watchdog, lope_address address, const char *name) {
    watchdog->names[watchdog->op.count] = name;
    watchdog->op.watched[watchdog->op.count++] = address;
}

void lope_watchdog_record(const lope_watchdog *watchdog, lope_program *program) {
    LOPE_ADD_OP(program, LOPE_OP_WATCH, watch, watchdog->op);
}

lope_status lope_watchdog_check(const lope_watchdog *watchdog, const lope_context *context,
                                lope_error *error) {
    lope_device *device = context->device;
    word fault[2];
    LOPE_TRY(lope_device_read(device, watchdog->op.fault, fault, 2, error));
    if (fault[0] == 0)
        return LOPE_OK;
    // The optimiser stops at a bad gradient, so bad weights are a cause and not an effect.
    const lope_parameters *parameters = &context->policy->parameters;
    const char *weights = NULL;
    LOPE_TRY(lope_parameters_find_fault(parameters, device, parameters->values, &weights, error));
    return lope_fail(error, LOPE_DIVERGED,
                     "a NaN or an infinity first appeared in %s%s, in update %u of iteration %lld. "
                     "Too high an lr, or huge rewards or observations, are the usual causes",
                     weights ? "the weights " : "",
                     weights ? weights : watchdog->names[fault[0] - 1], fault[1] + 1,
                     (long long)context->counters->iterations + 1);
}
