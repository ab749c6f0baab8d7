// From what a plugin's `create` says to spaces, or to a roster.
#include "env/hosted_parts.h"

#include "base/memory.h"
#include "config/json.h"
#include "config/show.h"
#include "env/external.h"

#include <stdlib.h>

enum {
    LARGEST_SPACE = 1 << 24
};

static bool same_text(const char *first, const char *second) {
    return first == second || (first && second && strcmp(first, second) == 0);
}

bool lope_specs_agree(const lope_env_spec *first, const lope_env_spec *second) {
    bool agree = first->observation_size == second->observation_size &&
                 first->discrete_actions == second->discrete_actions &&
                 first->continuous_actions == second->continuous_actions &&
                 first->state_size == second->state_size &&
                 same_text(first->observation_space, second->observation_space) &&
                 same_text(first->action_space, second->action_space) &&
                 first->agent_count == second->agent_count && !first->agents == !second->agents;
    for (int i = 0; agree && first->agents && i < first->agent_count; i++)
        agree =
            same_text(first->agents[i].observation_space, second->agents[i].observation_space) &&
            same_text(first->agents[i].action_space, second->agents[i].action_space);
    return agree;
}

static lope_status check_flat_actions(const lope_env_spec *spec, lope_error *error) {
    bool discrete = spec->discrete_actions != 0;
    int actions = discrete ? spec->discrete_actions : spec->continuous_actions;
    if (actions < 1 || actions > LARGEST_SPACE || (discrete && spec->continuous_actions != 0))
        return lope_fail(error, LOPE_INVALID,
                         "discrete_actions is %d and continuous_actions is %d. One must be 0, and "
                         "the other 1 to %d",
                         spec->discrete_actions, spec->continuous_actions, LARGEST_SPACE);
    for (int i = 0; !discrete && i < actions; i++) {
        float low = spec->action_low ? spec->action_low[i] : -INFINITY;
        float high = spec->action_high ? spec->action_high[i] : INFINITY;
        if (!(low <= high) || low == INFINITY || high == -INFINITY)
            return lope_fail(error, LOPE_INVALID, "action %d has the empty range %g to %g", i, low,
                             high);
    }
    return LOPE_OK;
}

static lope_status read_space(json_t *spaces, const char *role, const char *text,
                              lope_error *error) {
    if (!text)
        return LOPE_OK;
    json_t *space = NULL;
    lope_status status = lope_json_parse(text, strlen(text), 0, &space, error);
    if (status != LOPE_OK)
        return status == LOPE_MEMORY ? status
                                     : lope_prefix_error(error, "%s_space is not JSON: ", role);
    return json_object_set_new(spaces, role, space) ? lope_out_of_memory(error) : LOPE_OK;
}

// Adds "observation" and "action" to `spaces`: the agent's own, or else the spec's.
static lope_status describe(const lope_env_spec *spec, lope_env_agent agent, json_t *spaces,
                            lope_error *error) {
    const char *observation =
                   agent.observation_space ? agent.observation_space : spec->observation_space,
               *action = agent.action_space ? agent.action_space : spec->action_space;
    if (!observation && (spec->observation_size < 1 || spec->observation_size > LARGEST_SPACE))
        return lope_fail(error, LOPE_INVALID, "observation_size is %d. Allowed: 1 to %d",
                         spec->observation_size, LARGEST_SPACE);
    if (!action)
        LOPE_TRY(check_flat_actions(spec, error));
    json_t *flat = lope_flat_spaces_json(
        (word)spec->observation_size, action ? 1 : (word)spec->discrete_actions,
        (word)spec->continuous_actions, spec->action_low, spec->action_high);
    int failed = json_object_update(spaces, flat);
    json_decref(flat);
    if (failed)
        return lope_out_of_memory(error);
    LOPE_TRY(read_space(spaces, "observation", observation, error));
    return read_space(spaces, "action", action, error);
}

static lope_status adopt_spaces(lope_hosted *envs, const lope_env_spec *spec, json_t *description,
                                lope_error *error) {
    if (spec->agent_count != 0)
        return lope_fail(error, LOPE_INVALID,
                         "it lists agents, so it needs reset_agents and step_agents");
    LOPE_TRY(describe(spec, (lope_env_agent){0}, description, error));
    return lope_spaces_parse(description, &envs->base.spaces, error);
}

static lope_status add_agent(const lope_env_spec *spec, int number, json_t *agents,
                             lope_error *error) {
    const char *name = spec->agents[number].name;
    json_t *agent = json_pack("{ss}", "name", name);
    if (!agent)
        return lope_fail(error, LOPE_INVALID, "agent %d has no name in UTF-8", number);
    if (json_array_append_new(agents, agent) != 0)
        return lope_out_of_memory(error);
    if (describe(spec, spec->agents[number], agent, error) != LOPE_OK)
        return lope_prefix_error(error, "agent %s: ", lope_show_text(name).text);
    return LOPE_OK;
}

// Without a host that can call the function, the roster explains.
static lope_status ask_for_policies(const lope_envs_request *request, json_t *agents,
                                    lope_error *error) {
    const lope_host *host = lope_host_of(request->listener);
    if (!lope_mapping_function(request->training) || !host->envs)
        return LOPE_OK;
    json_t *policies = NULL;
    LOPE_TRY(host->envs->map_agents(host->context, request->training, agents, &policies, error));
    int failed = 0;
    for (size_t i = 0; i < json_array_size(agents); i++)
        failed |= json_object_set(json_array_get(agents, i), "policy", json_array_get(policies, i));
    json_decref(policies);
    return failed ? lope_out_of_memory(error) : LOPE_OK;
}

static lope_status adopt_agents(lope_hosted *envs, const lope_env_spec *spec,
                                const lope_envs_request *request, json_t *description,
                                lope_error *error) {
    lope_envs *base = &envs->base;
    int count = spec->agents ? spec->agent_count : 0, most = request->training->config.max_agents;
    if (count < 1 || count > LOPE_MAX_AGENTS)
        return lope_fail(error, LOPE_INVALID, "its spec lists %d agents. Allowed: 1 to %d", count,
                         LOPE_MAX_AGENTS);
    if (most > 0 && most < count)
        return lope_fail(error, LOPE_INVALID, "config.max_agents is %d, and %s has %d agents", most,
                         base->name, count);
    if (json_object_set_new(description, "agents", json_array()) != 0)
        return lope_out_of_memory(error);
    for (int i = 0; i < count; i++)
        LOPE_TRY(add_agent(spec, i, json_object_get(description, "agents"), error));
    LOPE_TRY(ask_for_policies(request, json_object_get(description, "agents"), error));
    LOPE_TRY(lope_roster_create(&envs->roster, request->training, base->name, description,
                                base->copies, error));
    base->seats = &envs->roster.seats;
    base->parts = 1;
    base->part_first[1] = base->copies;
    envs->turns = calloc((size_t)base->copies * (size_t)count, sizeof *envs->turns);
    return envs->turns ? lope_roster_allocate(&envs->roster, error) : lope_out_of_memory(error);
}

lope_status lope_hosted_adopt_spec(lope_hosted *envs, const lope_env_spec *spec,
                                   const lope_envs_request *request, lope_error *error) {
    json_t *description = json_object();
    lope_status status = envs->plugin->step_agents
                             ? adopt_agents(envs, spec, request, description, error)
                             : adopt_spaces(envs, spec, description, error);
    json_decref(description);
    LOPE_TRY(status);
    if (spec->max_episode_steps < 0)
        return lope_fail(error, LOPE_INVALID, "max_episode_steps is %d. Allowed: 0 or more",
                         spec->max_episode_steps);
    envs->base.time_limit = lope_time_limit(request->training, (word)spec->max_episode_steps);
    envs->base.reward_threshold = spec->reward_threshold;
    if (!envs->plugin->save)
        return LOPE_OK;
    if (spec->state_size < 1 || spec->state_size > INT32_MAX)
        return lope_fail(error, LOPE_INVALID, "it has save and load, so state_size must be set");
    envs->state_size = lope_round_up(spec->state_size, 16);
    envs->states = calloc(envs->base.copies, envs->state_size);
    return envs->states ? LOPE_OK : lope_out_of_memory(error);
}
