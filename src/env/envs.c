#include "env/envs.h"

#include "config/policies.h"
#include "env/builtin.h"
#include "env/catalog.h"
#include "env/external.h"
#include "env/plugin.h"
#include "formula/random.h"

static lope_status create(const lope_envs_request *request, lope_envs **envs, lope_error *error) {
    const char *env = request->training->env;
    bool is_external = false;
    LOPE_TRY(lope_env_is_external(request->training, request->listener, &is_external, error));
    if (is_external)
        return lope_external_envs_create(request, envs, error);
    LOPE_TRY(lope_env_check_name(env, NULL, error));
    if (lope_env_is_plugin(env))
        return lope_plugin_envs_create(request, envs, error);
    return lope_builtin_envs_create(lope_builtin_named(env), request, envs, error);
}

lope_status lope_envs_create(const lope_envs_request *request, lope_envs **envs,
                             lope_error *error) {
    LOPE_TRY(create(request, envs, error));
    if ((*envs)->seats ||
        lope_refuse_several_agents(request->training, (*envs)->name, error) == LOPE_OK)
        return LOPE_OK;
    lope_envs_destroy(*envs);
    *envs = NULL;
    return LOPE_INVALID;
}

void lope_envs_destroy(lope_envs *envs) {
    if (!envs)
        return;
    if (!envs->shares)
        lope_spaces_release(&envs->spaces);
    envs->kind->destroy(envs);
}

void lope_envs_register(const lope_envs *envs, lope_state *state, const char *name,
                        lope_dtype dtype, size_t width, lope_address address, void *host) {
    lope_state_add(state,
                   (lope_state_entry){.dtype = dtype,
                                      .shape = {2, {envs->copies, width}},
                                      .scope = LOPE_PER_COPY,
                                      .host = host,
                                      .address = address},
                   LOPE_COPY_PREFIX "%s", name);
}

void lope_envs_attach(lope_envs *envs, lope_device *device, lope_state *state) {
    size_t copies = envs->copies, size = envs->spaces.observation.words;
    lope_env_port *port = &envs->port;
    envs->device = device;
    if (envs->shares)
        return;
    if (envs->seats) {
        envs->kind->attach(envs, state);
        return;
    }
    port->actions = lope_device_reserve(device, copies * envs->spaces.action.words);
    port->resting = lope_device_reserve(device, copies);
    port->observations = lope_device_reserve(device, copies * size);
    port->final_observations = lope_device_reserve(device, copies * size);
    port->rewards = lope_device_reserve(device, copies);
    port->endings = lope_device_reserve(device, copies);
    const lope_row_layout *layout = &envs->spaces.observation;
    bool has_bytes = size > (size_t)layout->numbers + layout->choices; // which may look like a NaN
    lope_envs_register(envs, state, "observations", has_bytes ? LOPE_U32 : LOPE_F32, size,
                       port->observations, NULL);
    envs->kind->attach(envs, state);
}

void lope_start_counters(word counters[LOPE_COPY_COUNTERS], lope_key key, word copy) {
    lope_key stream = random_key(key, copy, 0);
    memcpy(counters + LOPE_COPY_KEY, &stream, sizeof stream);
    counters[LOPE_COPY_EPISODE] = counters[LOPE_COPY_ELAPSED] = 0;
}

lope_host_call lope_envs_host_call(lope_envs *envs, lope_host_function *call) {
    const lope_env_port *port = &envs->port;
    word size = envs->spaces.observation.words;
    return (lope_host_call){
        .call = call,
        .context = envs,
        .arrays = {[LOPE_PORT_ACTIONS] = {port->actions, envs->spaces.action.words, false},
                   [LOPE_PORT_RESTING] = {port->resting, 1, false},
                   [LOPE_PORT_OBSERVATIONS] = {port->observations, size, true},
                   [LOPE_PORT_FINAL_OBSERVATIONS] = {port->final_observations, size, true},
                   [LOPE_PORT_REWARDS] = {port->rewards, 1, true},
                   [LOPE_PORT_ENDINGS] = {port->endings, 1, true}},
        .array_count = LOPE_PORT_ARRAYS,
    };
}
