#include "algo/runner.h"

#include "algo/streams.h"

#include <stdlib.h>

const lope_runner_half *lope_runner_half_of(const lope_training *training) {
    return strcmp(training->run, lope_a3c.name) == 0 ? &lope_a3c_in_runners : NULL;
}

// Whole blocks move faster than the tensors that checkpoints name.
static lope_state_entry block_at(lope_address address, size_t words) {
    return (lope_state_entry){.dtype = LOPE_U32, .shape = {1, {words}}, .address = address};
}

static void list_moments(const lope_moments *moments, lope_state *list) {
    lope_state_add(list, block_at(moments->address, (size_t)LOPE_MOMENT_ARRAYS * moments->columns),
                   "moments");
}

// What a host's model holds beside the parameters that lope learns.
static void list_buffers(const lope_policy *policy, const lope_state *all, lope_state *list) {
    const lope_state_entry *entries = all->entries + policy->first_entry;
    for (size_t i = 0; policy->foreign && i < policy->entry_count; i++)
        if (entries[i].host)
            lope_state_add(list, entries[i], "%s", entries[i].name);
}

static void list_weights(lope_policy *policy, const lope_state *all, lope_state *list) {
    lope_state_entry parameters = block_at(policy->parameters.values, policy->parameters.size);
    parameters.changed = &policy->parameters.changed;
    lope_state_add(list, parameters, "parameters");
    if (policy->filters)
        list_moments(&policy->filter, list);
    list_buffers(policy, all, list);
}

lope_status lope_manifest_make(lope_manifest *manifest, const lope_agent *agent,
                               const lope_runner_half *half, void *const *instances,
                               lope_error *error) {
    lope_state *present = &manifest->weights[LOPE_PRESENT_WEIGHTS];
    lope_state *past = &manifest->weights[LOPE_PAST_WEIGHTS];
    bool lacks_memory = agent->state.out_of_memory;
    for (word i = 0; !lacks_memory && i < agent->player_count; i++) {
        lope_player *player = &agent->players[i];
        list_weights(&player->policy, &agent->state, player->is_past ? past : present);
        if (!half || !player->trains)
            continue;
        list_moments(half->return_filter(instances[i]), present);
        list_buffers(&player->policy, &agent->state, &manifest->buffers[i]);
        lacks_memory = manifest->buffers[i].out_of_memory;
    }
    return lacks_memory || present->out_of_memory || past->out_of_memory ? lope_out_of_memory(error)
                                                                         : LOPE_OK;
}

void lope_manifest_release(lope_manifest *manifest) {
    for (size_t i = 0; i < LOPE_COUNT(manifest->weights); i++)
        lope_state_release(&manifest->weights[i]);
    for (size_t i = 0; i < LOPE_COUNT(manifest->buffers); i++)
        lope_state_release(&manifest->buffers[i]);
}

// A step of a few copies is too little for a GPU, so only a runner that learns shares the card.
static lope_hardware hardware_for(const lope_runner *runner, const lope_agent *learner) {
    lope_hardware hardware = learner->players->training.config.hardware;
    const char *name = lope_device_name(learner->device), *colon = strchr(name, ':');
    hardware.threads = 1;
    hardware.kind = !runner->half || !colon          ? LOPE_DEVICE_CPU
                    : lope_starts_with(name, "cuda") ? LOPE_DEVICE_CUDA
                                                     : LOPE_DEVICE_OPENCL;
    lope_format(hardware.selector, sizeof hardware.selector, "%s", colon ? colon + 1 : "");
    return hardware;
}

// They hold one rollout's episodes.
static lope_status make_windows(lope_runner *runner, const lope_config *config, lope_error *error) {
    lope_agent *agent = &runner->agent;
    word capacity = (word)config->metrics_num_episodes_for_smoothing;
    word most = (word)config->steps_per_copy * agent->envs->copies,
         count = lope_window_count(agent);
    runner->windows = calloc(count, sizeof *runner->windows);
    if (!runner->windows)
        return lope_out_of_memory(error);
    runner->window_count = count;
    for (word i = 0; i < count; i++)
        LOPE_TRY(lope_window_create(&runner->windows[i], agent->device,
                                    capacity < most ? capacity : most, NULL, &agent->state, error));
    return LOPE_OK;
}

static lope_status make_instances(lope_runner *runner, lope_error *error) {
    lope_agent *agent = &runner->agent;
    for (word i = 0; runner->half && i < agent->policy_count; i++) {
        const lope_player *player = &agent->players[i];
        runner->contexts[i] = (lope_context){.training = &player->training,
                                             .policy = &player->policy,
                                             .batch = &runner->sampler->batches[i],
                                             .counters = &runner->counters,
                                             .device = agent->device,
                                             .state = &agent->state,
                                             .listener = &runner->listener,
                                             .envs = agent->envs};
        if (player->trains)
            LOPE_TRY(runner->half->create(&runner->contexts[i], &runner->instances[i], error));
    }
    return LOPE_OK;
}

lope_status lope_runner_create(lope_runner *runner, const lope_agent *learner,
                               const lope_config *config, lope_error *error) {
    lope_agent *agent = &runner->agent;
    agent->envs = learner->envs->shares[runner->number];
    learner->envs->shares[runner->number] = NULL;
    lope_hardware hardware = hardware_for(runner, learner);
    LOPE_TRY(lope_agent_mirror(agent, learner, &hardware, &runner->listener, error));
    return lope_runner_equip(runner, config, error);
}

lope_status lope_runner_equip(lope_runner *runner, const lope_config *config, lope_error *error) {
    lope_agent *agent = &runner->agent;
    agent->envs->gate = &runner->listener;
    LOPE_TRY(make_windows(runner, config, error));
    lope_sampling_plan plan = lope_learning_plan(config, runner->windows);
    LOPE_TRY(lope_sampler_create(agent, agent->envs, plan, &agent->state, &runner->sampler, error));
    LOPE_TRY(make_instances(runner, error));
    for (word i = 0; i < agent->player_count; i++)
        LOPE_TRY(lope_policy_initialise(&agent->players[i].policy, agent->device, error));
    return lope_manifest_make(&runner->manifest, agent, runner->half, runner->instances, error);
}

void lope_runner_release(lope_runner *runner) {
    for (size_t i = 0; i < LOPE_COUNT(runner->instances); i++)
        if (runner->instances[i])
            runner->half->destroy(runner->instances[i]);
    lope_manifest_release(&runner->manifest);
    lope_sampler_destroy(runner->sampler);
    for (word i = 0; i < runner->window_count; i++)
        lope_window_release(&runner->windows[i]);
    free(runner->windows);
    lope_agent_release(&runner->agent);
}

// The first runner draws what a synchronous run would.
static lope_key stream(const lope_runner *runner, lope_purpose purpose) {
    uint64_t seed = runner->agent.players->training.seed + runner->number * 0x9E3779B97F4A7C15u;
    return lope_stream(seed, purpose, runner->rollouts);
}

lope_status lope_runner_restart(lope_runner *runner, int64_t updates, lope_error *error) {
    runner->rollouts = updates;
    runner->sampler->pool_filled = runner->pool_filled;
    return runner->sampler->kind->restart(runner->sampler, stream(runner, LOPE_FOR_ENVS), error);
}

lope_status lope_runner_take_weights(lope_runner *runner, int kind, lope_parcel weights,
                                     lope_error *error) {
    return lope_unpack_state(&weights, runner->agent.device, &runner->manifest.weights[kind],
                             error);
}

static lope_status pack_policy(lope_runner *runner, word policy, lope_parcel *parcel,
                               lope_error *error) {
    lope_batch *batch = &runner->sampler->batches[policy];
    LOPE_TRY(lope_pack_batch(parcel, batch, runner->half != NULL, error));
    void *instance = runner->instances[policy];
    if (!instance || batch->samples.count == 0)
        return LOPE_OK;
    void *findings = lope_parcel_extend(parcel, runner->half->findings_size(instance));
    LOPE_TRY(findings ? runner->half->find(instance, findings, error) : lope_out_of_memory(error));
    return lope_pack_state(parcel, batch->device, &runner->manifest.buffers[policy], error);
}

lope_status lope_runner_sample(lope_runner *runner, lope_parcel *parcel, lope_error *error) {
    lope_sampler *sampler = runner->sampler;
    lope_envs *envs = runner->agent.envs;
    sampler->pool_filled = runner->pool_filled;
    lope_agent_seed_models(&runner->agent, stream(runner, LOPE_FOR_MODEL));
    LOPE_TRY(sampler->kind->collect(sampler, envs->copies, stream(runner, LOPE_FOR_ACTIONS),
                                    &runner->listener, error));
    runner->rollouts++;
    if (envs->kind->settle)
        LOPE_TRY(envs->kind->settle(envs, error));
    LOPE_TRY(sampler->kind->take_episodes(sampler, error));
    parcel->size = parcel->position = 0;
    for (word i = 0; i < runner->window_count; i++) {
        lope_episode_window *window = &runner->windows[i];
        LOPE_TRY(lope_pack_episodes(parcel, window, (word)window->lifetime, error));
        window->lifetime = 0;
    }
    for (word i = 0; i < runner->agent.policy_count; i++)
        LOPE_TRY(pack_policy(runner, i, parcel, error));
    return LOPE_OK;
}
