// Bulks beside a state file: what is written again, and what a fault leaves.
#include "store/chunks.h"
#include "store/shelf.h"
#include "support.h"

#include <glob.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

// Four chunks, of four rows but for the last.
enum {
    ROW_BYTES = 64 << 10,
    CAPACITY = 14
};

static lope_bulk bulk;
static lope_bulk *const bulks[] = {&bulk};

static bool is_sound(const lope_bulk *of, const void *row, int64_t newer_rows) {
    return of && row && newer_rows >= 0;
}

static void add_rows(int count) {
    for (int i = 0; i < count; i++, bulk.added++)
        memset(lope_bulk_change(&bulk, (size_t)bulk.added % CAPACITY), 1 + (int)bulk.added,
               ROW_BYTES);
}

static void start_with(int rows) {
    lope_bulk_release(&bulk);
    bulk = (lope_bulk){"rows", "bytes", ROW_BYTES, CAPACITY, .is_sound = is_sound};
    assert_ok(lope_bulk_allocate(&bulk, &failure));
    add_rows(rows);
}

static void assert_holds(int added) {
    assert_int_equal(bulk.added, added);
    for (int number = added > CAPACITY ? added - CAPACITY : 0; number < added; number++) {
        const unsigned char *row = bulk.rows + (size_t)(number % CAPACITY) * ROW_BYTES;
        assert_true(row[0] == number + 1 && memcmp(row, row + 1, ROW_BYTES - 1) == 0);
    }
}

static lope_status save(const char *folder) {
    return lope_checkpoint_save(folder, &(lope_snapshot){.bulks = bulks, .bulk_count = 1},
                                &failure);
}

static lope_status shelve(void) {
    lope_shelf *shelf = NULL;
    lope_snapshot snapshot = {.bulks = bulks, .bulk_count = 1};
    lope_status status = lope_shelf_open("t", NULL, NULL, &shelf, &failure);
    if (status == LOPE_OK)
        status = lope_shelf_save(shelf, &snapshot, (lope_position){bulk.added, 0},
                                 LOPE_CHECKPOINT_SAFETY, NULL, &failure);
    lope_shelf_close(shelf);
    lope_snapshot_release(&snapshot);
    return status;
}

static lope_status load(const char *path, lope_naming naming) {
    lope_snapshot snapshot = {0};
    assert_ok(lope_checkpoint_load(path, &snapshot, &failure));
    snapshot.origin->naming = naming;
    lope_status status = lope_read_bulks(&snapshot, bulks, 1, &failure);
    assert_int_equal(snapshot.origin->is_damaged, status != LOPE_OK);
    lope_snapshot_release(&snapshot);
    return status;
}

// The files that match and have at least so many names.
static int count_files(const char *pattern, nlink_t names) {
    glob_t found;
    int count = 0;
    glob(pattern, 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        struct stat facts;
        count += stat(found.gl_pathv[i], &facts) == 0 && facts.st_nlink >= names;
    }
    globfree(&found);
    return count;
}

static lope_path chunk_in(const char *folder, int index) {
    lope_path path;
    assert_ok(
        lope_path_join(&path, folder, lope_name_chunk(bulk.chunks[index].checksum).text, &failure));
    return path;
}

static void only_what_changed_is_written(void **state) {
    (void)state;
    start_with(13);
    assert_ok(save("a"));
    add_rows(2); // the end of the last chunk, and the start of the first
    assert_ok(save("b"));
    assert_int_equal(count_files("b/replay_*", 1), 4);
    assert_int_equal(count_files("b/replay_*", 2), 2);

    start_with(0);
    assert_ok(load("a", LOPE_NOT_NAMED));
    assert_holds(13);
    assert_ok(load("b", LOPE_NOT_NAMED));
    assert_holds(15);
    bulk.rows[5 * (size_t)ROW_BYTES] ^= 1; // unannounced, so only reading it again would show it
    add_rows(1);
    assert_ok(save("c"));
    assert_int_equal(count_files("c/replay_*", 2), 3);
    assert_ok(load("c", LOPE_NOT_NAMED));
    assert_holds(16);

    add_rows(1);
    assert_ok(save("c"));
    assert_int_equal(count_files("c/*", 1), 5);
    assert_int_equal(count_files("c/*", 2), 3);
}

static void a_chunk_outlives_the_checkpoint_that_it_was_written_for(void **state) {
    (void)state;
    empty_folder("t");
    start_with(5);
    assert_ok(shelve());
    assert_int_equal(link(chunk_in("t/checkpoint_000005", 0).text, "witness"), 0);
    for (int i = 0; i < 2; i++) {
        add_rows(1);
        assert_ok(shelve());
    }
    assert_string_equal(names_in("t"), "checkpoint_000007");
    assert_int_equal(count_files("t/*/replay_*", 2), 1);
}

static void a_file_that_was_touched_or_removed_is_written_again(void **state) {
    (void)state;
    start_with(12);
    assert_ok(save("a"));
    append_text(chunk_in("a", 0).text, "!");
    assert_int_equal(unlink(chunk_in("a", 1).text), 0);
    assert_ok(save("b"));
    assert_int_equal(count_files("b/replay_*", 2), 1);
    assert_ok(load("b", LOPE_NOT_NAMED));
    assert_holds(12);
}

static void damage_is_named_and_changes_nothing(void **state) {
    (void)state;
    start_with(12);
    assert_ok(save("a"));
    lope_path first = chunk_in("a", 0), second = chunk_in("a", 1), third = chunk_in("a", 2);
    start_with(3);
    assert_int_equal(truncate(third.text, 1000), 0);
    assert_fails(load("a", LOPE_NOT_NAMED), LOPE_INVALID, "is truncated");
    assert_fails(lope_checkpoint_verify("a", &(lope_snapshot){0}, &failure), LOPE_STORAGE,
                 third.text);
    assert_holds(3);
    start_with(0);
    assert_fails(load("a", LOPE_NAMED_BY_FILE), LOPE_INVALID, "to go on with an empty");
    assert_holds(0);
    assert_int_equal(bulk.rows[0], 0);

    assert_ok(lope_rename(second.text, first.text, &failure));
    assert_fails(load("a", LOPE_NOT_NAMED), LOPE_INVALID, "not the file that was saved");
    assert_int_equal(unlink(first.text), 0);
    assert_fails(load("a", LOPE_NAMED_BY_FILE), LOPE_INVALID, "is missing");
    assert_int_equal(unlink(third.text), 0);
    assert_fails(load("a", LOPE_NAMED_BY_FOLDER), LOPE_INVALID, "is missing");
    add_rows(2);
    assert_ok(load("a", LOPE_NAMED_BY_FILE));
    assert_holds(0);
    assert_non_null(bulk.why_empty);
}

static lope_status save_again(void) {
    return save("t/checkpoint_000006");
}

static void no_failure_or_kill_loses_the_rows(void **state) {
    (void)state;
    static const fault_kind kinds[] = {FAULT_ONCE, FAULT_DISK_FULL, FAULT_KILL};
    for (size_t way = 0; way < 2 * LOPE_COUNT(kinds); way++) {
        bool replaces = way % 2, reached = true;
        for (int call = 0; reached; call++) {
            empty_folder("t");
            start_with(6);
            assert_ok(shelve());
            add_rows(3);
            lope_status status = LOPE_OK;
            reached = run_with_fault(kinds[way / 2], call, replaces ? save_again : shelve, &status);
            bool has_new = access("t/checkpoint_000009", F_OK) == 0;
            assert_ok(
                load(has_new ? "t/checkpoint_000009" : "t/checkpoint_000006", LOPE_NOT_NAMED));
            assert_holds(status == LOPE_OK || has_new || bulk.added == 9 ? 9 : 6);
            if (kinds[way / 2] == FAULT_DISK_FULL && bulk.added == 6) // it left nothing behind
                assert_int_equal(count_files("t/*/*", 1), 3);
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(only_what_changed_is_written),
        SCRATCH_TEST(a_chunk_outlives_the_checkpoint_that_it_was_written_for),
        SCRATCH_TEST(a_file_that_was_touched_or_removed_is_written_again),
        SCRATCH_TEST(damage_is_named_and_changes_nothing),
        SCRATCH_TEST(no_failure_or_kill_loses_the_rows),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    lope_bulk_release(&bulk);
    return failures;
}
