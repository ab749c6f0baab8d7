#include "config/options.h"

#include "config/experiment.h"
#include "config/listing.h"
#include "config/scalar.h"

#include <float.h>
#include <limits.h>
#include <string.h>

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
#define ACTIVATIONS CHOICES("tanh", "relu", "gelu", "linear")

// clang-format off
static const lope_option algorithm_subject[] = {
    {"run", LOPE_OPTION_ALGORITHM, FIELD(training.run),
     .help = "The algorithm."},
    {"env", LOPE_OPTION_TEXT, FIELD(training.env), .aliases = {"config.env"},
     .help = "The environment: a built-in id, a Gymnasium id, module:Class, or the path of a C "
             "plugin."},
    {"metric", LOPE_OPTION_TEXT, FIELD(metric), .fallback = "episode_return_mean",
     .help = "The metric that decides which result is best. With a command, it has no default."},
};

static const lope_option program_subject[] = {
    {"metric", LOPE_OPTION_TEXT, FIELD(metric), .null_means = "none", .fallback = "null",
     .help = "The metric that decides which result is best."},
    {"config", LOPE_OPTION_MAPPING, .fallback = "{}",
     .help = "Passed to the program."},
};

static const lope_option experiment_options[] = {
    {"mode", LOPE_OPTION_CHOICE, FIELD(mode), CHOICES("max", "min"), .fallback = "max",
     .help = "Whether the best metric is the highest or the lowest."},
    {"name", LOPE_OPTION_NAME, FIELD(name), .null_means = "none", .fallback = "null",
     .help = "Starts the name of the default output folder."},
    {"seed", LOPE_OPTION_SEED, FIELD(training.seed), .fallback = "0", .aliases = {"config.seed"},
     .help = "Seeds every random stream. Trial N has this plus N, unless the seed is tuned."},
    {"stop", LOPE_OPTION_STOP, .fallback = "{}",
     .help = "A trial stops when any of these metrics reaches its value. With none: at the "
             "environment's reward threshold, or after one million steps."},
    {"time_budget_s", LOPE_OPTION_NUMBER, FIELD(time_budget_s), POSITIVE,
     .null_means = "no limit", .fallback = "null",
     .help = "Seconds after which training stops, in all trials together."},
    {"restore", LOPE_OPTION_TEXT, FIELD(restore), .null_means = "none", .fallback = "null",
     .help = "A checkpoint that each trial starts from, until it has one of its own."},
    {"command", LOPE_OPTION_COMMAND, JSON(tuning.command), .null_means = "none", .fallback = "null",
     .help = "A program to run as each trial, in place of run and env. No shell reads it."},
    {"trainable", LOPE_OPTION_TEXT, FIELD(tuning.trainable), .null_means = "none",
     .fallback = "null",
     .help = "A Python function or Trainable class, as module:name, in place of run and env."},
};

static const lope_option tuning_options[] = {
    {"num_samples", LOPE_OPTION_INTEGER, FIELD(tuning.num_samples), FROM(1, LOPE_MAX_TRIALS),
     .fallback = "1",
     .help = "Trials for each point of the grid."},
    {"search.type", LOPE_OPTION_CHOICE, FIELD(tuning.search.kind),
     CHOICES("random", "tpe", "python"), .fallback = "random",
     .help = "How each trial's values are drawn. search: TYPE is short for this."},
    {"search.n_startup_trials", LOPE_OPTION_INTEGER, FIELD(tuning.search.n_startup_trials),
     FROM(0, LOPE_MAX_TRIALS), .fallback = "10", .only_for = "tpe",
     .help = "TPE draws at random until this many trials have ended."},
    {"search.n_ei_candidates", LOPE_OPTION_INTEGER, FIELD(tuning.search.n_ei_candidates),
     FROM(1, 10000), .fallback = "24", .only_for = "tpe",
     .help = "TPE takes the most promising of this many draws."},
    {"search.searcher", LOPE_OPTION_TEXT, FIELD(tuning.search.searcher), .null_means = "none",
     .fallback = "null", .only_for = "python",
     .help = "Names the searcher that lope.tune was given, such as an OptunaSearch."},
    {"max_concurrent_trials", LOPE_OPTION_INTEGER, FIELD(tuning.max_concurrent_trials),
     FROM(1, LOPE_MAX_TRIALS), .null_means = "as many as fit", .fallback = "null",
     .help = "Trials that may run at once."},
    {"max_failures", LOPE_OPTION_INTEGER, FIELD(tuning.max_failures), FROM(0, 1000000),
     .fallback = "0",
     .help = "How often a failed trial is tried again, from its checkpoint."},
    {"report_timeout_s", LOPE_OPTION_NUMBER, FIELD(tuning.report_timeout_s), POSITIVE,
     .null_means = "no limit", .fallback = "null",
     .help = "A trial that reports nothing for this many seconds has hung, and fails."},
    {"resources_per_trial.cpu", LOPE_OPTION_NUMBER, FIELD(tuning.cpu), FROM(0, 65536),
     .above_least = true, .null_means = "config.threads, or 1", .fallback = "null",
     .aliases = {"resources_per_trial.CPU"},
     .help = "The cores that each trial holds."},
    {"resources_per_trial.gpu", LOPE_OPTION_NUMBER, FIELD(tuning.gpu), FROM(0, 65536),
     .null_means = "what the config asks for", .fallback = "null",
     .aliases = {"resources_per_trial.GPU"},
     .help = "The GPUs that each trial holds. Trials with fractions share a card."},
    {"executor", LOPE_OPTION_CHOICE, CHOICES("local"), .fallback = "local",
     .help = "Where trials run: in processes on this machine."},
};

static const lope_option scheduler_options[] = {
    {"scheduler.type", LOPE_OPTION_CHOICE, SCHEDULER(kind),
     CHOICES("fifo", "asha", "median", "pbt"), .fallback = "fifo",
     .help = "Decides which trials go on. scheduler: TYPE is short for this."},
    {"scheduler.time_attr", LOPE_OPTION_TEXT, SCHEDULER(time_attr),
     .fallback = "training_iteration",
     .help = "The metric in which the scheduler's times are counted."},
    {"scheduler.grace_period", LOPE_OPTION_NUMBER, SCHEDULER(grace_period), NOT_NEGATIVE,
     .fallback = "1", .derivation = ", or 4 for median", .only_for = "asha median",
     .help = "ASHA and median: no trial is stopped before this time. For ASHA it is the first "
             "rung, above 0 and at most max_t."},
    {"scheduler.max_t", LOPE_OPTION_NUMBER, SCHEDULER(max_t), POSITIVE, .fallback = "100",
     .only_for = "asha",
     .help = "ASHA: every trial ends at this time."},
    {"scheduler.reduction_factor", LOPE_OPTION_NUMBER, SCHEDULER(reduction_factor),
     FROM(1, FLT_MAX), .above_least = true, .fallback = "4", .only_for = "asha",
     .help = "ASHA: one trial in this many passes a rung, and the next is this many times later."},
    {"scheduler.brackets", LOPE_OPTION_INTEGER, SCHEDULER(brackets), FROM(1, 64), .fallback = "1",
     .only_for = "asha",
     .help = "ASHA: groups of trials, each starting one rung later than the last."},
    {"scheduler.min_samples_required", LOPE_OPTION_INTEGER, SCHEDULER(min_samples_required),
     FROM(1, LOPE_MAX_TRIALS), .fallback = "3", .only_for = "median",
     .help = "Median: the fewest other trials that a median is taken over."},
    {"scheduler.perturbation_interval", LOPE_OPTION_NUMBER, SCHEDULER(perturbation_interval),
     POSITIVE, .fallback = "4", .only_for = "pbt",
     .help = "PBT: the time between comparisons of a trial with the others."},
    {"scheduler.burn_in_period", LOPE_OPTION_NUMBER, SCHEDULER(burn_in_period), NOT_NEGATIVE,
     .fallback = "0", .only_for = "pbt",
     .help = "PBT: no trial is replaced before this time."},
    {"scheduler.quantile_fraction", LOPE_OPTION_NUMBER, SCHEDULER(quantile_fraction), FROM(0, 0.5),
     .fallback = "0.25", .only_for = "pbt",
     .help = "PBT: this share of trials at the bottom is replaced from as many at the top."},
    {"scheduler.resample_probability", LOPE_OPTION_NUMBER, SCHEDULER(resample_probability),
     FROM(0, 1), .fallback = "0.25", .only_for = "pbt",
     .help = "PBT: the chance that a mutation draws afresh instead of changing the donor's value."},
    {"scheduler.perturbation_factors", LOPE_OPTION_FACTORS, SCHEDULER(perturbation_factors),
     POSITIVE, .fallback = "[1.2, 0.8]", .only_for = "pbt",
     .help = "PBT: a mutation multiplies a number by one of these."},
    {"scheduler.synch", LOPE_OPTION_BOOLEAN, SCHEDULER(synch), .fallback = "false",
     .only_for = "pbt",
     .help = "PBT: trials wait for each other, and are compared at the same time."},
    {"scheduler.hyperparam_mutations", LOPE_OPTION_MAPPING, .fallback = "{}", .only_for = "pbt",
     .help = "PBT: keys of config, each with a list of values or a search space. With none, "
             "every tuned option that the weights can follow."},
    {"scheduler.custom_explore_fn", LOPE_OPTION_TEXT, SCHEDULER(custom_explore_fn),
     .null_means = "none", .fallback = "null", .only_for = "pbt",
     .help = "PBT: names the function that lope.tune was given, which amends each mutated config."},
};

static const lope_option checkpoint_options[] = {
    {"checkpoint.frequency", LOPE_OPTION_INTEGER, FIELD(checkpoint.frequency), FROM(0, INT_MAX),
     .fallback = "0", .aliases = {"checkpoint_freq", "checkpoint.checkpoint_frequency"},
     .help = "Iterations between checkpoints. With 0, none is written by count."},
    {"checkpoint.interval_s", LOPE_OPTION_NUMBER, FIELD(checkpoint.interval_s), POSITIVE,
     .null_means = "never", .fallback = "60",
     .help = "Seconds since the last checkpoint after which another is written."},
    {"checkpoint.at_end", LOPE_OPTION_BOOLEAN, FIELD(checkpoint.at_end), .fallback = "true",
     .aliases = {"checkpoint_at_end", "checkpoint.checkpoint_at_end"},
     .help = "Write a checkpoint when the trial ends."},
    {"checkpoint.num_to_keep", LOPE_OPTION_INTEGER, FIELD(checkpoint.num_to_keep), FROM(1, INT_MAX),
     .null_means = "all", .fallback = "null", .aliases = {"keep_checkpoints_num"},
     .help = "How many of the best checkpoints to keep. The latest is always kept too."},
    {"checkpoint.score_attribute", LOPE_OPTION_TEXT, FIELD(checkpoint.score_attribute),
     .null_means = "recency", .fallback = "null",
     .aliases = {"checkpoint_score_attr", "checkpoint.checkpoint_score_attribute"},
     .help = "The metric that ranks checkpoints. min-METRIC also sets score_order to min."},
    {"checkpoint.score_order", LOPE_OPTION_CHOICE, FIELD(checkpoint.score_order),
     CHOICES("max", "min"), .fallback = "max", .aliases = {"checkpoint.checkpoint_score_order"},
     .help = "Whether the best checkpoint has the highest score or the lowest."},
};

static const lope_option sampling_options[] = {
    {"config.num_env_runners", LOPE_OPTION_INTEGER, CONFIG(num_env_runners), FROM(0, 65536),
     .fallback = "0", .aliases = {"config.num_workers", "config.num_rollout_workers"},
     .help = "Groups of environment copies. There are max(1, num_env_runners) x "
             "num_envs_per_env_runner copies. For a Python environment, each is a process."},
    {"config.num_envs_per_env_runner", LOPE_OPTION_INTEGER, CONFIG(num_envs_per_env_runner),
     FROM(1, LOPE_MAX_BATCH), .fallback = "16",
     .derivation = " divided among the runners, rounded up",
     .aliases = {"config.num_envs_per_worker"},
     .help = "Environment copies in each group."},
    {"config.train_batch_size", LOPE_OPTION_INTEGER, CONFIG(train_batch_size),
     FROM(1, LOPE_MAX_BATCH), .fallback = "2048",
     .derivation = ", or copies x rollout_fragment_length if that is given",
     .aliases = {"config.train_batch_size_per_learner"},
     .help = "Steps sampled for each update, rounded up so that every copy takes as many."},
    {"config.rollout_fragment_length", LOPE_OPTION_INTEGER, CONFIG(rollout_fragment_length),
     FROM(1, LOPE_MAX_BATCH), .allows_auto = true, .fallback = "auto",
     .help = "Each copy's steps in an update are rounded up to a multiple of this."},
    {"config.batch_mode", LOPE_OPTION_CHOICE, CONFIG(batch_mode),
     CHOICES("truncate_episodes", "complete_episodes"), .fallback = "truncate_episodes",
     .help = "Whether a batch may end in the middle of an episode."},
    {"config.env_config", LOPE_OPTION_MAPPING, .fallback = "{}",
     .help = "Passed to the environment."},
    {"config.restart_failed_env_runners", LOPE_OPTION_BOOLEAN, .fallback = "true",
     .aliases = {"config.recreate_failed_env_runners", "config.recreate_failed_workers"},
     .help = "Start a runner again when its process dies or hangs."},
    {"config.max_num_env_runner_restarts", LOPE_OPTION_INTEGER, FROM(0, INT_MAX), .fallback = "10",
     .aliases = {"config.max_num_worker_restarts"},
     .help = "How often each runner may be started again."},
    {"config.sample_timeout_s", LOPE_OPTION_NUMBER, FROM(0, 1e6), .above_least = true,
     .null_means = "no limit", .fallback = "60",
     .help = "A runner that takes this many seconds over one step or reset has hung."},
    {"config.observation_filter", LOPE_OPTION_CHOICE, CONFIG(observation_filter),
     CHOICES("NoFilter", "MeanStdFilter"), .fallback = "MeanStdFilter", .shapes_weights = true,
     .derivation = ", or NoFilter for a custom model",
     .help = "MeanStdFilter standardises observations by their running mean and deviation."},
    {"config.clip_rewards", LOPE_OPTION_NUMBER, CONFIG(clip_rewards), POSITIVE,
     .allows_switch = true, .null_means = "true for Atari, else false",
     .fallback = "null",
     .help = "Learn from each reward's sign if true, or from rewards no further from 0 than a "
             "number. Reported returns are never clipped."},
    {"config.normalize_rewards", LOPE_OPTION_BOOLEAN, CONFIG(normalize_rewards), .fallback = "true",
     .help = "Learn from rewards divided by the running deviation of the discounted return. "
             "Reported returns are never scaled."},
    {"config.normalize_actions", LOPE_OPTION_BOOLEAN, CONFIG(normalize_actions), .fallback = "true",
     .shapes_weights = true,
     .help = "Stretch the policy's continuous actions from [-1, 1] to the space's bounds."},
};

// Each algorithm gives the defaults that are missing here.
static const lope_option learning_options[] = {
    {"config.lr", LOPE_OPTION_SCHEDULE, CONFIG(lr), NOT_NEGATIVE, .aliases = {"config.lr_schedule"},
     .help = "Adam's learning rate. 0 freezes the weights."},
    {"config.gamma", LOPE_OPTION_NUMBER, CONFIG(gamma), FROM(0, 1), .fallback = "0.99",
     .help = "The discount on future rewards."},
    {"config.num_epochs", LOPE_OPTION_INTEGER, CONFIG(num_epochs), FROM(1, 100000),
     .aliases = {"config.num_sgd_iter"},
     .help = "Passes over the batch in each update."},
    {"config.minibatch_size", LOPE_OPTION_INTEGER, CONFIG(minibatch_size), FROM(1, LOPE_MAX_BATCH),
     .derivation = ", or the whole batch if that is smaller",
     .aliases = {"config.sgd_minibatch_size"},
     .help = "Steps in each gradient step: no more than the batch has."},
    {"config.grad_clip", LOPE_OPTION_NUMBER, CONFIG(grad_clip), POSITIVE, .null_means = "off",
     .help = "Caps the gradient's global norm."},
    {"config.adam_epsilon", LOPE_OPTION_NUMBER, CONFIG(adam_epsilon), POSITIVE, .fallback = "1e-5",
     .help = "Added to the denominator of Adam's step."},
};

static const lope_option ppo_options[] = {
    {"config.lambda", LOPE_OPTION_NUMBER, CONFIG(lambda), FROM(0, 1), .fallback = "0.98",
     .aliases = {"config.lambda_"},
     .help = "The decay of generalised advantage estimation."},
    {"config.clip_param", LOPE_OPTION_SCHEDULE, CONFIG(clip_param), NOT_NEGATIVE, .fallback = "0.2",
     .help = "How far the probability ratio may move from 1 before it is clipped."},
    {"config.vf_clip_param", LOPE_OPTION_NUMBER, CONFIG(vf_clip_param), POSITIVE,
     .null_means = "off", .fallback = "null",
     .help = "Caps the squared value error. A larger error gives no gradient."},
    {"config.vf_loss_coeff", LOPE_OPTION_NUMBER, CONFIG(vf_loss_coeff), NOT_NEGATIVE,
     .fallback = "0.5",
     .help = "The weight of the value loss."},
    {"config.entropy_coeff", LOPE_OPTION_SCHEDULE, CONFIG(entropy_coeff), NOT_NEGATIVE,
     .fallback = "0", .aliases = {"config.entropy_coeff_schedule"},
     .help = "The weight of the entropy bonus."},
    {"config.use_kl_loss", LOPE_OPTION_BOOLEAN, CONFIG(use_kl_loss), .fallback = "false",
     .help = "Penalise the KL divergence from the policy that sampled the batch."},
    {"config.kl_coeff", LOPE_OPTION_NUMBER, CONFIG(kl_coeff), NOT_NEGATIVE, .fallback = "0.2",
     .help = "The KL penalty's first weight, which then adapts."},
    {"config.kl_target", LOPE_OPTION_NUMBER, CONFIG(kl_target), POSITIVE, .fallback = "0.01",
     .help = "The divergence that the KL penalty's weight adapts towards."},
};

static const lope_option model_options[] = {
    {"config.model.fcnet_hiddens", LOPE_OPTION_WIDTHS, CONFIG(model.fcnet_hiddens),
     FROM(1, LOPE_MAX_WIDTH), .fallback = "[64, 64]", .shapes_weights = true,
     .help = "The widths of the hidden layers. With none, the model is linear."},
    {"config.model.fcnet_activation", LOPE_OPTION_CHOICE, CONFIG(model.fcnet_activation),
     ACTIVATIONS, .fallback = "tanh", .shapes_weights = true,
     .help = "Follows each hidden layer."},
    {"config.model.vf_share_layers", LOPE_OPTION_BOOLEAN, CONFIG(model.vf_share_layers),
     .null_means = "with images or model.layers", .fallback = "null",
     .aliases = {"config.vf_share_layers"}, .shapes_weights = true,
     .help = "The policy and the value function share their hidden layers."},
    {"config.model.conv_filters", LOPE_OPTION_FILTERS, JSON(training.config.model.conv_filters),
     .null_means = "chosen by size", .fallback = "null", .shapes_weights = true,
     .help = "The convolutions that each image goes through."},
    {"config.model.conv_activation", LOPE_OPTION_CHOICE, CONFIG(model.conv_activation), ACTIVATIONS,
     .fallback = "relu", .shapes_weights = true,
     .help = "Follows each convolution."},
    {"config.model.post_fcnet_hiddens", LOPE_OPTION_WIDTHS, CONFIG(model.post_fcnet_hiddens),
     FROM(1, LOPE_MAX_WIDTH), .fallback = "[]", .aliases = {"config.model.head_fcnet_hiddens"},
     .shapes_weights = true,
     .help = "The widths of further layers just before each head, which are never shared."},
    {"config.model.post_fcnet_activation", LOPE_OPTION_CHOICE, CONFIG(model.post_fcnet_activation),
     ACTIVATIONS, .fallback = "relu", .aliases = {"config.model.head_fcnet_activation"},
     .shapes_weights = true,
     .help = "Follows each of those layers."},
    {"config.model.use_lstm", LOPE_OPTION_BOOLEAN, CONFIG(model.use_lstm), .fallback = "false",
     .shapes_weights = true,
     .help = "Put an LSTM after the hidden layers."},
    {"config.model.use_gru", LOPE_OPTION_BOOLEAN, CONFIG(model.use_gru), .fallback = "false",
     .shapes_weights = true,
     .help = "Put a GRU after the hidden layers."},
    {"config.model.lstm_cell_size", LOPE_OPTION_INTEGER, CONFIG(model.lstm_cell_size),
     FROM(1, LOPE_MAX_WIDTH), .fallback = "256", .shapes_weights = true,
     .help = "The units of that LSTM or GRU."},
    {"config.model.layers", LOPE_OPTION_NETWORK, JSON(training.config.model.layers),
     .null_means = "lope chooses", .fallback = "null", .shapes_weights = true,
     .help = "A network of your own, layer by layer, as models.md describes."},
    {"config.model.free_log_std", LOPE_OPTION_BOOLEAN, CONFIG(model.free_log_std),
     .fallback = "true", .shapes_weights = true, .derivation = ", or false for a custom model",
     .help = "Learn one log standard deviation for each continuous action, whatever the "
             "observation."},
    {"config.model.log_std_init", LOPE_OPTION_NUMBER, CONFIG(model.log_std_init), FROM(-20, 20),
     .fallback = "0",
     .help = "The first log standard deviation of continuous actions."},
    {"config.model.max_seq_len", LOPE_OPTION_INTEGER, CONFIG(model.max_seq_len), FROM(1, 65536),
     .fallback = "20",
     .help = "The steps that a recurrent model's gradients flow back through. A minibatch is "
             "rounded down to whole sequences of this length."},
    {"config.model.num_framestacks", LOPE_OPTION_INTEGER, CONFIG(model.num_framestacks),
     FROM(1, 256), .fallback = "1", .shapes_weights = true,
     .help = "The model sees so many of the latest observations at once."},
    {"config.model.custom_model", LOPE_OPTION_TEXT, CONFIG(model.custom_model),
     .null_means = "none", .fallback = "null",
     .help = "A PyTorch model in place of lope's own: a registered name, or module:Class."},
    {"config.model.custom_model_config", LOPE_OPTION_MAPPING, .fallback = "{}",
     .help = "Passed to the custom model."},
    {"config.model.convert_custom_model", LOPE_OPTION_BOOLEAN, .fallback = "true",
     .help = "Run a custom model in lope's own engine if that has its layers. If false, it always "
             "runs in PyTorch."},
};

static const lope_option agent_options[] = {
    {"config.policies", LOPE_OPTION_MAPPING, .fallback = "{}",
     .aliases = {"config.multiagent.policies"},
     .help = "A list of names, or {NAME: {config: {...}}} with each policy's own learning and "
             "model options. With none, all agents share default_policy."},
    {"config.policy_mapping_fn", LOPE_OPTION_POLICY_MAPPING, .fallback = "null",
     .null_means = "the policy of the agent's own name, or the only one",
     .aliases = {"config.multiagent.policy_mapping_fn"},
     .help = "Which policy plays each agent. The first pattern that matches its name decides: * "
             "is any text, and ? one letter."},
    {"config.policies_to_train", LOPE_OPTION_POLICIES, .null_means = "all", .fallback = "null",
     .aliases = {"config.multiagent.policies_to_train"},
     .help = "The policies that learn. The others keep their weights."},
    {"config.max_agents", LOPE_OPTION_INTEGER, CONFIG(max_agents), FROM(1, LOPE_MAX_AGENTS),
     .null_means = "as the environment says, or 16", .fallback = "null",
     .help = "The most agents that one copy of the environment has at once."},
    {"config.centralized_critic", LOPE_OPTION_BOOLEAN, CONFIG(centralized_critic),
     .fallback = "false", .shapes_weights = true,
     .help = "The value function also sees the other agents' observations. The actor never does."},
    {"config.self_play.interval", LOPE_OPTION_INTEGER, CONFIG(self_play.interval),
     FROM(0, INT_MAX), .true_means = 5, .fallback = "0",
     .derivation = ", or 5 if self_play is true or has another setting",
     .help = "Iterations between additions to the pool of past versions. 0 is no self-play."},
    {"config.self_play.pool_size", LOPE_OPTION_INTEGER, CONFIG(self_play.pool_size), FROM(1, 256),
     .fallback = "8", .shapes_weights = true,
     .help = "Past versions that are kept of each policy."},
    {"config.self_play.latest_share", LOPE_OPTION_NUMBER, CONFIG(self_play.latest_share),
     FROM(0, 1), .fallback = "0.5",
     .help = "The share of episodes in which no past version plays."},
};

static const lope_option hardware_options[] = {
    {"config.device", LOPE_OPTION_DEVICE, .null_means = "unset", .fallback = "auto",
     .derivation = ", unless a GPU count is given",
     .help = "Where to compute."},
    {"config.threads", LOPE_OPTION_INTEGER, CONFIG(hardware.threads), FROM(1, LOPE_MAX_THREADS),
     .allows_auto = true, .fallback = "auto",
     .help = "CPU threads."},
    {"config.precision", LOPE_OPTION_CHOICE, CONFIG(hardware.precision),
     CHOICES("fp32", "tf32", "bf16"), .fallback = "fp32",
     .help = "The number format of matrix products."},
    {"config.num_learners", LOPE_OPTION_INTEGER, FROM(0, 1), .fallback = "0",
     .help = "Both values mean one learner, in this process."},
    {"config.num_gpus_per_learner", LOPE_OPTION_NUMBER, FROM(0, 1), .null_means = "unset",
     .fallback = "null",
     .help = "Unless device is given: 0 asks for the CPU, and more for a GPU."},
    {"config.num_gpus", LOPE_OPTION_NUMBER, FROM(0, 1), .null_means = "unset", .fallback = "null",
     .help = "The same, unless num_gpus_per_learner is given."},
};

static const lope_option reporting_options[] = {
    {"config.min_sample_timesteps_per_iteration", LOPE_OPTION_INTEGER,
     CONFIG(min_sample_timesteps_per_iteration), FROM(0, INT_MAX), .fallback = "4000",
     .aliases = {"config.timesteps_per_iteration"},
     .help = "An iteration is one update or more, covering at least this many steps."},
    {"config.metrics_num_episodes_for_smoothing", LOPE_OPTION_INTEGER,
     CONFIG(metrics_num_episodes_for_smoothing), FROM(1, 1000000), .fallback = "100",
     .aliases = {"config.metrics_smoothing_episodes"},
     .help = "How many of the latest episodes the reported means cover."},
    {"config.evaluation_interval", LOPE_OPTION_INTEGER, CONFIG(evaluation_interval),
     FROM(0, INT_MAX), .null_means = "never", .fallback = "null",
     .help = "Iterations between evaluations. 0 is never, too."},
    {"config.evaluation_duration", LOPE_OPTION_INTEGER, CONFIG(evaluation_duration),
     FROM(1, 1000000), .fallback = "10", .aliases = {"config.evaluation_num_episodes"},
     .help = "Episodes in each evaluation."},
    {"config.evaluation_config.explore", LOPE_OPTION_BOOLEAN, CONFIG(evaluation_explore),
     .fallback = "false",
     .help = "Sample actions in evaluation, instead of taking the likeliest."},
    {"config.callbacks", LOPE_OPTION_TEXT, CONFIG(callbacks), .null_means = "none",
     .fallback = "null", .aliases = {"config.callbacks_class"},
     .help = "Python code that hears of episodes and results, and may add metrics: module:Class."},
};

static const lope_option ignored_options[] = {
    {"config.framework", LOPE_OPTION_IGNORED, .fallback = "null",
     .help = "lope has its own engine."},
    {"config.eager_tracing", LOPE_OPTION_IGNORED, .fallback = "null",
     .help = "lope does not use TensorFlow."},
    {"config.num_gpus_per_env_runner", LOPE_OPTION_IGNORED, .fallback = "null",
     .aliases = {"config.num_gpus_per_worker"},
     .help = "Sampling uses the same device as learning."},
};

typedef struct own_default {
    const char *path, *fallback;
} own_default;

static const own_default ppo_defaults[] = {
    {"config.lr", "[[0, 1.5e-3], [300000, 3e-4]]"},
    {"config.num_epochs", "5"},
    {"config.minibatch_size", "256"},
    {"config.grad_clip", "0.5"},
};
// clang-format on

typedef struct group {
    const char *name;
    const lope_option *options;
    size_t count;
} group;

typedef struct algorithm_entry {
    lope_algorithm_info info;
    group own;
    const own_default *defaults; // these replace the shared options' defaults
    size_t default_count;
} algorithm_entry;

#define ALL(array) array, LOPE_COUNT(array)

static const algorithm_entry algorithms[] = {
    {{"PPO", "Proximal policy optimisation: on-policy, for discrete and continuous actions."},
     {"PPO", ALL(ppo_options)},
     ALL(ppo_defaults)},
};

static const char tuning[] = "Tuning", schedulers[] = "Schedulers", hardware[] = "Hardware";

static const group groups[] = {
    {"Experiment", ALL(algorithm_subject)},
    {"Experiment", ALL(experiment_options)},
    {"Checkpoints", ALL(checkpoint_options)},
    {tuning, ALL(tuning_options)},
    {schedulers, ALL(scheduler_options)},
    {"Sampling", ALL(sampling_options)},
    {"Learning", ALL(learning_options)},
    {NULL, NULL, 0}, // the algorithm's own
    {"Model", ALL(model_options)},
    {"Several agents", ALL(agent_options)},
    {hardware, ALL(hardware_options)},
    {"Reporting", ALL(reporting_options)},
    {"No effect", ALL(ignored_options)},
};

enum {
    PROGRAM_GROUPS = 5 // a program has the first few, with a subject of its own
};

// NULL past the last.
static const group *group_at(int algorithm, size_t number) {
    static const group subject = {"Experiment", ALL(program_subject)};
    if (number >= (algorithm == LOPE_PROGRAM ? PROGRAM_GROUPS : LOPE_COUNT(groups)))
        return NULL;
    if (algorithm == LOPE_PROGRAM && number == 0)
        return &subject;
    return groups[number].name ? &groups[number] : &algorithms[algorithm].own;
}

bool lope_algorithm_info_at(int index, lope_algorithm_info *info) {
    if (index < 0 || (size_t)index >= LOPE_COUNT(algorithms))
        return false;
    *info = algorithms[index].info;
    return true;
}

bool lope_option_at(int algorithm, int index, lope_option *option) {
    size_t rest = (size_t)index, number = 0;
    const group *in = group_at(algorithm, number);
    for (; in && rest >= in->count; in = group_at(algorithm, ++number))
        rest -= in->count;
    if (!in)
        return false;
    *option = in->options[rest];
    option->group = in->name;
    const algorithm_entry *entry = algorithm == LOPE_PROGRAM ? NULL : &algorithms[algorithm];
    for (size_t own = 0; entry && own < entry->default_count; own++)
        if (strcmp(entry->defaults[own].path, option->path) == 0)
            option->fallback = entry->defaults[own].fallback;
    return true;
}

// The number of the first option that passes `test`, or -1.
static int find(int algorithm, bool (*test)(const lope_option *, const char *), const char *path) {
    int index = 0;
    const group *in = NULL;
    for (size_t number = 0; (in = group_at(algorithm, number)) != NULL; number++)
        for (size_t member = 0; member < in->count; member++, index++)
            if (test(&in->options[member], path))
                return index;
    return -1;
}

static bool is_spelled(const lope_option *option, const char *path) {
    for (int alias = 0; alias < LOPE_MAX_ALIASES && option->aliases[alias]; alias++)
        if (strcmp(option->aliases[alias], path) == 0)
            return true;
    return strcmp(option->path, path) == 0;
}

int lope_option_find(int algorithm, const char *path, lope_option *option) {
    int index = find(algorithm, is_spelled, path);
    return index >= 0 && lope_option_at(algorithm, index, option) ? index : -1;
}

bool lope_option_is_under(const lope_option *option, const char *section) {
    size_t length = strlen(section);
    return strncmp(option->path, section, length) == 0 && option->path[length] == '.';
}

bool lope_is_section(int algorithm, const char *path) {
    return find(algorithm, lope_option_is_under, path) >= 0 ||
           (algorithm != LOPE_PROGRAM && strcmp(path, "config.multiagent") == 0);
}

bool lope_option_is_hardware(const lope_option *option) {
    return option->group == hardware;
}

bool lope_option_is_tuning(const lope_option *option) {
    return option->group == tuning || option->group == schedulers;
}

bool lope_option_is_per_policy(const lope_option *option) {
    return strcmp(option->group, "Learning") == 0 || lope_option_is_under(option, "config.model") ||
           lope_algorithm_find(option->group, &(int){0}, &(lope_error){0}) == LOPE_OK ||
           lope_is_one_of(option->path, "config.observation_filter config.normalize_rewards "
                                        "config.normalize_actions config.centralized_critic");
}

bool lope_option_is_tunable(const lope_option *option) {
    return (lope_option_is_under(option, "config") && !lope_option_is_hardware(option)) ||
           strcmp(option->path, "config") == 0 || strcmp(option->path, "env") == 0 ||
           strcmp(option->path, "seed") == 0;
}
