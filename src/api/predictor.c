#include "lope/lope.h"

#include "algo/actor.h"
#include "api/calls.h"
#include "api/conversion.h"
#include "base/lender.h"
#include "base/memory.h"
#include "nn/custom.h"
#include "store/json_text.h"
#include "tune/stored.h"

#include <stdlib.h>
#include <string.h>

// Odd, so a seed takes every value before it repeats, and large, so small seeds stay far apart.
static const uint64_t seed_step = 0x9E3779B97F4A7C15u;

// What one call works in. One is added when a call finds them all in use.
typedef struct desk {
    lope_actor *twin; // NULL until there has been memory for it
    float *converted; // the observations, if their choices do not start at 0
    size_t converted_words;
} desk;

// Only `desks` changes once it is open.
struct lope_predictor {
    lope_actor *frozen;
    lope_lender *desks;
    lope_row_sizes sizes;
    lope_conversion observation, action;
    lope_buffer spaces;
};

static void clear_desk(void *item) {
    desk *own = item;
    lope_actor_close(own->twin);
    free(own->converted);
}

static lope_status take_desk(lope_predictor *predictor, desk **taken, lope_error *error) {
    desk *own = lope_lender_borrow(predictor->desks);
    if (!own)
        own = lope_lender_add(predictor->desks, sizeof *own);
    if (!own)
        return lope_out_of_memory(error);
    lope_status status =
        own->twin ? LOPE_OK : lope_actor_twin(predictor->frozen, &own->twin, error);
    if (status == LOPE_OK)
        *taken = own;
    else
        lope_lender_return(own);
    return status;
}

static lope_status refuse_model(void *context, const lope_model_request *request,
                                lope_custom_model **model, char note[400], lope_error *error) {
    (void)context, (void)request, (void)model, (void)note;
    return lope_fail(error, LOPE_INVALID,
                     "its custom model was not converted to lope's own layers, so it runs only in "
                     "PyTorch: act with lope.Policy in Python");
}

static lope_status open_actor(const lope_snapshot *snapshot, const char *file, const char *policy,
                              lope_actor **actor, lope_error *error) {
    static const lope_model_source models = {refuse_model};
    static const lope_host host = {.models = &models};
    json_t *settings = NULL;
    LOPE_TRY(lope_snapshot_read(snapshot, "training", &settings, error));
    if (!settings)
        return lope_fail(error, LOPE_INVALID, "%s is damaged: its metadata holds no settings",
                         file);
    lope_training training;
    lope_status status = lope_training_from_json(settings, file, &training, error);
    json_decref(settings);
    LOPE_TRY(status);
    training.config.hardware = (lope_hardware){.kind = LOPE_DEVICE_CPU, .threads = 1};
    status = lope_actor_open(&training, snapshot, policy, 0, &(lope_listener){.host = &host}, actor,
                             error);
    lope_training_release(&training);
    return status == LOPE_OK ? lope_actor_freeze(*actor, error)
                             : lope_prefix_error(error, "cannot act from %s: ", file);
}

// Turns a ROW of lope_spaces_layout_json into the public form, which counts bytes.
static bool restate_row(json_t *row, const lope_row_layout *layout) {
    const json_int_t bytes = sizeof(float);
    const json_t *leaves = json_object_get(row, "leaves");
    for (size_t i = 0; i < json_array_size(leaves); i++)
        json_integer_set(json_object_get(json_array_get(leaves, i), "offset"),
                         bytes * layout->leaves[i].offset);
    return json_object_del(row, "words") == 0 &&
           json_object_set_new(row, "size", json_integer(bytes * layout->words)) == 0 &&
           json_object_set(row, "space", layout->space) == 0;
}

static lope_status describe(const lope_spaces *spaces, lope_buffer *text, lope_error *error) {
    json_t *both = lope_spaces_layout_json(spaces);
    bool is_whole = restate_row(json_object_get(both, "observation"), &spaces->observation) &&
                    restate_row(json_object_get(both, "action"), &spaces->action);
    lope_buffer_add_json(text, is_whole ? both : NULL, LOPE_JSON_EXACT);
    lope_buffer_add_byte(text, '\0');
    json_decref(both);
    return text->failed ? lope_out_of_memory(error) : LOPE_OK;
}

static lope_status load(lope_predictor *predictor, const char *path, const char *policy,
                        lope_error *error) {
    lope_snapshot snapshot = {0};
    lope_path file;
    LOPE_TRY(lope_require(path, "path", error));
    lope_status status = lope_stored_load(path, NULL, &snapshot, &file, error);
    if (status == LOPE_OK)
        status = open_actor(&snapshot, file.text, policy, &predictor->frozen, error);
    lope_snapshot_release(&snapshot);
    LOPE_TRY(status);

    const lope_spaces *spaces = lope_actor_spaces(predictor->frozen);
    predictor->sizes = (lope_row_sizes){sizeof(float) * spaces->observation.words,
                                        sizeof(float) * lope_actor_state_words(predictor->frozen),
                                        sizeof(float) * spaces->action.words};
    LOPE_TRY(
        lope_conversion_make(&predictor->observation, &spaces->observation, "observation", error));
    LOPE_TRY(lope_conversion_make(&predictor->action, &spaces->action, "action", error));
    LOPE_TRY(describe(spaces, &predictor->spaces, error));
    predictor->desks = lope_lender_create();
    if (!predictor->desks)
        return lope_out_of_memory(error);
    desk *first = NULL; // so that a lack of memory shows now
    LOPE_TRY(take_desk(predictor, &first, error));
    lope_lender_return(first);
    return LOPE_OK;
}

lope_status lope_predictor_open(const char *path, const char *policy, lope_predictor **predictor,
                                lope_error *error) {
    lope_error own;
    if (lope_require(predictor, "predictor", &own) != LOPE_OK)
        return lope_hand_back(LOPE_INVALID, &own, error);
    *predictor = calloc(1, sizeof **predictor);
    lope_status status =
        *predictor ? load(*predictor, path, policy, &own) : lope_out_of_memory(&own);
    if (status != LOPE_OK) {
        lope_predictor_destroy(*predictor);
        *predictor = NULL;
    }
    return lope_hand_back(status, &own, error);
}

void lope_predictor_destroy(lope_predictor *predictor) {
    if (!predictor)
        return;
    lope_lender_destroy(predictor->desks, clear_desk);
    lope_conversion_release(&predictor->observation);
    lope_conversion_release(&predictor->action);
    lope_actor_close(predictor->frozen);
    lope_buffer_release(&predictor->spaces);
    free(predictor);
}

lope_row_sizes lope_predictor_sizes(const lope_predictor *predictor) {
    return predictor ? predictor->sizes : (lope_row_sizes){0};
}

const char *lope_predictor_spaces(const lope_predictor *predictor) {
    return predictor ? predictor->spaces.data : "";
}

static lope_status check_array(const char *name, const void *array, size_t size, size_t rows,
                               size_t row_size, lope_error *error) {
    size_t needed = 0;
    if (__builtin_mul_overflow(rows, row_size, &needed) || size != needed)
        return lope_fail(error, LOPE_INVALID,
                         "`%s` has %zu bytes, and this policy needs %zu for each of %zu "
                         "observation%s",
                         name, size, row_size, rows, rows == 1 ? "" : "s");
    if (size > 0 && (uintptr_t)array % sizeof(float) != 0)
        return lope_fail(error, LOPE_INVALID, "`%s` must be aligned to 4 bytes", name);
    return size > 0 ? lope_require(array, name, error) : LOPE_OK;
}

// Also counts the rows.
static lope_status check_arrays(lope_row_sizes row, lope_row_sizes given, lope_acting *acting,
                                lope_error *error) {
    size_t rows = given.observation == row.observation ? 1 : given.observation / row.observation;
    if (rows * row.observation != given.observation)
        return lope_fail(error, LOPE_INVALID,
                         "`observations` has %zu bytes, and each of this policy's has %zu",
                         given.observation, row.observation);
    acting->rows = rows;
    LOPE_TRY(check_array("observations", acting->observations, given.observation, rows,
                         row.observation, error));
    if (row.state > 0 && given.state == 0 && rows > 0)
        return lope_fail(error, LOPE_INVALID,
                         "this policy remembers, so `states` must have %zu bytes for each "
                         "observation, which are zeros when an episode starts",
                         row.state);
    LOPE_TRY(check_array("states", acting->states, given.state, rows, row.state, error));
    return check_array("actions", acting->actions, given.action, rows, row.action, error);
}

static lope_status act_at(desk *own, const lope_predictor *predictor, lope_acting *acting,
                          lope_error *error) {
    if (predictor->observation.starts) {
        size_t words = acting->rows * predictor->observation.layout->words;
        if (!lope_make_room(&own->converted, &own->converted_words, words, sizeof(float)))
            return lope_out_of_memory(error);
        acting->observations = memcpy(own->converted, acting->observations, words * sizeof(float));
        lope_convert_observations(&predictor->observation, own->converted, acting->rows);
    }
    LOPE_TRY(lope_actor_act(own->twin, acting, error));
    lope_convert_actions(&predictor->action, acting->actions, acting->rows);
    return LOPE_OK;
}

static lope_status act(lope_predictor *predictor, lope_acting *acting, lope_row_sizes given,
                       uint64_t *seed, lope_error *error) {
    LOPE_TRY(lope_require(predictor, "predictor", error));
    LOPE_TRY(check_arrays(predictor->sizes, given, acting, error));
    if (acting->rows == 0)
        return LOPE_OK;
    desk *own = NULL;
    LOPE_TRY(take_desk(predictor, &own, error));
    if (seed)
        lope_actor_reseed(own->twin, *seed);
    lope_status status = act_at(own, predictor, acting, error);
    lope_lender_return(own);
    if (seed && status == LOPE_OK)
        *seed += seed_step;
    return status;
}

lope_status lope_predictor_act(lope_predictor *predictor, const void *observations,
                               size_t observations_size, void *states, size_t states_size,
                               float *actions, size_t actions_size, uint64_t *seed,
                               lope_error *error) {
    lope_error own;
    lope_acting acting = {.observations = observations,
                          .explore = seed != NULL,
                          .actions = actions,
                          .states = states};
    lope_row_sizes given = {observations_size, states_size, actions_size};
    return lope_hand_back(act(predictor, &acting, given, seed, &own), &own, error);
}
