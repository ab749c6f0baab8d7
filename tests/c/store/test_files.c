#include "support.h"

#include "base/files.h"
#include "base/lock.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static void paths_split_and_join(void **state) {
    (void)state;
    static const char *const cases[][3] = {
        {"a/b", "a", "b"}, {"a//b//", "a", "b"}, {"a", ".", "a"},         {"/a", "/", "a"},
        {"/", "/", ""},    {"", ".", ""},        {"/a/b.c", "/a", "b.c"},
    };
    lope_path path;
    for (size_t i = 0; i < LOPE_COUNT(cases); i++) {
        assert_ok(lope_path_parent(&path, cases[i][0], &failure));
        assert_string_equal(path.text, cases[i][1]);
        assert_ok(lope_path_last_part(&path, cases[i][0], &failure));
        assert_string_equal(path.text, cases[i][2]);
    }
    assert_ok(lope_path_join(&path, "a/", "%s", &failure));
    assert_ok(lope_path_join(&path, path.text, path.text, &failure));
    assert_string_equal(path.text, "a/%s/a/%s");

    char text[sizeof path.text] = "";
    memset(text, 'x', sizeof text - 1);
    assert_ok(lope_path_set(&path, text, &failure));
    assert_fails(lope_path_join(&path, text, "y", &failure), LOPE_INVALID, "longer than 4095");
}

static void absolute_paths_are_tidy(void **state) {
    (void)state;
    lope_path path;
    assert_ok(lope_path_absolute(&path, "//a/./b/../.c//", &failure));
    assert_string_equal(path.text, "/a/b/../.c");
    assert_ok(lope_path_absolute(&path, "/.", &failure));
    assert_string_equal(path.text, "/");
    char here[2048], expected[4096];
    assert_non_null(getcwd(here, sizeof here));
    snprintf(expected, sizeof expected, "%s/new/run", here);
    assert_ok(lope_path_absolute(&path, "./new/run/", &failure));
    assert_string_equal(path.text, expected);
}

static void reading_keeps_to_the_limit(void **state) {
    (void)state;
    char written[10000], *data = NULL;
    size_t size = 0;
    for (size_t i = 0; i < sizeof written; i++)
        written[i] = (char)(i % 251);
    put_bytes("file", written, sizeof written);
    assert_ok(lope_read_file("file", sizeof written, &data, &size, &failure));
    assert_int_equal(size, sizeof written);
    assert_memory_equal(data, written, size);
    assert_int_equal(data[size], '\0');
    free(data);
    assert_fails(lope_read_file("file", sizeof written - 1, &data, &size, &failure), LOPE_INVALID,
                 "file is larger than");
    assert_null(data);
    assert_fails(lope_read_file("gone", 9, &data, &size, &failure), LOPE_STORAGE,
                 "cannot read gone: No such file or directory");
    assert_fails(lope_read_file(".", 9, &data, &size, &failure), LOPE_STORAGE, "Is a directory");
}

static void a_pipe_is_read_whole_but_never_opened_as_a_file(void **state) {
    (void)state;
    int ends[2];
    char path[32], *data = NULL;
    size_t size = 0;
    assert_int_equal(pipe(ends), 0);
    assert_int_equal(write(ends[1], "run: PPO", 8), 8);
    close(ends[1]);
    snprintf(path, sizeof path, "/dev/fd/%d", ends[0]);
    assert_ok(lope_read_file(path, 100, &data, &size, &failure));
    assert_string_equal(data, "run: PPO");
    free(data);
    close(ends[0]);

    lope_file *file = NULL;
    assert_int_equal(mkfifo("pipe", 0600), 0);
    assert_fails(lope_file_open("pipe", LOPE_FILE_READ, &file, &failure), LOPE_STORAGE,
                 "not a regular file");
}

static void a_long_path_leaves_room_for_the_reason(void **state) {
    (void)state;
    char path[2001] = "", *data = NULL;
    size_t size = 0;
    for (size_t i = 0; i + 1 < sizeof path; i++)
        path[i] = i % 10 == 9 ? '/' : 'x';
    assert_fails(lope_read_file(path, 9, &data, &size, &failure), LOPE_STORAGE,
                 "...: No such file");
}

static lope_status replace(void) {
    return lope_replace_file("file", "the new text", 12, LOPE_SURVIVES_POWER_CUT, &failure);
}

static void replacing_syncs_only_when_asked(void **state) {
    (void)state;
    assert_ok(replace());
    assert_string_equal(take_trace(), "sync file.tmp; rename file.tmp file; sync .; ");
    assert_ok(lope_replace_file("file", "x", 1, LOPE_SURVIVES_KILL, &failure));
    assert_string_equal(take_trace(), "rename file.tmp file; ");
    assert_string_equal(get_text("file"), "x");
}

static void a_replaced_file_is_always_old_or_new(void **state) {
    (void)state;
    for (fault_kind kind = FAULT_ONCE; kind <= FAULT_KILL; kind++) {
        lope_status status = LOPE_OK;
        int call = 0;
        for (put_text("file", "old"); run_with_fault(kind, call, replace, &status); call++) {
            const char *text = get_text("file");
            assert_true(strcmp(text, "old") == 0 || strcmp(text, "the new text") == 0);
            if (kind != FAULT_KILL) {
                assert_fails(status, LOPE_STORAGE, "No space left on device; free some space");
                assert_string_equal(names_in("."), "file");
            }
            put_text("file", "old");
        }
        assert_ok(status);
        assert_true(call >= 6);
        assert_string_equal(names_in("."), "file");
    }
}

static void interrupted_and_short_writes_are_finished(void **state) {
    (void)state;
    lope_status status = LOPE_OK;
    assert_true(run_with_fault(FAULT_SIGNALS, 10, replace, &status));
    assert_ok(status);
    assert_string_equal(get_text("file"), "the new text");
}

static lope_file *appended;

static lope_status append_line(void) {
    return lope_file_append(appended, "second\n", 7, &failure);
}

static void half_an_append_is_taken_back(void **state) {
    (void)state;
    lope_status status = LOPE_OK;
    put_text("file", "first\n");
    assert_ok(lope_file_open("file", LOPE_FILE_APPEND, &appended, &failure));
    run_with_fault(FAULT_DISK_FULL, 0, append_line, &status);
    assert_fails(status, LOPE_STORAGE, "cannot write file: No space");
    assert_string_equal(get_text("file"), "first\n");
    assert_ok(lope_file_truncate(appended, 3, &failure));
    assert_ok(append_line());
    assert_int_equal(lope_file_size(appended), 10);
    assert_string_equal(get_text("file"), "firsecond\n");
    lope_file_close(appended);
}

static void folders_are_made_and_listed(void **state) {
    (void)state;
    assert_ok(lope_make_folders("a", LOPE_SURVIVES_KILL, &failure));
    assert_ok(lope_make_folders("a//b/c/", LOPE_SURVIVES_POWER_CUT, &failure));
    assert_ok(lope_make_folders("a/b/c", LOPE_SURVIVES_POWER_CUT, &failure));
    assert_string_equal(take_trace(), "sync a; sync a/b; ");
    put_text("a/file", "");
    assert_fails(lope_make_folders("a/file/d", LOPE_SURVIVES_KILL, &failure), LOPE_STORAGE,
                 "a/file: a file has that name");
    bool made = false;
    assert_ok(lope_make_new_folder("a/Z", &made, &failure));
    assert_true(made);
    assert_ok(lope_make_new_folder("a/Z", &made, &failure));
    assert_false(made);

    lope_names names;
    assert_ok(lope_list_folder("a", &names, &failure));
    assert_int_equal(names.count, 3);
    assert_string_equal(names.names[0], "Z");
    assert_string_equal(names.names[1], "b");
    assert_string_equal(names.names[2], "file");
    lope_names_release(&names);

    assert_int_equal(mkfifo("pipe", 0600), 0);
    const char *const paths[] = {"a/file/below", "a/file", "a/b/c", "pipe"};
    for (lope_path_kind expected = 0; expected < LOPE_COUNT(paths); expected++) {
        lope_path_kind kind = LOPE_PATH_OTHER;
        assert_ok(lope_path_kind_of(paths[expected], &kind, &failure));
        assert_int_equal(kind, expected);
    }
}

static void links_are_never_followed_when_removing_or_creating(void **state) {
    (void)state;
    empty_folder("kept");
    put_text("kept/file", "precious");
    assert_ok(lope_make_folders("tree/deep", LOPE_SURVIVES_KILL, &failure));
    put_text("tree/deep/.hidden", "");
    assert_int_equal(symlink("../kept", "tree/link"), 0);
    assert_int_equal(symlink("kept", "link"), 0);
    assert_int_equal(symlink("kept/file", "new.tmp"), 0);
    assert_ok(lope_remove_tree("tree", &failure));
    assert_ok(lope_remove_tree("tree", &failure));
    assert_ok(lope_remove_tree("link/", &failure));
    assert_ok(lope_replace_file("new", "x", 1, LOPE_SURVIVES_KILL, &failure));
    assert_string_equal(names_in("."), "kept new");
    assert_string_equal(get_text("kept/file"), "precious");
}

static bool is_held(void) {
    bool held = false;
    assert_ok(lope_lock_is_held("lock", &held, &failure));
    return held;
}

static void a_lock_excludes_its_own_process(void **state) {
    (void)state;
    lope_lock *first = NULL, *second = NULL;
    assert_false(is_held());
    assert_string_equal(names_in("."), "");
    assert_ok(lope_lock_acquire("lock", &first, &failure));
    assert_non_null(first);
    assert_true(is_held());
    assert_ok(lope_lock_acquire("lock", &second, &failure));
    assert_null(second);
    assert_true(is_held());
    lope_lock_release(first);
    assert_false(is_held());
}

static void a_lock_dies_with_its_holder(void **state) {
    (void)state;
    lope_lock *lock = NULL;
    pid_t child = fork();
    if (child == 0) {
        lope_lock_acquire("lock", &lock, &failure);
        raise(SIGSTOP);
        _exit(0);
    }
    assert_int_equal(waitpid(child, NULL, WUNTRACED), child);
    bool held = is_held();
    lope_status status = lope_lock_acquire("lock", &lock, &failure);
    kill(child, SIGKILL);
    assert_int_equal(waitpid(child, NULL, 0), child);
    assert_true(held);
    assert_ok(status);
    assert_null(lock);
    assert_false(is_held());
    assert_ok(lope_lock_acquire("lock", &lock, &failure));
    assert_non_null(lock);
    lope_lock_release(lock);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(paths_split_and_join),
        SCRATCH_TEST(absolute_paths_are_tidy),
        SCRATCH_TEST(reading_keeps_to_the_limit),
        SCRATCH_TEST(a_pipe_is_read_whole_but_never_opened_as_a_file),
        SCRATCH_TEST(a_long_path_leaves_room_for_the_reason),
        SCRATCH_TEST(replacing_syncs_only_when_asked),
        SCRATCH_TEST(a_replaced_file_is_always_old_or_new),
        SCRATCH_TEST(interrupted_and_short_writes_are_finished),
        SCRATCH_TEST(half_an_append_is_taken_back),
        SCRATCH_TEST(folders_are_made_and_listed),
        SCRATCH_TEST(links_are_never_followed_when_removing_or_creating),
        SCRATCH_TEST(a_lock_excludes_its_own_process),
        SCRATCH_TEST(a_lock_dies_with_its_holder),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
