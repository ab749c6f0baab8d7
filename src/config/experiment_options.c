// The options outside `config`.
#include "config/declarations.h"

// clang-format off
static const lope_option algorithm_subject[] = {
    {"run", LOPE_OPTION_ALGORITHM, FIELD(training.run), .shapes_weights = true,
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
     .above_least = true, .fallback = "null",
     .null_means = "config.threads or 1, and one for each asynchronous runner",
     .aliases = {"resources_per_trial.CPU"},
     .help = "The cores that each trial holds."},
    {"resources_per_trial.gpu", LOPE_OPTION_NUMBER, FIELD(tuning.gpu), FROM(0, 65536),
     .null_means = "what the config asks for", .fallback = "null",
     .aliases = {"resources_per_trial.GPU"},
     .help = "The GPUs that each trial holds. Trials with fractions share a card."},
    {"executor", LOPE_OPTION_CHOICE, FIELD(tuning.executor), CHOICES("local", "ray"),
     .fallback = "local",
     .help = "Where trials run: in processes on this machine, or on a Ray cluster."},
    {"wait_for_nodes", LOPE_OPTION_BOOLEAN, FIELD(tuning.wait_for_nodes), .fallback = "false",
     .help = "On Ray, a request that no node can meet waits for an autoscaler, and is no error."},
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
// clang-format on

const lope_option_group lope_algorithm_subject = {"Experiment", ALL(algorithm_subject),
                                                  LOPE_OF_RUN};
const lope_option_group lope_program_subject = {"Experiment", ALL(program_subject), LOPE_OF_RUN};
const lope_option_group lope_experiment_options = {"Experiment", ALL(experiment_options),
                                                   LOPE_OF_RUN};
const lope_option_group lope_checkpoint_options = {"Checkpoints", ALL(checkpoint_options),
                                                   LOPE_OF_RUN};
const lope_option_group lope_tuning_options = {"Tuning", ALL(tuning_options), LOPE_OF_TUNER};
const lope_option_group lope_scheduler_options = {"Schedulers", ALL(scheduler_options),
                                                  LOPE_OF_TUNER};
