#include "tune/overview.h"

#include "config/metric.h"
#include "store/results.h"
#include "store/shelf.h"
#include "tune/database.h"
#include "tune/folder.h"

#include <math.h>
#include <string.h>

typedef struct survey {
    lope_path folder; // absolute
    lope_experiment experiment;
    lope_database *database; // NULL if a kill came before it was made
    bool in_use;
    const lope_listener *listener;
} survey;

// Takes over `value`, and reports NULL as a lack of memory.
static lope_status put(json_t *object, const char *key, json_t *value, lope_error *error) {
    return json_object_set_new(object, key, value) == 0 ? LOPE_OK : lope_out_of_memory(error);
}

static lope_status put_checkpoint(json_t *trial, const char *key, const lope_shelf *shelf,
                                  const lope_checkpoint_entry *entry, lope_error *error) {
    lope_path path;
    if (!entry)
        return put(trial, key, json_null(), error);
    LOPE_TRY(lope_shelf_path(shelf, entry, &path, error));
    return put(trial, key, json_string_nocheck(path.text), error);
}

static lope_status put_checkpoints(const survey *from, const char *folder, json_t *trial,
                                   lope_error *error) {
    const lope_experiment *experiment = &from->experiment;
    lope_retention ranking = {0, experiment->metric, experiment->mode == LOPE_MINIMIZE};
    if (experiment->checkpoint.score_attribute)
        ranking = (lope_retention){0, experiment->checkpoint.score_attribute,
                                   experiment->checkpoint.score_order == LOPE_MINIMIZE};
    lope_shelf *shelf = NULL;
    LOPE_TRY(lope_shelf_open(folder, &ranking, from->listener, &shelf, error));
    lope_status status =
        put_checkpoint(trial, "checkpoint", shelf, lope_shelf_latest(shelf), error);
    if (status == LOPE_OK)
        status = put_checkpoint(trial, "best_checkpoint", shelf, lope_shelf_best(shelf), error);
    lope_shelf_close(shelf);
    return status;
}

static lope_status describe_trial(const survey *from, const json_t *record, json_t *trial,
                                  lope_error *error) {
    int number = (int)json_integer_value(json_object_get(record, "number"));
    lope_trial_id id = lope_name_trial(number);
    const char *state = json_string_value(json_object_get(record, "status"));
    if (!from->in_use && strcmp(state, lope_trial_state_name(LOPE_TRIAL_RUNNING)) == 0)
        state = lope_trial_state_name(LOPE_TRIAL_INTERRUPTED);
    lope_path folder;
    LOPE_TRY(lope_path_join(&folder, from->folder.text, id.text, error));
    LOPE_TRY(put(trial, "id", json_string(id.text), error));
    LOPE_TRY(put(trial, "status", json_string_nocheck(state), error));
    LOPE_TRY(put(trial, "error", json_incref(json_object_get(record, "error")), error));
    LOPE_TRY(put(trial, "dir", json_string_nocheck(folder.text), error));
    LOPE_TRY(put(trial, "config", json_deep_copy(from->experiment.training.options), error));

    json_t *changes = NULL, *last = NULL;
    if (from->database)
        LOPE_TRY(lope_database_changes(from->database, number, &changes, error));
    LOPE_TRY(put(trial, "changes", changes ? changes : json_array(), error));
    LOPE_TRY(lope_results_last(folder.text, &last, error));
    LOPE_TRY(put(trial, "last", last ? last : json_null(), error));
    return put_checkpoints(from, folder.text, trial, error);
}

// Higher is better, and a trial that has not reported the metric ranks last.
static double score_of(const lope_experiment *experiment, const json_t *trial) {
    const json_t *last = json_object_get(trial, "last");
    lope_metric metric;
    lope_error unused;
    if (!json_is_object(last) ||
        lope_metric_resolve(last, experiment->metric, &metric, &unused) != LOPE_OK)
        return -INFINITY;
    double value = lope_metric_value(&metric, last);
    return fmax(experiment->mode == LOPE_MINIMIZE ? -value : value, -INFINITY);
}

static lope_status describe(const survey *from, const json_t *records, json_t *overview,
                            lope_error *error) {
    LOPE_TRY(put(overview, "dir", json_string_nocheck(from->folder.text), error));
    LOPE_TRY(put(overview, "run", json_string(from->experiment.training.run), error));
    LOPE_TRY(put(overview, "env", json_string(from->experiment.training.env), error));
    LOPE_TRY(put(overview, "best", json_null(), error));
    json_t *trials = json_array();
    LOPE_TRY(put(overview, "trials", trials, error));
    double best = -INFINITY;
    for (size_t i = 0; i < json_array_size(records); i++) {
        json_t *trial = json_object();
        if (json_array_append_new(trials, trial) != 0)
            return lope_out_of_memory(error);
        LOPE_TRY(describe_trial(from, json_array_get(records, i), trial, error));
        double score = score_of(&from->experiment, trial);
        if (i == 0 || score > best) {
            best = score;
            LOPE_TRY(put(overview, "best", json_incref(json_object_get(trial, "id")), error));
        }
    }
    return LOPE_OK;
}

// The lock is tested on both sides of the reading, so that a run which starts or ends meanwhile is
// not taken for a dead one.
static lope_status read_records(survey *from, json_t **records, lope_error *error) {
    bool before = false, after = false;
    LOPE_TRY(lope_folder_is_in_use(from->folder.text, &before, error));
    LOPE_TRY(lope_database_open(from->folder.text, &from->database, error));
    if (from->database)
        LOPE_TRY(lope_database_trials(from->database, records, error));
    else
        *records = json_pack("[{s:i, s:s, s:n}]", "number", 0, "status",
                             lope_trial_state_name(LOPE_TRIAL_RUNNING), "error");
    LOPE_TRY(lope_folder_is_in_use(from->folder.text, &after, error));
    from->in_use = before || after;
    return *records ? LOPE_OK : lope_out_of_memory(error);
}

lope_status lope_overview(const char *folder, const lope_listener *listener, json_t **overview,
                          lope_error *error) {
    survey from = {.listener = listener};
    LOPE_TRY(lope_path_absolute(&from.folder, folder, error));
    LOPE_TRY(lope_folder_read(folder, NULL, NULL, &from.experiment, error));
    json_t *records = NULL, *made = json_object();
    lope_status status = read_records(&from, &records, error);
    if (status == LOPE_OK)
        status = describe(&from, records, made, error);
    if (status == LOPE_OK)
        *overview = json_incref(made);
    json_decref(made);
    json_decref(records);
    lope_database_close(from.database);
    lope_experiment_release(&from.experiment);
    return status;
}

const json_t *lope_overview_best(const json_t *overview) {
    const json_t *trials = json_object_get(overview, "trials");
    for (size_t i = 0; i < json_array_size(trials); i++) {
        const json_t *trial = json_array_get(trials, i);
        if (json_equal(json_object_get(trial, "id"), json_object_get(overview, "best")))
            return trial;
    }
    return NULL;
}
