// Your own environment, as a shared library that needs only this header.
// Export lope_env_entry, and give the library's path as `env`.
#ifndef LOPE_ENV_H
#define LOPE_ENV_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

// A plugin built against one version works with every later lope.
#define LOPE_ENV_ABI_VERSION 1

// A space is JSON text, such as {"type": "Discrete", "n": 3}. docs/plugins.md gives each kind, and
// how its values lie in a row of floats.
typedef struct lope_env_agent {
    const char *name;
    const char *observation_space, *action_space; // NULL: as the spec says
} lope_env_agent;

// `create` fills this in, the same for every copy. What it leaves alone has the stated default, and
// what it points to stays valid until `destroy`.
typedef struct lope_env_spec {
    int32_t observation_size;
    int32_t discrete_actions;   // the number of choices, or 0 (default) and then
    int32_t continuous_actions; // the number of dimensions
    const float *action_low;    // one for each dimension; NULL (default):
    const float *action_high;   // unbounded
    int32_t max_episode_steps;  // lope truncates an episode here; 0 (default): never
    double reward_threshold;    // the mean return that counts as solved; NAN (default): none
    size_t state_size;          // bytes that `save` writes

    const char *observation_space; // in place of observation_size
    const char *action_space;      // in place of the four fields about actions
    const lope_env_agent *agents;  // with step_agents: all that may ever take part
    int32_t agent_count;
} lope_env_spec;

// Zeroed before each step.
typedef struct lope_env_outcome {
    float reward;
    bool terminated; // the task itself ended: nothing follows
    bool truncated;  // it was cut short: the last observation still has a value
} lope_env_outcome;

// One for each of the spec's agents, in the same order.
typedef struct lope_env_turn {
    const float *action; // NULL unless it was asked to act
    float *observation;  // its latest, or zeros. Write it if it is to act, or is truncated.
    bool present;        // it is in the episode. Set this, or `acts`, for it to join.
    bool acts;           // set this to have its action in the next step
    // Its reward goes to its last action, whoever moved. If it ends, it leaves, and may return in a
    // later step.
    lope_env_outcome outcome;
} lope_env_turn;

// A function that returns text returns NULL if all went well, and otherwise says what went wrong.
// The text must stay valid until the next call for that copy. Different copies are stepped from
// different threads at once.
typedef struct lope_env_plugin {
    uint32_t abi_version; // LOPE_ENV_ABI_VERSION
    const char *name;

    // Makes one copy. `config` is the experiment's env_config, as JSON.
    const char *(*create)(const char *config, void **env, lope_env_spec *spec);
    void (*destroy)(void *env);

    // Starts an episode. Take all its randomness from `seed`, which is new each time.
    const char *(*reset)(void *env, uint64_t seed, float *observation);

    // A discrete choice is (int)action[0]. Continuous actions are within their bounds.
    const char *(*step)(void *env, const float *action, float *observation,
                        lope_env_outcome *outcome);

    // Optional, both or neither. With them a run resumes exactly; without, its episodes restart.
    void (*save)(const void *env, void *state);
    void (*load)(void *env, const void *state);

    // For several agents, in place of `reset` and `step`. The episode goes on until `episode` ends
    // it, with every agent that is left. Its reward goes to each agent that was present.
    const char *(*reset_agents)(void *env, uint64_t seed, lope_env_turn *turns);
    const char *(*step_agents)(void *env, lope_env_turn *turns, lope_env_outcome *episode);
} lope_env_plugin;

#if defined(_WIN32)
__declspec(dllexport)
#else
__attribute__((visibility("default")))
#endif
    const lope_env_plugin *lope_env_entry(void);

#ifdef __cplusplus
}
#endif

#endif
