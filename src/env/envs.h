// A batch of copies of one environment, stepped inside a program through arrays on the device.
#ifndef LOPE_ENV_ENVS_H
#define LOPE_ENV_ENVS_H

#include "base/listener.h"
#include "compute/program.h"
#include "compute/state.h"
#include "config/training.h"
#include "env/seats.h"

enum {
    LOPE_MAX_PARTS = 4
};

typedef struct lope_envs lope_envs;

// What a kind of environment supplies. Its own type begins with a lope_envs.
typedef struct lope_envs_kind {
    void (*destroy)(lope_envs *envs);
    void (*attach)(lope_envs *envs, lope_state *state); // reserves and registers what is its own
    // Starts an episode in every copy, with random streams that follow from the key.
    lope_status (*reset)(lope_envs *envs, lope_key key, lope_error *error);
    // Adds one step to a pass that has a row a copy. NULL if it is stepped between programs:
    void (*record_step)(lope_envs *envs, lope_program *program);
    // `send` reads one part's actions and `resting` from the port, and need not wait for the step.
    // `receive` waits, and writes the part's rows of the port's other arrays. Every part is sent
    // before the first is received. After a failure it can only be destroyed.
    lope_status (*send)(lope_envs *envs, word part, lope_error *error);
    lope_status (*receive)(lope_envs *envs, word part, lope_error *error);

    // The rest are NULL unless the host steps it.
    lope_status (*check)(lope_envs *envs, lope_error *error); // reports a failure while stepping
    void (*save)(lope_envs *envs); // brings the registered state up to date
    void (*load)(lope_envs *envs); // takes up the registered state
    // For a runner's share, as in lope_env_source.
    lope_status (*settle)(lope_envs *envs, lope_error *error);
    void (*dismiss)(lope_envs *envs);
} lope_envs_kind;

struct lope_envs {
    const lope_envs_kind *kind;
    char name[64];
    lope_spaces spaces; // released by lope_envs_destroy
    // NULL for one agent a copy. Otherwise `spaces` and the port are unused, and `reset`, `send`
    // and `receive` work on these.
    lope_seats *seats;
    word copies;
    word parts;                          // for `send`: runs of copies that step at the same time,
    word part_first[LOPE_MAX_PARTS + 1]; // each from here to where the next begins
    word time_limit;                     // steps; 0: none
    bool truncates_itself;               // it may truncate before the time limit
    bool idles; // a copy may spend a step on its reset alone, which ends TERMINATED | ABANDONED
    const char *why_not_restorable; // NULL if its episodes can be saved in the middle
    bool clips_rewards;             // by custom, unless config.clip_rewards says otherwise
    word
        stacked_frames; // if above 1: along its first axis, an observation is so many of the latest
    bool on_host;
    double reward_threshold; // NAN: none
    lope_device *device;     // from lope_envs_attach, with the port
    lope_env_port port;
    const lope_listener *gate; // or NULL. It is asked before the host takes a step, and may wait.
    lope_envs **shares;        // NULL unless this is only their outline (env/shares.h)
    word share_count;          // on this machine
    const struct lope_remote *remote; // NULL unless the shares are elsewhere (env/remote.h)
};

typedef struct lope_envs_request {
    const lope_training *training; // outlives the environments
    word copies;                   // for evaluation, the most that are wanted
    bool evaluates;
    const lope_listener *listener; // may be NULL, and is copied
    word runner;                   // from 1: they are this runner's share
} lope_envs_request;

lope_status lope_envs_create(const lope_envs_request *request, lope_envs **envs, lope_error *error);
void lope_envs_destroy(lope_envs *envs);

// Gives it a device, and registers its state as envs/...
void lope_envs_attach(lope_envs *envs, lope_device *device, lope_state *state);

// For kinds, before the host takes a step: LOPE_INTERRUPTED if there must be no more.
static inline lope_status lope_envs_pass_gate(const lope_envs *envs, lope_error *error) {
    return envs->gate && lope_is_interrupted(envs->gate)
               ? lope_fail(error, LOPE_INTERRUPTED, "interrupted")
               : LOPE_OK;
}

// For kinds: config.horizon, or else the environment's `own` limit.
static inline word lope_time_limit(const lope_training *training, word own) {
    return training->config.horizon > 0 ? (word)training->config.horizon : own;
}

// For kinds: registers a [copies][width] array at `address`, or at `host` if that is not NULL.
void lope_envs_register(const lope_envs *envs, lope_state *state, const char *name,
                        lope_dtype dtype, size_t width, lope_address address, void *host);

// The arrays of the port, in the order in which a host call is given them.
enum {
    LOPE_PORT_ACTIONS,
    LOPE_PORT_RESTING,
    LOPE_PORT_OBSERVATIONS,
    LOPE_PORT_FINAL_OBSERVATIONS,
    LOPE_PORT_REWARDS,
    LOPE_PORT_ENDINGS,
    LOPE_PORT_ARRAYS
};

// For kinds: a host call over the port, whose context is `envs`.
lope_host_call lope_envs_host_call(lope_envs *envs, lope_host_function *call);

// For kinds: gives a copy its own random stream, and no episodes so far.
void lope_start_counters(word counters[LOPE_COPY_COUNTERS], lope_key key, word copy);

#endif
