#include "tune/goal.h"

#include <math.h>
#include <string.h>

enum {
    DEFAULT_STEPS = 1000000
};

static bool only_rises(const lope_metric *metric) {
    static const char *const paths[] = {"training_iteration", "time_total_s", LOPE_STEPS_METRIC,
                                        LOPE_EPISODES_METRIC};
    for (size_t i = 0; i < LOPE_COUNT(paths); i++)
        if (strcmp(metric->path, paths[i]) == 0)
            return true;
    return false;
}

static lope_status add_rule(lope_goal *goal, const json_t *keys, const char *metric, lope_rule rule,
                            lope_error *error) {
    LOPE_TRY(lope_metric_resolve(keys, metric, &rule.metric, error));
    rule.name = metric;
    rule.is_budget = !rule.below && only_rises(&rule.metric);
    goal->rules[goal->count++] = rule;
    return LOPE_OK;
}

static lope_status add_rules(const lope_experiment *experiment, const json_t *keys,
                             double reward_threshold, lope_goal *goal, lope_error *error) {
    for (int i = 0; i < experiment->stop_count; i++) {
        const lope_stop *stop = &experiment->stops[i];
        lope_rule rule = {.name = stop->metric, .value = stop->value, .below = stop->below};
        if (add_rule(goal, keys, stop->metric, rule, error) == LOPE_OK)
            continue;
        if (!goal->awaits_metrics)
            return lope_experiment_blame(experiment, stop->key, error);
        goal->rules[goal->count++] = rule;
    }
    if (experiment->stop_count == 0) {
        lope_rule rule = {.value = reward_threshold, .is_default = true};
        if (isfinite(reward_threshold))
            LOPE_TRY(add_rule(goal, keys, "episode_return_mean", rule, error));
        rule.value = DEFAULT_STEPS;
        LOPE_TRY(add_rule(goal, keys, LOPE_STEPS_METRIC, rule, error));
    }
    if (isfinite(experiment->time_budget_s)) {
        lope_rule rule = {.value = experiment->time_budget_s};
        LOPE_TRY(add_rule(goal, keys, "time_total_s", rule, error));
    }
    return LOPE_OK;
}

static lope_status check_name(const lope_experiment *experiment, const json_t *keys,
                              const char *key, const char *name, lope_error *error) {
    lope_metric metric;
    if (name && lope_metric_resolve(keys, name, &metric, error) != LOPE_OK)
        return lope_experiment_blame(experiment, key, error);
    return LOPE_OK;
}

static lope_status check_rankings(const lope_experiment *experiment, const json_t *keys,
                                  lope_error *error) {
    LOPE_TRY(check_name(experiment, keys, "metric", experiment->metric, error));
    return check_name(experiment, keys, "checkpoint.score_attribute",
                      experiment->checkpoint.score_attribute, error);
}

lope_status lope_goal_make(const lope_experiment *experiment, const lope_learner *learner,
                           lope_goal *goal, lope_error *error) {
    json_t *keys = NULL;
    LOPE_TRY(lope_learner_result_keys(learner, &keys, error));
    goal->count = 0;
    goal->awaits_metrics = experiment->training.config.callbacks != NULL;
    double threshold = lope_learner_progress(learner).reward_threshold;
    lope_status status = add_rules(experiment, keys, threshold, goal, error);
    if (status == LOPE_OK && !goal->awaits_metrics)
        status = check_rankings(experiment, keys, error);
    json_decref(keys);
    return status;
}

static bool is_met(const lope_rule *rule, const json_t *result) {
    double value = lope_metric_value(&rule->metric, result);
    return rule->below ? value <= rule->value : value >= rule->value;
}

// Whether the rule's metric has been found, in this result or an earlier one.
static bool is_known(lope_rule *rule, const json_t *result) {
    lope_error later; // lope_goal_check_reported gives it
    return *rule->metric.path ||
           lope_metric_resolve(result, rule->name, &rule->metric, &later) == LOPE_OK;
}

const lope_rule *lope_goal_reached(const lope_goal *goal, const json_t *result,
                                   bool window_is_full) {
    static const lope_rule by_callback = {.name = LOPE_ENDED_BY_CALLBACK};
    if (json_is_true(json_object_get(result, LOPE_ENDED_BY_CALLBACK)))
        return &by_callback;
    for (int i = 0; i < goal->count; i++) {
        lope_rule rule = goal->rules[i];
        if (!window_is_full && strcmp(rule.metric.path, LOPE_RETURN_METRIC) == 0)
            continue;
        if (is_known(&rule, result) && is_met(&rule, result))
            return &goal->rules[i];
    }
    return NULL;
}

void lope_goal_make_for_program(const lope_experiment *experiment, lope_goal *goal) {
    goal->count = 0;
    for (int i = 0; i < experiment->stop_count; i++) {
        const lope_stop *stop = &experiment->stops[i];
        goal->rules[goal->count++] =
            (lope_rule){.name = stop->metric, .value = stop->value, .below = stop->below};
    }
    if (isfinite(experiment->time_budget_s))
        goal->rules[goal->count++] =
            (lope_rule){.name = "time_total_s", .value = experiment->time_budget_s};
}

const lope_rule *lope_goal_reached_by_report(lope_goal *goal, const json_t *report) {
    const lope_rule *reached = NULL;
    for (int i = 0; i < goal->count; i++) {
        lope_rule *rule = &goal->rules[i];
        if (is_known(rule, report) && !reached && is_met(rule, report))
            reached = rule;
    }
    return reached;
}

lope_status lope_goal_check_reported(const lope_goal *goal, const lope_experiment *experiment,
                                     const json_t *report, lope_error *error) {
    for (int i = 0; i < experiment->stop_count; i++)
        if (!*goal->rules[i].metric.path)
            LOPE_TRY(check_name(experiment, report, experiment->stops[i].key, goal->rules[i].name,
                                error));
    return LOPE_OK;
}

lope_status lope_goal_check_callbacks(lope_goal *goal, const lope_experiment *experiment,
                                      const json_t *result, const lope_listener *listener,
                                      lope_error *error) {
    bool evaluates = experiment->training.config.evaluation_interval > 0, can_stop = false;
    if (!goal->awaits_metrics || (evaluates && !json_object_get(result, "evaluation")))
        return LOPE_OK;
    goal->awaits_metrics = false;
    for (int i = 0; i < goal->count; i++)
        can_stop |= is_known(&goal->rules[i], result);
    if (lope_goal_check_reported(goal, experiment, result, error) == LOPE_OK &&
        check_rankings(experiment, result, error) == LOPE_OK)
        return LOPE_OK;
    lope_extend_error(error, ". The callbacks have not reported it so far");
    if (!can_stop)
        return lope_extend_error(error, ", and nothing else would stop the trial");
    lope_say(listener, LOPE_WARNING, "%s", error->message);
    return LOPE_OK;
}

double lope_goal_fraction(const lope_goal *goal, const json_t *result) {
    double fraction = NAN; // fmax passes over it
    for (int i = 0; i < goal->count; i++) {
        const lope_rule *rule = &goal->rules[i];
        if (!rule->is_budget)
            continue;
        double spent = result ? lope_metric_value(&rule->metric, result) : 0;
        fraction = fmax(fraction, spent >= rule->value ? 1 : spent / rule->value);
    }
    return fraction;
}

double lope_result_number(const json_t *result, const char *path) {
    lope_metric metric;
    if (!result || strlen(path) >= sizeof metric.path)
        return NAN;
    memcpy(metric.path, path, strlen(path) + 1);
    return lope_metric_value(&metric, result);
}
