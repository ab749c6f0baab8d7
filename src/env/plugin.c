#include "env/plugin.h"

#include "config/show.h"
#include "env/hosted.h"

#include <stdlib.h>

static lope_status find_plugin(lope_library *library, const lope_env_plugin **found,
                               lope_error *error) {
    typedef const lope_env_plugin *entry_function(void);
    entry_function *entry = (entry_function *)lope_library_function(library, "lope_env_entry");
    const lope_env_plugin *plugin = *found = entry ? entry() : NULL;
    if (!plugin)
        return lope_fail(error, LOPE_INVALID,
                         "it has no lope_env_entry that returns a plugin (see lope/env.h)");
    if (plugin->abi_version < 1 || plugin->abi_version > LOPE_ENV_ABI_VERSION)
        return lope_fail(error, LOPE_INVALID,
                         "its abi_version is %u, and this lope knows version %d: rebuild it "
                         "against this lope's lope/env.h, or upgrade lope",
                         plugin->abi_version, LOPE_ENV_ABI_VERSION);
    bool has_one = plugin->reset && plugin->step && !plugin->reset_agents && !plugin->step_agents;
    bool has_many = plugin->reset_agents && plugin->step_agents && !plugin->reset && !plugin->step;
    if (!plugin->name || !plugin->create || !plugin->destroy || !(has_one || has_many))
        return lope_fail(error, LOPE_INVALID,
                         "it must set name, create, destroy, reset and step, or for several agents "
                         "reset_agents and step_agents in place of the last two");
    if (!plugin->save != !plugin->load)
        return lope_fail(error, LOPE_INVALID, "it must set both save and load, or neither");
    return LOPE_OK;
}

static lope_status load(const lope_envs_request *request, const char *config, lope_envs **envs,
                        lope_error *error) {
    const lope_training *training = request->training;
    const char *path = training->plugin_copy ? training->plugin_copy : training->env;
    char local[4096]; // a bare name would be looked for among the system's libraries
    if (!lope_format(local, sizeof local, "%s%s", strpbrk(path, "/\\") ? "" : "./", path))
        return lope_fail(error, LOPE_INVALID, "its path is too long");
    lope_library *library = NULL;
    LOPE_TRY(lope_library_open(local, &library, error));
    const lope_env_plugin *plugin = NULL;
    lope_status status = find_plugin(library, &plugin, error);
    if (status == LOPE_OK)
        return lope_hosted_envs_create(plugin, library, config, request, envs, error);
    lope_library_close(library);
    return status;
}

lope_status lope_plugin_envs_create(const lope_envs_request *request, lope_envs **envs,
                                    lope_error *error) {
    const json_t *config = request->training->env_config;
    char *text = config ? lope_json_text(config, JSON_COMPACT) : lope_copy_text("{}");
    if (!text)
        return lope_out_of_memory(error);
    lope_status status = load(request, text, envs, error);
    free(text);
    if (status != LOPE_OK)
        lope_prefix_error(error, "cannot use the plugin %.400s: ", request->training->env);
    return status;
}
