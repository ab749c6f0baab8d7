// Asynchronous runners. Each test waits for events, and none depends on how fast anything is.
#include "../assertions.h"
#include "algo/crew_parts.h"
#include "algo/learner_parts.h"
#include "algo/streams.h"
#include "corridors.h"

#include <stdlib.h>

enum {
    STEPS = 4, // of each copy in a rollout
    COPIES = 2,
    MOST_WORDS = 1 << 16
};

static corridors world;

// An iteration is one update, from one rollout. `changes` is JSON.
static lope_learner *create_as(const char *run, const char *env, const char *changes,
                               bool is_asynchronous) {
    json_t *config =
        json_pack("{ss si si si si si ss s{s[i] si}}", "device", "cpu", "threads", 1,
                  "num_envs_per_env_runner", COPIES, "rollout_fragment_length", STEPS,
                  "train_batch_size", COPIES * STEPS, "min_sample_timesteps_per_iteration", 0,
                  "observation_filter", "NoFilter", "model", "fcnet_hiddens", 8, "max_seq_len", 4);
    json_t *own = json_loads(changes, 0, NULL);
    assert_int_equal(json_object_update_recursive(config, own), 0);
    json_t *document =
        json_pack("{ss ss si so}", "run", run, "env", env, "seed", 5, "config", config);
    lope_training training;
    lope_learner *learner = NULL;
    lope_listener listener = corridors_listener(&world);
    SUCCEEDS(lope_training_from_json(document, "the test", &training, &error));
    training.config.is_asynchronous = is_asynchronous;
    SUCCEEDS(lope_learner_create(&training, &listener, &learner, &error));
    lope_training_release(&training);
    json_decref(document);
    json_decref(own);
    return learner;
}

static lope_learner *create(const char *run, const char *changes) {
    return create_as(run, "Corridors", changes, true);
}

static int forget_world(void **state) {
    (void)state;
    world = (corridors){0};
    return 0;
}

static void destroy(lope_learner *learner) {
    lope_learner_destroy(learner);
    assert_int_equal(world.closed, world.opened);
}

typedef struct outcome {
    double greatest_lag, queued;
} outcome;

static outcome iterate(lope_learner *learner) {
    json_t *result = NULL;
    outcome found;
    SUCCEEDS(lope_learner_iterate(learner, &result, &error));
    assert_int_equal(json_unpack(result, "{s{s{sF}} s{sF}}", "learners", LOPE_POLICY_NAME,
                                 "diff_num_grad_updates_vs_sampler_policy_max", &found.greatest_lag,
                                 "env_runners", "learner_queue_size_mean", &found.queued),
                     0);
    json_decref(result);
    return found;
}

static bool all_wait(const lope_learner *learner) {
    const lope_crew *crew = (const lope_crew *)learner->sampler;
    bool wait = true;
    lope_monitor_enter(crew->monitor);
    for (const lope_crew_member *each = crew->members; each < crew->members + crew->member_count;
         each++)
        wait &= each->awaits && !each->awaits(each);
    lope_monitor_leave(crew->monitor);
    return wait;
}

// Has each update last until the runners can do no more.
static lope_learner *patient_learner;
static lope_algorithm patient;

static lope_status update_patiently(void *self, lope_error *error) {
    AWAIT(all_wait(patient_learner));
    return lope_impala.update(self, error);
}

static lope_learner *create_patient(const char *changes) {
    patient_learner = create("IMPALA", changes);
    patient = lope_impala;
    patient.update = update_patiently;
    patient_learner->algorithm = &patient;
    return patient_learner;
}

static word word_at(const lope_batch *batch, lope_address address) {
    word value = 0;
    SUCCEEDS(lope_device_read(batch->device, address, &value, 1, &error));
    return value;
}

// All that a batch says, one trajectory after another, however it is laid out.
typedef struct story {
    word words[MOST_WORDS];
    size_t size, samples, cuts;
} story;

static void tell(story *told, const lope_batch *batch, lope_address array, word row, size_t width) {
    assert_true(told->size + width <= MOST_WORDS);
    for (word i = 0; i < width; i++)
        told->words[told->size++] = word_at(batch, array + row * (word)width + i);
}

static bool is_selected(const lope_batch *batch, word sample) {
    for (word i = 0; i < batch->samples.count; i++)
        if ((batch->has_list ? word_at(batch, batch->samples.list + i) : i) == sample)
            return true;
    return false;
}

static void tell_batch(story *told, lope_batch *batch) {
    lope_trajectories all = batch->trajectories;
    bool is_listed = all.lengths == LOPE_NONE;
    lope_batch_array arrays[LOPE_CHOICE_ARRAYS];
    lope_batch_choice_arrays(batch, arrays);
    for (word own = 0; own < all.count; own++) {
        word end = word_at(batch, is_listed ? all.starts + own + 1 : all.lengths + own);
        for (word step = is_listed ? word_at(batch, all.starts + own) : 0; step < end; step++) {
            word sample = is_listed ? word_at(batch, all.list + step) : step * all.count + own;
            if (!is_listed && !is_selected(batch, sample))
                continue;
            told->samples++;
            for (int i = 0; i < LOPE_CHOICE_ARRAYS; i++)
                tell(told, batch, *arrays[i].address, sample, arrays[i].width);
            tell(told, batch, batch->rewards, sample, 1);
            tell(told, batch, batch->discounted_returns, sample, 1);
            word next = word_at(batch, batch->next + sample), cut = next - LOPE_NEXT_CUT;
            told->words[told->size++] = next < LOPE_NEXT_CUT ? next : LOPE_NEXT_CUT;
            if (next < LOPE_NEXT_CUT)
                continue;
            cut = is_listed ? cut : cut * all.count + own;
            assert_true(cut < batch->cuts);
            told->cuts++;
            tell(told, batch, batch->cut_observations, cut, arrays[0].width);
            tell(told, batch, batch->cut_states, cut, arrays[1].width);
        }
        told->words[told->size++] = LOPE_NONE;
    }
}

// With no update between them. A runner's rollouts have the keys of as many updates.
static void collect(lope_learner *learner, int64_t number, story *told) {
    lope_sampler *sampler = learner->sampler;
    lope_key key = lope_stream(learner->training.seed, LOPE_FOR_ACTIONS, number);
    SUCCEEDS(sampler->kind->collect(sampler, COPIES, key, NULL, &error));
    SUCCEEDS(sampler->kind->take_episodes(sampler, &error));
    size_t before = told->samples;
    tell_batch(told, sampler->batches);
    assert_int_equal(told->samples - before, sampler->batches->samples.count);
}

#define LONG "{\"num_env_runners\": 1, \"rollout_fragment_length\": 21, \"train_batch_size\": 126"

static void parcels_join_into_what_an_ordinary_sampler_gives(void **state) {
    const struct {
        const char *env, *changes;
    } cases[] = {
        {"CartPole-v1", LONG ", \"model\": {\"use_lstm\": true, \"lstm_cell_size\": 4}}"},
        {"CartPole-v1", LONG ", \"batch_mode\": \"complete_episodes\"}"},
        {"Pendulum-v1", LONG "}"},
        {"Corridors", LONG ", \"metrics_num_episodes_for_smoothing\": 3}"},
        {"ConnectFour", LONG ", \"model\": {\"use_gru\": true, \"lstm_cell_size\": 4}}"},
    };
    for (size_t i = 0; i < LOPE_COUNT(cases); i++) {
        story *found = calloc(2, sizeof *found), *expected = found + 1;
        forget_world(state);
        world.idles = true;
        lope_learner *crew = create_as("APPO", cases[i].env, cases[i].changes, true);
        world.opened = 0; // so that both show the same number
        collect(crew, 0, found);
        collect(crew, 0, found);
        crew->sampler->kind->hold(crew->sampler);
        AWAIT(all_wait(crew));
        world.all[0].steps = 0;
        lope_learner *ordinary = create_as("APPO", cases[i].env, cases[i].changes, false);
        int64_t rollouts = ((lope_crew *)crew->sampler)->taken;
        for (int64_t number = 0; number < rollouts; number++)
            collect(ordinary, number, expected);

        assert_true(rollouts > 2 && (expected->cuts > 0 || i == 1));
        assert_int_equal(found->size, expected->size);
        assert_memory_equal(found->words, expected->words, expected->size * sizeof(word));
        for (word at = 0; at < ordinary->window_count; at++) {
            const lope_episode_window *own = &crew->windows[at], *usual = &ordinary->windows[at];
            assert_int_equal(own->lifetime, usual->lifetime);
            assert_memory_equal(own->returns, usual->returns, own->op.capacity * sizeof(float));
            assert_memory_equal(own->lengths, usual->lengths, own->op.capacity * sizeof(word));
        }
        lope_learner_destroy(crew);
        lope_learner_destroy(ordinary);
        free(found);
    }
}

// An update needs four rollouts. During it, the runner gets that far ahead unless the queue fills.
static void sampling_goes_on_during_an_update_as_far_as_it_is_of_use(void **state) {
    const struct { int queue, ahead, queued; } cases[] = {{1, 2, 1}, {2, 3, 2}, {16, 4, 4}};
    for (size_t i = 0; i < LOPE_COUNT(cases); i++) {
        char changes[100];
        lope_format(
            changes, sizeof changes,
            "{\"num_env_runners\": 1, \"train_batch_size\": 32, \"learner_queue_size\": %d}",
            cases[i].queue);
        forget_world(state);
        lope_learner *learner = create_patient(changes);
        for (int update = 1; update <= 5; update++) {
            outcome found = iterate(learner);
            assert_int_equal(world.all[0].steps, STEPS * (4 * update + cases[i].ahead));
            assert_int_equal(found.greatest_lag, update > 1);
            assert_true(update == 1 || found.queued == cases[i].queued);
        }
        destroy(learner);
    }
}

static void the_lag_follows_the_broadcasts(void **state) {
    (void)state;
    lope_learner *learner = create_patient("{\"num_env_runners\": 1, \"broadcast_interval\": 3}");
    const int lags[] = {0, 1, 2, 3, 1, 2, 3, 1};
    for (size_t i = 0; i < LOPE_COUNT(lags); i++)
        assert_int_equal(iterate(learner).greatest_lag, lags[i]);
    destroy(learner);
}

// Each runner has one parcel waiting at most, and the learner takes them in turn.
static void fast_runners_lag_by_no_more_than_their_number(void **state) {
    (void)state;
    lope_learner *learner = create_patient("{\"num_env_runners\": 3}");
    double greatest = 0;
    for (int update = 0; update < 12; update++)
        greatest = fmax(greatest, iterate(learner).greatest_lag);
    assert_int_equal(greatest, 3);
    int steps = world.all[0].steps + world.all[1].steps + world.all[2].steps;
    assert_int_equal(steps, STEPS * (12 + 3)); // so none was dropped
    assert_int_equal(world.opened, 3);         // and the learner has none of its own
    destroy(learner);
}

static float runner_of_batch(const lope_learner *learner) {
    const lope_batch *batch = learner->sampler->batches;
    float runner = NAN;
    SUCCEEDS(lope_device_read(batch->device, batch->observations, &runner, 1, &error));
    return runner;
}

static void a_blocked_runner_stalls_no_other(void **state) {
    const char *runs[] = {"APPO", "A3C"};
    for (size_t i = 0; i < LOPE_COUNT(runs); i++) {
        forget_world(state);
        world.all[0].blocks_at = 2;
        lope_learner *learner =
            create(runs[i], "{\"num_env_runners\": 2, \"observation_filter\": \"MeanStdFilter\"}");
        while (!world.all[0].is_blocked)
            iterate(learner);
        for (int update = 0; update < 20; update++) {
            iterate(learner);
            assert_int_equal(runner_of_batch(learner), 1);
        }
        world.all[0].blocks_at = 3 * STEPS;
        outcome late;
        do
            late = iterate(learner);
        while (runner_of_batch(learner) != 0);
        assert_true(late.greatest_lag >= 20);
        while (world.all[0].steps < 3 * STEPS - 1 || !world.all[0].is_blocked)
            iterate(learner);
        destroy(learner);
    }
}

static void runners_take_no_further_step_between_iterations(void **state) {
    (void)state;
    world.all[0].blocks_at = 2;
    lope_learner *learner = create("APPO", "{\"num_env_runners\": 2}");
    while (!world.all[0].is_blocked)
        iterate(learner);
    world.all[0].blocks_at = 0;
    AWAIT(all_wait(learner));
    assert_int_equal(world.all[0].steps, 2);
    destroy(learner);
}

static void a_runners_failure_ends_the_training(void **state) {
    (void)state;
    world.all[1].fails_at = 7;
    lope_learner *learner = create("A3C", "{\"num_env_runners\": 3}");
    lope_error error;
    json_t *result = NULL;
    while (lope_learner_iterate(learner, &result, &error) == LOPE_OK)
        json_decref(result);
    assert_int_equal(error.status, LOPE_ENVIRONMENT);
    assert_string_equal(error.message, "runner 2: corridor 1 caved in");
    destroy(learner);
}

// The runner has delivered half of the batch, and is blocked in the rest.
static lope_learner *interrupt_while_waiting(void) {
    world.all[0].blocks_at = STEPS + 2;
    world.interrupts = true;
    lope_learner *learner = create("APPO", "{\"num_env_runners\": 1, \"train_batch_size\": 16}");
    lope_error error;
    json_t *result = NULL;
    do
        assert_int_equal(lope_learner_iterate(learner, &result, &error), LOPE_INTERRUPTED);
    while (!world.all[0].is_blocked || ((lope_crew *)learner->sampler)->taken == 0);
    world.interrupts = false;
    return learner;
}

// The step that the batch's first observation followed.
static float start_of_batch(const lope_learner *learner) {
    const lope_batch *batch = learner->sampler->batches;
    float step = NAN;
    SUCCEEDS(lope_device_read(batch->device, batch->observations + 2, &step, 1, &error));
    return step;
}

static void an_interrupted_wait_loses_nothing(void **state) {
    (void)state;
    lope_learner *learner = interrupt_while_waiting();
    world.all[0].blocks_at = 0;
    iterate(learner);
    assert_int_equal(start_of_batch(learner), 0);
    assert_int_equal(lope_learner_progress(learner).steps, 16);
    destroy(learner);
}

static void new_weights_drop_all_that_the_old_ones_sampled(void **state) {
    for (int restores = 0; restores < 2; restores++) {
        forget_world(state);
        lope_learner *learner = interrupt_while_waiting();
        lope_snapshot snapshot = {0};
        SUCCEEDS((restores ? lope_learner_capture : lope_learner_get_weights)(learner, &snapshot,
                                                                              &error));
        float *bias =
            lope_snapshot_find(&snapshot, LOPE_POLICY_NAME "/model/policy_head.bias")->data;
        bias[1] = 1000;
        SUCCEEDS((restores ? lope_learner_restore : lope_learner_set_weights)(learner, &snapshot,
                                                                              &error));
        world.all[0].blocks_at = 0;
        iterate(learner);
        const lope_batch *batch = learner->sampler->batches;
        float actions[16];
        SUCCEEDS(lope_device_read(batch->device, batch->behaviour.actions, actions, 16, &error));
        for (size_t i = 0; i < LOPE_COUNT(actions); i++)
            assert_int_equal(actions[i], 1);
        assert_int_equal(start_of_batch(learner), restores ? 0 : 2 * STEPS);
        assert_int_equal(world.all[0].resets, 1 + restores);
        lope_snapshot_release(&snapshot);
        destroy(learner);
    }
}

// The runners' past versions end as the learner's are, through evaluations and checkpoints.
static void self_play_reaches_the_runners(void **state) {
    (void)state;
    const char *runs[] = {"IMPALA", "A3C"};
    for (size_t i = 0; i < LOPE_COUNT(runs); i++) {
        lope_learner *learner = create_as(
            runs[i], "ConnectFour",
            "{\"num_env_runners\": 2, \"rollout_fragment_length\": 16, \"train_batch_size\": 32, "
            "\"threads\": 2, \"evaluation_interval\": 3, \"evaluation_duration\": 2, "
            "\"self_play\": {\"interval\": 2, \"pool_size\": 2}}",
            true);
        for (int iteration = 0; iteration < 10; iteration++) {
            lope_snapshot snapshot = {0};
            iterate(learner);
            SUCCEEDS(lope_learner_capture(learner, &snapshot, &error));
            lope_snapshot_release(&snapshot);
        }
        lope_crew *crew = (lope_crew *)learner->sampler;
        lope_sampler *sampler = learner->sampler;
        for (int round = 0; round < 8; round++) { // until each has had new orders
            SUCCEEDS(sampler->kind->collect(sampler, 0, (lope_key){0}, NULL, &error));
            AWAIT(all_wait(learner));
        }
        lope_parcel own = {0}, theirs = {0};
        const lope_runner *runner = &crew->members[1].runner;
        SUCCEEDS(lope_pack_state(&theirs, runner->agent.device,
                                 &runner->manifest.weights[LOPE_PAST_WEIGHTS], &error));
        SUCCEEDS(lope_pack_state(&own, learner->agent.device,
                                 &crew->intake.manifest.weights[LOPE_PAST_WEIGHTS], &error));
        assert_int_equal(runner->pool_filled, 2);
        assert_true(own.size == 2 * learner->agent.players->policy.parameters.size && own.words[0]);
        assert_memory_equal(own.words, theirs.words, own.size * sizeof(word));
        lope_parcel_release(&own);
        lope_parcel_release(&theirs);
        destroy(learner);
    }
}

#define TEST(name) cmocka_unit_test_setup(name, forget_world)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(parcels_join_into_what_an_ordinary_sampler_gives),
        TEST(sampling_goes_on_during_an_update_as_far_as_it_is_of_use),
        TEST(the_lag_follows_the_broadcasts),
        TEST(fast_runners_lag_by_no_more_than_their_number),
        TEST(a_blocked_runner_stalls_no_other),
        TEST(runners_take_no_further_step_between_iterations),
        TEST(a_runners_failure_ends_the_training),
        TEST(an_interrupted_wait_loses_nothing),
        TEST(new_weights_drop_all_that_the_old_ones_sampled),
        TEST(self_play_reaches_the_runners),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
