#include "tune/stored.h"

#include "base/terminal.h"
#include "config/json.h"
#include "store/shelf.h"
#include "tune/folder.h"
#include "tune/overview.h"
#include "tune/plugins.h"

#include <string.h>

enum {
    MOST_ATTEMPTS = 50
};

static lope_status find_best_of(lope_overview *overview, const char *folder, lope_path *checkpoint,
                                lope_error *error) {
    if (overview->experiment.tuning.user_code)
        return lope_fail(error, LOPE_INVALID,
                         "%s tunes a %s, so it holds no policy of lope's; lope status %s "
                         "names its best trial",
                         folder, overview->experiment.tuning.command ? "command" : "trainable",
                         lope_quote_path(folder).text);
    json_t *trial = NULL;
    if (overview->best >= 0)
        LOPE_TRY(lope_overview_trial(overview, overview->best, &trial, error));
    const char *path = json_string_value(json_object_get(trial, "best_checkpoint"));
    if (!path) // if there is one it is unreadable, and loading it will say why
        path = json_string_value(json_object_get(trial, "checkpoint"));
    lope_status status =
        path ? lope_path_set(checkpoint, path, error)
             : lope_fail(error, LOPE_INVALID,
                         "%s has no checkpoint yet%s; if it has stopped, lope resume %s carries on",
                         folder, overview->trials.count > 1 ? " of its best trial" : "",
                         lope_quote_path(folder).text);
    json_decref(trial);
    return status;
}

static lope_status find_best(const char *folder, const lope_listener *listener,
                             lope_path *checkpoint, lope_error *error) {
    lope_overview *overview = NULL;
    LOPE_TRY(lope_overview_open(folder, listener, &overview, error));
    lope_status status = find_best_of(overview, folder, checkpoint, error);
    lope_overview_close(overview);
    return status;
}

static lope_status find_latest(const char *folder, lope_path *checkpoint, lope_error *error) {
    lope_shelf *shelf = NULL;
    LOPE_TRY(lope_shelf_open(folder, NULL, NULL, &shelf, error));
    const lope_checkpoint_entry *latest = lope_shelf_latest(shelf);
    lope_status status = latest ? lope_shelf_path(shelf, latest, checkpoint, error)
                                : lope_folder_refuse_parent(folder, error);
    if (!latest && status == LOPE_OK)
        status =
            lope_fail(error, LOPE_INVALID,
                      "%s holds no checkpoint; give a checkpoint's folder or its " LOPE_STATE_FILE
                      ", a trial's folder or an experiment's",
                      folder);
    lope_shelf_close(shelf);
    return status;
}

static lope_status find_file(const char *path, const lope_listener *listener, lope_path *file,
                             lope_error *error) {
    bool found = false, is_experiment = false;
    LOPE_TRY(lope_checkpoint_find(path, file, &found, error));
    if (found)
        return LOPE_OK;
    LOPE_TRY(lope_folder_has_experiment(path, &is_experiment, error));
    LOPE_TRY(is_experiment ? find_best(path, listener, file, error)
                           : find_latest(path, file, error));
    return lope_path_join(file, file->text, LOPE_STATE_FILE, error);
}

// A run in progress may replace a checkpoint between its being found and its being opened.
lope_status lope_stored_load(const char *path, const lope_listener *listener,
                             lope_snapshot *snapshot, lope_path *file, lope_error *error) {
    LOPE_TRY(find_file(path, listener, file, error));
    for (int attempt = 1;; attempt++) {
        lope_status status = lope_checkpoint_load(file->text, snapshot, error);
        if (status == LOPE_OK)
            snapshot->origin->naming =
                strcmp(path, file->text) == 0 ? LOPE_NAMED_BY_FILE : LOPE_NAMED_BY_FOLDER;
        lope_path newer;
        lope_error unused;
        if (status == LOPE_OK || attempt == MOST_ATTEMPTS ||
            find_file(path, NULL, &newer, &unused) != LOPE_OK ||
            strcmp(newer.text, file->text) == 0)
            return status;
        *file = newer;
    }
}

lope_status lope_stored_experiment(const lope_snapshot *snapshot, const char *file,
                                   const lope_sources *amendments, bool trust,
                                   const lope_listener *listener, lope_experiment *experiment,
                                   lope_error *error) {
    json_t *training = NULL;
    LOPE_TRY(lope_snapshot_read(snapshot, "training", &training, error));
    const char *stored_env = json_string_value(json_object_get(training, "env"));
    if (!stored_env) {
        json_decref(training);
        return lope_fail(error, LOPE_INVALID, "%s is damaged: its metadata holds no settings",
                         file);
    }
    lope_sources sources = *amendments;
    sources.file = file;
    sources.json = training;
    sources.stored = true;
    lope_status status = lope_experiment_load(&sources, listener, experiment, error);
    if (status == LOPE_OK) {
        status = experiment->tuning.is_tuned
                     ? lope_fail(error, LOPE_INVALID,
                                 "a checkpoint holds one config, so it takes no search space and "
                                 "no setting of the tuner's")
                     : lope_require_trust(experiment, stored_env, amendments, trust, error);
        if (status == LOPE_OK)
            status = lope_experiment_fit_weights(experiment, training, error);
        if (status == LOPE_OK)
            status = lope_check_environment(experiment, listener, error);
        if (status == LOPE_OK)
            status = lope_anchor_plugin(experiment, error);
        if (status != LOPE_OK)
            lope_experiment_release(experiment);
    }
    json_decref(training);
    return status;
}

json_t *lope_evaluation_json(const lope_evaluation *evaluation) {
    json_t *object = json_pack(
        "{s:i, s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:s}", "episodes", evaluation->episodes,
        "episode_return_mean", lope_json_number(evaluation->return_mean), "episode_return_ci95_low",
        lope_json_number(evaluation->return_low), "episode_return_ci95_high",
        lope_json_number(evaluation->return_high), "episode_return_std",
        lope_json_number(evaluation->return_std), "episode_return_min",
        lope_json_number(evaluation->return_min), "episode_return_max",
        lope_json_number(evaluation->return_max), "episode_len_mean",
        lope_json_number(evaluation->length_mean), "device", evaluation->device);
    if (evaluation->policy_count == 0 ||
        json_object_set_new(object, "module_episode_returns_mean",
                            lope_policy_returns_json(evaluation)) == 0)
        return object;
    json_decref(object);
    return NULL;
}
