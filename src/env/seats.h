// The agents of a multi-agent environment, in the host's memory. Each copy has the same number of
// seats. An agent takes a free one when it joins and gives it up when it ends, so memory is bounded
// however many come and go. A row is a seat: copy x per_copy + its number.
#ifndef LOPE_ENV_SEATS_H
#define LOPE_ENV_SEATS_H

#include "config/config.h"
#include "env/spaces.h"

typedef struct lope_seat_policy {
    char name[LOPE_LONGEST_POLICY_NAME + 1];
    lope_spaces spaces; // of every agent that it plays
} lope_seat_policy;

// The kind of environment owns all of it, and has checked whatever it writes.
typedef struct lope_seats {
    word per_copy;
    word policy_count; // at most LOPE_MAX_POLICIES
    lope_seat_policy *policies;
    const word *usual_policies;           // [per_copy]: whose spaces each seat's agent usually has
    word observation_words, action_words; // of a row: the most that any policy needs

    // For `send`
    float *actions; // of the seats that are due
    word *resting;  // by copy: it is not stepped, and its rows stay as they are

    // From `reset` and `receive`. First, of the agents that held the seats before the step:
    float *rewards;            // whether or not they moved
    word *endings;             // LOPE_TERMINATED, LOPE_TRUNCATED: the agent has left
    float *final_observations; // of those that were truncated: the latest that they had
    // By copy, the same bits: the episode has ended, as has every agent, and the next has begun.
    // With LOPE_ABANDONED it is not counted.
    word *episode_endings;
    // Then, of those that hold them now:
    word *occupants;     // 0: none; else 1 + the agent's policy, which is the same until it leaves
    word *due;           // it has a fresh observation, and acts in the next step
    float *observations; // its latest, or zeros if it has had none
} lope_seats;

#endif
