// When a trial stops: its `stop` keys and its time budget, checked against each result.
#ifndef LOPE_TUNE_GOAL_H
#define LOPE_TUNE_GOAL_H

#include "algo/learner.h"
#include "config/experiment.h"
#include "config/metric.h"

// Paths in a result.
#define LOPE_RETURN_METRIC "env_runners/episode_return_mean"
#define LOPE_EPISODES_METRIC "env_runners/num_episodes_lifetime"
#define LOPE_STEPS_METRIC "num_env_steps_sampled_lifetime"
// True if a callback set "done", which by itself marks every last row.
#define LOPE_ENDED_BY_CALLBACK "ended_by_callback"

typedef struct lope_rule {
    const char *name; // as the user gave it
    lope_metric metric;
    double value;
    bool below;
    bool is_budget;  // the metric only rises, so the rule is sure to be met
    bool is_default; // chosen by lope, for want of a `stop`
} lope_rule;

// Any one rule is enough. The names borrow from the experiment.
typedef struct lope_goal {
    lope_rule rules[LOPE_MAX_STOPS + 1];
    int count;
    bool awaits_metrics; // callbacks may yet report names that were unknown at the start
} lope_goal;

// Fails, naming the key, if `stop`, `metric` or `checkpoint.score_attribute` is a name that the
// learner never reports. With callbacks, such a name is looked for in each result instead.
lope_status lope_goal_make(const lope_experiment *experiment, const lope_learner *learner,
                           lope_goal *goal, lope_error *error);

// The first rule that `result` meets, or NULL. One on the mean return needs a full window.
const lope_rule *lope_goal_reached(const lope_goal *goal, const json_t *result,
                                   bool window_is_full);

// For a result that follows the end of an episode. Warns, once, of a name that the callbacks have
// still not reported. Fails instead if no other rule could stop the trial.
lope_status lope_goal_check_callbacks(lope_goal *goal, const lope_experiment *experiment,
                                      const json_t *result, const lope_listener *listener,
                                      lope_error *error);

// A program's metrics are known only from its reports, so each rule's is looked for in every report
// until it appears. A program has no default `stop`.
void lope_goal_make_for_program(const lope_experiment *experiment, lope_goal *goal);
const lope_rule *lope_goal_reached_by_report(lope_goal *goal, const json_t *report);

// Fails, naming the key, if a rule's metric has been in no report up to this one.
lope_status lope_goal_check_reported(const lope_goal *goal, const lope_experiment *experiment,
                                     const json_t *report, lope_error *error);

// How much of the tightest budget is spent, from 0 to 1. NAN if no rule is a budget.
double lope_goal_fraction(const lope_goal *goal, const json_t *result);

// The number at one of the paths above, or NAN. `result` may be NULL.
double lope_result_number(const json_t *result, const char *path);

#endif
