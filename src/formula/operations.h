// The operations that a program is made of, as plain data that any device can read.
//
// An operation works on the rows of a pass, and rows never see each other. It names two kinds of
// storage: memory, which lasts, and scratch, which lasts for one pass. A "sample" is the index of
// one transition in a rollout: step x copies + copy.
#ifndef LOPE_FORMULA_OPERATIONS_H
#define LOPE_FORMULA_OPERATIONS_H

#include "formula/portable.h"

typedef word lope_address; // in the device's memory, counted in words
typedef word lope_column;  // in scratch, counted in words a row

#define LOPE_NONE 0xFFFFFFFFu // no address or column

typedef struct lope_key {
    word low, high;
} lope_key;

enum {
    LOPE_TANH,
    LOPE_RELU,
    LOPE_GELU,
    LOPE_LINEAR
};

// A linear layer, in any of four operations. x is a row-major matrix in scratch.
//   DENSE           y = activation(x W + bias), row-major. W is [inputs][y_stride].
//   HEAD            y = x W' + bias, a column an output. W is [outputs][x_stride].
//   DENSE_BACKWARD  y holds the gradient of the outputs before their activation. Sums the gradients
//   HEAD_BACKWARD   of W and bias over the rows. Then, unless `kept` is NONE, replaces x with its
//                   own gradient, taken back through the `activation` that made x.
// Strides are multiples of 16. Parameters are zero in their padding.
typedef struct lope_linear_op {
    lope_column x, y;
    word x_stride, y_stride;
    word inputs, outputs;
    lope_address weights, bias;
    lope_address weight_gradient; // NONE: only x's gradient is wanted
    lope_address bias_gradient;   // NONE then too, and for a bias that stays zero
    word activation;
    lope_column kept; // see lanes_activate. DENSE writes it unless it is y or NONE.
} lope_linear_op;

enum {
    LOPE_GRU_GATES = 3, // reset, update, new
    LOPE_LSTM_GATES = 4 // input, forget, cell, output
};

// The recurrence of an LSTM or a GRU, over sequences of rows. It alone lets a row see another, so
// its pass must keep `sequence` rows together. All its scratch is row-major matrices.
//   RECUR           From `gates`, the input's part of each gate, to the hidden state in y.
//   RECUR_BACKWARD  From the gradient in y to that of both parts of the gates. y is then undefined.
typedef struct lope_recurrent_op {
    // From the hidden state before each row, which RECUR leaves in x, to its part of the gates. For
    // an LSTM, y is `gates`.
    lope_linear_op hidden;
    word gate_count;
    lope_column gates;          // laid out as hidden.y
    lope_column y, cells, kept; // laid out as hidden.x; the last two are its own
    word sequence;              // these five are as in lope_source
    lope_column samples;
    lope_address next, states, new_states;
    word state_words; // between states, each of which is the hidden state and then an LSTM's cell
} lope_recurrent_op;

#define LOPE_PADDED(count) (((count) + 15u) / 16u * 16u)

// How a kernel moves along one axis of an image.
typedef struct lope_axis {
    word size, taps, stride; // `taps` is the kernel's length
    word before;             // padding; there is as much after as the outputs need
    word outputs;
} lope_axis;

// An image is a row of a matrix: [down][across][channels], with no gaps.
typedef struct lope_sweep {
    lope_axis down, across;
    word channels;
} lope_sweep;

// An image that is read straight from each row's observation.
typedef struct lope_image_bytes {
    lope_address first; // of sample 0
    word row_words;
    lope_column samples; // NONE: the row's own number
    word channels_first;
    float scale;
} lope_image_bytes;

// CONV and CONV_BACKWARD are DENSE and DENSE_BACKWARD on each patch of the image x, which makes a
// pixel of the image y. A patch's `inputs` are [down][across][channels]. W is
// [inputs][LOPE_PADDED(outputs)]. CONV leaves the padding of y's rows undefined.
typedef struct lope_conv_op {
    lope_linear_op linear;
    lope_sweep sweep;
    lope_image_bytes bytes; // stands for x, unless `first` is NONE
} lope_conv_op;

// POOL takes each patch's maximum or mean, by channel. POOL_BACKWARD replaces x with its gradient,
// as in lope_linear_op.
typedef struct lope_pool_op {
    word span; // the pixels that are written, times LOPE_PADDED(channels)
    lope_sweep sweep;
    word takes_mean;
    lope_column x, y;
    word x_stride, y_stride;
    lope_column winners; // laid out as y: where in its patch each maximum was. May be NONE.
    word activation;
    lope_column kept;
} lope_pool_op;

// Makes each row [lines][length] from [length][lines], taken back through `activation`.
typedef struct lope_transpose_op {
    word span, lines, length;
    lope_column from, to;
    word stride; // of both
    word offset; // of what is written, within its row
    word activation;
    lope_column kept; // laid out as `to`
} lope_transpose_op;

// Layer normalisation. x, y and kept are row-major matrices of one stride.
//   NORM           y = activation((x - mean) / deviation * weight + bias), along each row.
//   NORM_BACKWARD  As DENSE_BACKWARD, from x and the statistics that NORM left.
typedef struct lope_norm_op {
    word span, width; // zeros follow each row that is written, up to `span`, a multiple of 16
    word stride;
    lope_column x, y;
    lope_column statistics;    // two columns: each row's mean, and 1 / its deviation
    lope_address weight, bias; // NONE for ones and for zeros. A bias needs a weight.
    lope_address weight_gradient, bias_gradient;
    float epsilon;
    word activation;
    lope_column kept; // as in lope_linear_op
} lope_norm_op;

// An embedding of some choices of each row's observation.
//   EMBED           y is the table's row for each choice in turn, and then zeros up to `span`.
//   EMBED_BACKWARD  y holds its own gradient. Sums the table's.
typedef struct lope_embed_op {
    word span;
    lope_column y;
    word y_stride;
    word elements;
    lope_address choices; // [samples][row_words], each starting with the elements
    word row_words;
    lope_column samples; // NONE: the row's own number
    word rows, size;
    lope_address table, table_gradient; // [rows][size]
} lope_embed_op;

// Some of a rollout's samples.
typedef struct lope_selection {
    lope_address list; // NONE: the first `count`
    word count;
} lope_selection;

// Chooses each row's sample. With a key, step s takes minibatch s of an endless run of shuffled
// epochs. Without, the rows take the selection in order. What is shuffled may be sequences, of
// which the last goes on from the start of the selection.
typedef struct lope_pick_op {
    lope_selection from;
    lope_address key;
    word bits;      // enough to count what is shuffled
    word minibatch; // in rows
    lope_column samples;
    word sequence; // its length, if it is above 1
} lope_pick_op;

// Running or batch statistics are four arrays of one word a column, in this order.
enum {
    LOPE_MOMENT_MEAN,
    LOPE_MOMENT_VARIANCE,
    LOPE_MOMENT_SCALE, // 1 / sqrt(variance + 1e-8)
    LOPE_MOMENT_COUNT,
    LOPE_MOMENT_ARRAYS
};

// Brings observations into scratch, standardised.
typedef struct lope_observe_op {
    lope_address observations; // [samples][size]
    word size;
    lope_column samples;  // NONE: the row's own number
    lope_address moments; // NONE: no filter
    lope_address archive; // NONE, or [steps][copies][size], which receives them raw
    word copies;
    lope_column x;
    word x_stride;
    word padded_size; // zeros follow up to here
} lope_observe_op;

// The kinds of value that an observation or an action holds. A row has those of each kind together,
// in this order.
typedef enum lope_leaf_kind {
    LOPE_NUMBERS, // a Box: a float for each element
    LOPE_CHOICES, // Discrete, MultiDiscrete or MultiBinary: a float for each, counted from 0
    LOPE_BYTES,   // an observed Box of uint8: its bytes, and then zeros to a whole word
    LOPE_LEAF_KINDS
} lope_leaf_kind;

enum {
    LOPE_NOWHERE, // reads as zeros
    LOPE_IN_MATRIX,
    LOPE_IN_COLUMNS,
    LOPE_IN_MEMORY
};

// Where some elements of each row are.
typedef struct lope_location {
    word storage;
    word start;       // a column or an address
    word offset;      // of the first element, within the row
    word stride;      // between rows, unless they are in columns
    word rows_a_step; // in memory: each step has so many rows of its own
} lope_location;

// to = activation(from), or with `adds`, activation(from + to). Going `backward`, that sum is taken
// back through the activation instead. Without either, every bit is kept.
typedef struct lope_move_op {
    word span, width; // zeros follow the elements, up to `span`
    lope_location from, to;
    word adds, backward;
    word activation;
    lope_column kept; // laid out as `to`. As in lope_linear_op.
} lope_move_op;

// Makes features of one leaf of each row's observation.
typedef struct lope_encode_op {
    word span, width; // as in lope_move_op
    lope_location to;
    word kind;
    lope_address observations; // [samples][row_words]
    word row_words, first_word;
    lope_column samples;  // NONE: the row's own number
    lope_address moments; // of numbers, by their word; NONE: no filter
    word moment_columns;
    lope_address table; // of choices: [width][2], each feature's element and option
    float scale;        // of each feature; 0: every bit is kept
} lope_encode_op;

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

// Moves `to` a share of the way to `from`. Both are [rows][span], and `span` is a multiple of 16.
typedef struct lope_blend_op {
    word span;
    lope_address from, to;
    float share;
} lope_blend_op;

// Copies a column to memory.
typedef struct lope_keep_op {
    lope_column values;
    lope_column samples; // NONE: the row's own number
    lope_address to;
} lope_keep_op;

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

// The columns of the actor's table of statistics, and of the critic's.
enum {
    LOPE_PPO_POLICY_LOSS,
    LOPE_PPO_ENTROPY,
    LOPE_PPO_KL,
    LOPE_PPO_CLIPPED,
    LOPE_PPO_POLICY_STATISTICS
};

enum {
    LOPE_PPO_VALUE_LOSS,
    LOPE_PPO_VALUE_LOSS_UNCLIPPED,
    LOPE_PPO_VALUE_STATISTICS
};

// Each row's statistics, averaged over the steps from `first_step` on.
typedef struct lope_tally {
    lope_address table; // [rows][statistics]
    word first_step;
    float weight; // 1 / those steps
} lope_tally;

// The gradient of the policy's loss, with its entropy bonus and KL penalty.
typedef struct lope_policy_loss_op {
    lope_distribution distribution, gradient;
    lope_column samples;
    lope_behaviour behaviour;
    lope_address advantages;
    lope_address advantage_moments; // NONE: advantages are not standardised
    lope_address clip; // of PPO's surrogate; NONE: the loss is -advantage x log-probability
    lope_address entropy_coeff;
    lope_address kl_coeff; // NONE: no penalty
    float row_weight;      // 1 / the minibatch's size
    lope_tally tally;
} lope_policy_loss_op;

// The gradient of the squared value error, capped at `cap`.
typedef struct lope_value_loss_op {
    lope_column values, gradient, samples;
    lope_address targets;
    float cap;
    float row_weight; // the loss's coefficient / the minibatch's size
    lope_tally tally;
} lope_value_loss_op;

// The words that say how a policy explores.
enum {
    LOPE_EXPLORE_EPSILON,                     // the chance of a uniformly random action
    LOPE_EXPLORE_STDDEV,                      // of the noise, where there are no log_stds
    LOPE_EXPLORE_KEY,                         // two words, the same throughout a run
    LOPE_EXPLORE_TIME = LOPE_EXPLORE_KEY + 2, // this, the shift and the step add up to the
    LOPE_EXPLORE_SHIFT,                       // steps that each copy has taken
    LOPE_EXPLORE_WORDS
};

// ACT, for a policy whose numbers go through tanh. Of its behaviour it keeps only the actions.
typedef struct lope_explore_op {
    lope_act_op act; // its distribution's log_stds may be NONE
    word is_greedy;  // it takes the highest logit, and does not sample
    lope_address settings;
    float memory;        // of the noise, from one step to the next,
    word terms;          // over so many steps
    lope_address owners; // by row, the number of whose lasting noise it is; NONE: the row's own
} lope_explore_op;

// The value of an action is the sum of its options'. If the state has a value too, that is added,
// and each option's counts from the mean of those that its choice allows (Wang et al., 2016).
typedef struct lope_action_values {
    lope_distribution options; // their values stand for its logits
    lope_column state;         // may be NONE
} lope_action_values;

// By row: target = reward + discount x what follows.
typedef struct lope_bootstrap {
    lope_address rewards, discounts, targets;
} lope_bootstrap;

// What follows is the value of an action.
typedef struct lope_action_target_op {
    lope_action_values values;
    lope_address actions; // [rows][numbers, then choices]
    lope_bootstrap bootstrap;
} lope_action_target_op;

// The gradient of the squared error, or Huber's loss, between each action's value and its target.
typedef struct lope_td_loss_op {
    lope_action_values values;
    lope_column option_gradient, state_gradient;
    lope_address actions, targets, weights;
    word is_huber;
    float row_weight;
    lope_address errors, losses, estimates; // by row; the errors have no sign
} lope_td_loss_op;

// A policy's outputs, and the columns that SQUASH fills from them.
typedef struct lope_squashed {
    lope_distribution distribution; // log_stds is NONE if it is deterministic
    lope_column actions, noises;    // for each number; the noise is what was added to it
    lope_column chances;            // of each option
    lope_column log_prob;           // of the numbers, less the entropy of the choices
} lope_squashed;

// Draws each row's numbers, in a way that has a gradient.
typedef struct lope_squash_op {
    lope_squashed policy;
    lope_address key;        // NONE: no noise
    word draw;               // sets it apart from others with that key
    float noise, noise_clip; // of a deterministic policy
} lope_squash_op;

// Two critics' outputs at the squashed numbers: a value for each option, or one if there are none.
typedef struct lope_twins {
    lope_column first, twin; // the twin may be NONE
} lope_twins;

// What follows is the lower value that the critics expect of the policy, and its entropy's worth.
typedef struct lope_policy_target_op {
    lope_squashed policy;
    lope_twins critics;
    lope_address log_temperature; // NONE: entropy is worth nothing
    lope_bootstrap bootstrap;
} lope_policy_target_op;

// The actor's loss is the opposite of the same. Gives its gradient by the logits and, if there are
// numbers, by the critics' outputs.
typedef struct lope_climb_op {
    lope_squashed policy;
    lope_twins critics, gradients;
    lope_column logit_gradient;
    lope_address log_temperature;
    float row_weight;
    // The entropy that is wanted is the first, and a share of the most that the choices can have.
    float target_entropy, entropy_share;
    lope_address losses, log_probs; // by row
    lope_address surpluses;         // of entropy, times the row's weight
} lope_climb_op;

// Goes on from that loss's gradient by the squashed numbers, to the means and log_stds.
typedef struct lope_unsquash_op {
    lope_squashed policy;
    lope_column action_gradient, mean_gradient, log_std_gradient;
    lope_address log_temperature;
    float row_weight;
} lope_unsquash_op;

// Moves the KL penalty's coefficient towards its target. One row.
typedef struct lope_adapt_kl_op {
    lope_address kl, coefficient;
    float target;
    lope_address before; // receives the coefficient as it was
} lope_adapt_kl_op;

enum {
    LOPE_MAX_WATCHED = 12
};

// Notes the first of some words that is not finite, unless a fault is noted already. One row.
typedef struct lope_watch_op {
    lope_address watched[LOPE_MAX_WATCHED];
    word count;
    lope_address update; // one word: this update's number within the iteration
    lope_address fault;  // [2]: 1 + the index into `watched`, and the update
} lope_watch_op;

// Clips a gradient by its global norm and takes an Adam step. A norm that is not finite stays in
// `norm` and stops this and every later step, so that the cause can be found.
typedef struct lope_adam_op {
    lope_address parameters; // NONE: the gradient and its norm are found, and no step is taken
    lope_address gradient, first_moment, second_moment;
    word size; // a multiple of 16
    lope_address learning_rate;
    lope_address steps_before; // a float: steps taken before step 0 of this run
    lope_address norm;
    float max_norm, epsilon;
} lope_adam_op;

// X(KIND, function, member of lope_op, rows a call): the operations that are one formula, which
// every back end compiles. A call takes one row, or LANES of them.
#define LOPE_FORMULA_OPERATIONS(X)                                                                 \
    X(PICK, pick_samples, pick, LANES)                                                             \
    X(OBSERVE, observe, observe, 1)                                                                \
    X(MASK, mask_options, mask, LANES)                                                             \
    X(ACT, act, act, LANES)                                                                        \
    X(RESET_BUILTIN, reset_builtin, builtin, 1)                                                    \
    X(STEP_BUILTIN, step_builtin, builtin, 1)                                                      \
    X(RECORD, record_step, record, 1)                                                              \
    X(KEEP, keep_column, keep, 1)                                                                  \
    X(IMPORTANCE, weigh_importance, importance, LANES)                                             \
    X(ADVANTAGE, estimate_advantages, advantage, 1)                                                \
    X(MEASURE, measure_chunks, moments, LANES)                                                     \
    X(COMBINE, combine_chunks, moments, 1)                                                         \
    X(COUNT_EPISODES, count_episodes, episodes, 1)                                                 \
    X(FILE_EPISODES, file_episodes, episodes, 1)                                                   \
    X(POLICY_LOSS, policy_loss, policy_loss, LANES)                                                \
    X(VALUE_LOSS, value_loss, value_loss, LANES)                                                   \
    X(EXPLORE, explore, explore, LANES)                                                            \
    X(ACTION_TARGET, action_target, action_target, LANES)                                          \
    X(TD_LOSS, td_loss, td_loss, LANES)                                                            \
    X(SQUASH, squash, squash, LANES)                                                               \
    X(POLICY_TARGET, policy_target, policy_target, LANES)                                          \
    X(CLIMB, climb, climb, LANES)                                                                  \
    X(UNSQUASH, unsquash, unsquash, LANES)                                                         \
    X(ADAPT_KL, adapt_kl, adapt_kl, 1)                                                             \
    X(WATCH, watch, watch, 1)

// X(KIND, function, member of lope_op): formulas of which a call takes LANES elements of one row,
// so that a GPU has a thread for each. Their first field is `span`, the elements in a row.
#define LOPE_ELEMENT_OPERATIONS(X)                                                                 \
    X(MOVE, move_elements, move)                                                                   \
    X(TRANSPOSE, transpose_elements, transpose)                                                    \
    X(POOL, pool_elements, pool)                                                                   \
    X(POOL_BACKWARD, unpool_elements, pool)                                                        \
    X(ENCODE, encode_elements, encode)                                                             \
    X(BLEND, blend_elements, blend)                                                                \
    X(CARRY, carry_state, carry)

#define LOPE_NAME_FORMULA(kind, function, member, rows) LOPE_OP_##kind,
#define LOPE_NAME_ELEMENTS(kind, function, member) LOPE_OP_##kind,
// clang-format off
enum {
    LOPE_FORMULA_OPERATIONS(LOPE_NAME_FORMULA)
    LOPE_ELEMENT_OPERATIONS(LOPE_NAME_ELEMENTS)
    // Each back end has its own kernels for these.
    LOPE_OP_DENSE,
    LOPE_OP_HEAD,
    LOPE_OP_DENSE_BACKWARD,
    LOPE_OP_HEAD_BACKWARD,
    LOPE_OP_CONV,
    LOPE_OP_CONV_BACKWARD,
    LOPE_OP_RECUR,
    LOPE_OP_RECUR_BACKWARD,
    LOPE_OP_NORM,
    LOPE_OP_NORM_BACKWARD,
    LOPE_OP_EMBED,
    LOPE_OP_EMBED_BACKWARD,
    LOPE_OP_HOST_CALL, // the pass's lope_host_call
    LOPE_OP_KINDS,
    LOPE_FIRST_ELEMENT_OP = LOPE_OP_MOVE
};
// clang-format on

typedef struct lope_op {
    word kind;
    union {
        word span;
        lope_move_op move;
        lope_encode_op encode;
        lope_linear_op linear;
        lope_conv_op conv;
        lope_pool_op pool;
        lope_transpose_op transpose;
        lope_recurrent_op recurrent;
        lope_norm_op norm;
        lope_embed_op embed;
        lope_pick_op pick;
        lope_observe_op observe;
        lope_mask_op mask;
        lope_act_op act;
        lope_carry_op carry;
        lope_blend_op blend;
        lope_builtin_op builtin;
        lope_record_op record;
        lope_keep_op keep;
        lope_importance_op importance;
        lope_advantage_op advantage;
        lope_moments_op moments;
        lope_episodes_op episodes;
        lope_policy_loss_op policy_loss;
        lope_value_loss_op value_loss;
        lope_explore_op explore;
        lope_action_target_op action_target;
        lope_td_loss_op td_loss;
        lope_squash_op squash;
        lope_policy_target_op policy_target;
        lope_climb_op climb;
        lope_unsquash_op unsquash;
        lope_adapt_kl_op adapt_kl;
        lope_watch_op watch;
    } as;
} lope_op;

#endif
