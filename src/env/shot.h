// What a camera (env/camera.h) shows of an episode.
#ifndef LOPE_ENV_SHOT_H
#define LOPE_ENV_SHOT_H

#include "base/error.h"

#include <stdint.h>

typedef struct lope_picture {
    int width, height;
    unsigned char *pixels; // [height][width][red, green, blue], from the top
} lope_picture;

// The state at the start of the episode, or after a step. It is valid during the call.
typedef struct lope_shot {
    bool is_last;
    // From an environment of the host's. `pixels` is NULL for a built-in one.
    lope_picture picture;
    double step_seconds;
    // From a built-in one: each agent's latest observation, and whether it has ended.
    uint32_t agents, words;
    float *observations; // [agents][words]
    bool *has_ended;
} lope_shot;

typedef struct lope_viewer {
    void *context;
    // Sets `has_enough` to end the episode there.
    lope_status (*see)(void *context, const lope_shot *shot, bool *has_enough, lope_error *error);
} lope_viewer;

#endif
