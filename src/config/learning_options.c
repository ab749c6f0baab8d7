// The options of the losses and the optimisers. algorithms.c has each algorithm's own defaults.
#include "config/declarations.h"

#define OWN_RATE(member)                                                                           \
    LOPE_OPTION_SCHEDULE, CONFIG(member), NOT_NEGATIVE, .null_means = "lr", .fallback = "null"

// clang-format off
static const lope_option learning_options[] = {
    {"config.lr", LOPE_OPTION_SCHEDULE, CONFIG(lr), NOT_NEGATIVE, .aliases = {"config.lr_schedule"},
     .help = "Adam's learning rate. 0 freezes the weights."},
    {"config.gamma", LOPE_OPTION_NUMBER, CONFIG(gamma), FROM(0, 1), .fallback = "0.99",
     .help = "The discount on future rewards."},
    {"config.num_epochs", LOPE_OPTION_INTEGER, CONFIG(num_epochs), FROM(1, 100000),
     .fallback = "1", .aliases = {"config.num_sgd_iter"}, .of = PPO | VTRACE,
     .help = "Passes over the batch in each update."},
    {"config.minibatch_size", LOPE_OPTION_INTEGER, CONFIG(minibatch_size), FROM(1, LOPE_MAX_BATCH),
     .derivation = ", or the whole batch if that is smaller",
     .aliases = {"config.sgd_minibatch_size"}, .of = PPO,
     .help = "Steps in each gradient step: no more than the batch has."},
    {"config.minibatch_size", LOPE_OPTION_INTEGER, CONFIG(minibatch_size), FROM(1, LOPE_MAX_BATCH),
     .null_means = "the whole batch", .allows_auto = true, .fallback = "null",
     .aliases = {"config.sgd_minibatch_size"}, .of = VTRACE,
     .help = "Steps in each gradient step. auto is the whole batch, too."},
    {"config.grad_clip", LOPE_OPTION_NUMBER, CONFIG(grad_clip), POSITIVE, .null_means = "off",
     .help = "Caps the gradient's global norm."},
    {"config.adam_epsilon", LOPE_OPTION_NUMBER, CONFIG(adam_epsilon), POSITIVE, .fallback = "1e-5",
     .help = "Added to the denominator of Adam's step."},
    {"config.target_network_update_freq", LOPE_OPTION_INTEGER, CONFIG(target_network_update_freq),
     FROM(1, INT_MAX), .aliases = {"config.target_update_frequency"}, .of = APPO,
     .help = "Updates between moves of the target network."},
    {"config.target_network_update_freq", LOPE_OPTION_INTEGER, CONFIG(target_network_update_freq),
     FROM(0, INT_MAX), .fallback = "0", .of = REPLAY,
     .help = "Environment steps between moves of the target networks. With 0, they move at every "
             "gradient step."},
    {"config.tau", LOPE_OPTION_NUMBER, CONFIG(tau), FROM(0, 1), .above_least = true,
     .fallback = "0.005", .of = APPO | REPLAY,
     .help = "The share of the way to the latest weights that a target network moves."},
};

static const lope_option gradient_options[] = {
    {"config.lambda", LOPE_OPTION_NUMBER, CONFIG(lambda), FROM(0, 1), .fallback = "1",
     .aliases = {"config.lambda_"}, .of = STOCHASTIC,
     .help = "The decay of generalised advantage estimation, or of V-trace."},
    {"config.normalize_advantages", LOPE_OPTION_BOOLEAN, CONFIG(normalize_advantages),
     .fallback = "false", .of = A2C | ASYNCHRONOUS,
     .help = "Standardise the advantages, as PPO always does."},
    {"config.clip_param", LOPE_OPTION_SCHEDULE, CONFIG(clip_param), NOT_NEGATIVE, .fallback = "0.2",
     .of = PPO | APPO,
     .help = "How far the probability ratio may move from 1 before it is clipped."},
    {"config.vf_clip_param", LOPE_OPTION_NUMBER, CONFIG(vf_clip_param), POSITIVE,
     .null_means = "off", .fallback = "null", .of = PPO,
     .help = "Caps the squared value error. A larger error gives no gradient."},
    {"config.vf_loss_coeff", LOPE_OPTION_NUMBER, CONFIG(vf_loss_coeff), NOT_NEGATIVE,
     .fallback = "0.5", .of = STOCHASTIC,
     .help = "The weight of the value loss."},
    {"config.entropy_coeff", LOPE_OPTION_SCHEDULE, CONFIG(entropy_coeff), NOT_NEGATIVE,
     .fallback = "0", .aliases = {"config.entropy_coeff_schedule"}, .of = STOCHASTIC,
     .help = "The weight of the entropy bonus."},
    {"config.use_kl_loss", LOPE_OPTION_BOOLEAN, CONFIG(use_kl_loss), .fallback = "false",
     .of = PPO | APPO,
     .help = "Penalise the KL divergence from the policy that sampled the batch, or for APPO from "
             "the target network."},
    {"config.kl_coeff", LOPE_OPTION_NUMBER, CONFIG(kl_coeff), NOT_NEGATIVE, .fallback = "0.2",
     .of = PPO | APPO,
     .help = "The KL penalty's first weight, which then adapts."},
    {"config.kl_target", LOPE_OPTION_NUMBER, CONFIG(kl_target), POSITIVE, .fallback = "0.01",
     .of = PPO | APPO,
     .help = "The divergence that the KL penalty's weight adapts towards."},
    {"config.vtrace", LOPE_OPTION_BOOLEAN, CONFIG(vtrace), .fallback = "true", .of = APPO,
     .help = "Correct for old weights with V-trace. If false, advantages are GAE's."},
    {"config.vtrace_clip_rho_threshold", LOPE_OPTION_NUMBER, CONFIG(vtrace_clip_rho_threshold),
     POSITIVE, .null_means = "off", .fallback = "1", .of = VTRACE,
     .help = "Caps the importance weights in V-trace's value targets."},
    {"config.vtrace_clip_pg_rho_threshold", LOPE_OPTION_NUMBER,
     CONFIG(vtrace_clip_pg_rho_threshold), POSITIVE, .null_means = "off", .fallback = "1",
     .of = VTRACE,
     .help = "Caps the importance weights in V-trace's advantages."},
    {"config.target_worker_clipping", LOPE_OPTION_NUMBER, CONFIG(target_worker_clipping), POSITIVE,
     .fallback = "2", .of = APPO,
     .help = "Caps the ratio of an action's probability when sampled to that under the target "
             "network."},
};

static const lope_option value_options[] = {
    {"config.n_step", LOPE_OPTION_SPAN, CONFIG(replay.n_step), FROM(1, 1024), .fallback = "3",
     .of = REPLAY,
     .help = "The steps of rewards that a target sums before it takes the target network's word."},
    {"config.td_error_loss_fn", LOPE_OPTION_CHOICE, CONFIG(td_error_loss_fn),
     CHOICES("huber true", "mse false"), .fallback = "mse", .aliases = {"config.use_huber"},
     .of = REPLAY,
     .help = "The loss on the error of each Q-value."},
    {"config.double_q", LOPE_OPTION_BOOLEAN, CONFIG(double_q), .fallback = "true", .of = DQN,
     .help = "The latest weights choose the next action, and the target network values it."},
    {"config.dueling", LOPE_OPTION_BOOLEAN, CONFIG(dueling), .fallback = "true",
     .shapes_weights = true, .of = DQN,
     .help = "Learn the state's value and each action's advantage apart."},
    {"config.twin_q", LOPE_OPTION_BOOLEAN, CONFIG(twin_q), .fallback = "true",
     .shapes_weights = true, .of = CRITICS,
     .help = "Learn two critics, and take the lower of their values."},
    {"config.actor_lr", OWN_RATE(actor_lr), .of = CRITICS,
     .aliases = {"config.optimization.actor_learning_rate"},
     .help = "The actor's learning rate."},
    {"config.critic_lr", OWN_RATE(critic_lr), .of = CRITICS,
     .aliases = {"config.optimization.critic_learning_rate"},
     .help = "The critics' learning rate."},
    {"config.alpha_lr", OWN_RATE(alpha_lr), .of = SAC,
     .aliases = {"config.optimization.entropy_learning_rate"},
     .help = "The temperature's learning rate. 0 keeps it at initial_alpha."},
    {"config.initial_alpha", LOPE_OPTION_NUMBER, CONFIG(initial_alpha), POSITIVE, .fallback = "1",
     .of = SAC,
     .help = "The first temperature: the weight of the entropy, which then adapts."},
    {"config.target_entropy", LOPE_OPTION_NUMBER, CONFIG(target_entropy), FROM(-1e6, 1e6),
     .allows_auto = true, .fallback = "auto", .of = SAC,
     .help = "The entropy that the temperature adapts towards. auto follows the action space."},
    {"config.policy_delay", LOPE_OPTION_INTEGER, CONFIG(policy_delay), FROM(1, 100000),
     .fallback = "2", .of = DETERMINISTIC,
     .help = "The critics' gradient steps for each of the actor's."},
    {"config.smooth_target_policy", LOPE_OPTION_BOOLEAN, CONFIG(smooth_target_policy),
     .fallback = "true", .of = DETERMINISTIC,
     .help = "Add noise to the next action in each target."},
    {"config.target_noise", LOPE_OPTION_NUMBER, CONFIG(target_noise), NOT_NEGATIVE,
     .fallback = "0.2", .of = DETERMINISTIC,
     .help = "The standard deviation of that noise, where actions span [-1, 1]."},
    {"config.target_noise_clip", LOPE_OPTION_NUMBER, CONFIG(target_noise_clip), NOT_NEGATIVE,
     .fallback = "0.5", .of = DETERMINISTIC,
     .help = "Caps the size of that noise."},
};

static const char uniform[] = "EpisodeReplayBuffer MultiAgentEpisodeReplayBuffer ReplayBuffer "
                              "MultiAgentReplayBuffer false";
static const char prioritised[] = "PrioritizedEpisodeReplayBuffer PrioritizedReplayBuffer "
                                  "MultiAgentPrioritizedEpisodeReplayBuffer "
                                  "MultiAgentPrioritizedReplayBuffer true";

static const lope_option replay_options[] = {
    {"config.replay_buffer_config.type", LOPE_OPTION_CHOICE, CONFIG(replay.prioritised),
     CHOICES(uniform, prioritised), .fallback = "EpisodeReplayBuffer", .of = REPLAY,
     .aliases = {"config.prioritized_replay", "config.replay_buffer_config.prioritized_replay"},
     .help = "Whether transitions are drawn uniformly or by priority. RLlib's older and "
             "multi-agent names mean the same, and so do false and true."},
    {"config.replay_buffer_config.capacity", LOPE_OPTION_INTEGER, CONFIG(replay.capacity),
     FROM(1, INT_MAX), .fallback = "1000000", .aliases = {"config.buffer_size"}, .of = REPLAY,
     .help = "The transitions that each policy's buffer holds."},
    {"config.replay_buffer_config.alpha", LOPE_OPTION_NUMBER, CONFIG(replay.alpha), FROM(0, 1),
     .fallback = "0.6", .of = REPLAY,
     .aliases = {"config.prioritized_replay_alpha",
                 "config.replay_buffer_config.prioritized_replay_alpha"},
     .help = "With priorities: a transition is drawn in proportion to its error to this power."},
    {"config.replay_buffer_config.beta", LOPE_OPTION_NUMBER, CONFIG(replay.beta), FROM(0, 1),
     .fallback = "0.4", .of = REPLAY,
     .aliases = {"config.prioritized_replay_beta",
                 "config.replay_buffer_config.prioritized_replay_beta"},
     .help = "With priorities: how much of their bias the loss undoes."},
    {"config.replay_buffer_config.prioritized_replay_eps", LOPE_OPTION_NUMBER,
     CONFIG(replay.least_priority), POSITIVE, .fallback = "1e-6", .of = REPLAY,
     .aliases = {"config.prioritized_replay_eps"},
     .help = "With priorities: added to each error, so that any transition can be drawn."},
    {"config.num_steps_sampled_before_learning_starts", LOPE_OPTION_INTEGER,
     CONFIG(replay.learning_starts), FROM(0, INT_MAX), .fallback = "1000", .of = REPLAY,
     .aliases = {"config.learning_starts", "config.replay_buffer_config.learning_starts"},
     .help = "Environment steps before the first gradient step."},
    {"config.training_intensity", LOPE_OPTION_NUMBER, CONFIG(replay.training_intensity), POSITIVE,
     .null_means = "one gradient step a rollout", .fallback = "null", .of = REPLAY,
     .help = "Transitions learned from for each one that is sampled."},
};

static const lope_option exploration_options[] = {
    {"config.epsilon", LOPE_OPTION_SCHEDULE, CONFIG(exploration.epsilon), FROM(0, 1), .of = DQN,
     .help = "The chance of a uniformly random action."},
    {"config.exploration_config.initial_epsilon", LOPE_OPTION_NUMBER, FROM(0, 1),
     .null_means = "epsilon's first value", .fallback = "null", .of = DQN,
     .help = "With this or either of the next two, epsilon is one straight line, from here."},
    {"config.exploration_config.final_epsilon", LOPE_OPTION_NUMBER, FROM(0, 1),
     .null_means = "epsilon's last value", .fallback = "null", .of = DQN,
     .help = "The value at which that line ends."},
    {"config.exploration_config.epsilon_timesteps", LOPE_OPTION_INTEGER, FROM(1, INT_MAX),
     .null_means = "epsilon's last step", .fallback = "null", .of = DQN,
     .help = "The environment step at which that line ends."},
    {"config.exploration_config.random_timesteps", LOPE_OPTION_INTEGER,
     CONFIG(exploration.random_timesteps), FROM(0, INT_MAX), .fallback = "1000", .of = REPLAY,
     .aliases = {"config.exploration_config.warmup_timesteps"},
     .help = "Actions are uniformly random for this many environment steps."},
    {"config.exploration_config.stddev", LOPE_OPTION_SCHEDULE, CONFIG(exploration.stddev),
     NOT_NEGATIVE, .fallback = "0.1", .of = DETERMINISTIC,
     .help = "The standard deviation of the noise on actions, where they span [-1, 1]."},
    {"config.exploration_config.ou_theta", LOPE_OPTION_NUMBER, CONFIG(exploration.ou_theta),
     FROM(0, 1), .above_least = true, .fallback = "1", .of = CRITICS,
     .help = "The share of the noise that each step forgets. 1 is white noise, and less is "
             "Ornstein-Uhlenbeck noise of the same variance."},
};
// clang-format on

const lope_option_group lope_learning_options = {"Learning", ALL(learning_options), LOPE_OF_POLICY};
const lope_option_group lope_gradient_options = {"Policy gradients", ALL(gradient_options),
                                                 LOPE_OF_POLICY};
const lope_option_group lope_value_options = {"Q-learning", ALL(value_options), LOPE_OF_POLICY};
const lope_option_group lope_replay_options = {"Replay", ALL(replay_options), LOPE_OF_POLICY};
const lope_option_group lope_exploration_options = {"Exploration", ALL(exploration_options),
                                                    LOPE_OF_POLICY};
