#include "env/remote.h"

#include "env/external.h"
#include "env/shares.h"

#include <stdlib.h>

typedef struct remote_envs {
    lope_envs base;
    lope_remote remote;
    lope_envs *described; // holds the spaces and the seats
} remote_envs;

static void destroy(lope_envs *base) {
    remote_envs *self = (remote_envs *)base;
    if (self->remote.handle)
        self->remote.source->close(self->remote.context, self->remote.handle);
    lope_envs_destroy(self->described);
    free(self);
}

static const lope_envs_kind remote_kind = {.destroy = destroy};

const char *lope_why_runners_stay(const lope_config *config) {
    if (config->form != LOPE_STOCHASTIC)
        return "with a replay buffer it learns after every few steps, and would wait for the "
               "network";
    return config->num_learners > 1 ? "each of several learners has its own" : NULL;
}

static const json_t *cores_asked(const lope_training *training) {
    const json_t *given = json_object_get(training->options, "num_cpus_per_env_runner");
    return json_is_number(given) ? given : NULL;
}

static lope_status has_hosts_runners(const lope_training *training, const lope_listener *listener,
                                     bool *has, lope_error *error) {
    *has = false;
    return lope_host_of(listener)->remotes && training->config.num_env_runners > 0
               ? lope_env_is_external(training, listener, has, error)
               : LOPE_OK;
}

lope_status lope_remote_cores(const lope_training *training, const lope_listener *listener,
                              bool *leave, double *cores, lope_error *error) {
    LOPE_TRY(has_hosts_runners(training, listener, leave, error));
    *leave = *leave && !lope_why_runners_stay(&training->config);
    double each = cores_asked(training) ? json_number_value(cores_asked(training)) : 1;
    *cores = *leave ? each * training->config.num_env_runners : 0;
    return LOPE_OK;
}

static lope_status await_description(remote_envs *self, lope_envs_request request,
                                     lope_error *error) {
    const lope_remote *remote = &self->remote;
    json_t *description = NULL;
    while (!description) {
        if (lope_is_interrupted(request.listener))
            return lope_fail(error, LOPE_INTERRUPTED, "interrupted");
        LOPE_TRY(remote->source->describe(remote->context, remote->handle, LOPE_REMOTE_WAIT_SECONDS,
                                          &description, error));
    }
    request.copies = 1;
    return lope_described_envs_create(&request, description, &self->described, error);
}

static lope_status create(const lope_envs_request *request, lope_envs **outline,
                          lope_error *error) {
    const lope_host *host = lope_host_of(request->listener);
    remote_envs *self = calloc(1, sizeof *self);
    if (!self)
        return lope_out_of_memory(error);
    lope_remote *remote = &self->remote;
    *remote = (lope_remote){host->remotes, host->context, NULL};
    lope_status status = remote->source->open(host->context, request, &remote->handle, error);
    if (status == LOPE_OK && remote->handle)
        status = await_description(self, *request, error);
    if (status != LOPE_OK || !remote->handle) {
        destroy(&self->base);
        return status;
    }
    self->base = lope_outline_of(&self->described, request->copies, &remote_kind);
    self->base.why_not_restorable = self->described->why_not_restorable;
    self->base.remote = remote;
    *outline = &self->base;
    return LOPE_OK;
}

lope_status lope_remote_envs_create(const lope_envs_request *request, lope_envs **outline,
                                    lope_error *error) {
    const lope_training *training = request->training;
    bool could_leave = false;
    LOPE_TRY(has_hosts_runners(training, request->listener, &could_leave, error));
    if (could_leave)
        LOPE_TRY(create(request, outline, error));
    if (!*outline && cores_asked(training))
        lope_say(request->listener, LOPE_WARNING,
                 "no effect comes of config.num_cpus_per_env_runner, since no runner goes to Ray");
    return LOPE_OK;
}
