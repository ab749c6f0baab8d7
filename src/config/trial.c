// One trial of a tuned experiment, as an experiment of its own.
#include "config/draft.h"

#include <math.h>
#include <stdlib.h>

enum {
    ATTEMPTS = 256 // at a point whose values go together
};

// Puts a parameter wherever the tree has a space. One that has yet to be computed leaves the
// default. False if memory ran out.
static bool fill(json_t *document, const json_t *tree, const json_t *parameters) {
    const char *key = NULL;
    json_t *tuned = NULL;
    json_object_foreach((json_t *)tree, key, tuned) {
        json_t *value = json_object_get(parameters, key);
        if (!lope_is_branch(tuned) && lope_holds_computed(value))
            json_object_del(document, key);
        else if (value &&
                 (lope_is_branch(tuned) ? !fill(json_object_get(document, key), tuned, value)
                                        : json_object_set(document, key, value) != 0))
            return false;
    }
    return true;
}

static lope_status set_hardware(json_t *document, const char *device, int threads,
                                lope_error *error) {
    if (device) {
        json_object_del(json_object_get(document, LOPE_DERIVED_KEY), "config.device");
        LOPE_TRY(lope_tree_put(document, "config.device", json_string(device), error));
    }
    return threads > 0 ? lope_tree_put(document, "config.threads", json_integer(threads), error)
                       : LOPE_OK;
}

static lope_status write_trial(const lope_experiment *experiment, int number,
                               const json_t *parameters, json_t **document, lope_error *error) {
    const json_t *tree = experiment->tuning.space.tree;
    if (!lope_tree_merge(document, experiment->document) || !fill(*document, tree, parameters))
        return lope_out_of_memory(error);
    lope_drop_tuning(*document);
    if (experiment->tuning.is_tuned)
        json_object_del(*document, "time_budget_s");
    if (json_object_get(tree, "seed"))
        return LOPE_OK;
    uint64_t seed = (experiment->training.seed + (uint64_t)number) & INT64_MAX;
    return lope_tree_put(*document, "seed", json_integer((json_int_t)seed), error);
}

// `name` starts a message.
static lope_status make_trial(const lope_experiment *experiment, int number, const char *name,
                              const json_t *parameters, const char *device, int threads,
                              lope_experiment *trial, lope_error *error) {
    *trial = (lope_experiment){0};
    json_t *document = NULL;
    lope_status status = write_trial(experiment, number, parameters, &document, error);
    if (status == LOPE_OK && !experiment->tuning.user_code)
        status = set_hardware(document, device, threads, error);
    if (status == LOPE_OK)
        status = lope_load_trial(document, name, experiment->origins, trial, error);
    json_decref(document);
    return status;
}

lope_status lope_experiment_of_trial(const lope_experiment *experiment, int number,
                                     const json_t *parameters, const char *device, int threads,
                                     lope_experiment *trial, lope_error *error) {
    return make_trial(experiment, number, "this trial's values do not go together", parameters,
                      device, threads, trial, error);
}

// The middle first, then corners and inner points in turn, spread by irrational strides.
static double unit_for(int attempt, int dimension) {
    double unit = fmod(0.5 + attempt * sqrt(4.0 * dimension + 2), 1);
    return attempt % 2 == 0 ? unit : unit < 0.5 ? 0 : nextafter(1, 0);
}

static lope_status try_point(lope_experiment *experiment, const char *place, int attempt,
                             double *point, lope_error *error) {
    const lope_space *space = &experiment->tuning.space;
    for (int index = 0; index < space->count; index++)
        point[index] = lope_dimension_at(&space->dimensions[index], unit_for(attempt, index));
    json_t *parameters = lope_space_realise(space, point);
    if (!parameters)
        return lope_out_of_memory(error);
    lope_experiment trial;
    lope_status status = make_trial(experiment, 0, place, parameters, NULL, 0, &trial, error);
    json_decref(parameters);
    if (status != LOPE_OK)
        return status;
    experiment->training = trial.training;
    trial.training.document = NULL;
    lope_experiment_release(&trial);
    return LOPE_OK;
}

lope_status lope_find_legal_point(lope_draft *draft, lope_experiment *experiment,
                                  lope_error *error) {
    // Of all that depends on several options, only this one is likely to be at fault.
    int number = lope_option_find(draft->algorithm, "config.minibatch_size", &(lope_option){0});
    lope_place place = lope_document_place(&draft->layers[0].document, 0);
    if (number >= 0 && draft->options[number].layer)
        place = lope_document_place(&draft->options[number].layer->document,
                                    draft->options[number].node.line);
    double *point = calloc((size_t)experiment->tuning.space.count + 1, sizeof *point);
    if (!point)
        return lope_out_of_memory(error);
    lope_status status = LOPE_INVALID;
    lope_error latest;
    for (int attempt = 0; attempt < ATTEMPTS && status == LOPE_INVALID; attempt++)
        status = try_point(experiment, place.text, attempt, point, &latest);
    free(point);
    if (status == LOPE_OK)
        return LOPE_OK;
    *error = latest;
    return status == LOPE_INVALID
               ? lope_extend_error(error,
                                   "; lope tried %d points of the search space, and none can run",
                                   ATTEMPTS)
               : status;
}
