#include "base/threads.h"

#include "base/clock.h"
#include "base/memory.h"

#include <limits.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

// Waking a sleeping thread costs as much as a small minibatch. So a waiting thread first spins,
// then offers its core to other processes, and only then sleeps.
enum {
    SPINS = 400,
    GROUP = 8 // the most threads that count themselves in on one cache line
};
static const double yielding_seconds = 1e-3;
// A wait that outlasts that often means that other work has a teammate's core. A yield does not
// reach work in another scheduling group, so for a while afterwards the thread sleeps much sooner.
static const double wary_yielding_seconds = 40e-6, wary_seconds = 30e-3;

typedef struct worker {
    alignas(128) lope_team *team;
    int number;
    pthread_t handle;
    atomic_int core;   // where it was at its latest barrier
    double moved_when; // these two are its own
    double wary_until;
    alignas(128) atomic_int arrived; // of the group that it is the first of
} worker;

struct lope_team {
    alignas(128) atomic_int arrived; // if it is one group
    atomic_uint round;               // barriers passed
    atomic_int sleepers;
    alignas(128) atomic_int groups_arrived; // otherwise
    alignas(128) int size;
    int started;
    void (*work)(void *context, int thread); // NULL: leave
    void *context;
    worker workers[];
};

static size_t team_bytes(int size) {
    return sizeof(lope_team) + (size_t)size * sizeof(worker);
}

static void pause_briefly(void) {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("isb");
#endif
}

// A scheduler that packs threads together to save power can leave two of a team taking turns on one
// core for seconds. The later of them steps across to a core that the team is not using, and is
// then free to go anywhere again.
static void leave_shared_core(lope_team *team, worker *self) {
    int core = atomic_load(&self->core);
    bool shared = false;
    for (int other = 0; other < self->number; other++)
        shared |= atomic_load(&team->workers[other].core) == core;
    if (!shared || core < 0 || lope_seconds() - self->moved_when < 10e-3)
        return;
    self->moved_when = lope_seconds();
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) != 0)
        return;
    cpu_set_t unused = allowed;
    for (int other = 0; other < team->size; other++)
        CPU_CLR((size_t)atomic_load(&team->workers[other].core), &unused);
    if (CPU_COUNT(&unused) > 0 && sched_setaffinity(0, sizeof unused, &unused) == 0)
        sched_setaffinity(0, sizeof allowed, &allowed);
}

static void await_round_after(lope_team *team, worker *self, unsigned round) {
    for (int spin = 0; spin < SPINS; spin++) {
        if (atomic_load(&team->round) != round)
            return;
        pause_briefly();
    }
    leave_shared_core(team, self);
    double start = lope_seconds();
    double deadline = start + (start < self->wary_until ? wary_yielding_seconds : yielding_seconds);
    while (lope_seconds() < deadline) {
        if (atomic_load(&team->round) != round)
            return;
        sched_yield();
    }
    atomic_fetch_add(&team->sleepers, 1);
    while (atomic_load(&team->round) == round) // with no mutex, for which the woken would queue
        syscall(SYS_futex, &team->round, FUTEX_WAIT_PRIVATE, round, NULL, NULL, 0);
    atomic_fetch_sub(&team->sleepers, 1);
    double end = lope_seconds();
    if (end - start > yielding_seconds)
        self->wary_until = end + wary_seconds;
}

// True for the last of `count`, which leaves the counter ready for the next barrier.
static bool is_last_of(atomic_int *arrived, int count) {
    if (atomic_fetch_add(arrived, 1) + 1 < count)
        return false;
    atomic_store_explicit(arrived, 0, memory_order_relaxed);
    return true;
}

// Counts a thread in. True for the last of the team.
static bool arrive(lope_team *team, int thread) {
    if (team->size <= GROUP)
        return is_last_of(&team->arrived, team->size);
    int first = thread - thread % GROUP, left = team->size - first;
    return is_last_of(&team->workers[first].arrived, left < GROUP ? left : GROUP) &&
           is_last_of(&team->groups_arrived, (team->size + GROUP - 1) / GROUP);
}

void lope_team_barrier(lope_team *team, int thread) {
    if (team->size == 1)
        return;
    worker *self = &team->workers[thread];
    int core = sched_getcpu();
    if (core != atomic_load_explicit(&self->core, memory_order_relaxed))
        atomic_store(&self->core, core);
    unsigned round = atomic_load(&team->round);
    if (!arrive(team, thread)) {
        await_round_after(team, self, round);
        return;
    }
    atomic_store(&team->round, round + 1);
    if (atomic_load(&team->sleepers) > 0)
        syscall(SYS_futex, &team->round, FUTEX_WAKE_PRIVATE, INT_MAX, NULL, NULL, 0);
}

static void *serve(void *argument) {
    worker *self = argument;
    lope_team *team = self->team;
    for (;;) {
        lope_team_barrier(team, self->number);
        if (!team->work)
            return NULL;
        team->work(team->context, self->number);
        lope_team_barrier(team, self->number);
    }
}

lope_status lope_team_create(int size, lope_team **created, lope_error *error) {
    lope_team *team = lope_allocate_pages(team_bytes(size));
    if (!team)
        return lope_out_of_memory(error);
    team->size = size;
    atomic_store(&team->workers[0].core, sched_getcpu());

    // Workers inherit this mask, so the host's signals go to the host's threads.
    sigset_t all, previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    int started = 1, failure = 0;
    for (; started < size; started++) {
        worker *next = &team->workers[started];
        next->team = team;
        next->number = started;
        failure = pthread_create(&next->handle, NULL, serve, next);
        if (failure)
            break;
    }
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    team->started = started;
    if (failure) {
        lope_team_destroy(team);
        return lope_fail(error, LOPE_DEVICE, "cannot start %d threads (%s): lower `threads`", size,
                         strerror(failure));
    }
    *created = team;
    return LOPE_OK;
}

void lope_team_destroy(lope_team *team) {
    if (!team)
        return;
    team->work = NULL;
    for (int number = team->started; number < team->size; number++)
        arrive(team, number);
    lope_team_barrier(team, 0);
    for (int number = 1; number < team->started; number++)
        pthread_join(team->workers[number].handle, NULL);
    lope_free_pages(team, team_bytes(team->size));
}

void lope_team_run(lope_team *team, void (*work)(void *context, int thread), void *context) {
    team->work = work;
    team->context = context;
    lope_team_barrier(team, 0);
    work(context, 0);
    lope_team_barrier(team, 0);
}
