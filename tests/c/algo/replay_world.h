// Made-up trajectories for a replay buffer, and a plain list of every transition among them.
#ifndef LOPE_TESTS_REPLAY_WORLD_H
#define LOPE_TESTS_REPLAY_WORLD_H

#include "algo/replay.h"
#include "algo/trail.h"

enum {
    WORLD_WORDS = 12, // the most in an observation or a state
    WORLD_OWNERS = 6,
    WORLD_STEPS = 20000
};

typedef enum world_stack {
    NO_STACK,
    STACK_IN_STATE,      // of 3 observations
    STACK_IN_OBSERVATION // of 4 frames of 9 bytes
} world_stack;

// Each chance is in 100 steps.
typedef struct world_plan {
    world_stack stack;
    word recurrent_words, sequence;
    word owners, steps; // of a rollout
    bool in_turns, idles, whole_episodes;
    bool is_dull; // every observation is one of two
    int terminations, truncations, lost_lives, lost_copies, restarts;
    int lies; // a stack that does not follow from the last
    lope_replay_config replay;
} world_plan;

typedef struct sight {
    float observation[WORLD_WORDS], state[WORLD_WORDS];
} sight;

// Its action is its number.
typedef struct transition {
    sight now, then;
    float reward;
    bool is_ending, is_truncated, is_abandoned;
    bool ends_episode;
    int following; // in its trajectory, or -1
    int arrival;   // how many the buffer was given before it, or -1 if it has not been yet
} transition;

typedef struct world_owner {
    sight sees;
    int last;     // the transition that led there, or -1
    bool is_idle; // its next step is spent on its reset
    word open;    // its sample, in turns
    bool is_lifted;
    float lifted[3 * WORLD_WORDS];
} world_owner;

typedef struct world {
    world_plan plan;
    lope_training training;
    lope_spaces spaces;
    lope_policy policy;
    lope_seats seats;
    lope_envs envs;
    lope_batch batch;
    lope_trail trail;
    lope_state state;
    lope_listener listener;
    lope_context context;
    lope_replay *replay;
    char warning[512];

    uint64_t random;
    world_owner owners[WORLD_OWNERS];
    transition transitions[WORLD_STEPS];
    int made, arrived;
} world;

world *world_create(world_plan plan);
void world_destroy(world *self);

// Gives it an empty buffer with other settings.
void world_replace_buffer(world *self, lope_replay_config config);

// Each is added to the buffer.
void world_roll_out(world *self, int rollouts);

#endif
