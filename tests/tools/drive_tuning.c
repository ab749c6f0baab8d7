// Lets a test play the tuner. Each line of stdin is a call, as a JSON list of its name and
// arguments, and is answered by a line of JSON. A score of null is NaN.
#include "tune/scheduler.h"
#include "tune/searcher.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_TRIALS = 64
};

static lope_error error;
static lope_experiment experiment;
static lope_searcher *searcher;
static lope_scheduler *scheduler;
static json_t *stored; // each trial's notes, as a database would hold them
static bool has_ended[MOST_TRIALS];

static void must(lope_status status) {
    if (status != LOPE_OK) {
        fprintf(stderr, "%s\n", error.message);
        exit(1);
    }
}

static void release(void) {
    lope_scheduler_destroy(scheduler);
    lope_searcher_destroy(searcher);
    lope_experiment_release(&experiment);
    json_decref(stored);
    scheduler = NULL, searcher = NULL, stored = NULL;
}

static void make_scheduler(void) {
    lope_scheduler_destroy(scheduler);
    must(lope_scheduler_create(&experiment.tuning.scheduler, experiment.training.seed, &scheduler,
                               &error));
    for (int trial = 0; trial < experiment.tuning.trial_count && trial < MOST_TRIALS; trial++) {
        char key[16];
        lope_format(key, sizeof key, "%d", trial);
        must(lope_scheduler_add(scheduler, json_object_get(stored, key), &error));
    }
    for (int trial = 0; trial < MOST_TRIALS; trial++)
        if (has_ended[trial])
            lope_scheduler_set_live(scheduler, trial, false);
}

// Only notes that the scheduler says have changed survive a resume.
static void store_notes(void) {
    for (int trial = 0; scheduler && lope_scheduler_next_changed(scheduler, &trial);) {
        char key[16];
        lope_format(key, sizeof key, "%d", trial);
        json_object_set_new(stored, key, lope_scheduler_notes(scheduler, trial));
    }
}

// Gives the number of trials, or the refusal.
static json_t *load(const json_t *document) {
    release();
    memset(has_ended, 0, sizeof has_ended);
    lope_sources sources = {.file = "experiment", .json = document};
    if (lope_experiment_load(&sources, NULL, &experiment, &error) != LOPE_OK)
        return json_string(error.message);
    must(lope_searcher_create(&experiment.tuning.search, &experiment.tuning.space,
                              experiment.training.seed, &searcher, &error));
    stored = json_object();
    make_scheduler();
    return json_integer(experiment.tuning.trial_count);
}

// Gives the trial's config, and tells the searcher its score.
static json_t *draw(int number, double score) {
    double point[LOPE_MAX_DIMENSIONS];
    lope_experiment trial;
    must(lope_searcher_suggest(searcher, number, point, &error));
    must(lope_searcher_observe(searcher, point, score, &error));
    json_t *parameters = lope_space_realise(&experiment.tuning.space, point);
    must(lope_experiment_of_trial(&experiment, number, parameters, NULL, 0, &trial, &error));
    json_t *config = json_incref((json_t *)trial.training.options);
    json_decref(parameters);
    lope_experiment_release(&trial);
    return config;
}

static json_t *name_verdict(lope_verdict verdict) {
    return json_string((const char *[]){"continue", "stop", "save", "pause"}[verdict]);
}

static json_t *take_exploits(void) {
    json_t *pairs = json_array();
    for (int trial = 0, donor = 0; lope_scheduler_next_exploit(scheduler, &trial, &donor);)
        json_array_append_new(pairs, json_pack("[ii]", trial, donor));
    return pairs;
}

static double score_of(const json_t *value) {
    return json_is_number(value) ? json_number_value(value) : NAN;
}

static json_t *answer(const json_t *call) {
    const char *name = json_string_value(json_array_get(call, 0));
    const json_t *second = json_array_get(call, 2);
    int trial = (int)json_integer_value(json_array_get(call, 1));
    lope_verdict verdict = LOPE_CONTINUE;
    if (strcmp(name, "load") == 0)
        return load(json_array_get(call, 1));
    if (strcmp(name, "draw") == 0)
        return draw(trial, score_of(second));
    if (strcmp(name, "explore") == 0)
        return lope_scheduler_explore(scheduler, trial, second);
    if (strcmp(name, "exploits") == 0)
        return take_exploits();
    if (strcmp(name, "may_start") == 0)
        return json_boolean(isfinite(lope_scheduler_turn(scheduler, trial)));
    if (strcmp(name, "report") == 0) {
        must(lope_scheduler_report(scheduler, trial, json_number_value(second),
                                   score_of(json_array_get(call, 3)), &verdict, &error));
    } else if (strcmp(name, "saved") == 0) {
        verdict = lope_scheduler_saved(scheduler, trial, json_is_true(second));
    } else if (strcmp(name, "end") == 0) {
        has_ended[trial] = true;
        lope_scheduler_set_live(scheduler, trial, false);
    } else if (strcmp(name, "resume") == 0) {
        make_scheduler();
    } else {
        must(lope_fail(&error, LOPE_INVALID, "there is no call %s", name));
    }
    return name_verdict(verdict);
}

int main(void) {
    for (json_t *call; (call = json_loadf(stdin, JSON_DISABLE_EOF_CHECK, NULL));) {
        json_t *reply = answer(call);
        store_notes();
        json_dumpf(reply, stdout, JSON_ENCODE_ANY);
        putchar('\n');
        fflush(stdout);
        json_decref(reply);
        json_decref(call);
    }
    release();
    return 0;
}
