#include "env/hosted_parts.h"

#include "formula/random.h"

#include <stdlib.h>

uint64_t lope_hosted_next_seed(lope_hosted *envs, size_t copy) {
    word *counters = envs->counters[copy];
    lope_key seed =
        random_key(load_key(counters + LOPE_COPY_KEY), counters[LOPE_COPY_EPISODE]++, 0);
    counters[LOPE_COPY_ELAPSED] = 0;
    return (uint64_t)seed.high << 32 | seed.low;
}

word lope_hosted_count_step(lope_hosted *envs, size_t copy, lope_env_outcome outcome) {
    word elapsed = ++envs->counters[copy][LOPE_COPY_ELAPSED], limit = envs->base.time_limit;
    bool truncated = outcome.truncated || (limit > 0 && elapsed >= limit);
    return (outcome.terminated ? LOPE_TERMINATED : 0) | (truncated ? LOPE_TRUNCATED : 0);
}

lope_status lope_hosted_heed(const char *function, const char *complaint, lope_error *error) {
    return complaint ? lope_fail(error, LOPE_ENVIRONMENT, "%s failed: %.240s", function, complaint)
                     : LOPE_OK;
}

void lope_hosted_keep_failure(lope_hosted_copy *slot, const lope_error *error) {
    slot->status = error->status;
    lope_format(slot->failure, sizeof slot->failure, "%s", error->message);
}

void lope_hosted_attach(lope_envs *base, lope_state *state) {
    lope_hosted *envs = (lope_hosted *)base;
    lope_envs_register(base, state, "counters", LOPE_U32, LOPE_COPY_COUNTERS, 0, envs->counters);
    if (envs->states)
        lope_envs_register(base, state, "plugin_state", LOPE_U8, envs->state_size, 0, envs->states);
}

void lope_hosted_save(lope_envs *base) {
    lope_hosted *envs = (lope_hosted *)base;
    for (size_t copy = 0; envs->states && copy < base->copies; copy++)
        envs->plugin->save(envs->slots[copy].env, envs->states + copy * envs->state_size);
}

void lope_hosted_load(lope_envs *base) {
    lope_hosted *envs = (lope_hosted *)base;
    for (size_t copy = 0; envs->states && copy < base->copies; copy++)
        envs->plugin->load(envs->slots[copy].env, envs->states + copy * envs->state_size);
}

void lope_hosted_destroy(lope_envs *base) {
    lope_hosted *envs = (lope_hosted *)base;
    for (word copy = 0; copy < envs->created; copy++)
        envs->plugin->destroy(envs->slots[copy].env);
    lope_library_close(envs->library);
    free(envs->slots);
    free(envs->counters);
    free(envs->states);
    free(envs);
}

static lope_status create_copies(lope_hosted *envs, const char *config,
                                 const lope_envs_request *request, lope_error *error) {
    envs->slots = calloc(envs->base.copies, sizeof *envs->slots);
    envs->counters = calloc(envs->base.copies, sizeof *envs->counters);
    if (!envs->slots || !envs->counters)
        return lope_out_of_memory(error);
    lope_env_spec first = {0};
    while (envs->created < envs->base.copies) {
        lope_env_spec spec = {.reward_threshold = NAN};
        const char *complaint =
            envs->plugin->create(config, &envs->slots[envs->created].env, &spec);
        if (complaint)
            return lope_fail(error, LOPE_INVALID, "create failed: %.500s", complaint);
        if (envs->created++ == 0)
            first = spec;
        if (!lope_specs_agree(&first, &spec))
            return lope_fail(error, LOPE_INVALID, "copy %u has other sizes than copy 0",
                             envs->created - 1);
    }
    return lope_hosted_adopt_spec(envs, &first, request, error);
}

lope_status lope_hosted_envs_create(const lope_env_plugin *plugin, lope_library *library,
                                    const char *config, const lope_envs_request *request,
                                    lope_envs **created, lope_error *error) {
    lope_hosted *envs = calloc(1, sizeof *envs);
    if (!envs) {
        lope_library_close(library);
        return lope_out_of_memory(error);
    }
    envs->base =
        (lope_envs){.kind = plugin->step_agents ? &lope_several_agents_kind : &lope_one_agent_kind,
                    .copies = request->copies,
                    .truncates_itself = true,
                    .why_not_restorable = plugin->save ? NULL : "the plugin has no save and load",
                    .on_host = true};
    lope_format(envs->base.name, sizeof envs->base.name, "%s", plugin->name);
    for (char *letter = envs->base.name; *letter; letter++) // it goes into JSON and terminals
        if (*letter < ' ' || *letter > '~')
            *letter = '?';
    envs->plugin = plugin;
    envs->library = library;
    lope_status status = create_copies(envs, config, request, error);
    if (status == LOPE_OK)
        *created = &envs->base;
    else
        lope_envs_destroy(&envs->base);
    return status;
}
