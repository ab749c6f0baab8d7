// What the tests of the public API share.
#ifndef LOPE_TESTS_API_SUPPORT_H
#define LOPE_TESTS_API_SUPPORT_H

#include "lope/lope.h"

#include <jansson.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#define SMALL_EXPERIMENT                                                                           \
    "run: PPO\n"                                                                                   \
    "env: CartPole-v1\n"                                                                           \
    "seed: 5\n"                                                                                    \
    "stop: {training_iteration: 3}\n"                                                              \
    "config:\n"                                                                                    \
    "  threads: 1\n"                                                                               \
    "  lr: 0.001\n"                                                                                \
    "  train_batch_size: 128\n"                                                                    \
    "  minibatch_size: 64\n"                                                                       \
    "  num_envs_per_env_runner: 4\n"                                                               \
    "  min_sample_timesteps_per_iteration: 128\n"                                                  \
    "  model: {fcnet_hiddens: [8]}\n"

// Trains, and gives a new reference to the last result without its timings. NULL on any failure.
json_t *train_for(lope_trainer *trainer, int iterations);

#endif
