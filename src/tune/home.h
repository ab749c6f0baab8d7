// An experiment in its folder, held by this process: what a single run and a tuner both start from.
#ifndef LOPE_TUNE_HOME_H
#define LOPE_TUNE_HOME_H

#include "base/lock.h"
#include "base/path.h"
#include "config/experiment.h"
#include "tune/database.h"

// Starts as {0}, but for its listener.
typedef struct lope_home {
    lope_listener listener;
    lope_experiment experiment;
    lope_path folder;
    lope_lock *lock;
    lope_database *database;
} lope_home;

// Makes and locks the folder of `home->experiment`, with its experiment.json and database. With
// `out` NULL the folder is a new one under lope_results. A failure leaves nothing behind.
lope_status lope_home_make(lope_home *home, const char *out, lope_error *error);

// Takes back lope_home_make, for an experiment that could not start.
void lope_home_unmake(lope_home *home, const char *out);

// Locks a folder and loads its experiment, amended. It writes nothing. `changes` gets a new array
// from lope_experiment_changes. `database` stays NULL if a kill came before it was made.
lope_status lope_home_reopen(lope_home *home, const char *folder, const lope_sources *amendments,
                             bool trust, json_t **changes, lope_error *error);

lope_status lope_home_make_database(lope_home *home, lope_error *error);

// Tells of the changes and stores them, as taking effect after `iterations`.
lope_status lope_home_store_changes(lope_home *home, int64_t iterations, const json_t *changes,
                                    lope_error *error);

void lope_home_release(lope_home *home);

#endif
