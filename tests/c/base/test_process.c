#include "base/process.h"

#include "../assertions.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

// Reads until every holder of the other end has gone.
static const char *read_all(lope_channel *reader) {
    static char text[256];
    size_t size = 0;
    for (size_t got = 1; got > 0; size += got) {
        SUCCEEDS(lope_channel_wait(&reader, 1, 30, &error));
        assert_true(reader->is_ready);
        got = lope_channel_read(reader, text + size, sizeof text - 1 - size);
    }
    text[size] = '\0';
    lope_channel_close(reader);
    return text;
}

static const char *output_of(lope_launch launch, lope_ending *ending) {
    lope_channel reader, writer;
    lope_process *process = NULL;
    SUCCEEDS(lope_channel_pipe(&reader, &writer, true, &error));
    launch.output = &writer;
    SUCCEEDS(lope_process_start(&launch, &process, &error));
    lope_channel_close(&writer);
    assert_true(lope_process_ends_within(process, 30));
    *ending = lope_process_finish(process);
    return read_all(&reader);
}

static const char *run_script(const char *script, lope_ending *ending) {
    return output_of((lope_launch){.arguments = (const char *[]){"sh", "-c", script, NULL}},
                     ending);
}

static void arguments_and_variables_arrive_as_they_are(void **state) {
    (void)state;
    setenv("KEPT", "k", 1);
    setenv("GONE", "g", 1);
    setenv("NEW", "old", 1);
    const char *arguments[] = {"sh", "-c", "printf %s \"$0|$KEPT|${GONE-none}|$NEW\"; cat",
                               "a b;$(x)", NULL};
    const lope_variable variables[] = {{"GONE", NULL}, {"NEW", "1 '2'"}, {"KEP", "x"}};
    lope_launch launch = {.arguments = arguments, .variables = variables, .variable_count = 3};
    lope_ending ending;
    assert_string_equal(output_of(launch, &ending), "a b;$(x)|k|none|1 '2'");
    assert_true(ending.is_success);
}

static void an_ending_names_its_status_or_signal(void **state) {
    (void)state;
    lope_ending ending;
    run_script("exit 3", &ending);
    assert_false(ending.is_success);
    assert_string_equal(ending.text, "exited with status 3");
    signal(SIGPIPE, SIG_IGN); // not inherited
    run_script("kill -PIPE $$", &ending);
    signal(SIGPIPE, SIG_DFL);
    assert_string_equal(ending.text, "was killed by signal 13 (SIGPIPE)");
}

static void what_cannot_be_run_is_refused(void **state) {
    (void)state;
    const char *names[] = {"no-such-program-anywhere", "/dev/null"};
    for (size_t i = 0; i < LOPE_COUNT(names); i++) {
        lope_process *process = NULL;
        lope_error error;
        lope_launch launch = {.arguments = (const char *[]){names[i], NULL}};
        assert_int_equal(lope_process_start(&launch, &process, &error), LOPE_INVALID);
        assert_non_null(strstr(error.message, names[i]));
    }
    assert_int_equal(waitpid(-1, NULL, WNOHANG), -1);
}

static void finishing_kills_the_children_that_a_process_left(void **state) {
    (void)state;
    lope_ending ending;
    assert_string_equal(run_script("sleep 100 & echo left", &ending), "left\n");
}

static void a_killed_owner_takes_the_whole_group_with_it(void **state) {
    (void)state;
    lope_channel reader, writer;
    SUCCEEDS(lope_channel_pipe(&reader, &writer, true, &error));
    pid_t owner = fork();
    if (owner == 0) {
        const char *arguments[] = {"sh", "-c", "sleep 100 & printf !; sleep 100", NULL};
        lope_process *process = NULL;
        lope_error error;
        lope_process_start(&(lope_launch){.arguments = arguments, .output = &writer}, &process,
                           &error);
        lope_sleep(100);
        _exit(1);
    }
    lope_channel_close(&writer);
    char mark = 0;
    assert_int_equal(lope_channel_read(&reader, &mark, 1), 1);
    kill(owner, SIGKILL);
    waitpid(owner, NULL, 0);
    assert_string_equal(read_all(&reader), "");
}

static void writing_to_a_closed_pair_raises_no_signal(void **state) {
    (void)state;
    lope_channel near, far;
    SUCCEEDS(lope_channel_pair(&near, &far, &error));
    assert_true(lope_channel_write(&near, "a", 1));
    lope_channel_close(&far);
    assert_false(lope_channel_write(&near, "a", 1));
    lope_channel_close(&near);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(arguments_and_variables_arrive_as_they_are),
        cmocka_unit_test(an_ending_names_its_status_or_signal),
        cmocka_unit_test(what_cannot_be_run_is_refused),
        cmocka_unit_test(finishing_kills_the_children_that_a_process_left),
        cmocka_unit_test(a_killed_owner_takes_the_whole_group_with_it),
        cmocka_unit_test(writing_to_a_closed_pair_raises_no_signal)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
