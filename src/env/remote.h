// Runners on other machines, which the host starts and talks to. Each is an outpost
// (algo/outpost.h), and all that passes between the two sides is JSON and plain words.
#ifndef LOPE_ENV_REMOTE_H
#define LOPE_ENV_REMOTE_H

#include "env/envs.h"

// The longest that lope waits for the host without asking the listener.
#define LOPE_REMOTE_WAIT_SECONDS 0.25

typedef enum lope_arrival_kind {
    LOPE_NO_NEWS,
    LOPE_ANSWERED, // its oldest order
    LOPE_REPLACED  // it will answer none of its orders so far, and its successor takes new ones
} lope_arrival_kind;

typedef struct lope_arrival {
    lope_arrival_kind news;
    word runner;       // from 0
    word waiting;      // answers that had come before they were wanted, this one included
    const void *bytes; // of an answer: unchecked, and valid until the next `receive`
    size_t size;
} lope_arrival;

typedef struct lope_remote_source {
    // Starts the runners, and does not wait for them. It leaves `*handle` NULL if they are to stay
    // on this machine. Otherwise `close` follows, and the request's listener lasts until then.
    lope_status (*open)(void *context, const lope_envs_request *request, void **handle,
                        lope_error *error);
    // Gives a new reference to the first runner's description (env/external.h) once all have made
    // environments that are alike, or NULL if that takes more than `seconds`.
    lope_status (*describe)(void *context, void *handle, double seconds, json_t **description,
                            lope_error *error);
    // For each runner, and for each successor, before its first order.
    lope_status (*brief)(void *context, void *handle, const json_t *graphs, lope_error *error);
    // Copies the weights of one kind that go with all orders from now on.
    lope_status (*publish)(void *context, void *handle, int kind, const void *bytes, size_t size,
                           lope_error *error);
    lope_status (*order)(void *context, void *handle, word runner, const void *bytes, size_t size,
                         lope_error *error);
    // Waits no more than `seconds`. A runner's own failure is this function's.
    lope_status (*receive)(void *context, void *handle, double seconds, lope_arrival *arrival,
                           lope_error *error);
    void (*close)(void *context, void *handle);
} lope_remote_source;

typedef struct lope_remote {
    const lope_remote_source *source;
    void *context, *handle;
} lope_remote;

// Why a Python environment's runners stay with the learner even on a cluster, or NULL.
const char *lope_why_runners_stay(const lope_config *config);

// The cores that a learner's runners would together ask a cluster for. Sets `*leave` if they would
// go there at all.
lope_status lope_remote_cores(const lope_training *training, const lope_listener *listener,
                              bool *leave, double *cores, lope_error *error);

// Gives the learner an outline of the runners' environments that cannot be stepped, and that owns
// the runners. It leaves `*outline` NULL if they are to stay on this machine.
lope_status lope_remote_envs_create(const lope_envs_request *request, lope_envs **outline,
                                    lope_error *error);

#endif
