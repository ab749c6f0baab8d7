// The operations that act, step environments, and file and measure what happened.
#ifndef LOPE_FORMULA_ROLLOUT_OPS_H
#define LOPE_FORMULA_ROLLOUT_OPS_H

#include "formula/data_ops.h"

// The columns that describe each row's action distribution.
typedef struct lope_distribution {
    word choices, options; // `options` in all the choices together
    word numbers;
    lope_address option_counts; // [choices]; NONE unless there are several
    lope_column logits, means, log_stds;
} lope_distribution;

// Gives no chance to each option whose element of a leaf of the observation is 0, unless all are.
typedef struct lope_mask_op {
    lope_column logits;
    word options;
    word kind;
    lope_address observations; // [samples][row_words]
    word row_words, first_word;
    lope_column samples; // NONE: the row's own number
} lope_mask_op;

// What the behaviour policy did, by sample.
typedef struct lope_behaviour {
    lope_address actions;       // [samples][numbers, then choices]
    lope_address log_probs;     // [samples]
    lope_address distributions; // [samples][log-probabilities, means, log_stds]
} lope_behaviour;

// Chooses an action for each copy.
typedef struct lope_act_op {
    lope_distribution distribution;
    lope_address key;         // NONE: take the likeliest action
    lope_address bounds;      // [numbers][4]: scale, shift, low, high
    lope_address env_actions; // [copies][numbers, then choices]
    lope_behaviour behaviour; // all NONE: keep nothing
    word copies;
} lope_act_op;

// How a step ended, as bits.
enum {
    LOPE_TERMINATED = 1,
    LOPE_TRUNCATED = 2,
    LOPE_ABANDONED = 4, // with TRUNCATED: its runner was lost, so the episode is not counted
    LOPE_LIFE_LOST = 8  // learning sees a true ending, but the episode and its score go on
};

// The arrays through which environments are stepped, a row a copy. A copy whose episode ends
// resets itself in the same step.
typedef struct lope_env_port {
    lope_address actions;
    lope_address resting; // words: a copy that is resting is not stepped
    lope_address observations;
    lope_address final_observations; // written when an episode ends
    lope_address rewards;
    lope_address endings; // words
} lope_env_port;

enum {
    LOPE_CART_POLE,
    LOPE_PENDULUM,
    LOPE_ACROBOT,
    LOPE_MOUNTAIN_CAR,
    LOPE_MOUNTAIN_CAR_CONTINUOUS
};

enum {
    LOPE_BUILTIN_VARIABLES = 4
};

// The words that are kept for each copy of an environment.
enum {
    LOPE_COPY_KEY = 0, // two words
    LOPE_COPY_EPISODE = 2,
    LOPE_COPY_ELAPSED = 3,
    LOPE_COPY_COUNTERS = 4
};

// Steps built-in environments. As RESET_BUILTIN, starts each copy's first episode.
typedef struct lope_builtin_op {
    word kind;
    word observation_size;
    word time_limit;
    word option_bits[2];    // its one option, a double
    lope_address variables; // [copies][LOPE_BUILTIN_VARIABLES] doubles
    lope_address counters;  // [copies][LOPE_COPY_COUNTERS]
    lope_env_port port;
} lope_builtin_op;

// What follows a sample. From LOPE_NEXT_CUT up: the value of a cut observation, by its slot.
enum {
    LOPE_NEXT_SAMPLE,
    LOPE_NEXT_NOTHING,
    LOPE_NEXT_CUT
};

// Files each copy's step. A trajectory is cut by a time limit or by the end of the rollout.
typedef struct lope_record_op {
    lope_env_port port;
    word observation_size;
    word state_size;
    lope_address states; // [copies][state_size]: the policy's, after this step
    word copies;
    word samples_per_step; // `copies`, or 0 to keep only the latest step
    word cut_after;        // steps, after which every trajectory is cut
    word rest_after;       // steps, after which a copy rests once its episode ends
    float gamma;
    float reward_clip; // see clip_reward
    // By copy, over the episode
    lope_address return_so_far, length_so_far, discounted_so_far;
    // By copy, over the rollout
    lope_address steps_taken, cuts_made;
    lope_address cut_observations; // [slots][copies][observation_size]
    lope_address cut_states;       // [slots][copies][state_size]
    // By sample. A length is 0 unless an episode ended there.
    lope_address rewards, discounted_returns, next, episode_returns, episode_lengths;
} lope_record_op;

// Takes each copy's state on to its next step: as it is, or zeros if its episode has ended.
typedef struct lope_carry_op {
    word span; // of a state
    lope_address from, to, endings;
} lope_carry_op;

// Runs of samples that each follow the one before. Either trajectory t has the samples step x count
// + t and the cuts slot x count + t, or it has those of `list` from starts[t] to starts[t + 1].
typedef struct lope_trajectories {
    word count;
    lope_address lengths; // NONE if they are listed
    lope_address list, starts;
} lope_trajectories;

// Generalised advantage estimation, or with importance ratios V-trace. A row a trajectory.
typedef struct lope_advantage_op {
    lope_trajectories trajectories;
    float gamma, lambda;
    lope_address rewards, next, values, cut_values;
    lope_address return_moments; // NONE: rewards are not scaled
    lope_address advantages, targets;
    lope_address ratios; // NONE: they are all 1, and the rest is not used
    float target_ratio_cap, advantage_ratio_cap;
    lope_address residuals; // receives each target less its value
} lope_advantage_op;

// Sets a distribution beside the behaviour's. All that it writes is by sample.
typedef struct lope_importance_op {
    lope_distribution distribution;
    lope_column samples;
    lope_column spare; // two columns, and one for each option
    lope_behaviour behaviour;
    lope_address ratios; // the stored action's probability, over what it was
    // Both NONE, or as in lope_behaviour. No log-probability is over `most_log_gap` below that's.
    lope_address log_probs, distributions;
    float most_log_gap;
} lope_importance_op;

// The mean and variance of each column of a table, in two passes. MEASURE has a row for each chunk
// of each column. COMBINE has a row a column.
typedef struct lope_moments_op {
    lope_address table; // [samples][stride], of which the first columns count
    word columns, stride;
    lope_selection over;
    word chunks;
    lope_address partials; // [3][chunks][columns]: count, mean, sum of squared deviations
    lope_address moments;
    word running; // merge with what `moments` holds
} lope_moments_op;

// Appends finished episodes to a ring, in order, in two passes with a row a chunk: COUNT_EPISODES,
// then FILE_EPISODES.
typedef struct lope_episodes_op {
    lope_address episode_returns, episode_lengths;
    lope_selection over;
    word chunks;
    lope_address counts; // [1 + chunks]: `filed` as it was, then each chunk's episodes
    word capacity;
    lope_address filed; // one word: episodes appended since the host last zeroed it
    lope_address ring_returns, ring_lengths;
} lope_episodes_op;

#endif
