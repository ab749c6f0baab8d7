// A checkpoint as it is, and then with its checksums repaired: acted on, exported, restored,
// trained for an iteration, and inherited as in PBT.
#include "fuzz.h"
#include "repair.h"

#include "algo/actor.h"
#include "algo/learner.h"
#include "env/builtin.h"
#include "export/export.h"
#include "store/chunks.h"
#include "store/layout.h"
#include "store/shelf.h"
#include "tune/stored.h"

#include <stdlib.h>
#include <string.h>

#define CHECKPOINT "checkpoint_000001"

enum {
    ROWS = 2,
    MOST_POLICIES = 2,
    MOST_STEPS = 64, // of anything that a seed has few of, and a user may have millions of
    MOST_UPDATES = 4
};

// Gives the reader the header's checksum, so that it goes on to the shapes and offsets as they are.
static void read_with_summed_header(const char *data, size_t size) {
    uint64_t length = 0;
    if (size > sizeof length)
        memcpy(&length, data, sizeof length);
    json_t *header = length > 0 && length <= size - sizeof length
                         ? json_loadb(data + sizeof length, length, 0, NULL)
                         : NULL;
    lope_snapshot snapshot = {.metadata = json_object_get(header, LOPE_METADATA_KEY)};
    lope_buffer file = {0};
    if (json_is_object(snapshot.metadata)) {
        lope_checksum sum;
        json_object_del(snapshot.metadata, LOPE_HEADER_CHECKSUM_KEY);
        MUST(lope_checksum_header(header, &sum, &fuzz_error));
        MUST(lope_snapshot_put(&snapshot, LOPE_HEADER_CHECKSUM_KEY, json_string(sum.text),
                               &fuzz_error));
        lope_buffer_add(&file, &length, sizeof length);
        lope_buffer_add_header(&file, header);
        memcpy(file.data, &(uint64_t){file.size - sizeof length}, sizeof length);
        lope_buffer_add(&file, data + sizeof length + length, size - sizeof length - length);
    }
    json_decref(header);
    fuzz_write("raw", file.data ? file.data : data, file.data ? file.size : size);
    lope_buffer_release(&file);
    snapshot = (lope_snapshot){0};
    fuzz_accepts(lope_safetensors_read(fuzz_path("raw").text, &snapshot, &fuzz_error));
    lope_snapshot_release(&snapshot);
}

// Ones are a value of any space with two options, and a mask that allows everything.
static bool act(lope_actor *actor) {
    const lope_spaces *spaces = lope_actor_spaces(actor);
    size_t observed = ROWS * (size_t)spaces->observation.words;
    float log_probs[ROWS], values[ROWS];
    float *observations = malloc(observed * sizeof(float));
    float *actions = calloc(ROWS * (size_t)spaces->action.words + 1, sizeof(float));
    float *states = calloc(ROWS * lope_actor_state_words(actor) + 1, sizeof(float));
    REQUIRE(observations && actions && states, "out of memory");
    for (size_t i = 0; i < observed; i++)
        observations[i] = 1;
    lope_acting acting = {observations, ROWS, true, actions, log_probs, values, states};
    bool has_acted = fuzz_accepts(lope_actor_act(actor, &acting, &fuzz_error));
    acting = (lope_acting){observations, 1, false, actions, .states = states};
    has_acted = has_acted && fuzz_accepts(lope_actor_act(actor, &acting, &fuzz_error));
    free(observations);
    free(actions);
    free(states);
    return has_acted;
}

static bool use_policy(const lope_training *training, const lope_snapshot *snapshot,
                       const char *policy) {
    lope_actor *actor = NULL;
    if (!fuzz_accepts(lope_actor_open(training, snapshot, policy, 0, NULL, &actor, &fuzz_error)))
        return false;
    bool is_used = act(actor);
    lope_actor_close(actor);
    for (lope_export_format format = LOPE_EXPORT_ONNX; format <= LOPE_EXPORT_C; format++) {
        lope_path file = fuzz_path(format == LOPE_EXPORT_C ? "policy.c" : "policy.onnx");
        lope_export_request request = {training, snapshot, policy, format, file.text, NULL};
        json_t *summary = NULL;
        is_used &= fuzz_accepts(lope_export(&request, &summary, &fuzz_error));
        json_decref(summary);
    }
    return is_used;
}

static bool use_policies(const lope_training *training, const lope_snapshot *snapshot) {
    json_t *spaces = lope_snapshot_get(snapshot, "spaces");
    json_t *policies = json_object_get(spaces, "policies");
    void *at = json_object_iter(policies);
    bool are_used = at || use_policy(training, snapshot, NULL);
    for (int i = 0; at && i < MOST_POLICIES; i++, at = json_object_iter_next(policies, at))
        are_used &= use_policy(training, snapshot, json_object_iter_key(at));
    json_decref(spaces);
    return are_used;
}

// A long iteration is what such a config asks for, and no fault.
static bool is_brief(const lope_config *config) {
    const int counts[] = {config->copies,
                          config->steps_per_copy,
                          config->train_batch_size,
                          config->min_sample_timesteps_per_iteration,
                          config->model.max_seq_len,
                          config->self_play.interval > 0 ? config->self_play.pool_size : 0};
    for (size_t i = 0; i < LOPE_COUNT(counts); i++)
        if (counts[i] > MOST_STEPS)
            return false;
    return config->num_learners <= 1 && config->num_env_runners <= MOST_UPDATES &&
           config->num_epochs <= MOST_UPDATES && config->evaluation_interval == 0 &&
           config->replay.training_intensity <= MOST_STEPS;
}

static bool iterate(lope_learner *learner) {
    json_t *result = NULL;
    lope_snapshot after = {0};
    bool has_iterated = fuzz_accepts(lope_learner_iterate(learner, &result, &fuzz_error)) &&
                        fuzz_accepts(lope_learner_capture(learner, &after, &fuzz_error));
    lope_snapshot_release(&after);
    json_decref(result);
    return has_iterated;
}

static bool resume(const lope_training *training, const lope_snapshot *snapshot) {
    lope_learner *learner = NULL;
    bool has_resumed = fuzz_accepts(lope_learner_create(training, NULL, &learner, &fuzz_error)) &&
                       fuzz_accepts(lope_learner_restore(learner, snapshot, &fuzz_error)) &&
                       iterate(learner) &&
                       fuzz_accepts(lope_learner_inherit(learner, snapshot, snapshot, &fuzz_error));
    lope_learner_destroy(learner);
    return has_resumed;
}

// One that needs Python to train is only acted on and exported.
static bool use(const lope_snapshot *snapshot) {
    json_t *stored = lope_snapshot_get(snapshot, "training");
    lope_training training;
    bool is_used = fuzz_accepts(lope_training_from_json(stored, "input", &training, &fuzz_error));
    json_decref(stored);
    if (!is_used)
        return false;
    training.config.hardware = (lope_hardware){.kind = LOPE_DEVICE_CPU, .threads = 1};
    is_used = use_policies(&training, snapshot);
    lope_experiment experiment;
    if (fuzz_accepts(lope_stored_experiment(snapshot, "input", &(lope_sources){.device = "cpu"},
                                            false, NULL, &experiment, &fuzz_error))) {
        experiment.training.config.hardware = training.config.hardware;
        is_used = is_used && is_brief(&training.config) && resume(&experiment.training, snapshot);
        lope_experiment_release(&experiment);
    } else {
        is_used =
            is_used && (!lope_builtin_named(training.env) || training.config.model.custom_model);
    }
    lope_training_release(&training);
    return is_used;
}

// As a trial's folder lists it, by its kind and its row's score.
static void list_on_shelf(const char *folder) {
    lope_shelf *shelf = NULL;
    MUST(lope_make_folders(fuzz_path(CHECKPOINT).text, LOPE_SURVIVES_KILL, &fuzz_error));
    MUST(lope_rename(fuzz_path(LOPE_STATE_FILE).text,
                     fuzz_path(CHECKPOINT "/" LOPE_STATE_FILE).text, &fuzz_error));
    MUST(lope_shelf_open(folder, &(lope_retention){1, "episode_return_mean", false}, NULL, &shelf,
                         &fuzz_error));
    REQUIRE(lope_shelf_count(shelf) == 1, "");
    lope_shelf_close(shelf);
}

bool fuzz_one(const char *data, size_t size) {
    const char *folder = fuzz_fresh_folder();
    read_with_summed_header(data, size);
    lope_snapshot snapshot = {0};
    lope_path file;
    if (!fuzz_repair_checkpoint(data, size) ||
        !fuzz_accepts(lope_stored_load(folder, NULL, &snapshot, &file, &fuzz_error)))
        return false;
    bool is_accepted = fuzz_accepts(lope_verify_chunks(&snapshot, &fuzz_error));
    is_accepted &= use(&snapshot);
    lope_snapshot_release(&snapshot);
    list_on_shelf(folder);
    return is_accepted;
}
