// Asynchronous successive halving (Li et al., 2020), in the form that stops and never promotes.
#include "tune/rungs.h"
#include "tune/scheduler_rule.h"

#include <math.h>
#include <stdlib.h>

enum {
    MOST_BRACKETS = 32 // the chance of a later one is under 1e-13
};

typedef struct asha_trial {
    int bracket; // also its first rung
    // By time and not by rung, so that they still make sense under a larger max_t.
    lope_history scores;
    bool stopped; // at the last of them
} asha_trial;

static asha_trial *trial_at(const lope_scheduler *scheduler, int trial) {
    return (asha_trial *)scheduler->trials + trial;
}

// The highest rung at or below `time`, or -1. Rung k is at grace_period x reduction_factor^k.
static int64_t rung_at(const lope_scheduler_config *config, double time) {
    if (time < config->grace_period)
        return -1;
    // The margin keeps a time that is on a rung from being rounded to the one below.
    double rung = (log(time / config->grace_period) + 1e-12) / log(config->reduction_factor);
    return (int64_t)fmin(rung, 1e15);
}

static int64_t key_of(const asha_trial *self, int64_t rung) {
    return rung * MOST_BRACKETS + self->bracket;
}

// Each bracket has one rung fewer than the one before, and 1/e of its chance.
static int draw_bracket(const lope_scheduler *scheduler, int trial) {
    const lope_scheduler_config *config = scheduler->config;
    double rungs = (double)rung_at(config, config->max_t) + 1;
    double brackets = fmin(fmin(config->brackets, rungs + 1), MOST_BRACKETS);
    lope_draws draws = lope_scheduler_draws(scheduler, LOPE_FOR_BRACKET, trial, 0);
    return (int)fmin(-log1p(lope_draw(&draws) * expm1(-brackets)), brackets - 1);
}

static bool is_new_rung(const lope_scheduler *scheduler, const asha_trial *self, int64_t rung) {
    const lope_history *scores = &self->scores;
    return rung >= self->bracket &&
           (scores->count == 0 ||
            rung > rung_at(scheduler->config, scores->points[scores->count - 1].time));
}

static bool enter(lope_scheduler *scheduler, int trial, double time, double score) {
    asha_trial *self = trial_at(scheduler, trial);
    int64_t rung = rung_at(scheduler->config, time);
    double fraction = 1 - 1 / scheduler->config->reduction_factor;
    if (is_new_rung(scheduler, self, rung) &&
        !lope_rungs_enter(scheduler->shared, key_of(self, rung), fraction, score))
        return false;
    return lope_history_append(&self->scores, time, score);
}

static lope_status add(lope_scheduler *scheduler, int trial, json_t *notes) {
    asha_trial *self = trial_at(scheduler, trial);
    json_t *scores = NULL;
    int stopped = 0;
    if (notes && json_unpack(notes, "{s?o s?b !}", "scores", &scores, "stopped", &stopped) != 0)
        return LOPE_INVALID;
    self->bracket = draw_bracket(scheduler, trial);
    self->stopped = stopped && json_array_size(scores) > 0;
    return lope_history_replay(scores, scheduler, trial, enter);
}

static json_t *notes(const lope_scheduler *scheduler, int trial) {
    const asha_trial *self = trial_at(scheduler, trial);
    return json_pack("{so sb}", "scores", lope_history_note(&self->scores), "stopped",
                     self->stopped);
}

static bool report(lope_scheduler *scheduler, int trial, double time, double score,
                   lope_verdict *verdict) {
    const lope_scheduler_config *config = scheduler->config;
    asha_trial *self = trial_at(scheduler, trial);
    time = fmin(time, config->max_t);
    int64_t rung = rung_at(config, time);
    if (!self->stopped && is_new_rung(scheduler, self, rung)) {
        bool rejected = lope_rungs_reject(scheduler->shared, key_of(self, rung), 1, score);
        if (!enter(scheduler, trial, time, score))
            return false;
        self->stopped = rejected;
        lope_scheduler_mark_changed(scheduler, trial);
    }
    if (time >= config->max_t ||
        (self->stopped && time >= self->scores.points[self->scores.count - 1].time))
        *verdict = LOPE_STOP;
    return true;
}

static void release(lope_scheduler *scheduler) {
    for (int trial = 0; trial < scheduler->count; trial++)
        free(trial_at(scheduler, trial)->scores.points);
    lope_rungs_release(scheduler->shared);
}

const lope_scheduler_rule lope_asha = {.shared_size = sizeof(lope_rungs),
                                       .trial_size = sizeof(asha_trial),
                                       .release = release,
                                       .add = add,
                                       .notes = notes,
                                       .report = report};
