#include "algo/agent.h"

#include "algo/model.h"
#include "compute/choice.h"

#include <stdlib.h>

static lope_workload workload_of(const lope_agent *agent, const lope_config *config, bool learns) {
    // A weight costs two operations forward and four backward. Acting uses about half the weights.
    double weights = (double)agent->policy.parameters.size, copies = agent->envs->copies;
    lope_workload workload = {.step_flops = weights * copies,
                              .host_copies = agent->envs->on_host ? (int)copies : 0};
    if (learns) {
        workload.step_flops = 6 * weights * config->minibatch_size;
        workload.env_steps = config->steps_per_copy;
        workload.learning_steps =
            copies * config->steps_per_copy * config->num_epochs / config->minibatch_size;
    }
    return workload;
}

lope_status lope_agent_create(lope_agent *agent, const lope_training *training, word copies,
                              const lope_snapshot *stored, const lope_listener *listener,
                              lope_error *error) {
    bool learns = !stored, same_env = false;
    const lope_config *config = &training->config;
    LOPE_TRY(lope_envs_create(&(lope_envs_request){training, copies, !learns, listener},
                              &agent->envs, error));
    if (stored)
        LOPE_TRY(lope_agent_check_spaces(agent, stored, &same_env, error));
    LOPE_TRY(
        lope_model_create(&agent->policy, &agent->envs->spaces, training, stored, listener, error));
    LOPE_TRY(lope_device_open(&config->hardware, workload_of(agent, config, learns), &agent->device,
                              error));
    if (lope_device_precision(agent->device) != config->hardware.precision)
        lope_say(listener, LOPE_WARNING,
                 "%s computes in fp32: precision: %s needs CUDA and a card of compute capability "
                 "8.0 or newer",
                 lope_device_name(agent->device), lope_precision_name(config->hardware.precision));
    lope_policy_attach(&agent->policy, agent->device, &agent->state);
    lope_envs_attach(agent->envs, agent->device, &agent->state);
    return LOPE_OK;
}

void lope_agent_release(lope_agent *agent) {
    lope_state_release(&agent->state);
    lope_model_release(&agent->policy);
    lope_envs_destroy(agent->envs);
    lope_device_close(agent->device);
}

json_t *lope_agent_spaces_json(const lope_agent *agent) {
    json_t *spaces = lope_spaces_json(&agent->envs->spaces);
    if (spaces && json_object_set_new(spaces, "env", json_string(agent->envs->name)) != 0) {
        json_decref(spaces);
        return NULL;
    }
    return spaces;
}

static lope_status check_space(const char *key, const json_t *stored, const json_t *present,
                               const char *env, lope_error *error) {
    stored = json_object_get(stored, key);
    present = json_object_get(present, key);
    if (json_equal(stored, present))
        return LOPE_OK;
    char *was = json_dumps(stored, 0), *is = json_dumps(present, 0);
    lope_set_error(error, LOPE_INVALID, "the checkpoint's %s space is %.300s, and %s's is %.300s",
                   key, was ? was : "missing", env, is ? is : "another");
    free(was);
    free(is);
    return LOPE_INVALID;
}

lope_status lope_agent_check_spaces(const lope_agent *agent, const lope_snapshot *snapshot,
                                    bool *same_env, lope_error *error) {
    json_t *present = lope_agent_spaces_json(agent);
    if (!present)
        return lope_out_of_memory(error);
    json_t *stored = lope_snapshot_get(snapshot, "spaces");
    lope_status status = check_space("observation", stored, present, agent->envs->name, error);
    if (status == LOPE_OK)
        status = check_space("action", stored, present, agent->envs->name, error);
    *same_env = json_equal(json_object_get(stored, "env"), json_object_get(present, "env"));
    json_decref(stored);
    json_decref(present);
    return status;
}
