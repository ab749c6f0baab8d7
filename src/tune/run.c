#include "tune/run.h"

#include "store/results.h"
#include "tune/folder.h"
#include "tune/home.h"
#include "tune/hosting.h"
#include "tune/plugins.h"

#include <stdlib.h>
#include <string.h>

struct lope_run {
    lope_home home;
    lope_trial *trial;
    lope_terms terms;
    bool has_stepped;
};

static lope_run *allocate(const lope_listener *listener) {
    lope_run *run = calloc(1, sizeof *run);
    if (run && listener)
        run->home.listener = *listener;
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
    lope_home_release(&run->home);
    free(run);
}

static lope_status restore_trial(lope_run *run, lope_error *error) {
    lope_path path;
    LOPE_TRY(lope_path_join(&path, run->home.folder.text, lope_name_trial(0).text, error));
    return lope_trial_restore(run->trial, path.text, error);
}

// A default `stop` is stored like any other default, so a later lope keeps to it.
static lope_status note_default_stop(lope_run *run, lope_error *error) {
    json_t *document = run->home.experiment.document;
    if (run->home.experiment.stop_count == 0) {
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
    return LOPE_OK;
}

static lope_status start(lope_run *run, const char *out, lope_error *error) {
    LOPE_TRY(lope_anchor_plugin(&run->home.experiment, error));
    LOPE_TRY(lope_trial_create(&run->home.experiment, &run->home.listener, &run->trial, error));
    LOPE_TRY(note_default_stop(run, error));
    LOPE_TRY(lope_home_make(&run->home, out, error));
    if (restore_trial(run, error) == LOPE_OK && lope_trial_begin(run->trial, error) == LOPE_OK)
        return LOPE_OK;
    lope_home_unmake(&run->home, out);
    return error->status;
}

lope_status lope_run_start(lope_experiment *experiment, const char *out,
                           const lope_listener *listener, lope_run **run, lope_error *error) {
    lope_run *made = allocate(listener);
    if (!made) {
        lope_experiment_release(experiment);
        return lope_out_of_memory(error);
    }
    made->home.experiment = *experiment;
    *experiment = (lope_experiment){0};
    return hand_over(made, start(made, out, error), run);
}

static lope_status set_state(lope_run *run, lope_trial_state state, const char *message,
                             lope_error *error) {
    return lope_database_set_state(run->home.database, 0, state, message, error);
}

// A kill may have come between the last checkpoint and the record of the end.
static lope_status confirm_end(lope_run *run, const json_t *changes, lope_error *error) {
    if (json_array_size(changes) > 0)
        lope_say(&run->home.listener, LOPE_NOTE, "the changed settings were not stored");
    else
        LOPE_TRY(lope_trial_tidy(run->trial, error));
    if (!lope_trial_is_done(run->trial))
        return LOPE_OK;
    return set_state(run, LOPE_TRIAL_FINISHED, NULL, error);
}

static lope_status carry_on(lope_run *run, const json_t *changes, lope_error *error) {
    if (lope_trial_create(&run->home.experiment, &run->home.listener, &run->trial, error) !=
        LOPE_OK) {
        bool lacks_remedy = error->status == LOPE_DEVICE && !strstr(error->message, "--device cpu");
        return lacks_remedy ? lope_extend_error(error, "; to resume on the CPU, add --device cpu")
                            : error->status;
    }
    LOPE_TRY(restore_trial(run, error));

    // Nothing has been written so far.
    if (!run->home.database)
        LOPE_TRY(lope_home_make_database(&run->home, error));
    if (lope_trial_reached(run->trial))
        return confirm_end(run, changes, error);
    lope_path checkpoint;
    if (lope_trial_checkpoint(run->trial, &checkpoint))
        lope_say(&run->home.listener, LOPE_NOTE, "resuming from %s", checkpoint.text);
    else
        lope_say(&run->home.listener, LOPE_NOTE,
                 "there is no checkpoint, so training starts afresh");
    LOPE_TRY(set_state(run, LOPE_TRIAL_RUNNING, NULL, error));
    LOPE_TRY(note_default_stop(run, error));
    int64_t iterations = lope_learner_progress(lope_trial_learner(run->trial)).iterations;
    LOPE_TRY(lope_home_store_changes(&run->home, iterations, changes, error));
    return lope_trial_begin(run->trial, error);
}

static lope_status resume(lope_run *run, const char *folder, const lope_sources *amendments,
                          bool trust, lope_error *error) {
    json_t *changes = NULL;
    lope_status status = lope_home_reopen(&run->home, folder, amendments, trust, &changes, error);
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

static void tell(const lope_run *run, const char *kind, const char *failure) {
    lope_path folder;
    if (lope_path_join(&folder, run->home.folder.text, lope_name_trial(0).text, &(lope_error){0}) ==
        LOPE_OK)
        lope_tell_host(&run->home.listener, &run->terms,
                       (lope_news){kind, folder.text, run->home.experiment.training.options,
                                   lope_trial_row(run->trial), failure});
}

static lope_status step_and_tell(lope_run *run, lope_error *error) {
    if (!run->has_stepped) {
        LOPE_TRY(lope_host_terms(&run->home.listener, &run->home.experiment, &run->terms, error));
        tell(run, "started", NULL);
    }
    run->has_stepped = true;
    int64_t before = lope_row_iteration(lope_trial_row(run->trial));
    lope_status status = lope_trial_step(run->trial, error);
    if (lope_row_iteration(lope_trial_row(run->trial)) > before)
        tell(run, "result", NULL);
    if (status == LOPE_INTERRUPTED)
        tell(run, "interrupted", NULL);
    else if (status != LOPE_OK)
        tell(run, "failed", error->message);
    else if (lope_trial_reached(run->trial))
        tell(run, "finished", NULL);
    return status;
}

lope_status lope_run_step(lope_run *run, lope_error *error) {
    lope_status status = step_and_tell(run, error);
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
    return run->home.folder.text;
}

const lope_experiment *lope_run_experiment(const lope_run *run) {
    return &run->home.experiment;
}

const lope_trial *lope_run_trial(const lope_run *run) {
    return run->trial;
}
