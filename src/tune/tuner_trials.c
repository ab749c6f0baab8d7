// Drawing trials, keeping their records, and starting them in free slots.
#include "tune/tuner_parts.h"

#include "base/clock.h"
#include "base/memory.h"
#include "config/json.h"
#include "config/show.h"
#include "env/catalog.h"
#include "tune/folder.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

lope_status lope_tuner_store(lope_tuner *tuner, int trial, lope_error *error) {
    return lope_ledger_put_record(tuner->home.database, trial, &tuner->trials.records[trial],
                                  error);
}

lope_status lope_tuner_commit(lope_tuner *tuner, lope_durability durability, lope_error *error) {
    lope_database *database = tuner->home.database;
    for (int trial = 0; lope_scheduler_next_changed(tuner->scheduler, &trial);)
        LOPE_TRY(lope_ledger_put_notes(database, trial,
                                       lope_scheduler_notes(tuner->scheduler, trial), error));
    LOPE_TRY(lope_ledger_put_seconds(database, lope_seconds() - tuner->clock_origin, error));
    return lope_ledger_commit(database, durability, error);
}

lope_status lope_tuner_queue(lope_tuner *tuner, int trial, lope_trial_state state,
                             lope_error *error) {
    if (!lope_make_room(&tuner->waiting, &tuner->waiting_capacity, tuner->waiting_count + 1,
                        sizeof(int)))
        return lope_out_of_memory(error);
    tuner->waiting[tuner->waiting_count++] = trial;
    tuner->trials.records[trial].state = state;
    return lope_tuner_store(tuner, trial, error);
}

lope_status lope_tuner_retire(lope_tuner *tuner, int trial, lope_error *error) {
    lope_scheduler_set_live(tuner->scheduler, trial, false);
    if (lope_tuning_of(tuner)->search.kind == LOPE_SEARCH_RANDOM)
        return LOPE_OK;
    const lope_trial_record *record = &tuner->trials.records[trial];
    json_t *point = NULL, *notes = NULL;
    lope_status status = lope_ledger_history(tuner->home.database, trial, &point, &notes, error);
    for (int i = 0; i < lope_tuning_of(tuner)->space.count; i++) {
        const json_t *coordinate = json_array_get(point, (size_t)i);
        tuner->point[i] = json_is_number(coordinate) ? json_number_value(coordinate) : NAN;
    }
    double score = record->state == LOPE_TRIAL_FAILED ? NAN : lope_ranked(tuner, record->score);
    if (status == LOPE_OK && point)
        status = lope_searcher_observe(tuner->searcher, tuner->point, score, error);
    json_decref(point);
    json_decref(notes);
    return status;
}

// Under PBT it keeps its turn, so that the population is compared as if it had never failed.
static lope_status queue_again(lope_tuner *tuner, int trial, lope_error *error) {
    LOPE_TRY(lope_tuner_queue(tuner, trial, LOPE_TRIAL_PENDING, error));
    if (lope_tuning_of(tuner)->scheduler.kind == LOPE_SCHEDULER_PBT) {
        memmove(tuner->waiting + 1, tuner->waiting, (tuner->waiting_count - 1) * sizeof(int));
        tuner->waiting[0] = trial;
    }
    return LOPE_OK;
}

lope_status lope_tuner_fail_trial(lope_tuner *tuner, int trial, lope_status status,
                                  const char *message, lope_error *error) {
    lope_trial_record *record = &tuner->trials.records[trial];
    free(record->error);
    record->error = lope_copy_text(message);
    if (!record->error)
        return lope_out_of_memory(error);
    int allowed = lope_tuning_of(tuner)->max_failures;
    bool retries = ++record->failures <= allowed && status != LOPE_INVALID; // that would only recur
    char retry[64] = "";
    if (retries)
        lope_format(retry, sizeof retry, ", and is tried again (%d of %d)", record->failures,
                    allowed);
    lope_say(&tuner->home.listener, LOPE_WARNING, "%s failed%s: %s", lope_name_trial(trial).text,
             retry, message);
    lope_tuner_tell(tuner, trial, (lope_news){.kind = "failed", .failure = message});
    if (retries)
        return queue_again(tuner, trial, error);
    record->state = LOPE_TRIAL_FAILED;
    LOPE_TRY(lope_tuner_store(tuner, trial, error));
    return lope_tuner_retire(tuner, trial, error);
}

static json_t *point_json(const double *point, int count) {
    json_t *array = json_array();
    for (int i = 0; array && i < count; i++) {
        if (json_array_append_new(array, isnan(point[i]) ? json_null() : json_real(point[i])) !=
            0) {
            json_decref(array);
            return NULL;
        }
    }
    return array;
}

static lope_status draw_trial(lope_tuner *tuner, lope_error *error) {
    const lope_space *space = &lope_tuning_of(tuner)->space;
    lope_trial_list *trials = &tuner->trials;
    int trial = (int)trials->count;
    LOPE_TRY(lope_searcher_suggest(tuner->searcher, trial, tuner->point, error));
    if (!lope_make_room(&trials->records, &trials->capacity, trials->count + 1,
                        sizeof(lope_trial_record)))
        return lope_out_of_memory(error);
    json_t *parameters = lope_space_realise(space, tuner->point);
    lope_status status = lope_tuner_compute(tuner, &parameters, false, error);
    char *text = status == LOPE_OK ? lope_json_text(parameters, JSON_COMPACT) : NULL;
    json_decref(parameters);
    LOPE_TRY(status);
    if (!text)
        return lope_out_of_memory(error);
    trials->records[trials->count++] = (lope_trial_record){.parameters = text, .score = NAN};
    LOPE_TRY(lope_scheduler_add(tuner->scheduler, NULL, error));
    LOPE_TRY(lope_tuner_queue(tuner, trial, LOPE_TRIAL_PENDING, error));
    return lope_ledger_put_point(tuner->home.database, trial,
                                 point_json(tuner->point, space->count), error);
}

// The place in `waiting` of the trial to start next, or `waiting_count` if none may.
static size_t next_waiting(const lope_tuner *tuner) {
    size_t next = tuner->waiting_count;
    double lowest = INFINITY;
    for (size_t place = 0; place < tuner->waiting_count; place++) {
        double turn = lope_scheduler_turn(tuner->scheduler, tuner->waiting[place]);
        if (turn < lowest) {
            lowest = turn;
            next = place;
        }
        if (lope_tuning_of(tuner)->scheduler.kind != LOPE_SCHEDULER_PBT) // only PBT takes turns
            break;
    }
    return next;
}

bool lope_tuner_has_waiting(const lope_tuner *tuner) {
    return next_waiting(tuner) < tuner->waiting_count;
}

lope_status lope_tuner_trial_folder(const lope_tuner *tuner, int trial, lope_path *path,
                                    lope_error *error) {
    return lope_path_join(path, tuner->home.folder.text, lope_name_trial(trial).text, error);
}

static lope_status make_absolute(lope_path *path, lope_error *error) {
    lope_path given = *path;
    return lope_path_absolute(path, given.text, error);
}

static lope_status send_job(lope_tuner *tuner, int trial, const lope_experiment *experiment,
                            lope_slot *slot, lope_error *error) {
    const lope_tuning *tuning = lope_tuning_of(tuner);
    lope_trial_record *record = &tuner->trials.records[trial];
    lope_path folder, inheritance;
    LOPE_TRY(lope_tuner_trial_folder(tuner, trial, &folder, error));
    LOPE_TRY(lope_tuner_inheritance(tuner, trial, record->inherits_at, &inheritance, error));
    if (lope_host_of(&tuner->home.listener)->trials) { // its code may change the working directory
        LOPE_TRY(make_absolute(&folder, error));
        LOPE_TRY(make_absolute(&inheritance, error));
    }
    // After a power cut, a random search draws the same trial again, and TPE would not.
    bool is_new_suggestion = tuning->search.kind != LOPE_SEARCH_RANDOM && record->iterations == 0;
    record->state = LOPE_TRIAL_RUNNING;
    LOPE_TRY(lope_tuner_store(tuner, trial, error));
    LOPE_TRY(lope_tuner_commit(
        tuner, is_new_suggestion ? LOPE_SURVIVES_POWER_CUT : LOPE_SURVIVES_KILL, error));
    lope_job job = {.trial = trial,
                    .folder = folder.text,
                    .experiment = experiment,
                    .inheritance = record->inherits_at > 0 ? inheritance.text : NULL,
                    .inherits_at = record->inherits_at,
                    .stops_at = record->stops_at,
                    .needs_verdicts =
                        tuning->scheduler.kind != LOPE_SCHEDULER_FIFO || tuner->terms.answers,
                    .needs_saving = tuning->scheduler.kind == LOPE_SCHEDULER_PBT,
                    .checks_storage = !tuner->has_checked_storage,
                    .threads = tuner->slots.threads,
                    .cards = slot->cards,
                    .cpu = tuner->slots.cpu,
                    .gpu = tuning->gpu};
    memcpy(job.device, slot->device, sizeof job.device);
    if (lope_is_on_cluster(tuner)) {
        const char *env = experiment->training.env;
        job.restore = experiment->restore;
        job.plugin = env && lope_env_is_plugin(env) ? env : NULL;
    }
    LOPE_TRY(lope_executor_start(tuner->executor, &job, error));
    tuner->has_checked_storage = true;
    slot->trial = trial;
    slot->has_reported = false;
    tuner->running++;
    lope_tuner_tell(tuner, trial,
                    (lope_news){.kind = "started", .config = experiment->training.options});
    return LOPE_OK;
}

static lope_status start_trial(lope_tuner *tuner, int trial, lope_slot *slot, lope_error *error) {
    const char *text = tuner->trials.records[trial].parameters;
    json_t *parameters = NULL;
    LOPE_TRY(lope_json_try(text ? text : "{}", 0, &parameters, error)); // a single run had none
    if (!parameters)
        return lope_fail(error, LOPE_INVALID,
                         "the parameters of %s in " LOPE_DATABASE_FILE " are damaged",
                         lope_name_trial(trial).text);
    bool is_users = lope_tuning_of(tuner)->user_code != NULL;
    lope_experiment experiment;
    lope_error refusal;
    bool names_device = !is_users && strcmp(slot->device, LOPE_NODES_GPU) != 0;
    lope_status status = lope_experiment_of_trial(
        &tuner->home.experiment, trial, parameters, names_device ? slot->device : NULL,
        is_users ? 0 : tuner->slots.threads, &experiment, &refusal);
    json_decref(parameters);
    if (status == LOPE_MEMORY) // the tuner's trouble, not the trial's
        return lope_out_of_memory(error);
    if (status != LOPE_OK)
        return lope_tuner_fail_trial(tuner, trial, status, refusal.message, error);
    status = send_job(tuner, trial, &experiment, slot, error);
    lope_experiment_release(&experiment);
    return status;
}

static bool has_undrawn(const lope_tuner *tuner) {
    return (int64_t)tuner->trials.count < lope_tuning_of(tuner)->trial_count;
}

static int count_unfinished(const lope_tuner *tuner) {
    int undrawn = (int)(lope_tuning_of(tuner)->trial_count - (int64_t)tuner->trials.count);
    return tuner->running + (int)tuner->waiting_count + undrawn;
}

// A trial is drawn only once there is room for it, so that a searcher knows all it can by then.
lope_status lope_tuner_fill_slots(lope_tuner *tuner, lope_error *error) {
    while (lope_tuning_of(tuner)->scheduler.kind == LOPE_SCHEDULER_PBT && has_undrawn(tuner))
        LOPE_TRY(draw_trial(tuner, error));
    lope_slots *slots = &tuner->slots;
    if (lope_is_on_cluster(tuner))
        LOPE_TRY(lope_slots_follow_cluster(slots, lope_tuning_of(tuner), count_unfinished(tuner),
                                           tuner->executor, error));
    // A bounded number of turns, since any number of trials in a row may be refused.
    for (int turn = 0; turn < slots->usable && tuner->running < slots->usable; turn++) {
        LOPE_TRY(lope_tuner_exploit(tuner, error));
        if (tuner->waiting_count == 0 && has_undrawn(tuner))
            LOPE_TRY(draw_trial(tuner, error));
        size_t place = next_waiting(tuner);
        if (place == tuner->waiting_count)
            break;
        int trial = tuner->waiting[place];
        memmove(tuner->waiting + place, tuner->waiting + place + 1,
                (--tuner->waiting_count - place) * sizeof(int));
        LOPE_TRY(start_trial(tuner, trial, lope_slot_of(slots, -1), error));
    }
    return LOPE_OK;
}
