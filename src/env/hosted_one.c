// A hosted environment with one agent, stepped inside the rollout's program.
#include "env/hosted_parts.h"

#include "env/rows.h"

#include <stdlib.h>

static lope_status reset_copy(lope_hosted *envs, size_t copy, float *observation,
                              lope_error *error) {
    uint64_t seed = lope_hosted_next_seed(envs, copy);
    LOPE_TRY(lope_hosted_heed(
        "reset", envs->plugin->reset(envs->slots[copy].env, seed, observation), error));
    return lope_observation_check(&envs->base.spaces, observation, "the observation from reset",
                                  error);
}

static lope_status step_copy(lope_hosted *envs, size_t copy, void *const *arrays,
                             lope_error *error) {
    lope_hosted_copy *slot = &envs->slots[copy];
    const lope_spaces *spaces = &envs->base.spaces;
    size_t size = spaces->observation.words;
    const float *action = (float *)arrays[LOPE_PORT_ACTIONS] + copy * spaces->action.words;
    float *observation = (float *)arrays[LOPE_PORT_OBSERVATIONS] + copy * size;
    lope_env_outcome outcome = {0};
    LOPE_TRY(lope_envs_pass_gate(&envs->base, error));
    slot->steps_since_check++;
    LOPE_TRY(lope_row_check(&spaces->action, action, "the policy's action", error));
    LOPE_TRY(lope_hosted_heed("step", envs->plugin->step(slot->env, action, observation, &outcome),
                              error));
    word ending = lope_hosted_count_step(envs, copy, outcome);
    lope_status status =
        ending ? lope_row_check(&spaces->observation, observation, "the observation", error)
               : lope_observation_check(spaces, observation, "the observation", error);
    if (status == LOPE_OK)
        status = lope_reward_check(outcome.reward, error);
    if (status != LOPE_OK) {
        envs->counters[copy][LOPE_COPY_ELAPSED]--; // the message names the step after these
        return status;
    }
    ((float *)arrays[LOPE_PORT_REWARDS])[copy] = outcome.reward;
    ((word *)arrays[LOPE_PORT_ENDINGS])[copy] = ending;
    if (!ending)
        return LOPE_OK;
    memcpy((float *)arrays[LOPE_PORT_FINAL_OBSERVATIONS] + copy * size, observation,
           size * sizeof(float));
    return reset_copy(envs, copy, observation, error);
}

static void step_copies(void *context, void *const *arrays, size_t first, size_t rows) {
    lope_hosted *envs = context;
    size_t size = envs->base.spaces.observation.words;
    lope_error error;
    for (size_t copy = first; copy < first + rows; copy++) {
        lope_hosted_copy *slot = &envs->slots[copy];
        if (((word *)arrays[LOPE_PORT_RESTING])[copy])
            continue;
        if (slot->status == LOPE_OK && step_copy(envs, copy, arrays, &error) != LOPE_OK)
            lope_hosted_keep_failure(slot, &error);
        if (slot->status == LOPE_OK)
            continue;
        // Harmless values let the rollout run out, and then `check` reports the failure.
        memset((float *)arrays[LOPE_PORT_OBSERVATIONS] + copy * size, 0, size * sizeof(float));
        ((float *)arrays[LOPE_PORT_REWARDS])[copy] = 0;
        ((word *)arrays[LOPE_PORT_ENDINGS])[copy] = LOPE_TERMINATED;
    }
}

static void record_step(lope_envs *base, lope_program *program) {
    lope_host_call call = lope_envs_host_call(base, step_copies);
    lope_program_call_host(program, &call);
}

static lope_status check(lope_envs *base, lope_error *error) {
    lope_hosted_copy *slots = ((lope_hosted *)base)->slots, *earliest = NULL;
    for (lope_hosted_copy *slot = slots; slot < slots + base->copies; slot++) {
        if (slot->status == LOPE_OK)
            slot->steps_since_check = 0;
        else if (!earliest || slot->steps_since_check < earliest->steps_since_check)
            earliest = slot;
    }
    if (!earliest)
        return LOPE_OK;
    return lope_fail(error, earliest->status, "%s, copy %d, step %u of its episode: %s", base->name,
                     (int)(earliest - slots),
                     ((lope_hosted *)base)->counters[earliest - slots][LOPE_COPY_ELAPSED] + 1,
                     earliest->failure);
}

static lope_status reset(lope_envs *base, lope_key key, lope_error *error) {
    lope_hosted *envs = (lope_hosted *)base;
    size_t size = base->spaces.observation.words;
    float *observations = calloc(base->copies * size, sizeof(float));
    if (!observations)
        return lope_out_of_memory(error);
    for (word copy = 0; copy < base->copies; copy++) {
        lope_start_counters(envs->counters[copy], key, copy);
        if (reset_copy(envs, copy, observations + copy * size, error) != LOPE_OK)
            lope_hosted_keep_failure(&envs->slots[copy], error);
    }
    lope_status status = check(base, error);
    if (status == LOPE_OK)
        status = lope_device_write(base->device, base->port.observations, observations,
                                   base->copies * size, error);
    free(observations);
    return status;
}

const lope_envs_kind lope_one_agent_kind = {.destroy = lope_hosted_destroy,
                                            .attach = lope_hosted_attach,
                                            .reset = reset,
                                            .record_step = record_step,
                                            .check = check,
                                            .save = lope_hosted_save,
                                            .load = lope_hosted_load};
