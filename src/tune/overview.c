#include "tune/overview.h"

#include "base/files.h"
#include "store/results.h"
#include "store/shelf.h"
#include "tune/folder.h"

#include <math.h>
#include <stdlib.h>

bool lope_trial_outranks(const lope_trial_record *first, const lope_trial_record *second,
                         lope_order mode) {
    bool first_failed = first->state == LOPE_TRIAL_FAILED;
    if (first_failed != (second->state == LOPE_TRIAL_FAILED))
        return !first_failed;
    if (isnan(second->score))
        return !isnan(first->score);
    return mode == LOPE_MINIMIZE ? first->score < second->score : first->score > second->score;
}

int lope_best_trial(const lope_trial_list *trials, lope_order mode) {
    int best = -1;
    for (size_t i = 0; i < trials->count; i++)
        if (best < 0 || lope_trial_outranks(&trials->records[i], &trials->records[best], mode))
            best = (int)i;
    return best;
}

void lope_count_trials(const lope_experiment *experiment, const lope_trial_list *trials,
                       int64_t counts[LOPE_TRIAL_STATES]) {
    for (int state = 0; state < LOPE_TRIAL_STATES; state++)
        counts[state] = 0;
    for (size_t i = 0; i < trials->count; i++)
        counts[trials->records[i].state]++;
    if (experiment->tuning.trial_count > (int64_t)trials->count)
        counts[LOPE_TRIAL_PENDING] += experiment->tuning.trial_count - (int64_t)trials->count;
}

// A single run's trial exists as soon as its experiment.json does.
static lope_status assume_one_trial(lope_trial_list *trials, lope_error *error) {
    lope_trial_list_release(trials);
    lope_trial_record *record = malloc(sizeof *record);
    if (!record)
        return lope_out_of_memory(error);
    *record = (lope_trial_record){.state = LOPE_TRIAL_RUNNING, .score = NAN};
    *trials = (lope_trial_list){record, 1, 1};
    return LOPE_OK;
}

// The lock is tested on both sides of the reading, so that a run which starts or ends meanwhile is
// not taken for a dead one.
static lope_status survey(lope_overview *overview, const char *folder, lope_error *error) {
    lope_trial_list *trials = &overview->trials;
    bool before = false, after = false;
    LOPE_TRY(lope_path_absolute(&overview->folder, folder, error));
    LOPE_TRY(lope_folder_read(folder, NULL, NULL, &overview->experiment, error));
    LOPE_TRY(lope_folder_is_in_use(overview->folder.text, &before, error));
    LOPE_TRY(lope_database_open(overview->folder.text, &overview->database, error));
    if (overview->database)
        LOPE_TRY(lope_database_trials(overview->database, trials, error));
    if (trials->count == 0 && !overview->experiment.tuning.is_tuned)
        LOPE_TRY(assume_one_trial(trials, error));
    LOPE_TRY(lope_folder_is_in_use(overview->folder.text, &after, error));
    for (size_t i = 0; i < trials->count && !before && !after; i++)
        if (trials->records[i].state == LOPE_TRIAL_RUNNING)
            trials->records[i].state = LOPE_TRIAL_INTERRUPTED;
    overview->best = lope_best_trial(trials, overview->experiment.mode);
    return LOPE_OK;
}

lope_status lope_overview_open(const char *folder, const lope_listener *listener,
                               lope_overview **overview, lope_error *error) {
    lope_overview *made = calloc(1, sizeof *made);
    if (!made)
        return lope_out_of_memory(error);
    if (listener)
        made->listener = *listener;
    lope_status status = survey(made, folder, error);
    if (status == LOPE_OK)
        *overview = made;
    else
        lope_overview_close(made);
    return status;
}

void lope_overview_close(lope_overview *overview) {
    if (!overview)
        return;
    json_decref(overview->lineage);
    lope_database_close(overview->database);
    lope_trial_list_release(&overview->trials);
    lope_experiment_release(&overview->experiment);
    free(overview);
}

// Takes over `value`, and reports NULL as a lack of memory.
static lope_status put(json_t *object, const char *key, json_t *value, lope_error *error) {
    return json_object_set_new(object, key, value) == 0 ? LOPE_OK : lope_out_of_memory(error);
}

static json_int_t integer_at(const json_t *object, const char *key) {
    return json_integer_value(json_object_get(object, key));
}

static json_t *id_of(json_int_t number) {
    return json_string(lope_name_trial((int)number).text);
}

lope_status lope_overview_lineage(lope_overview *overview, const json_t **lineage,
                                  lope_error *error) {
    lope_status status = LOPE_OK;
    if (!overview->lineage && overview->database &&
        overview->experiment.tuning.scheduler.kind == LOPE_SCHEDULER_PBT) {
        json_t *events = NULL;
        LOPE_TRY(lope_database_lineage(overview->database, &events, error));
        for (size_t i = 0; status == LOPE_OK && i < json_array_size(events); i++) {
            json_t *event = json_array_get(events, i);
            status = put(event, "trial", id_of(integer_at(event, "trial")), error);
            if (status == LOPE_OK)
                status = put(event, "donor", id_of(integer_at(event, "donor")), error);
        }
        if (status == LOPE_OK)
            overview->lineage = json_incref(events);
        json_decref(events);
    }
    *lineage = overview->lineage;
    return status;
}

json_t *lope_overview_parameters(const lope_overview *overview, size_t number) {
    const char *text =
        number < overview->trials.count ? overview->trials.records[number].parameters : NULL;
    json_error_t problem;
    json_t *parameters = text ? json_loads(text, JSON_ALLOW_NUL, &problem) : NULL;
    if (parameters || (text && json_error_code(&problem) == json_error_out_of_memory))
        return parameters;
    return json_null();
}

// A new reference to the parameters that a trial was drawn with.
static json_t *first_parameters(const lope_overview *overview, const json_t *id) {
    for (size_t i = 0; i < json_array_size(overview->lineage); i++) {
        const json_t *event = json_array_get(overview->lineage, i);
        if (json_equal(json_object_get(event, "trial"), id))
            return json_incref(json_object_get(event, "before"));
    }
    return lope_overview_parameters(overview, strtoul(json_string_value(id) + 1, NULL, 10));
}

// Takes over `parameters`.
static lope_status add_stage(json_t *schedule, const json_t *id, json_int_t after, json_int_t last,
                             json_t *parameters, lope_error *error) {
    json_t *stage = json_pack("{s:O, s:I, s:I, s:O}", "trial", id, "from_iteration", after + 1,
                              "to_iteration", last, "parameters", parameters);
    json_decref(parameters);
    return json_array_insert_new(schedule, 0, stage) == 0 ? LOPE_OK : lope_out_of_memory(error);
}

// What trained the trial's present state, found by following its donors back.
static lope_status put_schedule(lope_overview *overview, int number, json_t *trial,
                                lope_error *error) {
    const json_t *lineage = NULL, *own = json_object_get(trial, "id"), *id = own;
    LOPE_TRY(lope_overview_lineage(overview, &lineage, error));
    if (!lineage)
        return LOPE_OK;
    json_t *schedule = json_array();
    LOPE_TRY(put(trial, "schedule", schedule, error));
    if ((size_t)number >= overview->trials.count)
        return LOPE_OK;
    json_int_t last = overview->trials.records[number].iterations;
    for (size_t i = json_array_size(lineage); i-- > 0;) {
        const json_t *event = json_array_get(lineage, i);
        json_int_t after = integer_at(event, "after_iteration");
        if (!json_equal(json_object_get(event, "trial"), id) || (id != own && after >= last))
            continue;
        LOPE_TRY(add_stage(schedule, id, after, last, json_incref(json_object_get(event, "after")),
                           error));
        id = json_object_get(event, "donor");
        last = integer_at(event, "donor_iteration");
    }
    return add_stage(schedule, id, 0, last, first_parameters(overview, id), error);
}

// What a trial last trained with, by its params.json, or NULL if that cannot be read.
static json_t *stored_config(const lope_overview *overview, const char *folder) {
    lope_path path;
    lope_error unused;
    char *text = NULL;
    size_t size = 0;
    if (lope_path_join(&path, folder, "params.json", &unused) != LOPE_OK ||
        lope_read_file(path.text, LOPE_MAX_FILE_BYTES, &text, &size, &unused) != LOPE_OK)
        return NULL;
    json_t *config = json_loadb(text, size, 0, NULL);
    free(text);
    static const char *const outside[] = {"run", "env", "seed", "defaults"};
    for (size_t i = 0; !overview->experiment.tuning.user_code && i < LOPE_COUNT(outside); i++)
        json_object_del(config, outside[i]);
    return config;
}

// A trial that has ended keeps its config, whatever is changed on resume.
// The config is null for a trial that is not drawn, or whose values do not go together.
static lope_status put_settings(const lope_overview *overview, int number, const char *folder,
                                json_t *trial, lope_error *error) {
    const lope_experiment *experiment = &overview->experiment;
    json_t *parameters = lope_overview_parameters(overview, (size_t)number);
    LOPE_TRY(put(trial, "parameters", parameters, error));
    if (!experiment->tuning.is_tuned)
        return put(trial, "config", json_deep_copy(experiment->training.options), error);
    if (!json_is_object(parameters))
        return put(trial, "config", json_null(), error);
    lope_trial_state state = overview->trials.records[number].state;
    bool has_ended = state == LOPE_TRIAL_FINISHED || state == LOPE_TRIAL_STOPPED;
    json_t *stored = has_ended ? stored_config(overview, folder) : NULL;
    if (stored)
        return put(trial, "config", stored, error);
    lope_experiment own;
    lope_status status =
        lope_experiment_of_trial(experiment, number, parameters, NULL, 0, &own, error);
    if (status != LOPE_OK)
        return status == LOPE_MEMORY ? status : put(trial, "config", json_null(), error);
    status = put(trial, "config", json_deep_copy(own.training.options), error);
    lope_experiment_release(&own);
    return status;
}

static lope_status put_checkpoint(json_t *trial, const char *key, const lope_shelf *shelf,
                                  const lope_checkpoint_entry *entry, lope_error *error) {
    lope_path path;
    if (!entry)
        return put(trial, key, json_null(), error);
    LOPE_TRY(lope_shelf_path(shelf, entry, &path, error));
    return put(trial, key, json_string_nocheck(path.text), error);
}

static lope_status put_checkpoints(const lope_overview *overview, const char *folder, json_t *trial,
                                   lope_error *error) {
    const lope_experiment *experiment = &overview->experiment;
    lope_retention ranking = {0, experiment->metric, experiment->mode == LOPE_MINIMIZE};
    if (experiment->checkpoint.score_attribute)
        ranking = (lope_retention){0, experiment->checkpoint.score_attribute,
                                   experiment->checkpoint.score_order == LOPE_MINIMIZE};
    lope_shelf *shelf = NULL;
    LOPE_TRY(lope_shelf_open(folder, &ranking, &overview->listener, &shelf, error));
    lope_status status =
        put_checkpoint(trial, "checkpoint", shelf, lope_shelf_latest(shelf), error);
    if (status == LOPE_OK)
        status = put_checkpoint(trial, "best_checkpoint", shelf, lope_shelf_best(shelf), error);
    lope_shelf_close(shelf);
    return status;
}

static lope_status describe(lope_overview *overview, int number, json_t *trial, lope_error *error) {
    lope_trial_record record = {.state = LOPE_TRIAL_PENDING};
    if ((size_t)number < overview->trials.count)
        record = overview->trials.records[number];
    lope_path folder;
    LOPE_TRY(lope_path_join(&folder, overview->folder.text, lope_name_trial(number).text, error));
    LOPE_TRY(put(trial, "id", id_of(number), error));
    LOPE_TRY(put(trial, "status", json_string(lope_trial_state_name(record.state)), error));
    LOPE_TRY(
        put(trial, "error", record.error ? json_string_nocheck(record.error) : json_null(), error));
    LOPE_TRY(put(trial, "dir", json_string_nocheck(folder.text), error));
    LOPE_TRY(put_settings(overview, number, folder.text, trial, error));

    json_t *changes = NULL, *last = NULL;
    if (overview->database)
        LOPE_TRY(lope_database_changes(overview->database, number, &changes, error));
    LOPE_TRY(put(trial, "changes", changes ? changes : json_array(), error));
    LOPE_TRY(lope_results_last(folder.text, &last, error));
    LOPE_TRY(put(trial, "last", last ? last : json_null(), error));
    LOPE_TRY(put_checkpoints(overview, folder.text, trial, error));
    return put_schedule(overview, number, trial, error);
}

lope_status lope_overview_trial(lope_overview *overview, int number, json_t **trial,
                                lope_error *error) {
    json_t *made = json_object();
    lope_status status = describe(overview, number, made, error);
    if (status == LOPE_OK)
        *trial = json_incref(made);
    json_decref(made);
    return status;
}
