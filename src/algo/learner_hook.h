// The host's part in a run with several learners.
#ifndef LOPE_ALGO_LEARNER_HOOK_H
#define LOPE_ALGO_LEARNER_HOOK_H

#include "store/buffer.h"

#include <jansson.h>

typedef struct lope_learner_hook {
    // Adds the objects that `document` names to a parcel, for the learners that lope starts.
    lope_status (*pack)(void *context, const json_t *document, lope_buffer *parcel,
                        lope_error *error);
    // In each learner but the first. The parcel is empty under a launcher, whose every process has
    // made the objects itself.
    lope_status (*unpack)(void *context, const lope_buffer *parcel, lope_error *error);
    // What callbacks have logged in another learner's environments, on its way to the first.
    lope_status (*take_logged)(void *context, lope_buffer *logged, lope_error *error);
    lope_status (*give_logged)(void *context, const lope_buffer *logged, lope_error *error);
} lope_learner_hook;

#endif
