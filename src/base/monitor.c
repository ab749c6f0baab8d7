#include "base/monitor.h"

#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

struct lope_thread {
    pthread_t handle;
    void (*work)(void *context);
    void *context;
};

static void *run(void *argument) {
    const lope_thread *thread = argument;
    thread->work(thread->context);
    return NULL;
}

lope_status lope_thread_start(void (*work)(void *context), void *context, lope_thread **started,
                              lope_error *error) {
    lope_thread *thread = malloc(sizeof *thread);
    if (!thread)
        return lope_out_of_memory(error);
    *thread = (lope_thread){.work = work, .context = context};
    int failure = pthread_create(&thread->handle, NULL, run, thread);
    if (failure) {
        free(thread);
        return lope_fail(error, LOPE_DEVICE, "cannot start a thread (%s)", strerror(failure));
    }
    *started = thread;
    return LOPE_OK;
}

void lope_thread_join(lope_thread *thread) {
    if (thread)
        pthread_join(thread->handle, NULL);
    free(thread);
}

struct lope_monitor {
    pthread_mutex_t mutex;
    pid_t process;
    size_t count;
    pthread_cond_t conditions[];
};

lope_status lope_monitor_create(size_t conditions, lope_monitor **created, lope_error *error) {
    lope_monitor *monitor = *created =
        malloc(sizeof *monitor + conditions * sizeof(pthread_cond_t));
    if (!monitor)
        return lope_out_of_memory(error);
    pthread_mutex_init(&monitor->mutex, NULL);
    monitor->process = getpid();
    monitor->count = conditions;
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC); // that of lope_seconds
    for (size_t i = 0; i < conditions; i++)
        pthread_cond_init(&monitor->conditions[i], &attributes);
    pthread_condattr_destroy(&attributes);
    return LOPE_OK;
}

void lope_monitor_destroy(lope_monitor *monitor) {
    if (!monitor)
        return;
    for (size_t i = 0; i < monitor->count; i++)
        pthread_cond_destroy(&monitor->conditions[i]);
    pthread_mutex_destroy(&monitor->mutex);
    free(monitor);
}

bool lope_monitor_is_inherited(const lope_monitor *monitor) {
    return monitor->process != getpid();
}

void lope_monitor_enter(lope_monitor *monitor) {
    pthread_mutex_lock(&monitor->mutex);
}

void lope_monitor_leave(lope_monitor *monitor) {
    pthread_mutex_unlock(&monitor->mutex);
}

void lope_monitor_wait(lope_monitor *monitor, size_t condition, double deadline) {
    if (isinf(deadline)) {
        pthread_cond_wait(&monitor->conditions[condition], &monitor->mutex);
        return;
    }
    struct timespec until = {(time_t)deadline, (long)((deadline - floor(deadline)) * 1e9)};
    pthread_cond_timedwait(&monitor->conditions[condition], &monitor->mutex, &until);
}

void lope_monitor_wake(lope_monitor *monitor, size_t condition) {
    pthread_cond_signal(&monitor->conditions[condition]);
}
