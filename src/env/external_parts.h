// What the two kinds of external environment share: one agent a copy, and several.
#ifndef LOPE_ENV_EXTERNAL_PARTS_H
#define LOPE_ENV_EXTERNAL_PARTS_H

#include "env/external.h"
#include "env/roster.h"

typedef struct lope_external_envs {
    lope_envs base;
    const lope_env_source *source;
    void *context;
    lope_env_batch batch;

    // With one agent
    lope_host_call port; // for the address and the width of each array
    bool rests;          // whether `resting` is ever set

    // With several
    lope_roster roster;
    bool *is_lost; // by copy: it was made again while it rested, and the sampler has yet to hear
} lope_external_envs;

// Has the source start an episode in every copy.
lope_status lope_external_start(lope_external_envs *envs, lope_key key, lope_error *error);

// For both kinds' tables.
lope_status lope_external_settle(lope_envs *base, lope_error *error);
void lope_external_dismiss(lope_envs *base);
void lope_external_destroy(lope_envs *base);

// Makes it the kind with several agents, from the "roster" of its batch's description.
lope_status lope_external_take_seats(lope_external_envs *envs, const lope_training *training,
                                     lope_error *error);

#endif
