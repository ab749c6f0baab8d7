// lope's C API: train, evaluate and save one run. Settings go in, and results come out, as text.
//
// No function prints, exits, or changes the locale or a signal handler. A trainer is used by one
// thread at a time; separate trainers share nothing. `error` may be NULL.
#ifndef LOPE_LOPE_H
#define LOPE_LOPE_H

#include "error.h"

#include <stdbool.h>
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

#ifdef __cplusplus
}
#endif

#endif
