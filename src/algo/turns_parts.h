// What the files of the multi-agent sampler share. Private to them.
#ifndef LOPE_ALGO_TURNS_PARTS_H
#define LOPE_ALGO_TURNS_PARTS_H

#include "algo/trail.h"
#include "algo/turns.h"

// What is known of a seat's agent. Checkpoints hold it, as words.
typedef struct lope_seat_record {
    word player; // 1 + the one that plays it; 0: the seat is free
    word is_lifted;
    float discounted_return;
    word open; // within a rollout, its open sample; else NONE
} lope_seat_record;

// The same of a copy's episode.
typedef struct lope_episode_record {
    float total_return;
    word length;
    word number;       // since the copy was last reset
    word past;         // 1 + the past version that plays the others; 0: none does
    word learner_seat; // the one that a past version never plays
} lope_episode_record;

// Of one policy in one episode.
typedef struct lope_policy_score {
    float total_return;
    word took_part;
} lope_policy_score;

// What a player acts with.
typedef struct lope_stage {
    lope_program program;
    word rows, moves; // that it was recorded for
    lope_address observations, states, new_states, actions, seats;
    word cursor; // if it keeps no samples: sets each run's random numbers apart
} lope_stage;

typedef struct lope_turns {
    lope_sampler base;
    lope_seats *seats;
    word player_count;              // that take part: past versions do only while it keeps samples
    word state_words, lifted_words; // of a seat: the most that any player needs
    lope_stage *stages;             // by player
    lope_trail *trails;             // by policy
    lope_address key;
    lope_key opponent_key;

    lope_seat_record *seat_records;
    float *states, *lifted; // by seat
    lope_episode_record *episodes;
    lope_policy_score *scores; // [copies][policies + 1]: the last is the past versions'
    // The same of each copy's last finished episode, if it keeps no samples
    lope_episode_record *last_episodes;
    lope_policy_score *last_scores;

    word *due_seats; // room for a list of seats
    float *staging;  // room for one stage's rows
} lope_turns;

// NULL unless the player's samples are kept.
lope_trail *lope_trail_of(const lope_turns *turns, word player);

// Fills one of the policy's rows for the agent in a seat. With `is_final`, as things stood when it
// left.
void lope_observe_seat(const lope_turns *turns, const lope_policy *policy, word seat, bool is_final,
                       float *row);

// Reserves what lope_choose_actions needs.
lope_status lope_stages_create(lope_turns *turns, lope_error *error);

// For every seat of these copies that is due, in that step of the rollout.
lope_status lope_choose_actions(lope_turns *turns, word first_copy, word end_copy, word step,
                                lope_key key, lope_error *error);

// Notes that a sample has had all its rewards.
void lope_close_sample(lope_turns *turns, lope_seat_record *seat);

#endif
