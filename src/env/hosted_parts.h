// What the two kinds of hosted environment share. Private to them.
#ifndef LOPE_ENV_HOSTED_PARTS_H
#define LOPE_ENV_HOSTED_PARTS_H

#include "env/hosted.h"
#include "env/roster.h"

// Only the thread that steps a copy writes to it.
typedef struct lope_hosted_copy {
    void *env;
    lope_status status; // once it has failed, it is not stepped again
    word steps_since_check;
    char failure[480];
} lope_hosted_copy;

typedef struct lope_hosted {
    lope_envs base;
    const lope_env_plugin *plugin;
    lope_library *library;
    lope_hosted_copy *slots;
    word created;
    word (*counters)[LOPE_COPY_COUNTERS];
    size_t state_size;     // rounded up, so that every copy's is aligned
    unsigned char *states; // [copies][state_size]

    // With several agents
    lope_roster roster;
    lope_env_turn *turns; // by seat
    lope_program step;    // spreads the copies over the device's threads
} lope_hosted;

extern const lope_envs_kind lope_one_agent_kind, lope_several_agents_kind;

// These do all of their kind's job for one agent, and part of it for several.
void lope_hosted_attach(lope_envs *base, lope_state *state);
void lope_hosted_save(lope_envs *base);
void lope_hosted_load(lope_envs *base);
void lope_hosted_destroy(lope_envs *base);

// Counts a new episode of a copy, and gives its seed.
uint64_t lope_hosted_next_seed(lope_hosted *envs, size_t copy);

// Counts a step of a copy, and gives the bits of its episode's ending.
word lope_hosted_count_step(lope_hosted *envs, size_t copy, lope_env_outcome outcome);

// Fails if a plugin's function has complained.
lope_status lope_hosted_heed(const char *function, const char *complaint, lope_error *error);

void lope_hosted_keep_failure(lope_hosted_copy *slot, const lope_error *error);

// hosted_spec.c: checks a spec, and makes the spaces or the roster from it.
lope_status lope_hosted_adopt_spec(lope_hosted *envs, const lope_env_spec *spec,
                                   const lope_envs_request *request, lope_error *error);
bool lope_specs_agree(const lope_env_spec *first, const lope_env_spec *second);

#endif
