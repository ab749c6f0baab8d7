// The median stopping rule (Golovin et al., 2017): a trial stops when its best score is below the
// median of the other trials' running means at the same time.
#include "tune/rungs.h"
#include "tune/scheduler_rule.h"

#include <math.h>
#include <stdlib.h>

// Trials are compared at each whole time up to twice this, and then this often in each doubling of
// the time. So a trial's notes grow only with the logarithm of its length.
enum {
    RUNGS_A_DOUBLING = 16
};

typedef struct median_trial {
    double time, best;  // of all its reports; NAN before the first
    double mean, count; // of its scores since the grace period, NAN left out
    lope_history means; // at each report that reached a new rung
    bool stopped;       // at `time`
} median_trial;

static median_trial *trial_at(const lope_scheduler *scheduler, int trial) {
    return (median_trial *)scheduler->trials + trial;
}

// The highest rung at or below `time`.
static int64_t rung_at(double time) {
    int doublings = time < RUNGS_A_DOUBLING ? 0 : ilogb(time / RUNGS_A_DOUBLING);
    return (int64_t)doublings * RUNGS_A_DOUBLING + (int64_t)ldexp(fmax(time, 0), -doublings);
}

// The lowest rung that a report at `time` may fill.
static int64_t next_rung(const median_trial *self, double time) {
    const lope_history *means = &self->means;
    return means->count > 0 ? rung_at(means->points[means->count - 1].time) + 1 : rung_at(time);
}

// The rungs that it passed are filled too, for the trials that report at other times.
static bool enter(lope_scheduler *scheduler, int trial, double time, double mean) {
    median_trial *self = trial_at(scheduler, trial);
    for (int64_t rung = next_rung(self, time); rung <= rung_at(time); rung++)
        if (!lope_rungs_enter(scheduler->shared, rung, 0.5, mean))
            return false;
    return lope_history_append(&self->means, time, mean);
}

static lope_status add(lope_scheduler *scheduler, int trial, json_t *notes) {
    median_trial *self = trial_at(scheduler, trial);
    json_t *time = NULL, *best = NULL, *means = NULL;
    int stopped = 0;
    if (notes &&
        json_unpack(notes, "{s?o s?o s?F s?F s?o s?b !}", "time", &time, "best", &best, "mean",
                    &self->mean, "count", &self->count, "means", &means, "stopped", &stopped) != 0)
        return LOPE_INVALID;
    self->time = lope_noted_number(time);
    self->best = lope_noted_number(best);
    self->stopped = stopped;
    return self->count < 0 ? LOPE_INVALID : lope_history_replay(means, scheduler, trial, enter);
}

static json_t *notes(const lope_scheduler *scheduler, int trial) {
    const median_trial *self = trial_at(scheduler, trial);
    return json_pack("{so so sf sf so sb}", "time", lope_note_of(self->time), "best",
                     lope_note_of(self->best), "mean", self->mean, "count", self->count, "means",
                     lope_history_note(&self->means), "stopped", self->stopped);
}

static bool take_report(lope_scheduler *scheduler, int trial, double time, double score) {
    const lope_scheduler_config *config = scheduler->config;
    median_trial *self = trial_at(scheduler, trial);
    lope_scheduler_mark_changed(scheduler, trial);
    self->time = time;
    self->best = fmax(self->best, score);
    if (time < config->grace_period)
        return true;
    if (!isnan(score))
        self->mean += (score - self->mean) / ++self->count;
    if (rung_at(time) < next_rung(self, time))
        return true;
    self->stopped =
        lope_rungs_reject(scheduler->shared, rung_at(time), (size_t)config->min_samples_required,
                          isnan(score) ? score : self->best);
    return enter(scheduler, trial, time, self->count > 0 ? self->mean : NAN);
}

static bool report(lope_scheduler *scheduler, int trial, double time, double score,
                   lope_verdict *verdict) {
    const median_trial *self = trial_at(scheduler, trial);
    bool is_repeat = time <= self->time;
    if (!self->stopped && !is_repeat && !take_report(scheduler, trial, time, score))
        return false;
    if (self->stopped && time >= self->time)
        *verdict = LOPE_STOP;
    return true;
}

static void release(lope_scheduler *scheduler) {
    for (int trial = 0; trial < scheduler->count; trial++)
        free(trial_at(scheduler, trial)->means.points);
    lope_rungs_release(scheduler->shared);
}

const lope_scheduler_rule lope_median = {.shared_size = sizeof(lope_rungs),
                                         .trial_size = sizeof(median_trial),
                                         .release = release,
                                         .add = add,
                                         .notes = notes,
                                         .report = report};
