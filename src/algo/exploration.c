#include "algo/exploration.h"

double lope_epsilon_at(const lope_exploration_config *config, double steps) {
    return steps < config->random_timesteps ? 1 : lope_schedule_value(&config->epsilon, steps);
}

lope_status lope_explore_at(const lope_policy *policy, lope_device *device, lope_exploring when,
                            lope_error *error) {
    if (policy->form == LOPE_STOCHASTIC)
        return LOPE_OK;
    const struct {
        float epsilon, stddev;
        lope_key key;
        word time;
    } words = {(float)lope_epsilon_at(policy->exploration, when.steps),
               (float)lope_schedule_value(&policy->exploration->stddev, when.steps), when.key,
               when.time};
    _Static_assert(sizeof words == LOPE_EXPLORE_SHIFT * sizeof(word), "as they lie on the device");
    return lope_device_write(device, policy->exploring, &words, LOPE_EXPLORE_SHIFT, error);
}

static bool noise_lasts(const lope_policy *policy) {
    return policy->form != LOPE_STOCHASTIC && policy->exploration->ou_theta < 1;
}

lope_status lope_order_noise(const lope_policy *policy, lope_device *device, lope_noise_order order,
                             lope_error *error) {
    if (!noise_lasts(policy))
        return LOPE_OK;
    LOPE_TRY(lope_device_write(device, order.owners, order.seats, order.rows, error));
    return lope_device_write(device, policy->exploring + LOPE_EXPLORE_SHIFT, &order.shift, 1,
                             error);
}

void lope_record_act(const lope_policy *policy, lope_program *program, lope_act_op op, bool samples,
                     lope_address owners) {
    if (policy->form == LOPE_STOCHASTIC) {
        LOPE_ADD_OP(program, LOPE_OP_ACT, act, op);
        return;
    }
    // The draws that are left out would add under 1% to the variance.
    const double faintest = 0.1, most_terms = 4096;
    double memory = samples && noise_lasts(policy) ? 1 - policy->exploration->ou_theta : 0;
    double terms = memory > 0 ? fmin(1 + ceil(log(faintest) / log(memory)), most_terms) : 1;
    LOPE_ADD_OP(
        program, LOPE_OP_EXPLORE, explore,
        {op, policy->form == LOPE_GREEDY, policy->exploring, (float)memory, (word)terms, owners});
}
