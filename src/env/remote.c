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

lope_status lope_remote_envs_create(const lope_envs_request *request, lope_envs **outline,
                                    lope_error *error) {
    const lope_host *host = lope_host_of(request->listener);
    if (!host->remotes || request->training->config.num_env_runners == 0)
        return LOPE_OK;
    remote_envs *self = calloc(1, sizeof *self);
    if (!self)
        return lope_out_of_memory(error);
    lope_remote *remote = &self->remote;
    *remote = (lope_remote){host->remotes, host->context, NULL};
    lope_status status =
        remote->source->open(host->context, request->training, &remote->handle, error);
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
