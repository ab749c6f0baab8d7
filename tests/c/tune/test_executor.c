// This program is its own worker.
#include "base/files.h"
#include "base/process.h"
#include "store/results.h"
#include "store/shelf.h"
#include "tune/executor.h"
#include "tune/worker.h"

#include "../assertions.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char small[] = "run: PPO\n"
                            "env: CartPole-v1\n"
                            "stop: {training_iteration: 8}\n"
                            "config:\n"
                            "  threads: 1\n"
                            "  train_batch_size: 16\n"
                            "  minibatch_size: 16\n"
                            "  num_epochs: 1\n"
                            "  num_envs_per_env_runner: 1\n"
                            "  min_sample_timesteps_per_iteration: 16\n"
                            "  model: {fcnet_hiddens: [4]}\n";

static char folder[32];
static lope_path own, plugins;
static lope_executor *executor;
static lope_event event;

static void create_executor(double timeout_s) {
    lope_executor_destroy(executor);
    SUCCEEDS(lope_executor_create((const char *[]){own.text, "worker", NULL}, timeout_s, &executor,
                                  &error));
}

static int enter(void **state) {
    (void)state;
    lope_format(folder, sizeof folder, "/tmp/lope-executor-XXXXXX");
    create_executor(INFINITY);
    return mkdtemp(folder) ? chdir(folder) : -1;
}

static int leave(void **state) {
    (void)state;
    lope_executor_destroy(executor);
    executor = NULL;
    SUCCEEDS(lope_remove_tree(folder, &error));
    return chdir("/");
}

static void start(lope_job job, lope_sources sources) {
    lope_experiment experiment;
    sources.file = "test";
    sources.text = sources.text ? sources.text : small;
    sources.size = strlen(sources.text);
    SUCCEEDS(lope_experiment_load(&sources, NULL, &experiment, &error));
    job.experiment = &experiment;
    job.folder = job.folder ? job.folder : "t0000";
    SUCCEEDS(lope_executor_start(executor, &job, &error));
    lope_experiment_release(&experiment);
}

static void start_plugin(lope_job job, const char *name, const char *config) {
    lope_path path;
    SUCCEEDS(lope_path_join(&path, plugins.text, name, &error));
    start(job, (lope_sources){.env = path.text, .config = config});
}

static void next(void) {
    SUCCEEDS(lope_executor_wait(executor, 60, &event, &error));
}

static void assert_event(lope_event_kind kind) {
    if (event.kind != kind)
        fail_msg("event %d, not %d: %s", event.kind, kind, event.text ? event.text : "");
}

static void expect(lope_event_kind kind, int64_t iteration) {
    next();
    assert_event(kind);
    if (iteration > 0)
        assert_int_equal(lope_row_iteration(event.row), iteration);
}

static void expect_end(lope_event_kind kind) {
    do
        next();
    while (event.kind == LOPE_EVENT_REPORT || event.kind == LOPE_EVENT_WARNING);
    assert_event(kind);
}

static void answer(int64_t iteration, lope_verdict verdict) {
    expect(LOPE_EVENT_REPORT, iteration);
    assert_true(event.awaits_verdict);
    lope_executor_tell(executor, event.trial, verdict);
}

static void pause_at(int64_t iteration) {
    answer(iteration, LOPE_SAVE);
    expect(LOPE_EVENT_SAVED, 0);
    assert_string_equal(strchr(event.text, '/') + 1,
                        lope_name_checkpoint((lope_position){iteration, 0}).text);
    lope_executor_tell(executor, event.trial, LOPE_PAUSE);
    expect(LOPE_EVENT_PAUSED, 0);
}

static void assert_holds(const char *text, const char *words) {
    if (!strstr(text, words))
        fail_msg("\"%s\" is not in: %s", words, text);
}

static void assert_file_holds(const char *path, const char *words) {
    char *text = NULL;
    size_t size = 0;
    SUCCEEDS(lope_read_file(path, 1 << 20, &text, &size, &error));
    assert_holds(text, words);
    free(text);
}

static bool exists(const char *path) {
    return access(path, F_OK) == 0;
}

static lope_status sketch_row(void *text, const json_t *row, uint64_t end, lope_error *error) {
    (void)end;
    (void)error;
    size_t used = strlen(text);
    lope_format((char *)text + used, 128 - used, "%d%s%s ", (int)lope_row_iteration(row),
                json_is_string(json_object_get(row, "checkpoint")) ? "c" : "",
                json_is_true(json_object_get(row, "done")) ? "!" : "");
    return LOPE_OK;
}

// Each row's iteration, with "c" if it names a checkpoint and "!" if it says done.
static void assert_rows(const char *trial, const char *expected) {
    char text[128] = "";
    SUCCEEDS(lope_results_each(trial, sketch_row, text, &error));
    assert_string_equal(text, expected);
}

static void a_trial_reports_each_row_and_finishes_once(void **state) {
    (void)state;
    start((lope_job){.trial = 7}, (lope_sources){0});
    for (int iteration = 1; iteration <= 8; iteration++) {
        expect(LOPE_EVENT_REPORT, iteration);
        assert_int_equal(event.trial, 7);
        assert_false(event.awaits_verdict);
    }
    expect(LOPE_EVENT_FINISHED, 8);
    start((lope_job){0}, (lope_sources){0});
    expect(LOPE_EVENT_FINISHED, 8);
    assert_rows("t0000", "1 2 3 4 5 6 7 8c! ");
}

static void verdicts_pause_and_stop_a_trial(void **state) {
    (void)state;
    lope_job job = {.needs_verdicts = true};
    start(job, (lope_sources){0});
    expect(LOPE_EVENT_REPORT, 1);
    assert_false(exists("t0000/checkpoint_000000"));
    lope_executor_tell(executor, 0, LOPE_CONTINUE);
    pause_at(2);
    start(job, (lope_sources){0});
    answer(3, LOPE_STOP);
    expect(LOPE_EVENT_STOPPED, 3);
    job.stops_at = 3;
    start(job, (lope_sources){0});
    expect(LOPE_EVENT_STOPPED, 3);
    assert_rows("t0000", "1 2c 3c! ");
    assert_false(exists("t0000/checkpoint_000002"));
}

static void a_stop_given_before_a_kill_needs_no_repeating(void **state) {
    (void)state;
    start((lope_job){.needs_verdicts = true, .stops_at = 2}, (lope_sources){0});
    answer(1, LOPE_CONTINUE);
    expect(LOPE_EVENT_REPORT, 2);
    assert_false(event.awaits_verdict);
    expect(LOPE_EVENT_STOPPED, 2);
    assert_rows("t0000", "1 2c! ");
}

static void an_interrupt_leaves_a_checkpoint_and_spares_the_next_job(void **state) {
    (void)state;
    start((lope_job){.needs_verdicts = true, .checks_storage = true}, (lope_sources){0});
    expect(LOPE_EVENT_REPORT, 1);
    assert_true(exists("t0000/checkpoint_000000"));
    lope_executor_interrupt(executor);
    lope_executor_tell(executor, 0, LOPE_CONTINUE);
    expect(LOPE_EVENT_INTERRUPTED, 0);
    start((lope_job){0}, (lope_sources){0});
    expect_end(LOPE_EVENT_FINISHED);
    assert_rows("t0000", "1c 2 3 4 5 6 7 8c! ");
}

static bool have_equal_weights(const char *first, const char *second) {
    lope_snapshot one = {0}, other = {0};
    SUCCEEDS(lope_checkpoint_load(first, &one, &error));
    SUCCEEDS(lope_checkpoint_load(second, &other, &error));
    bool equal = true;
    for (const lope_tensor *tensor = one.tensors; tensor < one.tensors + one.count; tensor++)
        if (strstr(tensor->name, "/model/"))
            equal &= memcmp(tensor->data, lope_snapshot_find(&other, tensor->name)->data,
                            lope_shape_elements(tensor->shape) * sizeof(float)) == 0;
    lope_snapshot_release(&one);
    lope_snapshot_release(&other);
    return equal;
}

static void an_inheritance_is_taken_up_until_there_is_a_later_checkpoint(void **state) {
    (void)state;
    const char *donor = "t0001/checkpoint_000008";
    start((lope_job){.folder = "t0001"}, (lope_sources){.seed = "99"});
    expect_end(LOPE_EVENT_FINISHED);
    start((lope_job){.needs_verdicts = true}, (lope_sources){0});
    pause_at(1);

    lope_job heir = {.needs_verdicts = true, .inheritance = donor, .inherits_at = 1};
    lope_sources frozen = {.config = "{lr: 0}"};
    start(heir, frozen);
    answer(2, LOPE_CONTINUE);
    create_executor(INFINITY); // kills it
    assert_false(have_equal_weights("t0000/checkpoint_000001", donor));
    start(heir, frozen);
    pause_at(2);
    assert_true(have_equal_weights("t0000/checkpoint_000002", donor));
    assert_file_holds("t0000/params.json", "\"lr\": 0,");

    heir.inheritance = "gone";
    start(heir, frozen);
    pause_at(3);
    assert_rows("t0000", "1c 2c 3c ");
}

static void a_crash_fails_one_trial(void **state) {
    (void)state;
    start((lope_job){.trial = 1, .folder = "t0001", .needs_verdicts = true}, (lope_sources){0});
    expect(LOPE_EVENT_REPORT, 1);
    start_plugin((lope_job){0}, "moody.so", "{env_config: {mood: crash}}");
    expect_end(LOPE_EVENT_FAILED);
    assert_int_equal(event.trial, 0);
    assert_int_equal(event.status, LOPE_ENVIRONMENT);
    assert_holds(event.text, "SIGKILL");
    assert_file_holds("t0000/error.txt", event.text);
    lope_executor_tell(executor, 0, LOPE_CONTINUE);
    lope_executor_tell(executor, 1, LOPE_STOP);
    expect(LOPE_EVENT_STOPPED, 1);
}

static void a_hang_is_killed_but_waiting_for_a_verdict_is_no_hang(void **state) {
    (void)state;
    create_executor(2);
    start((lope_job){.trial = 1, .folder = "t0001", .needs_verdicts = true}, (lope_sources){0});
    expect(LOPE_EVENT_REPORT, 1);
    start_plugin((lope_job){0}, "moody.so", "{env_config: {mood: hang}}");
    expect_end(LOPE_EVENT_FAILED);
    assert_int_equal(event.trial, 0);
    assert_holds(event.text, "nothing for 2 s");
    lope_executor_tell(executor, 1, LOPE_STOP);
    expect(LOPE_EVENT_STOPPED, 1);
}

static void what_a_plugin_prints_goes_to_its_trial(void **state) {
    (void)state;
    start_plugin((lope_job){0}, "chatty.so", "{env_config: {a: 1}}");
    expect_end(LOPE_EVENT_FINISHED);
    start_plugin((lope_job){.folder = "t0001"}, "chatty.so", "{env_config: {b: 2}}");
    expect_end(LOPE_EVENT_FINISHED);
    assert_file_holds("t0000/output.log", "\"a\"");
    assert_file_holds("t0000/output.log", "goodbye");
    assert_file_holds("t0001/output.log", "\"b\"");
}

static void start_script(const char *trial, const char *script) {
    char text[512];
    lope_format(text, sizeof text, "metric: x\nmode: max\ncommand: [sh, -c, '%s']\n", script);
    start((lope_job){.folder = trial}, (lope_sources){.text = text});
}

static json_int_t worker_of(const char *trial) {
    start_script(trial, "echo \"lope: {\\\"x\\\": $PPID}\"");
    expect_end(LOPE_EVENT_FINISHED);
    return json_integer_value(json_object_get(event.row, "x"));
}

static void a_worker_is_reused_until_it_dies(void **state) {
    (void)state;
    json_int_t first = worker_of("t0000");
    assert_int_equal(worker_of("t0001"), first);
    start_script("t0002", "printf \"one\\ntwo\\nthree\\n\\377\\n\" >&2; kill -9 $PPID; sleep 100");
    expect(LOPE_EVENT_FAILED, 0);
    assert_holds(event.text, "ends: two | three | ?");
    assert_int_not_equal(worker_of("t0003"), first);
}

int main(int argc, char **argv) {
    lope_error error;
    if (argc > 1 && strcmp(argv[1], "worker") == 0)
        return lope_worker_serve(NULL, &error);
    if (lope_own_program(&own, &error) != LOPE_OK ||
        lope_path_parent(&plugins, own.text, &error) != LOPE_OK ||
        lope_path_join(&plugins, plugins.text, "plugins", &error) != LOPE_OK)
        return 1;
#define TEST(name) cmocka_unit_test_setup_teardown(name, enter, leave)
    const struct CMUnitTest tests[] = {
        TEST(a_trial_reports_each_row_and_finishes_once),
        TEST(verdicts_pause_and_stop_a_trial),
        TEST(a_stop_given_before_a_kill_needs_no_repeating),
        TEST(an_interrupt_leaves_a_checkpoint_and_spares_the_next_job),
        TEST(an_inheritance_is_taken_up_until_there_is_a_later_checkpoint),
        TEST(a_crash_fails_one_trial),
        TEST(a_hang_is_killed_but_waiting_for_a_verdict_is_no_hang),
        TEST(what_a_plugin_prints_goes_to_its_trial),
        TEST(a_worker_is_reused_until_it_dies)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
