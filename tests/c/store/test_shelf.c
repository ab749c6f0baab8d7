#include "support.h"

#include "store/shelf.h"

#include <math.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define SAFETY LOPE_CHECKPOINT_SAFETY
#define SCHEDULED LOPE_CHECKPOINT_SCHEDULED

static lope_shelf *shelf;

static void reopen(int num_to_keep, const char *attribute, bool lower_is_better) {
    lope_retention retention = {num_to_keep, attribute, lower_is_better};
    lope_shelf_close(shelf);
    assert_ok(lope_shelf_open("t", &retention, &test_listener, &shelf, &failure));
}

static void start(int num_to_keep, const char *attribute, bool lower_is_better) {
    empty_folder("t");
    reopen(num_to_keep, attribute, lower_is_better);
}

// The tensors are the sample of `seed`. The row's loss falls as its return rises.
static lope_status save_at(lope_position position, lope_checkpoint_kind kind, double score,
                           int seed) {
    lope_snapshot snapshot = sample_snapshot(seed);
    json_t *row = json_pack("{s{so} so}", "env_runners", "episode_return_mean",
                            isnan(score) ? json_null() : json_real(score), "loss",
                            isnan(score) ? json_null() : json_real(-score));
    lope_status status = lope_shelf_save(shelf, &snapshot, position, kind, row, &failure);
    json_decref(row);
    lope_snapshot_release(&snapshot);
    return status;
}

static void save(int iteration, lope_checkpoint_kind kind, double score) {
    assert_ok(save_at((lope_position){iteration, 0}, kind, score, iteration));
}

// `expected` is such as "1 4"; both the disk and the list must have just those.
static void assert_kept(const char *expected) {
    char listed[256] = "", names[1024] = "";
    for (size_t i = 0; i < lope_shelf_count(shelf); i++) {
        int iteration = (int)lope_shelf_entry(shelf, i)->position.iterations;
        const char *space = i > 0 ? " " : "";
        snprintf(listed + strlen(listed), sizeof listed - strlen(listed), "%s%d", space, iteration);
        snprintf(names + strlen(names), sizeof names - strlen(names), "%scheckpoint_%06d", space,
                 iteration);
    }
    assert_string_equal(listed, expected);
    assert_string_equal(names_in("t"), names);
}

static int seed_in(const lope_checkpoint_entry *entry) {
    lope_path path;
    lope_snapshot read = {0};
    assert_ok(lope_shelf_path(shelf, entry, &path, &failure));
    assert_ok(lope_checkpoint_load(path.text, &read, &failure));
    json_t *value = lope_snapshot_get(&read, "seed");
    int seed = (int)json_integer_value(value);
    assert_holds_sample(&read, seed);
    json_decref(value);
    lope_snapshot_release(&read);
    return seed;
}

static void positions_sort_as_numbers(void **state) {
    (void)state;
    reopen(0, NULL, false);
    assert_null(lope_shelf_latest(shelf));
    assert_null(lope_shelf_best(shelf));
    start(0, NULL, false);
    const lope_position positions[] = {{12, 0},     {12, 3},     {12, 9999},
                                       {12, 10000}, {999999, 0}, {1000000, 0}};
    const char *const names[] = {"checkpoint_000012",      "checkpoint_000012_0003",
                                 "checkpoint_000012_9999", "checkpoint_000012_10000",
                                 "checkpoint_999999",      "checkpoint_1000000"};
    for (int i = 0; i < (int)LOPE_COUNT(positions); i++)
        assert_ok(save_at(positions[i], SCHEDULED, 0, i));
    reopen(0, NULL, false);
    assert_int_equal(lope_shelf_count(shelf), LOPE_COUNT(names));
    for (size_t i = 0; i < LOPE_COUNT(names); i++) {
        assert_string_equal(lope_shelf_entry(shelf, i)->name.text, names[i]);
        assert_int_equal(seed_in(lope_shelf_entry(shelf, i)), i);
    }
    assert_null(lope_shelf_entry(shelf, LOPE_COUNT(names)));
    assert_string_equal(lope_shelf_latest(shelf)->name.text, "checkpoint_1000000");
}

static void the_new_one_is_on_the_disk_before_the_old_one_goes(void **state) {
    (void)state;
    start(0, NULL, false);
    save(0, SAFETY, NAN);
    take_trace();
    save(1, SAFETY, 1);
    assert_string_equal(take_trace(), "sync t/writing.tmp/state.safetensors; sync t/writing.tmp; "
                                      "rename t/writing.tmp t/checkpoint_000001; sync t; "
                                      "rename t/checkpoint_000000 t/removing.tmp; ");
}

static void retention_keeps_the_best_and_the_latest(void **state) {
    (void)state;
    static const struct {
        lope_retention retention;
        double scores[5];
        const char *kept;
        int best;
    } cases[] = {
        {{0, NULL, false}, {9, 1, 1, 1, 1}, "1 2 3 4 5", 5},
        {{2, NULL, false}, {9, 8, 7, 6, 5}, "4 5", 5},
        {{2, "episode_return_mean", false}, {3, 9, 1, 7, 2}, "2 4 5", 2},
        {{2, "episode_return_mean", false}, {3, 9, 1, 7, 8}, "2 5", 2},
        {{2, "env_runners/episode_return_mean", true}, {3, 9, 1, 7, 8}, "1 3 5", 3},
        {{1, "episode_reward_mean", false}, {5, 5, 5, 1, 1}, "3 5", 3},
        {{1, "loss", true}, {5, 5, 5, 1, 1}, "3 5", 3},
        {{2, "loss", false}, {NAN, 4, NAN, NAN, NAN}, "2 5", 2},
        {{1, "loss", true}, {NAN, -4, NAN, NAN, NAN}, "2 5", 2},
        {{1, "never_reported", false}, {9, 1, 1, 1, 1}, "5", 5},
    };
    for (size_t i = 0; i < 2 * LOPE_COUNT(cases); i++) {
        const lope_retention *rule = &cases[i / 2].retention;
        start(rule->num_to_keep, rule->score_attribute, rule->lower_is_better);
        save(0, SAFETY, NAN);
        for (int iteration = 1; iteration <= 5; iteration++) {
            save(iteration, SCHEDULED, cases[i / 2].scores[iteration - 1]);
            if (i % 2 == 1) // resuming makes no difference
                reopen(rule->num_to_keep, rule->score_attribute, rule->lower_is_better);
        }
        assert_kept(cases[i / 2].kept);
        assert_int_equal(lope_shelf_best(shelf)->position.iterations, cases[i / 2].best);
    }
}

static void safety_checkpoints_take_no_scheduled_ones_place(void **state) {
    (void)state;
    start(1, "episode_return_mean", false);
    save(1, SCHEDULED, 1);
    save(2, SAFETY, 100);
    assert_kept("1 2");
    assert_int_equal(lope_shelf_best(shelf)->position.iterations, 2);
    reopen(1, "episode_return_mean", false);
    save(3, SAFETY, 0);
    assert_kept("1 3");
    save(4, SCHEDULED, 2);
    assert_kept("4");
}

static void the_ranking_may_change_on_resume(void **state) {
    (void)state;
    start(0, NULL, false);
    save(1, SCHEDULED, 0.1);
    save(2, SCHEDULED, -0.30000000000000004);
    save(3, SCHEDULED, 7);
    save(4, SCHEDULED, 5);
    reopen(1, "loss", false);
    assert_kept("1 2 3 4");
    assert_true(lope_shelf_best(shelf)->score == 0.30000000000000004);
    assert_ok(lope_shelf_tidy(shelf, &failure));
    assert_kept("2 4");
}

static void saving_again_keeps_the_kind_and_the_row(void **state) {
    (void)state;
    start(0, "episode_return_mean", false);
    save(1, SAFETY, 3);
    save(1, SCHEDULED, 4);
    lope_snapshot snapshot = sample_snapshot(77);
    assert_ok(lope_shelf_save(shelf, &snapshot, (lope_position){1, 0}, SAFETY, NULL, &failure));
    lope_snapshot_release(&snapshot);
    save(2, SAFETY, 0);
    reopen(0, "episode_return_mean", false);
    assert_kept("1 2");
    assert_true(lope_shelf_best(shelf)->score == 4);
    assert_int_equal(seed_in(lope_shelf_best(shelf)), 77);
}

static void a_damaged_checkpoint_costs_no_good_one(void **state) {
    (void)state;
    start(0, NULL, false);
    for (int iteration = 1; iteration <= 3; iteration++)
        save(iteration, SCHEDULED, iteration);
    put_text("t/checkpoint_000003/state.safetensors", "");
    reopen(1, NULL, false);
    assert_ok(lope_shelf_tidy(shelf, &failure));
    assert_kept("1 2 3");
    assert_int_equal(lope_shelf_latest(shelf)->kind, LOPE_CHECKPOINT_UNREADABLE);
    assert_int_equal(lope_shelf_best(shelf)->position.iterations, 2);
    save(4, SAFETY, 0);
    assert_kept("2 3 4");
}

static void what_is_not_a_checkpoint_is_left_alone(void **state) {
    (void)state;
    start(1, NULL, false);
    const char *const copies[] = {"t/checkpoint_000001_copy", "t/checkpoint_1",
                                  "t/checkpoint_000001_0000", "t/checkpoint_-00001"};
    lope_snapshot snapshot = sample_snapshot(0);
    for (size_t i = 0; i < LOPE_COUNT(copies); i++)
        assert_ok(lope_checkpoint_save(copies[i], &snapshot, &failure));
    lope_snapshot_release(&snapshot);
    put_text("t/checkpoint_000007", "a file");
    empty_folder("t/checkpoint_000008");
    put_text("t/checkpoint_000008/notes", "");
    empty_folder("t/checkpoint_000009"); // as a power cut might leave one that was being removed
    reopen(1, NULL, false);
    assert_int_equal(lope_shelf_count(shelf), 0);
    assert_ok(lope_shelf_tidy(shelf, &failure));
    save(2, SCHEDULED, 0);
    assert_string_equal(names_in("t"), "checkpoint_-00001 checkpoint_000001_0000 "
                                       "checkpoint_000001_copy checkpoint_000002 checkpoint_000007 "
                                       "checkpoint_000008 checkpoint_1");
}

static void a_checkpoint_that_the_user_took_away_is_not_missed(void **state) {
    (void)state;
    start(0, NULL, false);
    save(1, SAFETY, 0);
    assert_int_equal(rename("t/checkpoint_000001", "mine"), 0);
    save(2, SAFETY, 0);
    assert_kept("2");
    assert_string_equal(warnings, "");
}

static int next_iteration;

static lope_status save_next(void) {
    return save_at((lope_position){next_iteration, 0}, SCHEDULED, 9, 99);
}

// Checkpoint 1 is scheduled and 2 is a safety one; the new one, at 2 or 3, makes both unwanted.
static bool survives(fault_kind kind, int call) {
    lope_status status = LOPE_OK;
    start(1, NULL, false);
    save(1, SCHEDULED, 1);
    save(2, SAFETY, 2);
    warnings[0] = '\0';
    bool reached = run_with_fault(kind, call, save_next, &status);
    if (kind != FAULT_KILL && status != LOPE_OK) {
        assert_fails(status, LOPE_STORAGE, "No space left on device");
        assert_null(strstr(names_in("t"), ".tmp"));
        assert_non_null(strstr(names_in("t"), "checkpoint_000001 checkpoint_000002"));
        assert_string_equal(names_in("t/checkpoint_000002"), "state.safetensors");
    }
    if (status == LOPE_OK && strchr(names_in("t"), ' '))
        assert_non_null(strstr(warnings, "is no longer needed but is still on the disk"));

    reopen(1, NULL, false);
    for (size_t i = 0; i < lope_shelf_count(shelf); i++)
        seed_in(lope_shelf_entry(shelf, i));
    int latest = seed_in(lope_shelf_latest(shelf));
    assert_true(latest == 99 || (latest == 2 && status != LOPE_OK));
    assert_ok(lope_shelf_tidy(shelf, &failure));
    assert_kept(latest == 2 ? "1 2" : next_iteration == 2 ? "2" : "3");
    if (latest == 2)
        assert_string_equal(names_in("t/checkpoint_000002"), "state.safetensors");
    return reached;
}

static void no_failure_or_kill_leaves_a_broken_checkpoint(void **state) {
    (void)state;
    for (next_iteration = 2; next_iteration <= 3; next_iteration++) {
        for (fault_kind kind = FAULT_ONCE; kind <= FAULT_KILL; kind++) {
            int call = 0;
            while (survives(kind, call))
                call++;
            assert_true(call >= 15);
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(positions_sort_as_numbers),
        SCRATCH_TEST(the_new_one_is_on_the_disk_before_the_old_one_goes),
        SCRATCH_TEST(retention_keeps_the_best_and_the_latest),
        SCRATCH_TEST(safety_checkpoints_take_no_scheduled_ones_place),
        SCRATCH_TEST(the_ranking_may_change_on_resume),
        SCRATCH_TEST(saving_again_keeps_the_kind_and_the_row),
        SCRATCH_TEST(a_damaged_checkpoint_costs_no_good_one),
        SCRATCH_TEST(what_is_not_a_checkpoint_is_left_alone),
        SCRATCH_TEST(a_checkpoint_that_the_user_took_away_is_not_missed),
        SCRATCH_TEST(no_failure_or_kill_leaves_a_broken_checkpoint),
    };
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    lope_shelf_close(shelf);
    return failed;
}
