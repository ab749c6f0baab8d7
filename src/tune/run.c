#include "tune/run.h"

#include "base/folders.h"
#include "tune/database.h"
#include "tune/folder.h"
#include "tune/plugins.h"

#include <stdlib.h>
#include <string.h>

struct lope_run {
    lope_listener listener;
    lope_experiment experiment;
    lope_path folder;
    lope_lock *lock;
    lope_database *database;
    lope_trial *trial;
};

static lope_run *allocate(const lope_listener *listener) {
    lope_run *run = calloc(1, sizeof *run);
    if (run && listener)
        run->listener = *listener;
    return run;
}

static lope_status hand_over(lope_run *made, lope_status status, lope_run **run) {
    if (status == LOPE_OK)
        *run = made;
    else
        lope_run_close(made);
    return status;
}

void lope_run_close(lope_run *run) {
    if (!run)
        return;
    lope_trial_destroy(run->trial);
    lope_database_close(run->database);
    lope_lock_release(run->lock);
    lope_experiment_release(&run->experiment);
    free(run);
}

static lope_status restore_trial(lope_run *run, lope_error *error) {
    lope_path path;
    LOPE_TRY(lope_path_join(&path, run->folder.text, lope_name_trial(0).text, error));
    return lope_trial_restore(run->trial, path.text, error);
}

// A default `stop` is stored like any other default, so a later lope keeps to it.
static lope_status store_experiment(lope_run *run, lope_error *error) {
    json_t *document = run->experiment.document;
    if (run->experiment.stop_count == 0) {
        const lope_goal *goal = lope_trial_goal(run->trial);
        json_t *stop = json_object();
        bool whole = json_object_set_new(document, "stop", stop) == 0;
        for (int i = 0; whole && i < goal->count && goal->rules[i].is_default; i++) {
            const lope_rule *rule = &goal->rules[i];
            json_t *value =
                rule->is_budget ? json_integer((json_int_t)rule->value) : json_real(rule->value);
            whole = json_object_set_new(stop, rule->name, value) == 0;
        }
        if (!whole)
            return lope_out_of_memory(error);
    }
    return lope_folder_write(run->folder.text, document, error);
}

static lope_status create_database(lope_run *run, lope_error *error) {
    LOPE_TRY(lope_database_create(run->folder.text, error));
    return lope_database_open(run->folder.text, &run->database, error);
}

// experiment.json comes first: until it exists the folder is free, and from then on it resumes.
static lope_status fill_folder(lope_run *run, lope_error *error) {
    LOPE_TRY(store_experiment(run, error));
    LOPE_TRY(create_database(run, error));
    LOPE_TRY(restore_trial(run, error));
    return lope_trial_begin(run->trial, error);
}

static lope_status start(lope_run *run, const lope_sources *sources, const char *out,
                         lope_error *error) {
    LOPE_TRY(lope_experiment_load(sources, &run->listener, &run->experiment, error));
    LOPE_TRY(lope_anchor_plugin(&run->experiment, error));
    LOPE_TRY(lope_trial_create(&run->experiment, &run->listener, &run->trial, error));
    LOPE_TRY(out ? lope_path_set(&run->folder, out, error)
                 : lope_folder_make_default(&run->experiment, &run->folder, error));
    LOPE_TRY(lope_folder_claim_new(run->folder.text, &run->lock, error));
    lope_status status = fill_folder(run, error);
    if (status != LOPE_OK) {
        lope_error unused;
        lope_folder_clear(run->folder.text);
        if (!out)
            lope_remove_tree(run->folder.text, &unused);
    }
    return status;
}

lope_status lope_run_start(const lope_sources *sources, const char *out,
                           const lope_listener *listener, lope_run **run, lope_error *error) {
    lope_run *made = allocate(listener);
    if (!made)
        return lope_out_of_memory(error);
    return hand_over(made, start(made, sources, out, error), run);
}

static lope_status require_same(const lope_experiment *experiment, const char *key, bool same,
                                const char *reason, lope_error *error) {
    if (same)
        return LOPE_OK;
    lope_set_error(error, LOPE_INVALID,
                   "cannot change on resume, since %s; train a new run instead", reason);
    return lope_experiment_blame(experiment, key, error);
}

static lope_status amend(lope_run *run, const lope_experiment *stored,
                         const lope_sources *amendments, bool trust, json_t **changes,
                         lope_error *error) {
    lope_experiment *amended = &run->experiment;
    LOPE_TRY(lope_folder_read(run->folder.text, amendments, &run->listener, amended, error));
    LOPE_TRY(lope_require_trust(amended, stored->training.env, amendments, trust, error));
    LOPE_TRY(lope_anchor_plugin(amended, error));
    LOPE_TRY(require_same(amended, "run", strcmp(amended->training.run, stored->training.run) == 0,
                          "the stored state is one algorithm's", error));
    LOPE_TRY(require_same(amended, "seed", amended->training.seed == stored->training.seed,
                          "the random streams are part of the stored state", error));
    *changes = lope_experiment_changes(stored, amended);
    return *changes ? LOPE_OK : lope_out_of_memory(error);
}

static lope_status set_state(lope_run *run, lope_trial_state state, const char *message,
                             lope_error *error) {
    return lope_database_set_state(run->database, 0, state, message, error);
}

// A kill may have come between the last checkpoint and the record of the end.
static lope_status confirm_end(lope_run *run, const json_t *changes, lope_error *error) {
    if (json_array_size(changes) > 0)
        lope_say(&run->listener, LOPE_NOTE, "the changed settings were not stored");
    else
        LOPE_TRY(lope_trial_tidy(run->trial, error));
    if (!lope_trial_is_done(run->trial))
        return LOPE_OK;
    return set_state(run, LOPE_TRIAL_FINISHED, NULL, error);
}

static lope_status store_changes(lope_run *run, const json_t *changes, lope_error *error) {
    if (json_array_size(changes) == 0)
        return LOPE_OK;
    for (size_t i = 0; i < json_array_size(changes); i++) {
        const json_t *change = json_array_get(changes, i);
        lope_say(&run->listener, LOPE_NOTE, "%s changes from %s to %s",
                 json_string_value(json_object_get(change, "key")),
                 json_string_value(json_object_get(change, "from")),
                 json_string_value(json_object_get(change, "to")));
    }
    int64_t iterations = lope_learner_progress(lope_trial_learner(run->trial)).iterations;
    LOPE_TRY(lope_database_add_changes(run->database, 0, iterations, changes, error));
    return store_experiment(run, error);
}

static lope_status carry_on(lope_run *run, const json_t *changes, lope_error *error) {
    LOPE_TRY(lope_database_open(run->folder.text, &run->database, error));
    if (lope_trial_create(&run->experiment, &run->listener, &run->trial, error) != LOPE_OK) {
        bool lacks_remedy = error->status == LOPE_DEVICE && !strstr(error->message, "--device cpu");
        return lacks_remedy ? lope_extend_error(error, "; to resume on the CPU, add --device cpu")
                            : error->status;
    }
    LOPE_TRY(restore_trial(run, error));

    // Nothing has been written so far.
    if (!run->database)
        LOPE_TRY(create_database(run, error));
    if (lope_trial_reached(run->trial))
        return confirm_end(run, changes, error);
    lope_path checkpoint;
    if (lope_trial_checkpoint(run->trial, &checkpoint))
        lope_say(&run->listener, LOPE_NOTE, "resuming from %s", checkpoint.text);
    else
        lope_say(&run->listener, LOPE_NOTE, "there is no checkpoint, so training starts afresh");
    LOPE_TRY(set_state(run, LOPE_TRIAL_RUNNING, NULL, error));
    LOPE_TRY(store_changes(run, changes, error));
    return lope_trial_begin(run->trial, error);
}

static lope_status resume(lope_run *run, const char *folder, const lope_sources *amendments,
                          bool trust, lope_error *error) {
    lope_experiment stored;
    json_t *changes = NULL;
    LOPE_TRY(lope_path_set(&run->folder, folder, error));
    LOPE_TRY(lope_folder_claim(folder, &run->lock, error));
    LOPE_TRY(lope_folder_read(folder, NULL, NULL, &stored, error));
    lope_status status = amend(run, &stored, amendments, trust, &changes, error);
    lope_experiment_release(&stored);
    if (status == LOPE_OK)
        status = carry_on(run, changes, error);
    json_decref(changes);
    return status;
}

lope_status lope_run_resume(const char *folder, const lope_sources *amendments, bool trust,
                            const lope_listener *listener, lope_run **run, lope_error *error) {
    lope_run *made = allocate(listener);
    if (!made)
        return lope_out_of_memory(error);
    return hand_over(made, resume(made, folder, amendments, trust, error), run);
}

lope_status lope_run_step(lope_run *run, lope_error *error) {
    lope_status status = lope_trial_step(run->trial, error);
    if (status == LOPE_OK)
        return lope_trial_reached(run->trial) ? set_state(run, LOPE_TRIAL_FINISHED, NULL, error)
                                              : LOPE_OK;
    // If even this cannot be written, the trial shows as interrupted once the lock is gone.
    lope_error unused;
    if (status == LOPE_INTERRUPTED)
        set_state(run, LOPE_TRIAL_INTERRUPTED, NULL, &unused);
    else
        set_state(run, LOPE_TRIAL_FAILED, error->message, &unused);
    return status;
}

const char *lope_run_folder(const lope_run *run) {
    return run->folder.text;
}

const lope_experiment *lope_run_experiment(const lope_run *run) {
    return &run->experiment;
}

const lope_trial *lope_run_trial(const lope_run *run) {
    return run->trial;
}
