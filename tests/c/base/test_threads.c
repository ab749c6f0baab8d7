#include "base/cpu.h"
#include "base/threads.h"

#include <pthread.h>
#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <time.h>

#include <cmocka.h>

enum {
    MOST_THREADS = 64
};

// Nothing here is atomic, so ThreadSanitizer sees any ordering that the team fails to give.
// Only the main thread may use cmocka, so the others count their mistakes.
typedef struct shared {
    lope_team *team;
    int size, rounds;
    bool dawdles;
    int values[MOST_THREADS], mistakes[MOST_THREADS];
    pthread_t identities[MOST_THREADS];
    cpu_set_t cores;
} shared;

static shared start_team(int size) {
    shared work = {.size = size};
    lope_error error;
    assert_int_equal(lope_team_create(size, &work.team, &error), LOPE_OK);
    return work;
}

static void finish_team(shared *work) {
    lope_team_destroy(work->team);
    for (int thread = 0; thread < work->size; thread++)
        assert_int_equal(work->mistakes[thread], 0);
}

static int more_than_the_cores(void) {
    int size = 2 * lope_usable_cores() + 3;
    return size < MOST_THREADS ? size : MOST_THREADS;
}

// Long enough for a waiting thread to give up spinning and sleep.
static void doze(void) {
    nanosleep(&(struct timespec){.tv_nsec = 5000000}, NULL);
}

static void sign_in(void *context, int thread) {
    shared *work = context;
    work->values[thread] += work->rounds;
    work->identities[thread] = pthread_self();
}

static void run_and_count(int size, int runs, bool dozes) {
    shared work = start_team(size);
    for (int run = 1, total = 1; run <= runs; total += ++run) {
        if (dozes)
            doze();
        work.rounds = run;
        lope_team_run(work.team, sign_in, &work);
        for (int thread = 0; thread < size; thread++)
            assert_int_equal(work.values[thread], total);
    }
    assert_true(pthread_equal(work.identities[0], pthread_self()));
    for (int thread = 1; thread < size; thread++)
        for (int other = 0; other < thread; other++)
            assert_false(pthread_equal(work.identities[thread], work.identities[other]));
    if (dozes)
        doze();
    finish_team(&work);
}

static void each_thread_runs_once_and_the_caller_is_the_first(void **state) {
    (void)state;
    for (int size = 1; size <= 4; size++)
        run_and_count(size, 200, false);
    run_and_count(more_than_the_cores(), 50, false);
}

static void sleeping_workers_wake_for_work_and_to_leave(void **state) {
    (void)state;
    run_and_count(2, 8, true);
    run_and_count(more_than_the_cores(), 8, true);
}

static void march(void *context, int thread) {
    shared *work = context;
    for (int round = 1; round <= work->rounds; round++) {
        if (work->dawdles && round % work->size == thread)
            doze();
        work->values[thread] = round;
        lope_team_barrier(work->team, thread);
        for (int other = 0; other < work->size; other++)
            work->mistakes[thread] += work->values[other] != round;
        lope_team_barrier(work->team, thread);
    }
}

static void march_in_step(int size, int rounds, bool dawdles) {
    shared work = start_team(size);
    work.rounds = rounds;
    work.dawdles = dawdles;
    lope_team_run(work.team, march, &work);
    assert_int_equal(work.values[size - 1], rounds);
    finish_team(&work);
}

static void no_thread_passes_a_barrier_early(void **state) {
    (void)state;
    for (int size = 1; size <= 4; size++)
        march_in_step(size, 500, false);
    march_in_step(more_than_the_cores(), 100, false);
    march_in_step(9, 50, false); // these count themselves in by groups
    march_in_step(MOST_THREADS, 20, false);
}

static void a_barrier_waits_for_a_thread_that_is_late(void **state) {
    (void)state;
    march_in_step(2, 6, true);
    march_in_step(5, 10, true);
    march_in_step(17, 17, true);
}

static void a_team_can_be_destroyed_before_its_threads_have_begun(void **state) {
    (void)state;
    for (int turn = 0; turn < 40; turn++) {
        shared work = start_team(1 + turn % 4);
        finish_team(&work);
    }
    lope_team_destroy(NULL);
}

static void check_signals(void *context, int thread) {
    shared *work = context;
    sigset_t blocked;
    pthread_sigmask(SIG_SETMASK, NULL, &blocked);
    work->mistakes[thread] += sigismember(&blocked, SIGINT) != (thread > 0);
    work->mistakes[thread] += sigismember(&blocked, SIGUSR1) != 1;
}

static void workers_take_no_signals_and_the_caller_keeps_its_mask(void **state) {
    (void)state;
    sigset_t own, original;
    sigemptyset(&own);
    sigaddset(&own, SIGUSR1);
    pthread_sigmask(SIG_SETMASK, &own, &original);
    shared work = start_team(3);
    lope_team_run(work.team, check_signals, &work);
    pthread_sigmask(SIG_SETMASK, &original, NULL);
    finish_team(&work);
}

static void check_cores(void *context, int thread) {
    shared *work = context;
    cpu_set_t cores;
    work->mistakes[thread] +=
        sched_getaffinity(0, sizeof cores, &cores) != 0 || !CPU_EQUAL(&cores, &work->cores);
}

// Puts every thread on the caller's first core, and then lets it go anywhere again.
static void crowd_together(void *context, int thread) {
    shared *work = context;
    size_t core = 0;
    while (!CPU_ISSET(core, &work->cores))
        core++;
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(core, &one);
    work->mistakes[thread] += sched_setaffinity(0, sizeof one, &one) != 0;
    lope_team_barrier(work->team, thread);
    work->mistakes[thread] += sched_setaffinity(0, sizeof work->cores, &work->cores) != 0;
}

static void threads_that_shared_a_core_may_still_run_on_any(void **state) {
    (void)state;
    shared work = start_team(2);
    assert_int_equal(sched_getaffinity(0, sizeof work.cores, &work.cores), 0);
    work.rounds = 20;
    for (int turn = 0; turn < 8; turn++) {
        lope_team_run(work.team, crowd_together, &work);
        lope_team_run(work.team, march, &work);
        lope_team_run(work.team, check_cores, &work);
        doze();
    }
    finish_team(&work);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_thread_runs_once_and_the_caller_is_the_first),
        cmocka_unit_test(sleeping_workers_wake_for_work_and_to_leave),
        cmocka_unit_test(no_thread_passes_a_barrier_early),
        cmocka_unit_test(a_barrier_waits_for_a_thread_that_is_late),
        cmocka_unit_test(a_team_can_be_destroyed_before_its_threads_have_begun),
        cmocka_unit_test(workers_take_no_signals_and_the_caller_keeps_its_mask),
        cmocka_unit_test(threads_that_shared_a_core_may_still_run_on_any),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
