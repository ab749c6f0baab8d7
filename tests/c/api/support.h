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

// A recurrent policy whose widths fill no vector. Its observation is 2 floats, and its action 1.
#define REMEMBERING_EXPERIMENT                                                                     \
    "{run: PPO, env: StatelessCartPole-v1, config: {observation_filter: MeanStdFilter, model: "    \
    "{fcnet_hiddens: [70], use_lstm: true, lstm_cell_size: 37}}}"

extern char folder[]; // between the next two, which are a group's fixtures
int make_folder(void **state);
int remove_folder(void **state);

extern lope_error error;
void assert_failed(lope_status status, lope_status expected, const char *words);

// Saves the experiment's untrained policies in `folder`.
void save_untrained(const char *experiment);

// Of the checkpoint in `folder`.
lope_predictor *open_predictor(const char *policy);

// Numbers from -1 to 1 that follow from `seed`.
void draw_floats(float *values, size_t count, uint32_t seed);

// Trains, and gives a new reference to the last result without its timings. NULL on any failure.
json_t *train_for(lope_trainer *trainer, int iterations);

#endif
