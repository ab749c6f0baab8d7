// The tuner's loop: what running trials say, and what they are told.
#include "tune/tuner_parts.h"

#include "base/clock.h"
#include "tune/folder.h"
#include "tune/goal.h"

#include <math.h>
#include <string.h>

static const double step_seconds = 0.1;

// A scheduler cannot stop a trial that it cannot rank, so it waits only so many reports for a
// metric.
enum {
    PATIENCE = 1000
};

void lope_seek_metric(lope_sought_metric *sought, const json_t *row) {
    if (sought->name && !sought->is_found)
        sought->is_found =
            lope_metric_resolve(row, sought->name, &sought->metric, &sought->why_not) == LOPE_OK;
}

// False if this row does not have it.
static bool read_metric(lope_sought_metric *sought, const json_t *row, double *value) {
    lope_seek_metric(sought, row);
    if (!sought->is_found || !lope_metric_is_present(&sought->metric, row))
        return false;
    *value = lope_metric_value(&sought->metric, row);
    return true;
}

static lope_status require_found(const lope_tuner *tuner, const lope_sought_metric *sought,
                                 int trial, lope_error *error) {
    bool has_scores = false; // from before a resume
    for (size_t i = 0; sought->name && !sought->is_found && i < tuner->trials.count; i++)
        has_scores |= !isnan(tuner->trials.records[i].score);
    if (!sought->name || sought->is_found || has_scores)
        return LOPE_OK;
    bool has_reported = sought->why_not.status != LOPE_OK;
    lope_set_error(
        error, LOPE_INVALID, "%s never reported %s: %s", lope_name_trial(trial).text, sought->name,
        has_reported ? sought->why_not.message : "it printed no line that starts with \"lope: \"");
    return lope_experiment_blame(&tuner->home.experiment, sought->key, error);
}

static lope_status require_metrics(const lope_tuner *tuner, int trial, lope_error *error) {
    LOPE_TRY(require_found(tuner, &tuner->score, trial, error));
    return require_found(tuner, &tuner->time, trial, error);
}

static int64_t count_in(const json_t *row, const char *path) {
    double count = lope_result_number(row, path);
    return count >= 0 && count < 0x1p63 ? (int64_t)count : 0;
}

// Returns whether the row has a score. One without keeps the trial's last.
static bool take_row(lope_tuner *tuner, lope_trial_record *record, const json_t *row) {
    record->iterations = count_in(row, "training_iteration");
    record->steps = count_in(row, LOPE_STEPS_METRIC);
    record->seconds = fmax(0, lope_result_number(row, "time_total_s"));
    lope_seek_metric(&tuner->time, row);
    return read_metric(&tuner->score, row, &record->score);
}

// A function is due only at a report that comes with a checkpoint, so one with none never is.
static void ask_for_saves(lope_tuner *tuner, int trial, double time) {
    const lope_scheduler_config *pbt = &lope_tuning_of(tuner)->scheduler;
    if (tuner->has_asked_for_saves || tuner->trials.records[trial].donates_at > 0 ||
        time < fmax(pbt->burn_in_period, 2 * pbt->perturbation_interval))
        return;
    tuner->has_asked_for_saves = true;
    lope_say(&tuner->home.listener, LOPE_WARNING,
             "%s is overdue for PBT, which compares and clones a function only when it reports a "
             "checkpoint: tune.report(metrics, checkpoint=...)",
             lope_name_trial(trial).text);
}

static lope_status ask_scheduler(lope_tuner *tuner, const lope_event *event, lope_verdict *verdict,
                                 lope_error *error) {
    bool is_pbt = lope_tuning_of(tuner)->scheduler.kind == LOPE_SCHEDULER_PBT;
    double time = NAN, score = lope_ranked(tuner, tuner->trials.records[event->trial].score);
    if (!read_metric(&tuner->time, event->row, &time) || isnan(time) ||
        (is_pbt && !event->awaits_verdict))
        return LOPE_OK;
    if (!is_pbt || !event->cannot_save || lope_tuning_of(tuner)->command)
        return lope_scheduler_report(tuner->scheduler, event->trial, time, score, verdict, error);
    ask_for_saves(tuner, event->trial, time);
    return LOPE_OK;
}

static lope_status on_report(lope_tuner *tuner, const lope_event *event, lope_error *error) {
    lope_trial_record *record = &tuner->trials.records[event->trial];
    bool has_score = take_row(tuner, record, event->row);
    lope_slot *slot = lope_slot_of(&tuner->slots, event->trial);
    slot->has_reported = slot->is_unstored = true;
    bool stops =
        !event->is_repeated &&
        lope_tuner_tell(tuner, event->trial, (lope_news){.kind = "result", .row = event->row});
    bool is_scheduled = lope_tuning_of(tuner)->scheduler.kind != LOPE_SCHEDULER_FIFO;
    if (!is_scheduled && !event->awaits_verdict)
        return LOPE_OK;
    if (is_scheduled && record->iterations >= PATIENCE)
        LOPE_TRY(require_metrics(tuner, event->trial, error));
    lope_verdict verdict = stops ? LOPE_STOP : LOPE_CONTINUE;
    if (is_scheduled && has_score && !stops)
        LOPE_TRY(ask_scheduler(tuner, event, &verdict, error));
    if (verdict == LOPE_STOP && event->awaits_verdict)
        record->stops_at = record->iterations;
    LOPE_TRY(lope_tuner_store(tuner, event->trial, error));
    slot->is_unstored = false;
    LOPE_TRY(lope_tuner_commit(tuner, LOPE_SURVIVES_KILL, error));
    if (event->awaits_verdict)
        lope_executor_tell(tuner->executor, event->trial, verdict);
    return LOPE_OK;
}

static lope_status on_saved(lope_tuner *tuner, const lope_event *event, lope_error *error) {
    LOPE_TRY(lope_tuner_donate(tuner, event->trial, event->text, error));
    lope_verdict verdict =
        lope_scheduler_saved(tuner->scheduler, event->trial, lope_tuner_has_waiting(tuner));
    LOPE_TRY(lope_tuner_exploit(tuner, error));
    LOPE_TRY(lope_tuner_commit(tuner, LOPE_SURVIVES_KILL, error));
    lope_executor_tell(tuner->executor, event->trial, verdict);
    return LOPE_OK;
}

enum {
    MOST_REFUSALS = 3
};

// One such trial may have left early. Several, with none that did better, mean that the name is
// wrong. `ran` is false for a trial that had ended before a resume.
static lope_status on_missing_metric(lope_tuner *tuner, int trial, bool ran, lope_error *error) {
    lope_error missing = *error;
    LOPE_TRY(lope_tuner_fail_trial(tuner, trial, LOPE_INVALID, missing.message, error));
    tuner->refusals += ran;
    if (tuner->refusals < MOST_REFUSALS && tuner->refusals < lope_tuning_of(tuner)->trial_count)
        return LOPE_OK;
    LOPE_TRY(lope_tuner_commit(tuner, LOPE_SURVIVES_KILL, error));
    *error = missing;
    return LOPE_INVALID;
}

// A trial fails alone, unless the others are sure to follow: the disk is full, or a command has
// been refused several times and has never got as far as a report.
static lope_status on_failure(lope_tuner *tuner, const lope_event *event, lope_error *error) {
    tuner->refusals += event->status == LOPE_INVALID && lope_tuning_of(tuner)->user_code;
    bool is_hopeless = tuner->refusals >= MOST_REFUSALS;
    for (size_t i = 0; is_hopeless && i < tuner->trials.count; i++)
        is_hopeless = tuner->trials.records[i].iterations == 0;
    if (event->status == LOPE_STORAGE || (is_hopeless && event->status == LOPE_INVALID))
        return lope_fail(error, event->status, "%s: %s", lope_name_trial(event->trial).text,
                         event->text);
    return lope_tuner_fail_trial(tuner, event->trial, event->status, event->text, error);
}

// Every trial is likely to give the same warning, so a repeat is dropped.
static void on_warning(lope_tuner *tuner, const lope_event *event) {
    if (strcmp(event->text, tuner->last_warning) == 0)
        return;
    lope_format(tuner->last_warning, sizeof tuner->last_warning, "%s", event->text);
    lope_say(&tuner->home.listener, LOPE_WARNING, "%s: %s", lope_name_trial(event->trial).text,
             event->text);
}

static lope_status on_loss(lope_tuner *tuner, const lope_event *event, lope_error *error) {
    if (*event->text)
        lope_say(&tuner->home.listener, LOPE_WARNING,
                 "%s goes on elsewhere from its last checkpoint: %s",
                 lope_name_trial(event->trial).text, event->text);
    lope_tuner_tell(tuner, event->trial, (lope_news){.kind = "paused"});
    return lope_tuner_queue(tuner, event->trial, LOPE_TRIAL_PENDING, error);
}

static lope_status on_end(lope_tuner *tuner, const lope_event *event, lope_error *error) {
    lope_trial_record *record = &tuner->trials.records[event->trial];
    lope_slot *slot = lope_slot_of(&tuner->slots, event->trial);
    slot->trial = -1;
    slot->is_unstored = false;
    tuner->running--;
    if (event->kind == LOPE_EVENT_LOST)
        return on_loss(tuner, event, error);
    if (event->kind == LOPE_EVENT_FAILED)
        return on_failure(tuner, event, error);
    if (event->kind == LOPE_EVENT_PAUSED || event->kind == LOPE_EVENT_INTERRUPTED) {
        bool by_signal = event->kind == LOPE_EVENT_INTERRUPTED && tuner->phase == LOPE_SIGNALLED;
        lope_trial_state state = by_signal ? LOPE_TRIAL_INTERRUPTED : LOPE_TRIAL_PAUSED;
        lope_tuner_tell(tuner, event->trial, (lope_news){.kind = lope_trial_state_name(state)});
        return lope_tuner_queue(tuner, event->trial, state, error);
    }
    if (event->row)
        take_row(tuner, record, event->row);
    if (require_metrics(tuner, event->trial, error) != LOPE_OK)
        return on_missing_metric(tuner, event->trial, slot->has_reported, error);
    record->state = event->kind == LOPE_EVENT_STOPPED ? LOPE_TRIAL_STOPPED : LOPE_TRIAL_FINISHED;
    LOPE_TRY(lope_tuner_store(tuner, event->trial, error));
    lope_tuner_tell(tuner, event->trial,
                    (lope_news){.kind = lope_trial_state_name(record->state), .row = event->row});
    return lope_tuner_retire(tuner, event->trial, error);
}

static lope_status on_event(lope_tuner *tuner, const lope_event *event, lope_error *error) {
    switch (event->kind) {
    case LOPE_EVENT_NONE:
        return LOPE_OK;
    case LOPE_EVENT_REPORT:
        return on_report(tuner, event, error);
    case LOPE_EVENT_SAVED:
        return on_saved(tuner, event, error);
    case LOPE_EVENT_WARNING:
        on_warning(tuner, event);
        return LOPE_OK;
    default:
        return on_end(tuner, event, error);
    }
}

static bool has_work_left(const lope_tuner *tuner) {
    return tuner->running > 0 || tuner->waiting_count > 0 ||
           (int64_t)tuner->trials.count < lope_tuning_of(tuner)->trial_count;
}

static void look_for_reasons_to_stop(lope_tuner *tuner) {
    if (lope_is_interrupted(&tuner->home.listener))
        tuner->phase = LOPE_SIGNALLED;
    else if (lope_seconds() - tuner->clock_origin >= tuner->home.experiment.time_budget_s)
        tuner->phase = LOPE_OUT_OF_TIME;
    if (tuner->phase == LOPE_SIGNALLED || tuner->phase == LOPE_OUT_OF_TIME)
        lope_executor_interrupt(tuner->executor);
}

// A trial that has hung would otherwise hold the experiment past its budget for ever. It loses only
// what it did since its latest checkpoint, as does one that the user will not wait for.
static lope_status end_overdue_trials(lope_tuner *tuner, lope_error *error) {
    double budget = tuner->home.experiment.time_budget_s, grace = fmax(3, fmin(60, budget));
    bool is_late =
        tuner->phase == LOPE_OUT_OF_TIME && lope_seconds() - tuner->clock_origin >= budget + grace;
    if (!is_late && !lope_tuner_is_abandoned(tuner))
        return LOPE_OK;
    lope_executor_destroy(tuner->executor);
    tuner->executor = NULL;
    for (lope_slot *slot = tuner->slots.all; tuner->running > 0; slot++) {
        if (slot->trial < 0)
            continue;
        if (is_late)
            lope_say(&tuner->home.listener, LOPE_WARNING,
                     "%s was ended without a checkpoint, %g s after time_budget_s was spent",
                     lope_name_trial(slot->trial).text, grace);
        LOPE_TRY(on_end(tuner, &(lope_event){.kind = LOPE_EVENT_INTERRUPTED, .trial = slot->trial},
                        error));
    }
    return LOPE_OK;
}

static lope_status work_until(lope_tuner *tuner, double deadline, lope_error *error) {
    while (has_work_left(tuner) && lope_seconds() < deadline) {
        if (tuner->phase == LOPE_TUNING || tuner->phase == LOPE_CALLED_OFF)
            look_for_reasons_to_stop(tuner);
        if (tuner->phase == LOPE_TUNING)
            LOPE_TRY(lope_tuner_fill_slots(tuner, error));
        else if (tuner->running == 0)
            break;
        if (tuner->running == 0 && tuner->slots.usable > 0) // those that were tried were refused
            continue;
        lope_event event;
        LOPE_TRY(
            lope_executor_wait(tuner->executor, fmax(0, deadline - lope_seconds()), &event, error));
        LOPE_TRY(on_event(tuner, &event, error));
    }
    return LOPE_OK;
}

lope_status lope_tuner_step(lope_tuner *tuner, lope_error *error) {
    LOPE_TRY(work_until(tuner, lope_seconds() + step_seconds, error));
    LOPE_TRY(end_overdue_trials(tuner, error));
    for (int number = 0; number < tuner->slots.count; number++) { // for `lope status`
        lope_slot *slot = &tuner->slots.all[number];
        if (slot->is_unstored)
            LOPE_TRY(lope_tuner_store(tuner, slot->trial, error));
        slot->is_unstored = false;
    }
    bool ends = tuner->running == 0 && (tuner->phase != LOPE_TUNING || !has_work_left(tuner));
    LOPE_TRY(lope_tuner_commit(tuner, ends ? LOPE_SURVIVES_POWER_CUT : LOPE_SURVIVES_KILL, error));
    if (ends && tuner->phase == LOPE_SIGNALLED && has_work_left(tuner))
        return lope_fail(error, LOPE_INTERRUPTED, "interrupted");
    if (ends)
        tuner->phase = LOPE_TUNED;
    return LOPE_OK;
}
