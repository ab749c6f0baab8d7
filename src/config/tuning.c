// The tuner's settings, taken together.
#include "config/draft.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum {
    MEDIAN_GRACE_PERIOD = 4
};

static const char grace_period[] = "scheduler.grace_period";

static lope_status check_rungs(lope_draft *draft, const lope_scheduler_config *asha,
                               lope_error *error) {
    if (asha->grace_period > 0 && asha->grace_period <= asha->max_t)
        return LOPE_OK;
    const lope_given *grace = lope_draft_given(draft, grace_period);
    char allowed[128];
    if (grace->layer)
        lope_format(allowed, sizeof allowed, "above 0 and at most scheduler.max_t, which is %g",
                    asha->max_t);
    else
        lope_format(allowed, sizeof allowed, "at least scheduler.grace_period, which is %g",
                    asha->grace_period);
    return lope_refuse_value(grace->layer ? grace : lope_draft_given(draft, "scheduler.max_t"),
                             allowed, error);
}

static lope_status check_pbt(lope_draft *draft, const lope_experiment *experiment,
                             lope_error *error) {
    if (experiment->tuning.search.kind != LOPE_SEARCH_RANDOM)
        return lope_refuse_value(lope_draft_given(draft, "search.type"),
                                 "random with PBT, which draws its whole population at the start",
                                 error);
    if (!lope_holds_space(json_object_get(experiment->document, "env")))
        return LOPE_OK;
    return lope_refuse_value(lope_draft_given(draft, "env"),
                             "one environment with PBT, where trials take each other's weights",
                             error);
}

static lope_status read_scheduler(lope_draft *draft, lope_experiment *experiment, json_t *tuned,
                                  lope_error *error) {
    lope_scheduler_config *scheduler = &experiment->tuning.scheduler;
    if (scheduler->kind == LOPE_SCHEDULER_ASHA)
        return check_rungs(draft, scheduler, error);
    if (scheduler->kind == LOPE_SCHEDULER_PBT) {
        LOPE_TRY(check_pbt(draft, experiment, error));
        return lope_draft_read_mutations(draft, experiment, tuned, error);
    }
    if (scheduler->kind != LOPE_SCHEDULER_MEDIAN || lope_draft_given(draft, grace_period)->layer)
        return LOPE_OK;
    scheduler->grace_period = MEDIAN_GRACE_PERIOD;
    return lope_tree_put(experiment->document, grace_period, json_integer(MEDIAN_GRACE_PERIOD),
                         error);
}

static lope_status read_space(lope_draft *draft, lope_experiment *experiment, lope_error *error) {
    static const char *const keys[] = {"config", "env", "seed"};
    json_t *tuned = json_object();
    bool is_whole = tuned != NULL;
    for (size_t index = 0; index < LOPE_COUNT(keys) && is_whole; index++) {
        json_t *value = json_object_get(experiment->document, keys[index]), *copy = NULL;
        if (value) {
            is_whole = lope_tree_merge(&copy, value);
            is_whole = json_object_set_new(tuned, keys[index], copy) == 0 && is_whole;
        }
    }
    lope_status status =
        is_whole ? read_scheduler(draft, experiment, tuned, error) : lope_out_of_memory(error);
    if (status == LOPE_OK)
        status = lope_draft_parse_space(draft, &(lope_given){.layer = draft->layers}, tuned,
                                        &experiment->tuning.space, error);
    json_decref(tuned);
    return status;
}

static lope_status count_trials(lope_draft *draft, lope_tuning *tuning, lope_error *error) {
    // Each factor is at most a million.
    tuning->trial_count = tuning->num_samples * tuning->space.grid_size;
    if (tuning->trial_count <= LOPE_MAX_TRIALS)
        return LOPE_OK;
    return lope_given_fail(lope_draft_given(draft, "num_samples"), error,
                           "num_samples is %d, which with a grid of %" PRId64 " makes %" PRId64
                           " trials, but there may be at most %d",
                           tuning->num_samples, tuning->space.grid_size, tuning->trial_count,
                           LOPE_MAX_TRIALS);
}

static lope_status require_metric(lope_draft *draft, const lope_experiment *experiment,
                                  lope_error *error) {
    const lope_tuning *tuning = &experiment->tuning;
    const char *need = tuning->scheduler.kind != LOPE_SCHEDULER_FIFO ? "the scheduler"
                       : tuning->search.kind == LOPE_SEARCH_TPE      ? "TPE"
                       : tuning->search.kind == LOPE_SEARCH_HOSTED   ? "the searcher"
                       : tuning->command && tuning->trial_count > 1  ? "choosing the best trial"
                                                                     : NULL;
    if (experiment->metric || !need)
        return LOPE_OK;
    const char *key = tuning->command ? "command" : "trainable";
    return lope_given_fail(lope_draft_given(draft, key), error,
                           "metric is missing, and %s needs it: name a number that the %s "
                           "reports, as in \"metric: loss\" and \"mode: min\"",
                           need, key);
}

static bool is_given(const lope_experiment *experiment, const char *path) {
    return json_is_number(lope_tree_get(experiment->document, path));
}

// Whether anything differs from a single trial's defaults.
static bool has_tuner_settings(const lope_experiment *experiment) {
    const lope_tuning *tuning = &experiment->tuning;
    return json_object_size(tuning->space.tree) > 0 || tuning->num_samples > 1 ||
           tuning->search.kind != LOPE_SEARCH_RANDOM ||
           tuning->scheduler.kind != LOPE_SCHEDULER_FIFO || tuning->max_concurrent_trials > 0 ||
           tuning->max_failures > 0 || isfinite(tuning->report_timeout_s) ||
           is_given(experiment, "resources_per_trial.cpu") ||
           is_given(experiment, "resources_per_trial.gpu");
}

lope_status lope_draft_read_tuning(lope_draft *draft, lope_experiment *experiment,
                                   lope_error *error) {
    lope_tuning *tuning = &experiment->tuning;
    tuning->space.grid_size = 1;
    if (!draft->origins)
        LOPE_TRY(read_space(draft, experiment, error));
    LOPE_TRY(count_trials(draft, tuning, error));
    LOPE_TRY(require_metric(draft, experiment, error));
    tuning->is_tuned = has_tuner_settings(experiment);
    if (!tuning->is_tuned && tuning->executor == LOPE_EXECUTOR_RAY) {
        // It needs the tuner, and this setting keeps it tuned if it is resumed on one machine.
        tuning->is_tuned = true;
        tuning->max_concurrent_trials = LOPE_MAX_TRIALS;
        LOPE_TRY(lope_tree_put(experiment->document, "max_concurrent_trials",
                               json_integer(LOPE_MAX_TRIALS), error));
    }
    if (!tuning->is_tuned) {
        lope_drop_tuning(experiment->document);
        tuning->scheduler.time_attr = "training_iteration";
    }
    tuning->is_tuned = tuning->is_tuned || tuning->user_code;
    return LOPE_OK;
}

void lope_derive_resources(lope_experiment *experiment) {
    lope_tuning *tuning = &experiment->tuning;
    const lope_hardware *hardware = &experiment->training.config.hardware;
    const lope_config *config = &experiment->training.config;
    if (!is_given(experiment, "resources_per_trial.cpu")) {
        int learners = lope_learner_count(config);
        tuning->cpu = (double)learners * (hardware->threads > 0 ? hardware->threads : 1);
        tuning->runner_cores = config->is_asynchronous ? learners * lope_runner_count(config) : 0;
    }
    if (is_given(experiment, "resources_per_trial.gpu") || hardware->kind == LOPE_DEVICE_AUTO ||
        hardware->kind == LOPE_DEVICE_CPU)
        return;
    static const char *const counts[] = {"config.num_gpus", "config.num_gpus_per_learner"};
    tuning->gpu = 1;
    for (size_t index = 0; index < LOPE_COUNT(counts); index++)
        if (is_given(experiment, counts[index]))
            tuning->gpu = json_number_value(lope_tree_get(experiment->document, counts[index]));
}

void lope_drop_tuning(json_t *document) {
    lope_option option;
    for (int index = 0; lope_option_at(LOPE_PROGRAM, index, &option); index++)
        if (lope_option_is_tuning(&option))
            json_object_deln(document, option.path, strcspn(option.path, "."));
}
