#include "algo/self_test.h"

#include "algo/learner.h"
#include "algo/policy.h"
#include "config/json.h"

#include <string.h>

static const double tolerance = 1e-3;

// Two updates, since CUDA replays the second as graphs.
// The actions are continuous, so rounding cannot tip one. The large epsilon keeps Adam's step in
// proportion to the gradient: otherwise it would hide a wrong size, and magnify noise about zero.
static const char experiment[] =
    "{\"run\": \"PPO\", \"env\": \"Pendulum-v1\", \"seed\": 1, \"config\": {"
    "\"num_envs_per_env_runner\": 8, \"train_batch_size\": 256, \"minibatch_size\": 128,"
    "\"num_epochs\": 1, \"min_sample_timesteps_per_iteration\": 512, \"lr\": 0.01,"
    "\"adam_epsilon\": 0.1, \"model\": {\"fcnet_hiddens\": [64, 64]}}}";

typedef struct update {
    lope_snapshot before, after;
} update;

static lope_status create_learner(const char *device, int threads, lope_learner **learner,
                                  lope_error *error) {
    json_t *document = NULL;
    LOPE_TRY(lope_json_try(experiment, 0, &document, error));
    json_t *hardware = json_pack("{s:s, s:i}", "device", device, "threads", threads);
    lope_training training;
    lope_status status = json_object_update(json_object_get(document, "config"), hardware) == 0
                             ? lope_training_from_json(document, "self-test", &training, error)
                             : lope_out_of_memory(error);
    json_decref(hardware);
    json_decref(document);
    LOPE_TRY(status);
    status = lope_learner_create(&training, NULL, learner, error);
    lope_training_release(&training);
    return status;
}

static lope_status learn(const char *device, int threads, update *made, lope_error *error) {
    lope_learner *learner = NULL;
    json_t *result = NULL;
    LOPE_TRY(create_learner(device, threads, &learner, error));
    lope_status status = lope_learner_capture(learner, &made->before, error);
    if (status == LOPE_OK)
        status = lope_learner_iterate(learner, &result, error);
    if (status == LOPE_OK)
        status = lope_learner_capture(learner, &made->after, error);
    json_decref(result);
    lope_learner_destroy(learner);
    return status;
}

static const float *weights_of(const lope_snapshot *snapshot, const char *name) {
    return lope_snapshot_find(snapshot, name)->data;
}

static double distance(const update *expected, const update *tested) {
    static const char model[] = LOPE_POLICY_NAME "/model/";
    double moved = 0, apart = 0;
    for (size_t i = 0; i < expected->after.count; i++) {
        const lope_tensor *tensor = &expected->after.tensors[i];
        if (strncmp(tensor->name, model, strlen(model)) != 0)
            continue;
        const float *start = weights_of(&expected->before, tensor->name), *right = tensor->data;
        const float *found = weights_of(&tested->after, tensor->name);
        for (size_t at = 0; at < lope_shape_elements(tensor->shape); at++) {
            moved += pow((double)right[at] - start[at], 2);
            apart += pow((double)right[at] - found[at], 2);
        }
    }
    return sqrt(apart / moved);
}

lope_status lope_self_test(const char *device, double *difference, lope_error *error) {
    update expected = {0}, tested = {0};
    lope_status status = learn("cpu", 1, &expected, error);
    if (status == LOPE_OK)
        status = learn(device, 2, &tested, error);
    *difference = status == LOPE_OK ? distance(&expected, &tested) : NAN;
    if (status == LOPE_OK && !(*difference <= tolerance))
        status = lope_fail(error, LOPE_DEVICE,
                           "its update differs from one CPU thread's by %.2g, and the limit is %g",
                           *difference, tolerance);
    lope_snapshot_release(&expected.before);
    lope_snapshot_release(&expected.after);
    lope_snapshot_release(&tested.before);
    lope_snapshot_release(&tested.after);
    return status;
}
