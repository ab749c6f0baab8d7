#include "algo/agent.h"

#include "compute/choice.h"
#include "config/show.h"
#include "env/remote.h"
#include "env/shares.h"
#include "formula/random.h"

#include <stdlib.h>

static lope_workload workload_of(const lope_agent *agent, const lope_config *config, bool learns) {
    // A product costs two operations forward and four backward. Acting uses about half of them.
    double products = 0, copies = agent->envs->copies;
    for (word i = 0; i < agent->policy_count; i++)
        products = fmax(products, lope_policy_products(&agent->players[i].policy));
    lope_workload workload = {.step_flops = products * copies,
                              .host_copies = agent->envs->on_host ? (int)copies : 0,
                              .busy_cores = (int)agent->envs->share_count};
    if (learns && config->form != LOPE_STOCHASTIC) {
        // In forward passes: the targets, the critics' steps and the actor's.
        double passes = config->form == LOPE_GREEDY ? 5 : 16;
        workload.step_flops = 2 * passes * products * config->train_batch_size;
        workload.env_steps = config->steps_per_copy;
        workload.learning_steps = copies * config->steps_per_copy *
                                  config->replay.training_intensity / config->train_batch_size;
    } else if (learns) {
        workload.step_flops = 6 * products * config->minibatch_size;
        workload.env_steps = config->steps_per_copy;
        workload.learning_steps =
            copies * config->steps_per_copy * config->num_epochs / config->minibatch_size;
    }
    return workload;
}

static lope_status add_player(lope_agent *agent, word policy, lope_player_request request,
                              lope_error *error) {
    const lope_seats *seats = request.seats = agent->envs->seats;
    request.name = seats ? seats->policies[policy].name : LOPE_POLICY_NAME;
    request.spaces = seats ? &seats->policies[policy].spaces : &agent->envs->spaces;
    lope_status status =
        lope_player_create(&agent->players[agent->player_count++], &request, error);
    if (status != LOPE_OK && agent->policy_count > 1)
        lope_prefix_error(error, "policy %s: ", request.name);
    return status;
}

static lope_status add_players(lope_agent *agent, lope_player_request request, lope_error *error) {
    const lope_self_play *self_play = &request.training->config.self_play;
    agent->policy_count = agent->envs->seats ? agent->envs->seats->policy_count : 1;
    agent->pool_size = self_play->interval > 0 && !request.stored ? (word)self_play->pool_size : 0;
    agent->players =
        calloc((size_t)agent->policy_count * (1 + agent->pool_size), sizeof(lope_player));
    if (!agent->players)
        return lope_out_of_memory(error);
    bool any_trains = request.stored != NULL;
    for (word i = 0; i < agent->policy_count; i++) {
        LOPE_TRY(add_player(agent, i, request, error));
        any_trains |= agent->players[i].trains;
    }
    if (!any_trains)
        return lope_fail(error, LOPE_INVALID, "policies_to_train names no policy of this run");
    for (word i = 0; i < agent->policy_count; i++)
        for (request.past = 0; agent->players[i].trains && (word)request.past < agent->pool_size;
             request.past++)
            LOPE_TRY(add_player(agent, i, request, error));
    return LOPE_OK;
}

void lope_agent_seed_models(const lope_agent *agent, lope_key key) {
    for (word i = 0; i < agent->player_count; i++)
        if (agent->players[i].policy.foreign)
            lope_foreign_seed(agent->players[i].policy.foreign, random_key(key, i, 0));
}

word lope_past_player(const lope_agent *agent, word policy, word past) {
    word place = agent->policy_count + past;
    for (word i = 0; i < policy; i++)
        place += agent->players[i].trains ? agent->pool_size : 0;
    return place;
}

static void attach(lope_agent *agent) {
    for (word i = 0; i < agent->player_count; i++)
        lope_policy_attach(&agent->players[i].policy, agent->device, &agent->state);
    lope_envs_attach(agent->envs, agent->device, &agent->state);
}

lope_status lope_agent_create(lope_agent *agent, const lope_training *training, word copies,
                              const lope_snapshot *stored, const lope_listener *listener,
                              lope_error *error) {
    bool learns = !stored, same_env = false;
    const lope_config *config = &training->config;
    lope_envs_request wanted = {training, copies, !learns, .listener = listener};
    if (learns)
        LOPE_TRY(lope_remote_envs_create(&wanted, &agent->envs, error));
    if (!agent->envs)
        LOPE_TRY(learns && config->is_asynchronous
                     ? lope_shared_envs_create(&wanted, &agent->envs, error)
                     : lope_envs_create(&wanted, &agent->envs, error));
    lope_player_request request = {
        .training = training, .past = -1, .stored = stored, .listener = listener};
    if (stored)
        LOPE_TRY(lope_agent_check_spaces(agent, stored, &same_env, error));
    LOPE_TRY(add_players(agent, request, error));
    LOPE_TRY(lope_device_open(&config->hardware, workload_of(agent, config, learns), &agent->device,
                              error));
    lope_device_join(agent->device, agent->peers);
    if (lope_device_precision(agent->device) != config->hardware.precision)
        lope_say(listener, LOPE_WARNING,
                 "%s computes in fp32: precision: %s needs CUDA and a card of compute capability "
                 "8.0 or newer%s",
                 lope_device_name(agent->device), lope_precision_name(config->hardware.precision),
                 config->hardware.precision == LOPE_BF16 ? ", or a CPU with AVX512-BF16" : "");
    attach(agent);
    return LOPE_OK;
}

lope_status lope_agent_mirror(lope_agent *agent, const lope_agent *original,
                              const lope_hardware *hardware, const lope_listener *listener,
                              lope_error *error) {
    agent->policy_count = original->policy_count;
    agent->pool_size = original->pool_size;
    agent->players = calloc(original->player_count, sizeof(lope_player));
    if (!agent->players)
        return lope_out_of_memory(error);
    for (word i = 0; i < original->player_count; i++)
        LOPE_TRY(lope_player_mirror(&agent->players[agent->player_count++], &original->players[i],
                                    hardware, listener, error));
    LOPE_TRY(lope_device_open(hardware, (lope_workload){0}, &agent->device, error));
    attach(agent);
    return LOPE_OK;
}

lope_status lope_agent_rebuild(lope_agent *agent, const lope_training *training,
                               const json_t *graphs, const lope_listener *listener,
                               lope_error *error) {
    lope_player_request request = {
        .training = training, .past = -1, .graphs = graphs, .listener = listener};
    LOPE_TRY(add_players(agent, request, error));
    LOPE_TRY(
        lope_device_open(&training->config.hardware, (lope_workload){0}, &agent->device, error));
    attach(agent);
    return LOPE_OK;
}

json_t *lope_agent_graphs_json(const lope_agent *agent) {
    json_t *graphs = json_object();
    bool whole = graphs != NULL;
    for (word i = 0; i < agent->player_count; i++) {
        const lope_policy *policy = &agent->players[i].policy;
        whole &= json_object_set(graphs, policy->name,
                                 policy->foreign ? json_null() : policy->graph.description) == 0;
    }
    if (whole)
        return graphs;
    json_decref(graphs);
    return NULL;
}

void lope_agent_release(lope_agent *agent) {
    lope_state_release(&agent->state);
    for (word i = 0; i < agent->player_count; i++)
        lope_player_release(&agent->players[i]);
    free(agent->players);
    lope_envs_destroy(agent->envs);
    lope_device_close(agent->device);
}

json_t *lope_agent_spaces_json(const lope_agent *agent) {
    json_t *spaces = agent->envs->seats ? json_pack("{s{}}", "policies")
                                        : lope_player_spaces_json(agent->players);
    bool whole = json_object_set_new(spaces, "env", json_string(agent->envs->name)) == 0;
    for (word i = 0; agent->envs->seats && i < agent->policy_count; i++)
        whole &=
            json_object_set_new(json_object_get(spaces, "policies"), agent->players[i].policy.name,
                                lope_player_spaces_json(&agent->players[i])) == 0;
    if (whole)
        return spaces;
    json_decref(spaces);
    return NULL;
}

lope_status lope_find_policy_spaces(const json_t *stored, const char **name, const json_t **spaces,
                                    lope_error *error) {
    json_t *policies = json_object_get(stored, "policies");
    if (!*name && json_object_size(policies) == 1)
        *name = json_object_iter_key(json_object_iter(policies));
    const char *wanted = *name;
    *name = wanted ? wanted : LOPE_POLICY_NAME;
    *spaces = policies                               ? json_object_get(policies, *name)
              : strcmp(*name, LOPE_POLICY_NAME) == 0 ? stored
                                                     : NULL;
    if (*spaces)
        return LOPE_OK;
    if (wanted)
        lope_set_error(error, LOPE_INVALID, "the checkpoint has no policy %s. It has",
                       lope_show_text(wanted).text);
    else
        lope_set_error(error, LOPE_INVALID, "name one of the checkpoint's policies:");
    const char *separator = " ";
    for (void *at = json_object_iter(policies); at; at = json_object_iter_next(policies, at)) {
        lope_extend_error(error, "%s%s", separator, lope_show_text(json_object_iter_key(at)).text);
        separator = ", ";
    }
    return policies ? LOPE_INVALID : lope_extend_error(error, " " LOPE_POLICY_NAME);
}

static lope_status check_space(const char *key, const json_t *stored, const json_t *present,
                               const char *env, lope_error *error) {
    stored = json_object_get(stored, key);
    if (json_equal(stored, present))
        return LOPE_OK;
    char *was = lope_json_text(stored, 0), *is = lope_json_text(present, 0);
    lope_set_error(error, LOPE_INVALID, "the checkpoint's %s space is %.300s, and %s's is %.300s",
                   key, was ? was : "missing", env, is ? is : "another");
    free(was);
    free(is);
    return LOPE_INVALID;
}

static lope_status check_policy(const json_t *all, const char *name, const lope_spaces *present,
                                const char *env, lope_error *error) {
    const json_t *stored = NULL;
    LOPE_TRY(lope_find_policy_spaces(all, &name, &stored, error));
    LOPE_TRY(check_space("observation", stored, present->observation.space, env, error));
    return check_space("action", stored, present->action.space, env, error);
}

lope_status lope_agent_check_spaces(const lope_agent *agent, const lope_snapshot *snapshot,
                                    bool *same_env, lope_error *error) {
    const lope_envs *envs = agent->envs;
    json_t *stored = NULL;
    LOPE_TRY(lope_snapshot_read(snapshot, "spaces", &stored, error));
    lope_status status =
        envs->seats ? LOPE_OK
                    : check_policy(stored, LOPE_POLICY_NAME, &envs->spaces, envs->name, error);
    for (word i = 0; status == LOPE_OK && envs->seats && i < envs->seats->policy_count; i++) {
        const lope_seat_policy *policy = &envs->seats->policies[i];
        status = check_policy(stored, policy->name, &policy->spaces, envs->name, error);
    }
    const char *env = json_string_value(json_object_get(stored, "env"));
    *same_env = env && strcmp(env, envs->name) == 0;
    json_decref(stored);
    return status;
}
