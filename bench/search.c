// Lets another process drive lope's TPE. Usage: search SPACE SEED STARTUP_TRIALS, where SPACE is
// JSON such as {"config": {"x": {"uniform": [0, 1]}}}. Prints a line {"parameters", "seconds"},
// reads a line with that trial's score, and so on until its input ends.
#include "base/clock.h"
#include "tune/searcher.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    CANDIDATES = 24 // the default, in lope as in Optuna
};

static bool print_trial(const lope_space *space, const double *point, double seconds) {
    json_t *line =
        json_pack("{so sf}", "parameters", lope_space_realise(space, point), "seconds", seconds);
    bool printed = line && json_dumpf(line, stdout, 0) == 0 && puts("") >= 0 && fflush(stdout) == 0;
    json_decref(line);
    return printed;
}

// A suggestion's time includes taking in the score before it.
static lope_status serve(lope_searcher *searcher, const lope_space *space, double *point,
                         lope_error *error) {
    double start = lope_seconds();
    for (int number = 0;; number++) {
        LOPE_TRY(lope_searcher_suggest(searcher, number, point, error));
        if (!print_trial(space, point, lope_seconds() - start))
            return lope_fail(error, LOPE_STORAGE, "could not print trial %d", number);
        char line[64];
        if (!fgets(line, sizeof line, stdin))
            return LOPE_OK;
        double score = strtod(line, NULL);
        start = lope_seconds();
        LOPE_TRY(lope_searcher_observe(searcher, point, score, error));
    }
}

static lope_status search(const lope_space *space, uint64_t seed, int startup, lope_error *error) {
    lope_search_config config = {LOPE_SEARCH_TPE, startup, CANDIDATES, NULL};
    lope_searcher *searcher;
    LOPE_TRY(lope_searcher_create(&config, space, seed, &searcher, error));
    double *point = calloc((size_t)space->count + 1, sizeof *point);
    lope_status status = point ? serve(searcher, space, point, error) : lope_out_of_memory(error);
    free(point);
    lope_searcher_destroy(searcher);
    return status;
}

int main(int count, char **arguments) {
    json_t *tree = count == 4 ? json_loads(arguments[1], 0, NULL) : NULL;
    if (!tree) {
        fputs("usage: search SPACE SEED STARTUP_TRIALS\n", stderr);
        return 2;
    }
    lope_error error;
    lope_space space = {0};
    lope_status status = lope_space_parse(tree, &space, &error);
    if (status == LOPE_OK)
        status = search(&space, strtoull(arguments[2], NULL, 10),
                        (int)strtol(arguments[3], NULL, 10), &error);
    if (status != LOPE_OK)
        fprintf(stderr, "error: %s\n", error.message);
    lope_space_release(&space);
    json_decref(tree);
    return status != LOPE_OK;
}
