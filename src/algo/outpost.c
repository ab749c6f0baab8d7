#include "algo/outpost.h"

static lope_status refuse(const char *what, lope_error *error) {
    return lope_fail(error, LOPE_INVALID,
                     "the learner's %s: every node needs the same build of lope, and a custom "
                     "model must have the same tensors each time that it is made",
                     what);
}

lope_status lope_outpost_create(lope_outpost *outpost, const json_t *document, lope_error *error) {
    json_t *own = json_deep_copy(document), *config = json_object_get(own, "config");
    lope_status status =
        json_object_update_new(config, json_pack("{ss si}", "device", "cpu", "threads", 1)) == 0
            ? lope_training_from_json(own, "the learner's settings", &outpost->training, error)
            : lope_out_of_memory(error);
    json_decref(own);
    LOPE_TRY(status);
    lope_runner *runner = &outpost->runner;
    runner->half = lope_runner_half_of(&outpost->training);
    lope_envs_request request = {.training = &outpost->training,
                                 .copies = (word)outpost->training.config.num_envs_per_env_runner,
                                 .listener = &runner->listener,
                                 .runner = runner->number + 1};
    return lope_envs_create(&request, &runner->agent.envs, error);
}

lope_status lope_outpost_brief(lope_outpost *outpost, const json_t *graphs, lope_error *error) {
    lope_runner *runner = &outpost->runner;
    LOPE_TRY(
        lope_agent_rebuild(&runner->agent, &outpost->training, graphs, &runner->listener, error));
    return lope_runner_equip(runner, &outpost->training.config, error);
}

lope_status lope_outpost_take_weights(lope_outpost *outpost, int kind, const void *bytes,
                                      size_t size, lope_error *error) {
    lope_runner *runner = &outpost->runner;
    if (kind < 0 || kind >= LOPE_KINDS_OF_WEIGHTS ||
        size != lope_state_words(&runner->manifest.weights[kind]) * sizeof(word))
        return refuse("weights do not fit its model", error);
    lope_parcel weights = {.words = (word *)bytes, .size = size / sizeof(word)};
    return lope_runner_take_weights(runner, kind, weights, error);
}

lope_status lope_outpost_sample(lope_outpost *outpost, const void *bytes, size_t size,
                                lope_error *error) {
    lope_runner *runner = &outpost->runner;
    lope_order order = {.pool_filled = -1};
    if (size == sizeof order)
        memcpy(&order, bytes, size);
    if (order.pool_filled < 0 || order.pool_filled > runner->agent.pool_size)
        return refuse("order makes no sense to it", error);
    runner->counters = order.counters;
    runner->pool_filled = (word)order.pool_filled;
    if (order.restart >= 0)
        LOPE_TRY(lope_runner_restart(runner, order.restart, error));
    LOPE_TRY(lope_runner_sample(runner, &outpost->answer, error));
    lope_receipt receipt = {runner->sampler->steps, order.counters.updates};
    word *end = lope_parcel_extend(&outpost->answer, sizeof receipt / sizeof(word));
    if (!end)
        return lope_out_of_memory(error);
    memcpy(end, &receipt, sizeof receipt);
    return LOPE_OK;
}

void lope_outpost_release(lope_outpost *outpost) {
    lope_runner_release(&outpost->runner);
    lope_training_release(&outpost->training);
    lope_parcel_release(&outpost->answer);
}
