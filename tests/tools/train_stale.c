// Trains IMPALA or APPO repeatably: there is one sampler, and it keeps the first weights for good.
// Usage: train_stale TRAINING ITERATIONS, where TRAINING is JSON with run, env, seed and config.
//
// It prints each result as a line, and leaves the state after N iterations in N.safetensors.
#include "algo/learner_parts.h"
#include "store/safetensors.h"

#include <stdio.h>
#include <stdlib.h>

typedef struct stale_kind {
    lope_sampler_kind kind;
    const lope_sampler_kind *usual;
    lope_address first, present; // weights
} stale_kind;

static lope_status collect(lope_sampler *sampler, word copies, lope_key key,
                           const lope_listener *listener, lope_error *error) {
    const stale_kind *self = (const stale_kind *)sampler->kind;
    lope_device *device = sampler->agent->device;
    const lope_parameters *weights = &sampler->agent->players->policy.parameters;
    LOPE_TRY(lope_device_copy(device, self->present, weights->values, weights->size, error));
    LOPE_TRY(lope_device_copy(device, weights->values, self->first, weights->size, error));
    LOPE_TRY(self->usual->collect(sampler, copies, key, listener, error));
    return lope_device_copy(device, weights->values, self->present, weights->size, error);
}

static lope_status save(lope_learner *learner, lope_error *error) {
    char path[64];
    lope_format(path, sizeof path, "%d.safetensors", (int)learner->counters.iterations);
    lope_snapshot snapshot = {0};
    lope_file *file = NULL;
    bool failed = lope_learner_capture(learner, &snapshot, error) ||
                  lope_file_open(path, LOPE_FILE_CREATE, &file, error) ||
                  lope_safetensors_write(file, &snapshot, error);
    lope_file_close(file);
    lope_snapshot_release(&snapshot);
    return failed ? error->status : LOPE_OK;
}

static lope_status train(lope_learner *learner, stale_kind *stale, long iterations,
                         lope_error *error) {
    lope_device *device = learner->agent.device;
    const lope_parameters *weights = &learner->agent.players->policy.parameters;
    *stale = (stale_kind){*learner->sampler->kind, learner->sampler->kind,
                          lope_device_reserve(device, weights->size),
                          lope_device_reserve(device, weights->size)};
    stale->kind.collect = collect;
    learner->sampler->kind = &stale->kind;
    LOPE_TRY(lope_device_copy(device, stale->first, weights->values, weights->size, error));
    LOPE_TRY(save(learner, error));
    while (learner->counters.iterations < iterations) {
        json_t *result = NULL;
        LOPE_TRY(lope_learner_iterate(learner, &result, error));
        json_dumpf(result, stdout, 0);
        json_decref(result);
        puts("");
        LOPE_TRY(save(learner, error));
    }
    return LOPE_OK;
}

int main(int argc, char **argv) {
    json_t *document = argc == 3 ? json_loads(argv[1], 0, NULL) : NULL;
    if (!document) {
        fputs("usage: train_stale TRAINING ITERATIONS\n", stderr);
        return 2;
    }
    lope_training training = {0};
    lope_learner *learner = NULL;
    stale_kind stale;
    lope_error error;
    lope_status status = lope_training_from_json(document, "TRAINING", &training, &error);
    training.config.is_asynchronous = false;
    if (status == LOPE_OK)
        status = lope_learner_create(&training, NULL, &learner, &error);
    if (status == LOPE_OK)
        status = train(learner, &stale, strtol(argv[2], NULL, 10), &error);
    if (status != LOPE_OK)
        fprintf(stderr, "train_stale: %s\n", error.message);
    lope_learner_destroy(learner);
    lope_training_release(&training);
    json_decref(document);
    return status != LOPE_OK;
}
