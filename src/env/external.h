// Environments that the program around the library supplies, such as Python's. They are stepped
// through arrays in the host's memory, and every value is checked before it reaches the device.
#ifndef LOPE_ENV_EXTERNAL_H
#define LOPE_ENV_EXTERNAL_H

#include "env/envs.h"
#include "env/shot.h"

// A batch's arrays, a row a copy: the port's, and then these. With several agents, a row holds a
// copy's seats as in env/seats.h, but the port's endings are the episodes'.
enum {
    LOPE_BATCH_ELAPSED = LOPE_PORT_ARRAYS, // words that lope keeps: the episode's steps so far
    LOPE_BATCH_SEAT_ENDINGS,               // from here on, empty with one agent
    LOPE_BATCH_OCCUPANTS,
    LOPE_BATCH_DUE,
    LOPE_BATCH_NAMES, // as in lope_roster
    LOPE_BATCH_ARRAYS
};

typedef struct lope_env_batch {
    void *handle;
    // Owned by the caller of `open`: {"spaces": as lope_spaces_parse takes them, "parts": the first
    // copy of each, "time_limit", "reward_threshold", "idles", "clips_rewards", "stacked_frames"}.
    // The last five may be left out. With several agents, "roster" (env/roster.h) takes the place
    // of "spaces".
    json_t *description;
    void *arrays[LOPE_BATCH_ARRAYS]; // zeroed, and valid until `close`
} lope_env_batch;

typedef struct lope_env_source {
    // True if it has its own environment for `training`, whose `env` is a built-in id.
    lope_status (*claims)(void *context, const lope_training *training, bool *claimed,
                          lope_error *error);
    // LOPE_INVALID unless `env` names one of its environments. It makes none.
    lope_status (*check)(void *context, const char *env, lope_error *error);
    // For an environment of lope's: calls the training's lope_mapping_function for a list of AGENT,
    // as in env/roster.h, and gives a new reference to a list of the policies' names.
    lope_status (*map_agents)(void *context, const lope_training *training, const json_t *agents,
                              json_t **policies, lope_error *error);
    // `close` follows whenever this has set the handle, even if it failed.
    lope_status (*open)(void *context, const lope_envs_request *request, lope_env_batch *batch,
                        lope_error *error);
    // The same for one copy that is to be filmed. `picture` then lends what it showed after its
    // reset or its latest step, until the next call. If it cannot render, that is LOPE_INVALID.
    lope_status (*open_filmed)(void *context, const lope_envs_request *request,
                               lope_env_batch *batch, lope_error *error);
    lope_status (*picture)(void *context, void *handle, lope_picture *picture, double *step_seconds,
                           lope_error *error);
    // Starts an episode in every copy, and writes the observations. Copy N's seed is `seed` + N.
    lope_status (*reset)(void *context, void *handle, word seed, lope_error *error);
    // As in lope_envs_kind, over the batch's arrays. A copy that was lost and made again has the
    // ending TRUNCATED | ABANDONED, and needs no final observation.
    lope_status (*send)(void *context, void *handle, word part, lope_error *error);
    lope_status (*receive)(void *context, void *handle, word part, lope_error *error);
    // For a runner's share, of which all but `open`, `dismiss` and `close` may be called on its
    // thread. `settle` follows each rollout. `dismiss` may come during another call, and asks it to
    // fail rather than wait; only `close` follows.
    lope_status (*settle)(void *context, void *handle, lope_error *error);
    void (*dismiss)(void *context, void *handle);
    void (*close)(void *context, void *handle);
} lope_env_source;

// Whether `training`'s environment is one for the host to supply.
lope_status lope_env_is_external(const lope_training *training, const lope_listener *listener,
                                 bool *is_external, lope_error *error);

lope_status lope_external_envs_create(const lope_envs_request *request, lope_envs **created,
                                      lope_error *error);

// The spaces and seats of a batch that is elsewhere. It cannot be stepped. Takes over
// `description`.
lope_status lope_described_envs_create(const lope_envs_request *request, json_t *description,
                                       lope_envs **created, lope_error *error);

#endif
