// One trial's settings, checked and with every default filled in. Plain data: copy it freely.
#ifndef LOPE_CONFIG_CONFIG_H
#define LOPE_CONFIG_CONFIG_H

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

#define LOPE_POLICY_NAME "default_policy"

enum {
    LOPE_MAX_SCHEDULE_POINTS = 64,
    LOPE_MAX_LAYERS = 256,
    LOPE_MAX_WIDTH = 65536,
    LOPE_MAX_CELL_SIZE = 8192, // of an LSTM or a GRU
    LOPE_MAX_THREADS = 256,
    LOPE_MAX_LEARNERS = 65536,
    LOPE_MAX_POLICIES = 64,
    LOPE_MAX_AGENTS = 65536, // in one copy at once
    LOPE_LONGEST_POLICY_NAME = 48
};

// Linear between points and level outside them. A constant has one point.
typedef struct lope_schedule {
    int count;
    double steps[LOPE_MAX_SCHEDULE_POINTS]; // environment steps, rising
    double values[LOPE_MAX_SCHEDULE_POINTS];
} lope_schedule;

double lope_schedule_value(const lope_schedule *schedule, double step);

typedef enum lope_activation {
    LOPE_ACTIVATION_TANH,
    LOPE_ACTIVATION_RELU,
    LOPE_ACTIVATION_GELU,
    LOPE_ACTIVATION_LINEAR
} lope_activation;

static inline const char *lope_activation_name(lope_activation activation) {
    static const char *const names[] = {"tanh", "relu", "gelu", "linear"};
    return names[activation];
}

typedef enum lope_batch_mode {
    LOPE_TRUNCATE_EPISODES,
    LOPE_COMPLETE_EPISODES
} lope_batch_mode;

typedef enum lope_observation_filter {
    LOPE_NO_FILTER,
    LOPE_MEAN_STD_FILTER
} lope_observation_filter;

typedef enum lope_precision {
    LOPE_FP32,
    LOPE_TF32,
    LOPE_BF16
} lope_precision;

typedef struct lope_widths {
    int count; // may be 0: a linear model
    int values[LOPE_MAX_LAYERS];
} lope_widths;

typedef struct lope_model_config {
    lope_widths fcnet_hiddens;
    lope_activation fcnet_activation;
    lope_widths post_fcnet_hiddens;
    lope_activation post_fcnet_activation, conv_activation;
    const json_t *conv_filters, *layers; // NULL: none. They borrow from the training's document.
    bool use_lstm, use_gru;
    int lstm_cell_size;
    bool vf_share_layers;
    bool has_own_widths;  // fcnet_hiddens is not the default
    bool chooses_sharing; // derived: vf_share_layers is left to lope
    bool free_log_std;    // one learned log standard deviation an action, whatever the observation
    double log_std_init;
    int max_seq_len;          // steps that a recurrent model's gradients flow through
    int num_framestacks;      // latest observations that the model sees
    const char *custom_model; // NULL: none. It borrows from the training's document.
} lope_model_config;

typedef enum lope_device_kind {
    LOPE_DEVICE_AUTO,
    LOPE_DEVICE_CPU,
    LOPE_DEVICE_ANY_GPU, // asked for by a GPU count
    LOPE_DEVICE_CUDA,
    LOPE_DEVICE_OPENCL
} lope_device_kind;

// What `device`, `num_gpus_per_learner` and `num_gpus` together ask for.
typedef struct lope_hardware {
    lope_device_kind kind;
    char selector[96];  // what follows "cuda:" or "opencl:", or ""
    char asked_by[160]; // for messages: "device: cuda:1" or "num_gpus: 1"
    int threads;        // 0: lope chooses
    lope_precision precision;
    // For one of several learners on a machine: its place among them, and its cores (0: all).
    int neighbour, cores;
} lope_hardware;

typedef struct lope_self_play {
    int interval; // iterations between additions to the pool; 0: no self-play
    int pool_size;
    double latest_share; // of episodes, in which no past version plays
} lope_self_play;

// What a policy's outputs stand for.
typedef enum lope_policy_form {
    LOPE_STOCHASTIC,   // a distribution over actions, and the state's value
    LOPE_GREEDY,       // the value of each option
    LOPE_SQUASHED,     // a distribution whose numbers go through tanh
    LOPE_DETERMINISTIC // numbers that go through tanh
} lope_policy_form;

typedef struct lope_replay_config {
    int capacity; // of each policy's buffer
    bool prioritised;
    double alpha, beta, least_priority; // the last is added to each error
    int n_step[2];                      // the fewest and the most, between which each is drawn
    int learning_starts;                // environment steps
    double training_intensity;          // rows learned from for each that is sampled
} lope_replay_config;

// How a policy that is not stochastic explores while it samples.
typedef struct lope_exploration_config {
    lope_schedule epsilon; // the chance of a uniformly random action
    int random_timesteps;  // environment steps, until which that chance is 1
    lope_schedule stddev;  // of a deterministic policy's noise, where actions span [-1, 1]
    double ou_theta;       // the share of the noise that each step forgets; 1: all of it
} lope_exploration_config;

typedef enum lope_error_loss {
    LOPE_HUBER,
    LOPE_SQUARED
} lope_error_loss;

// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): it is ordered by subject
typedef struct lope_config {
    // Derived from the algorithm. All but the stochastic form learn from a replay buffer.
    lope_policy_form form;
    bool is_asynchronous; // each runner samples on its own, with weights that may be old

    // Sampling, by each learner. Its runners and its batch are its share of what the options give.
    int num_learners;                 // 0: one
    int train_batch_size_per_learner; // 0: unset
    int num_env_runners;
    int num_envs_per_env_runner;
    int train_batch_size;        // with a replay buffer, the rows of each gradient step
    int rollout_fragment_length; // 0: auto
    int horizon;                 // steps, in place of the environment's time limit; 0: unset
    lope_batch_mode batch_mode;
    lope_observation_filter observation_filter;
    double clip_rewards; // a limit; 0: none; -1: to their sign; INFINITY: as the environment asks
    bool normalize_rewards; // divide by the running deviation of the discounted return
    bool normalize_actions; // the policy's [-1, 1] is stretched to the space's bounds
    int copies;             // derived: environment copies
    int steps_per_copy;     // derived: a rollout has at least this many steps of each copy

    // Learning
    lope_schedule lr;
    lope_schedule clip_param;
    lope_schedule entropy_coeff;
    double gamma;
    double lambda;
    int num_epochs;
    int minibatch_size;   // at most copies x steps_per_copy
    double vf_clip_param; // caps the squared value error; INFINITY when off
    double vf_loss_coeff;
    bool use_kl_loss;
    double kl_coeff;
    double kl_target;
    double grad_clip; // on the global norm; INFINITY when off
    double adam_epsilon;
    bool normalize_advantages;

    // Learning from old weights' samples
    bool vtrace;
    double vtrace_clip_rho_threshold, vtrace_clip_pg_rho_threshold;
    double target_worker_clipping;
    int learner_queue_size; // rollouts
    int broadcast_interval; // updates between publications of the weights

    // Target networks
    // Environment steps, and 0 for each gradient step. For APPO, updates.
    int target_network_update_freq;
    double tau;

    // Learning from a replay buffer
    lope_replay_config replay;
    lope_exploration_config exploration;
    lope_error_loss td_error_loss_fn;
    bool double_q, dueling, twin_q;
    lope_schedule actor_lr, critic_lr, alpha_lr; // derived: `lr` where they are not given
    double initial_alpha;
    double target_entropy; // INFINITY: auto
    int policy_delay;
    bool smooth_target_policy;
    double target_noise, target_noise_clip;

    lope_model_config model;
    int max_agents; // 0: as the environment says
    bool centralized_critic;
    lope_self_play self_play;
    lope_hardware hardware;

    // Reporting
    int min_sample_timesteps_per_iteration;
    int metrics_num_episodes_for_smoothing;
    int evaluation_interval; // iterations; 0: never
    int evaluation_duration; // episodes
    bool evaluation_explore; // evaluation_config.explore
    const char *callbacks;   // NULL: none. It borrows from the training's document.
} lope_config;

static inline int lope_learner_count(const lope_config *config) {
    return config->num_learners > 1 ? config->num_learners : 1;
}

static inline int lope_runner_count(const lope_config *config) {
    return config->num_env_runners > 1 ? config->num_env_runners : 1;
}

#endif
