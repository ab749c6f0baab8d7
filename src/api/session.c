#include "api/session.h"

#include "base/mpi.h"
#include "store/checkpoint.h"
#include "tune/plugins.h"
#include "tune/stored.h"
#include "tune/trial.h"

static lope_status prepare(lope_session *session, lope_error *error) {
    return lope_prepare_learner(&session->experiment, &session->listener, &session->learner,
                                &session->goal, error);
}

lope_status lope_session_create(lope_session *session, const lope_sources *sources,
                                lope_error *error) {
    LOPE_TRY(lope_experiment_load(sources, &session->listener, &session->experiment, error));
    if (session->experiment.tuning.is_tuned)
        return lope_fail(
            error, LOPE_INVALID,
            "the experiment has a search space, a command or a setting of the tuner's, but a "
            "trainer trains one config; give it plain values, or tune with lope train");
    LOPE_TRY(lope_anchor_plugin(&session->experiment, error));
    lope_launcher launcher = lope_find_launcher();
    if (launcher.size > 1 && session->experiment.training.config.num_learners == 0)
        lope_say(&session->listener, LOPE_WARNING,
                 "%s started %d processes, and each trains alone because num_learners is not set",
                 launcher.name, launcher.size);
    LOPE_TRY(prepare(session, error));
    const char *restore = session->experiment.restore;
    return restore ? lope_session_restore(session, restore, error) : LOPE_OK;
}

static lope_status take_state(lope_session *session, const lope_snapshot *snapshot,
                              const char *file, lope_error *error) {
    json_t *trained = NULL;
    LOPE_TRY(lope_snapshot_read(snapshot, "training", &trained, error));
    lope_status status = lope_experiment_fit_weights(&session->experiment, trained, error);
    json_decref(trained);
    if (status == LOPE_OK)
        status = lope_learner_restore(session->learner, snapshot, error);
    if (status != LOPE_OK && status != LOPE_INVALID) // which changes nothing
        session->failure = *error;
    return status == LOPE_OK ? LOPE_OK
                             : lope_prefix_error(error, "cannot carry on from %s: ", file);
}

lope_status lope_session_open(lope_session *session, const char *path,
                              const lope_sources *amendments, bool trust, lope_error *error) {
    lope_snapshot snapshot = {0};
    lope_path file;
    lope_status status = lope_stored_load(path, &session->listener, &snapshot, &file, error);
    if (status == LOPE_OK)
        status = lope_stored_experiment(&snapshot, file.text, amendments, trust, &session->listener,
                                        &session->experiment, error);
    if (status == LOPE_OK)
        status = prepare(session, error);
    if (status == LOPE_OK)
        status = take_state(session, &snapshot, file.text, error);
    lope_snapshot_release(&snapshot);
    return status;
}

void lope_session_release(lope_session *session) {
    lope_learner_destroy(session->learner);
    session->learner = NULL;
    lope_experiment_release(&session->experiment);
}

lope_status lope_session_check(const lope_session *session, lope_error *error) {
    if (session->failure.status == LOPE_OK)
        return LOPE_OK;
    *error = session->failure;
    return lope_prefix_error(error, "the trainer failed earlier: ");
}

lope_status lope_session_restore(lope_session *session, const char *path, lope_error *error) {
    lope_snapshot snapshot = {0};
    lope_path file;
    LOPE_TRY(lope_session_check(session, error));
    lope_status status = lope_stored_load(path, &session->listener, &snapshot, &file, error);
    if (status == LOPE_OK)
        status = take_state(session, &snapshot, file.text, error);
    lope_snapshot_release(&snapshot);
    return status;
}

lope_status lope_session_train(lope_session *session, json_t **row, lope_error *error) {
    LOPE_TRY(lope_session_check(session, error));
    int64_t finished = lope_learner_progress(session->learner).iterations;
    lope_status status = lope_learner_iterate(session->learner, row, error);
    lope_progress progress = lope_learner_progress(session->learner);
    if (status != LOPE_OK) {
        if (status != LOPE_INTERRUPTED && progress.iterations == finished)
            session->failure = *error;
        return status;
    }
    bool reached = lope_goal_reached(&session->goal, *row, progress.window_is_full);
    if (json_object_set_new(*row, "done", json_boolean(reached)) == 0)
        return LOPE_OK;
    json_decref(*row);
    *row = NULL;
    return lope_out_of_memory(error);
}

lope_status lope_session_evaluate(lope_session *session, lope_evaluation_request request,
                                  json_t **result, lope_error *error) {
    lope_evaluation evaluation;
    LOPE_TRY(lope_session_check(session, error));
    if (request.episodes < 1)
        return lope_fail(error, LOPE_INVALID, "episodes: %d is not allowed; it must be at least 1",
                         request.episodes);
    LOPE_TRY(lope_learner_evaluate(session->learner, &request, &evaluation, error));
    *result = lope_evaluation_json(&evaluation);
    return *result ? LOPE_OK : lope_out_of_memory(error);
}

lope_status lope_session_save(lope_session *session, const char *folder, lope_error *error) {
    LOPE_TRY(lope_session_check(session, error));
    lope_snapshot snapshot = {0};
    lope_status status = lope_learner_capture(session->learner, &snapshot, error);
    if (status == LOPE_OK)
        status = lope_checkpoint_save(folder, &snapshot, error);
    lope_snapshot_release(&snapshot);
    return status;
}
