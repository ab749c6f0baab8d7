// An experiment file, through validation, to the trials that are drawn from it and mutated.
#include "fuzz.h"

#include "tune/explore.h"
#include "tune/plugins.h"
#include "tune/searcher.h"

#include <math.h>

enum {
    MOST_EXPERIMENTS = 2,
    MOST_TRIALS = 3,
    MOST_CANDIDATES = 32
};

static void hear(void *context, lope_level level, const char *message) {
    (void)context, (void)level;
    REQUIRE(*message, "");
}

static const lope_listener listener = {.say = hear};

// A resume reads experiment.json, and a worker is sent a trial's.
static void check_loads_back(const lope_experiment *experiment) {
    lope_experiment again;
    lope_sources sources = {.file = "experiment.json", .json = experiment->document};
    MUST(lope_experiment_load(&sources, NULL, &again, &fuzz_error));
    json_t *changes = lope_experiment_changes(experiment, &again);
    REQUIRE(changes && json_array_size(changes) == 0, json_dumps(changes, 0));
    json_decref(changes);
    lope_experiment_release(&again);
}

static void check_point(const lope_space *space, const double *point) {
    for (int i = 0; i < space->count; i++) {
        const lope_dimension *dimension = &space->dimensions[i];
        REQUIRE(lope_dimension_is_active(dimension, point)
                    ? isfinite(point[i]) && point[i] >= dimension->low &&
                          point[i] <= dimension->high
                    : isnan(point[i]),
                dimension->name);
    }
}

// Values that are each allowed may not go together, which fails just that trial.
static void make_trial(const lope_experiment *experiment, int number, json_t *parameters) {
    lope_experiment trial;
    REQUIRE(parameters, "");
    if (fuzz_accepts(lope_experiment_of_trial(experiment, number, parameters, "cpu", 1, &trial,
                                              &fuzz_error))) {
        if (number == 0)
            check_loads_back(&trial);
        lope_experiment_release(&trial);
    }
    json_decref(parameters);
}

static void draw_trials(const lope_experiment *experiment) {
    const lope_tuning *tuning = &experiment->tuning;
    lope_search_config search = tuning->search;
    search.n_startup_trials = 1; // so that TPE soon has a model
    search.n_ei_candidates = (int)fmin(search.n_ei_candidates, MOST_CANDIDATES);
    lope_searcher *searcher = NULL;
    MUST(lope_searcher_create(&search, &tuning->space, experiment->training.seed, &searcher,
                              &fuzz_error));
    for (int number = 0; number < MOST_TRIALS && number < tuning->trial_count; number++) {
        double point[LOPE_MAX_DIMENSIONS];
        MUST(lope_searcher_suggest(searcher, number, point, &fuzz_error));
        check_point(&tuning->space, point);
        MUST(lope_searcher_observe(searcher, point, number, &fuzz_error));
        json_t *parameters = lope_space_realise(&tuning->space, point);
        if (tuning->scheduler.mutations && number > 0) {
            json_t *donor = parameters;
            parameters =
                lope_explore(&tuning->scheduler, donor, (lope_draws){{1, (uint32_t)number}, 0});
            json_decref(donor);
        }
        make_trial(experiment, number, parameters);
    }
    lope_searcher_destroy(searcher);
}

static bool try_experiment(const lope_sources *sources) {
    lope_experiment experiment;
    if (!fuzz_accepts(lope_experiment_load(sources, &listener, &experiment, &fuzz_error)))
        return false;
    check_loads_back(&experiment);
    if (!lope_needs_python(&experiment))
        fuzz_accepts(lope_check_environment(&experiment, &listener, &fuzz_error));
    fuzz_accepts(lope_require_trust(&experiment, NULL, &(lope_sources){0}, false, &fuzz_error));
    if (experiment.tuning.is_tuned)
        draw_trials(&experiment);
    lope_experiment_release(&experiment);
    return true;
}

bool fuzz_one(const char *data, size_t size) {
    lope_sources sources = {.file = "input", .text = data, .size = size};
    json_t *names = NULL;
    if (!fuzz_accepts(lope_experiment_names(&sources, &names, &fuzz_error)))
        return false;
    bool is_accepted = true;
    for (size_t i = 0; i == 0 || (i < json_array_size(names) && i < MOST_EXPERIMENTS); i++) {
        sources.chosen = json_string_value(json_array_get(names, i));
        is_accepted &= try_experiment(&sources);
    }
    json_decref(names);
    return is_accepted;
}
