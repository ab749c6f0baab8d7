// Training on several threads gives the same bits every time, however it is stopped and resumed.
#include "../assertions.h"
#include "algo/learner.h"

#include <string.h>

// Enough copies and rows that rollouts, bookkeeping and minibatches are all shared out.
enum {
    COPIES = 130,
    BATCH = 4 * COPIES,
    MINIBATCH = 100,
    MOST_THREADS = 4
};

typedef struct recipe {
    int threads;
    bool shares_layers, whole_episodes;
    int64_t iteration_steps;
    int seed;
} recipe;

// Pendulum's episodes are too long to be played out often, so whole ones are CartPole's.
static lope_learner *create(recipe plan, const lope_listener *listener) {
    bool continuous = !plan.whole_episodes && plan.threads % 2 == 1;
    json_t *document =
        json_pack("{ss ss si s{ss si si si si si sI ss ss sb sb s{s[ii] sb}}}", "run", "PPO", "env",
                  continuous ? "Pendulum-v1" : "CartPole-v1", "seed", plan.seed, "config", "device",
                  "cpu", "threads", plan.threads, "num_envs_per_env_runner", COPIES,
                  "train_batch_size", BATCH, "minibatch_size", MINIBATCH, "num_epochs", 1,
                  "min_sample_timesteps_per_iteration", (json_int_t)plan.iteration_steps,
                  "batch_mode", plan.whole_episodes ? "complete_episodes" : "truncate_episodes",
                  "observation_filter", "MeanStdFilter", "normalize_rewards", true, "use_kl_loss",
                  true, "model", "fcnet_hiddens", 20, 8, "vf_share_layers", plan.shares_layers);
    lope_training training;
    lope_learner *learner = NULL;
    SUCCEEDS(lope_training_from_json(document, "the test", &training, &error));
    SUCCEEDS(lope_learner_create(&training, listener, &learner, &error));
    lope_training_release(&training);
    json_decref(document);

    char threads[32];
    lope_format(threads, sizeof threads, "%d threads", plan.threads);
    assert_non_null(strstr(lope_learner_summary(learner), threads));
    return learner;
}

// How a learner ended: its last result, less the timings, and its state.
typedef struct ending {
    json_t *result;
    lope_snapshot snapshot;
} ending;

// Destroys the learner.
static ending finish(lope_learner *learner, int iterations) {
    ending end = {0};
    for (int i = 0; i < iterations; i++) {
        json_decref(end.result);
        SUCCEEDS(lope_learner_iterate(learner, &end.result, &error));
        json_object_del(end.result, "time_total_s");
        json_object_del(end.result, "time_this_iter_s");
        json_object_del(end.result, "env_steps_per_s");
        json_object_del(end.result, "timers");
    }
    SUCCEEDS(lope_learner_capture(learner, &end.snapshot, &error));
    lope_learner_destroy(learner);
    return end;
}

static void release(ending *end) {
    json_decref(end->result);
    lope_snapshot_release(&end->snapshot);
}

// Releases `earlier`.
static ending resume(recipe plan, ending *earlier, int iterations) {
    lope_learner *learner = create(plan, NULL);
    SUCCEEDS(lope_learner_restore(learner, &earlier->snapshot, &error));
    release(earlier);
    return finish(learner, iterations);
}

// The name of a tensor that is not the same in both, or NULL.
static const char *difference(const lope_snapshot *first, const lope_snapshot *second) {
    assert_int_equal(first->count, second->count);
    for (size_t i = 0; i < first->count; i++) {
        const lope_tensor *tensor = &first->tensors[i];
        const lope_tensor *other = lope_snapshot_find(second, tensor->name);
        size_t bytes = lope_shape_elements(tensor->shape) * lope_dtype_size(tensor->dtype);
        if (!other || memcmp(tensor->data, other->data, bytes) != 0)
            return tensor->name;
    }
    return NULL;
}

// Releases `found`.
static void assert_same(recipe plan, ending found, const ending *expected) {
    const char *name = difference(&found.snapshot, &expected->snapshot);
    if (name || !json_equal(found.result, expected->result))
        fail_msg("%s differs with %d threads, shared layers %d, whole episodes %d",
                 name ? name : "the result", plan.threads, plan.shares_layers, plan.whole_episodes);
    release(&found);
}

static void a_run_repeats_and_resumes_exactly(void **state) {
    (void)state;
    for (int threads = 2; threads <= MOST_THREADS; threads++) {
        for (int variant = 0; variant < 4; variant++) {
            recipe plan = {threads, variant % 2, variant / 2, (int64_t)2 * BATCH, 7};
            ending whole = finish(create(plan, NULL), 2);
            assert_same(plan, finish(create(plan, NULL), 2), &whole);

            ending half = finish(create(plan, NULL), 1);
            assert_non_null(difference(&half.snapshot, &whole.snapshot));
            assert_same(plan, resume(plan, &half, 1), &whole);
            release(&whole);
        }
    }
}

static void another_seed_gives_another_run(void **state) {
    (void)state;
    ending first = finish(create((recipe){.threads = 2, .seed = 1}, NULL), 1);
    ending second = finish(create((recipe){.threads = 2, .seed = 2}, NULL), 1);
    assert_non_null(difference(&first.snapshot, &second.snapshot));
    assert_false(json_equal(first.result, second.result));
    release(&first);
    release(&second);
}

static bool always(void *context) {
    (void)context;
    return true;
}

// An endless iteration is interrupted wherever this machine has got to. Its length is config, not
// state, so the learner that takes over can be given one that ends a little later.
static void an_interrupted_iteration_resumes_exactly(void **state) {
    (void)state;
    const recipe plans[] = {{2, false, true, INT32_MAX, 7},
                            {3, true, false, INT32_MAX, 7},
                            {4, false, false, INT32_MAX, 7}};
    for (size_t i = 0; i < LOPE_COUNT(plans); i++) {
        recipe plan = plans[i];
        lope_learner *learner = create(plan, &(lope_listener){.interrupted = always});
        json_t *result = NULL;
        lope_error interruption;
        assert_int_equal(lope_learner_iterate(learner, &result, &interruption), LOPE_INTERRUPTED);
        lope_progress progress = lope_learner_progress(learner);
        assert_true(progress.iterations == 0 && progress.pending_updates > 0);
        ending interrupted = finish(learner, 0);

        plan.iteration_steps = progress.steps + (int64_t)2 * BATCH;
        ending whole = finish(create(plan, NULL), 1);
        assert_same(plan, resume(plan, &interrupted, 1), &whole);
        release(&whole);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_run_repeats_and_resumes_exactly),
        cmocka_unit_test(another_seed_gives_another_run),
        cmocka_unit_test(an_interrupted_iteration_resumes_exactly),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
