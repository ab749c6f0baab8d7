// lope's C API. A trainer trains, evaluates and saves one run, and a predictor acts from a
// checkpoint.
//
// No function prints, exits, or changes the locale or a signal handler. A trainer is used by one
// thread at a time, and a predictor by any number at once. `error` may be NULL.
#ifndef LOPE_LOPE_H
#define LOPE_LOPE_H

#include "error.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#if defined(__GNUC__)
#define LOPE_API __attribute__((visibility("default")))
#else
#define LOPE_API
#endif

#ifdef __cplusplus
extern "C" {
#endif

typedef struct lope_trainer lope_trainer;
typedef struct lope_predictor lope_predictor;

// The library's version, such as "0.1.0".
LOPE_API const char *lope_version(void);

// `experiment` is the text of an experiment file, in YAML or JSON. On failure `*trainer` is NULL.
LOPE_API lope_status lope_trainer_create(const char *experiment, lope_trainer **trainer,
                                         lope_error *error);

// Carries on from a checkpoint. `path` is its folder or file, a trial's folder or an experiment's.
// `overrides` is NULL, or a JSON object with any of "config" (merged into the stored one), "stop"
// and "env". A plugin that only the checkpoint names is loaded only if `trust` is true.
LOPE_API lope_status lope_trainer_open(const char *path, const char *overrides, bool trust,
                                       lope_trainer **trainer, lope_error *error);

// Accepts NULL.
LOPE_API void lope_trainer_destroy(lope_trainer *trainer);

// Text from the functions below belongs to the trainer, and lasts until it next gives any.

// Trains for one iteration. `result` gets its row as JSON, and `done` whether the row meets a stop
// rule; either may be NULL. After a failure the trainer cannot train, evaluate or save again.
LOPE_API lope_status lope_trainer_train(lope_trainer *trainer, const char **result, bool *done,
                                        lope_error *error);

// Plays whole episodes, and leaves the training state as it was. `result` gets a JSON object.
LOPE_API lope_status lope_trainer_evaluate(lope_trainer *trainer, int episodes, uint64_t seed,
                                           bool explore, const char **result, lope_error *error);

// Writes all state to FOLDER/state.safetensors, durably and in one step.
LOPE_API lope_status lope_trainer_save(lope_trainer *trainer, const char *folder,
                                       lope_error *error);

// The notes and warnings since the last call, a line each, or "". The very first line names the
// device, instruction set and threads.
LOPE_API const char *lope_trainer_messages(lope_trainer *trainer);

// Loads one policy for the CPU. It needs no environment, and runs no code that the checkpoint
// names. `path` is as for lope_trainer_open. `policy` may be NULL unless the run has several. On
// failure `*predictor` is NULL.
LOPE_API lope_status lope_predictor_open(const char *path, const char *policy,
                                         lope_predictor **predictor, lope_error *error);

// Accepts NULL. No thread may still be using it.
LOPE_API void lope_predictor_destroy(lope_predictor *predictor);

// The bytes of one row of each array. `state` is 0 unless the policy remembers.
typedef struct lope_row_sizes {
    size_t observation, state, action;
} lope_row_sizes;

LOPE_API lope_row_sizes lope_predictor_sizes(const lope_predictor *predictor);

// The observation's and the action's space, and the place of each of their parts in a row, as JSON
// that lasts as long as the predictor.
LOPE_API const char *lope_predictor_spaces(const lope_predictor *predictor);

// Gives the environment's action for each raw observation. Each array comes with its size in bytes,
// and all have the same number of rows.
//
// A row holds all the numbers of its space as floats, then all the choices as floats, and then each
// observed Box of uint8 as bytes, padded to a multiple of 4. Within a kind, the order is the
// space's. An action mask is a part of the observation.
//
// `states` is NULL and 0 unless the policy remembers. A row of it is zeros when an episode starts,
// and each call replaces it.
//
// With a NULL `seed` the actions are the likeliest. Otherwise they are sampled, by draws that
// depend only on `*seed` and the row's number, and `*seed` moves on for the next call.
LOPE_API lope_status lope_predictor_act(lope_predictor *predictor, const void *observations,
                                        size_t observations_size, void *states, size_t states_size,
                                        float *actions, size_t actions_size, uint64_t *seed,
                                        lope_error *error);

#ifdef __cplusplus
}
#endif

#endif
