// The tuner under a host written in C. This program is its own worker.
#include "base/files.h"
#include "base/process.h"
#include "store/results.h"
#include "tune/hosting.h"
#include "tune/tuner.h"
#include "tune/worker.h"

#include "../assertions.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// In a worker: a trainable that adds config.rate to its height, and saves with every second report.
static struct {
    double start, rate, height;
    int steps;
} climber;

static lope_status unpack(void *context, const char *parcel, size_t size, lope_error *error) {
    (void)context, (void)size, (void)error;
    climber.start = strtod(parcel, NULL);
    return LOPE_OK;
}

static lope_status enter_job(void *context, const lope_job *job, lope_error *error) {
    (void)context, (void)error;
    climber.rate = json_number_value(json_object_get(job->experiment->training.options, "rate"));
    return LOPE_OK;
}

static lope_status open_trial(void *context, const char *restore, const json_t *row,
                              lope_saving *saving, lope_error *error) {
    (void)context, (void)row;
    *saving = LOPE_SAVES_WHEN_IT_CHOOSES;
    climber.height = climber.start;
    climber.steps = 0;
    if (!restore)
        return LOPE_OK;
    lope_path path;
    char *bytes = NULL;
    size_t size = 0;
    LOPE_TRY(lope_path_join(&path, restore, "height", error));
    LOPE_TRY(lope_read_file(path.text, 64, &bytes, &size, error));
    memcpy(&climber.height, bytes, sizeof climber.height);
    free(bytes);
    return LOPE_OK;
}

static lope_status step(void *context, lope_step *taken, lope_error *error) {
    (void)context;
    if (climber.rate < 0)
        return lope_fail(error, LOPE_ENVIRONMENT, "it fell");
    climber.height += climber.rate;
    *taken = climber.rate == 0
                 ? (lope_step){.has_ended = true}
                 : (lope_step){json_pack("{sf ss? si}", "height", climber.height, "cards",
                                         lope_variable_value("CUDA_VISIBLE_DEVICES"), "worker",
                                         (int)getpid()),
                               ++climber.steps % 2 == 0, false};
    return LOPE_OK;
}

static lope_status save(void *context, const char *folder, lope_error *error) {
    (void)context;
    lope_path path;
    LOPE_TRY(lope_path_join(&path, folder, "height", error));
    return lope_replace_file(path.text, &climber.height, sizeof climber.height, LOPE_SURVIVES_KILL,
                             error);
}

static lope_status close_trial(void *context, lope_error *error) {
    (void)context, (void)error;
    return LOPE_OK;
}

// In the tuner's process.
static lope_terms asked;
static lope_answer answer_at_two;
static char heard[1024], folder[32];
static lope_path own;

static void note(const char *text) {
    size_t used = strlen(heard);
    lope_format(heard + used, sizeof heard - used, "%s ", text);
}

static lope_status terms(void *context, lope_terms *given, lope_error *error) {
    (void)context, (void)error;
    *given = asked;
    return LOPE_OK;
}

static lope_status pack(void *context, const json_t *document, lope_buffer *parcel,
                        lope_error *error) {
    (void)context, (void)document, (void)error;
    lope_buffer_add_text(parcel, "100");
    return LOPE_OK;
}

static lope_status compute(void *context, const json_t *document, const json_t *parameters,
                           bool explores, json_t **computed, lope_error *error) {
    assert_false(explores);
    (void)context, (void)document, (void)parameters, (void)error;
    *computed = json_pack("{s{si}}", "config", "rate", 1000);
    return LOPE_OK;
}

static lope_answer hear(void *context, const lope_news *news) {
    (void)context;
    note(news->kind);
    return lope_row_iteration(news->row) == 2 ? answer_at_two : LOPE_GO_ON;
}

static bool is_impatient(void *context) {
    (void)context;
    return false;
}

static lope_status open_search(void *context, const lope_experiment *experiment,
                               lope_error *error) {
    (void)context, (void)experiment, (void)error;
    return LOPE_OK;
}

static lope_status suggest(void *context, int number, double *point, int count, lope_error *error) {
    (void)context, (void)error;
    point[count - 1] = number + 2;
    return LOPE_OK;
}

static lope_status observe(void *context, const double *point, int count, double score,
                           lope_error *error) {
    (void)context, (void)error;
    char text[64];
    lope_format(text, sizeof text, "%g:%g", point[count - 1], score);
    note(text);
    return LOPE_OK;
}

static const lope_trial_source trials = {terms,     pack,       compute, hear, is_impatient, unpack,
                                         enter_job, open_trial, step,    save, close_trial};
static const lope_search_source searchers = {open_search, suggest, observe};
static const lope_host host = {.trials = &trials, .searchers = &searchers};
static const lope_listener hosted = {.host = &host};

static int enter(void **state) {
    (void)state;
    asked = (lope_terms){.cores = 1, .gpus = -1};
    *heard = '\0';
    lope_format(folder, sizeof folder, "/tmp/lope-hosting-XXXXXX");
    return mkdtemp(folder) ? chdir(folder) : -1;
}

static int leave(void **state) {
    (void)state;
    SUCCEEDS(lope_remove_tree(folder, &error));
    return chdir("/");
}

static void finish(lope_tuner *tuner) {
    while (!lope_tuner_is_done(tuner))
        SUCCEEDS(lope_tuner_step(tuner, &error));
    lope_tuner_close(tuner);
}

static lope_status start(const char *settings, const lope_listener *listener, lope_error *failure) {
    char text[1024];
    lope_format(text, sizeof text, "trainable: <python climb>\n%s", settings);
    lope_experiment experiment;
    lope_tuner *tuner = NULL;
    LOPE_TRY(lope_experiment_load(&(lope_sources){.text = text, .size = strlen(text)}, NULL,
                                  &experiment, failure));
    LOPE_TRY(lope_tuner_start(&experiment, "out", (const char *[]){own.text, "worker", NULL},
                              listener, &tuner, failure));
    finish(tuner);
    return LOPE_OK;
}

// Takes over `changes`.
static void resume(json_t *changes) {
    lope_tuner *tuner = NULL;
    *heard = '\0';
    SUCCEEDS(lope_tuner_resume("out", &(lope_sources){.changes = changes}, false,
                               (const char *[]){own.text, "worker", NULL}, &hosted, &tuner,
                               &error));
    json_decref(changes);
    finish(tuner);
}

static lope_status sketch_row(void *text, const json_t *row, uint64_t end, lope_error *error) {
    (void)end, (void)error;
    size_t used = strlen(text);
    lope_format((char *)text + used, 128 - used, "%g%s%s ",
                json_number_value(json_object_get(row, "height")),
                json_is_string(json_object_get(row, "checkpoint")) ? "c" : "",
                json_is_true(json_object_get(row, "done")) ? "!" : "");
    return LOPE_OK;
}

// Each row's height, with "c" if it names a checkpoint and "!" if it says done.
static void assert_heights(const char *trial, const char *expected) {
    char text[128] = "";
    SUCCEEDS(lope_results_each(trial, sketch_row, text, &error));
    assert_string_equal(text, expected);
}

static void a_trainable_goes_on_from_the_last_checkpoint_that_it_chose(void **state) {
    (void)state;
    SUCCEEDS(start("config: {rate: 1}\nstop: {training_iteration: 3}", &hosted, &error));
    assert_heights("out/t0000", "101 102c 103! ");
    resume(json_pack("{s{si} s{si}}", "stop", "training_iteration", 4, "config", "rate", 10));
    assert_heights("out/t0000", "101 102c 112 122c! ");
}

static void pbt_waits_for_a_checkpoint_and_has_the_host_compute(void **state) {
    (void)state;
    SUCCEEDS(start("config: {rate: {grid_search: [1, 10]}}\n"
                   "stop: {training_iteration: 4}\n"
                   "metric: height\n"
                   "scheduler: {type: pbt, perturbation_interval: 1, synch: true,\n"
                   "  resample_probability: 1,\n"
                   "  hyperparam_mutations: {rate: {sample_from: <python f>}}}",
                   &hosted, &error));
    assert_heights("out/t0000", "101 102c 1120 2120c! ");
    assert_heights("out/t0001", "110 120c 130 140c! ");
}

static void a_failure_is_heard_and_tried_again_only_if_the_host_wants(void **state) {
    (void)state;
    SUCCEEDS(start("config: {rate: {grid_search: [-1, 0]}}", &hosted, &error));
    assert_string_equal(heard, "failed ");
    assert_heights("out/t0001", "0! ");
    resume(NULL);
    assert_string_equal(heard, "failed ");
    asked.leaves_failed = true;
    resume(NULL);
    assert_string_equal(heard, "");
}

static void an_observer_ends_one_trial_or_all(void **state) {
    (void)state;
    asked.observes = asked.answers = true;
    answer_at_two = LOPE_END_ALL;
    SUCCEEDS(start("config: {rate: 1}\nnum_samples: 3", &hosted, &error));
    assert_string_equal(heard, "started result result stopped ");
    answer_at_two = LOPE_END_TRIAL;
    resume(NULL);
    assert_string_equal(heard, "started result result stopped started result result stopped ");
    assert_heights("out/t0002", "101 102c! ");
}

static void a_hosts_searcher_is_told_the_past_again(void **state) {
    (void)state;
    SUCCEEDS(start("config: {rate: {uniform: [1, 9]}}\nstop: {training_iteration: 1}\n"
                   "metric: height\nmode: min\nnum_samples: 2\nsearch: python",
                   &hosted, &error));
    assert_string_equal(heard, "2:-102 3:-103 ");
    resume(json_pack("{si}", "num_samples", 3));
    assert_string_equal(heard, "2:-102 3:-103 4:-104 ");
}

static void a_worker_is_reused_only_for_the_cards_that_it_sees(void **state) {
    (void)state;
    static const char text[] = "{trainable: f, config: {rate: 1}, stop: {training_iteration: 1}}";
    static const char *const cards[] = {"0", "1", "0"}, *const folders[] = {"a", "b", "c"};
    json_int_t workers[LOPE_COUNT(cards)];
    lope_experiment experiment;
    lope_executor *executor = NULL;
    SUCCEEDS(lope_experiment_load(&(lope_sources){.text = text, .size = strlen(text)}, NULL,
                                  &experiment, &error));
    SUCCEEDS(
        lope_executor_create((const char *[]){own.text, "worker", NULL}, 60, &executor, &error));
    for (size_t i = 0; i < LOPE_COUNT(cards); i++) {
        lope_job job = {.folder = folders[i], .experiment = &experiment, .cards = cards[i]};
        lope_event event = {0};
        SUCCEEDS(lope_executor_start(executor, &job, &error));
        while (event.kind < LOPE_EVENT_FINISHED)
            SUCCEEDS(lope_executor_wait(executor, 60, &event, &error));
        assert_int_equal(event.kind, LOPE_EVENT_FINISHED);
        assert_string_equal(json_string_value(json_object_get(event.row, "cards")), cards[i]);
        workers[i] = json_integer_value(json_object_get(event.row, "worker"));
    }
    assert_int_equal(workers[0], workers[2]);
    lope_executor_destroy(executor);
    lope_experiment_release(&experiment);
}

static void what_cannot_run_is_refused(void **state) {
    (void)state;
    static const struct {
        const char *settings, *words;
        const lope_listener *listener;
    } cases[] = {
        {"", "needs Python", NULL},
        {"command: [true]", "one or the other", &hosted},
        {"scheduler: asha", "that the trainable reports", &hosted},
        {"resources_per_trial: {cpu: 2}", "num_cpus", &hosted},
        {"config: {a: {repeat: {count: {sample_from: <python f>}, of: 1}}}", "its count", &hosted}};
    for (size_t i = 0; i < LOPE_COUNT(cases); i++) {
        lope_error failure = {0};
        assert_int_not_equal(start(cases[i].settings, cases[i].listener, &failure), LOPE_OK);
        if (!strstr(failure.message, cases[i].words))
            fail_msg("\"%s\" is not in: %s", cases[i].words, failure.message);
        assert_int_not_equal(access("out", F_OK), 0);
    }
}

int main(int argc, char **argv) {
    lope_error error;
    if (argc > 1 && strcmp(argv[1], "worker") == 0)
        return lope_worker_serve(&host, &error);
    if (lope_own_program(&own, &error) != LOPE_OK)
        return 1;
#define TEST(name) cmocka_unit_test_setup_teardown(name, enter, leave)
    const struct CMUnitTest tests[] = {
        TEST(a_trainable_goes_on_from_the_last_checkpoint_that_it_chose),
        TEST(pbt_waits_for_a_checkpoint_and_has_the_host_compute),
        TEST(a_failure_is_heard_and_tried_again_only_if_the_host_wants),
        TEST(an_observer_ends_one_trial_or_all),
        TEST(a_hosts_searcher_is_told_the_past_again),
        TEST(a_worker_is_reused_only_for_the_cards_that_it_sees),
        TEST(what_cannot_run_is_refused)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
