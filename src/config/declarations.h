// What the tables of options are written with, and what each file of them gives to options.c.
#ifndef LOPE_CONFIG_DECLARATIONS_H
#define LOPE_CONFIG_DECLARATIONS_H

#include "config/experiment.h"
#include "config/options.h"

#include <float.h>
#include <limits.h>

// Sets of algorithms: a bit for each, in the order of algorithms.c.
enum {
    EVERY = 0, // programs too
    PPO = 1 << 0,
    A2C = 1 << 1,
    A3C = 1 << 2,
    IMPALA = 1 << 3,
    APPO = 1 << 4,
    DQN = 1 << 5,
    SAC = 1 << 6,
    TD3 = 1 << 7,
    DDPG = 1 << 8,
    VTRACE = IMPALA | APPO,
    ASYNCHRONOUS = A3C | VTRACE,
    STOCHASTIC = PPO | A2C | ASYNCHRONOUS,
    DETERMINISTIC = TD3 | DDPG,
    CRITICS = SAC | DETERMINISTIC,
    REPLAY = DQN | CRITICS
};

static inline bool lope_is_among(int algorithm, unsigned set) {
    return set == EVERY || algorithm == LOPE_ANY_ALGORITHM ||
           (algorithm >= 0 && (set >> algorithm & 1));
}

typedef struct lope_option_group {
    const char *name;
    const lope_option *options;
    size_t count;
    lope_option_scope scope;
} lope_option_group;

// experiment_options.c
extern const lope_option_group lope_algorithm_subject, lope_program_subject,
    lope_experiment_options, lope_checkpoint_options, lope_tuning_options, lope_scheduler_options;

// training_options.c
extern const lope_option_group lope_sampling_options, lope_model_options, lope_agent_options,
    lope_hardware_options, lope_reporting_options, lope_ignored_options;

// learning_options.c
extern const lope_option_group lope_learning_options, lope_gradient_options, lope_value_options,
    lope_replay_options, lope_exploration_options;

// algorithms.c: the default that an algorithm has in place of the option's own, or NULL.
const char *lope_own_default(int algorithm, const char *path);

#define ALL(array) array, LOPE_COUNT(array)
#define FIELD(member)                                                                              \
    .offset = offsetof(lope_experiment, member), .size = sizeof(((lope_experiment *)0)->member)
#define JSON(member) .offset = offsetof(lope_experiment, member), .size = sizeof(const json_t *)
#define CONFIG(member) FIELD(training.config.member)
#define SCHEDULER(member) FIELD(tuning.scheduler.member)
#define FROM(low, high) .least = (low), .most = (high)
#define NOT_NEGATIVE FROM(0, FLT_MAX)
#define POSITIVE NOT_NEGATIVE, .above_least = true
#define CHOICES(...)                                                                               \
    .choices = (const char *const[]) {                                                             \
        __VA_ARGS__, NULL                                                                          \
    }

#endif
