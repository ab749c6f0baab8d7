// The host's part in a learner's results: it runs the code that config.callbacks names.
#ifndef LOPE_ALGO_RESULT_HOOK_H
#define LOPE_ALGO_RESULT_HOOK_H

#include "algo/learner.h"

typedef enum lope_learner_event {
    LOPE_LEARNER_MADE,
    LOPE_LEARNER_RESTORED,
    LOPE_EVALUATION_STARTS, // the one within an iteration
    LOPE_RESULT_MADE
} lope_learner_event;

typedef struct lope_result_hook {
    // Called only if there are callbacks. The learner is whole meanwhile: the host may read, save
    // and evaluate it, and set its weights. `result` is NULL but for LOPE_RESULT_MADE, when the
    // host may add to it.
    lope_status (*tell)(void *context, lope_learner_event event, lope_learner *learner,
                        const lope_training *training, json_t *result, lope_error *error);
} lope_result_hook;

#endif
