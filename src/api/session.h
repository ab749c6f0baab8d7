// One learner that its caller drives, with no experiment's folder: what the C API and the Python
// package both offer.
#ifndef LOPE_API_SESSION_H
#define LOPE_API_SESSION_H

#include "tune/goal.h"

// Starts as {0} with its listener filled in. Release it whatever the status.
typedef struct lope_session {
    lope_listener listener;
    lope_experiment experiment;
    lope_learner *learner;
    lope_goal goal;
    lope_error failure; // that left the learner unusable; LOPE_OK until then
} lope_session;

lope_status lope_session_create(lope_session *session, const lope_sources *sources,
                                lope_error *error);

// With the settings and the state of the checkpoint that `path` means: see lope_stored_load.
lope_status lope_session_open(lope_session *session, const char *path,
                              const lope_sources *amendments, bool trust, lope_error *error);

void lope_session_release(lope_session *session);

// Fails if training has.
lope_status lope_session_check(const lope_session *session, lope_error *error);

// Takes a checkpoint's state, and keeps its own settings.
lope_status lope_session_restore(lope_session *session, const char *path, lope_error *error);

// One iteration. Gives a new reference to its row, whose `done` says whether it meets the goal.
lope_status lope_session_train(lope_session *session, json_t **row, lope_error *error);

// Gives a new reference to what lope_evaluation_json makes.
lope_status lope_session_evaluate(lope_session *session, lope_evaluation_request request,
                                  json_t **result, lope_error *error);

lope_status lope_session_save(lope_session *session, const char *folder, lope_error *error);

#endif
