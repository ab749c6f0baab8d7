// The lope command, with the processor time of each thread between its barriers taken. The slowest
// thread of each stretch gives the time that enough cores would need, so a small machine can tell
// how a large one would share the work. The linker routes the team's calls through here.
// Usage: span REPORT ARGUMENT... Writes {"barriers", "work_seconds", "serial_seconds",
// "span_seconds"} to REPORT. Serial time is that in which one thread did nine tenths of the work.
#define _POSIX_C_SOURCE 200809L // NOLINT(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
#include "base/threads.h"
#include "cli/cli.h"
#include "config/config.h"

#include <math.h>
#include <stdio.h>
#include <time.h>

typedef void task(void *context, int thread);
void real_run(lope_team *team, task *work, void *context) __asm__("__real_lope_team_run");
void timed_run(lope_team *team, task *work, void *context) __asm__("__wrap_lope_team_run");
void real_barrier(lope_team *team, int thread) __asm__("__real_lope_team_barrier");
void timed_barrier(lope_team *team, int thread) __asm__("__wrap_lope_team_barrier");

static struct { double began, took; } threads[LOPE_MAX_THREADS];

static struct {
    long barriers;
    double work, serial, span;
} total;

static double own_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static void start_clock(int thread) {
    threads[thread].began = own_seconds();
}

// Less the cost of reading the clock, which is all that an idle thread would show.
static void stop_clock(int thread) {
    double now = own_seconds(), reading = own_seconds() - now;
    threads[thread].took = fmax(0, now - threads[thread].began - reading);
}

// While every thread is stopped.
static void end_stretch(void) {
    double sum = 0, longest = 0;
    for (int i = 0; i < LOPE_MAX_THREADS; i++) {
        sum += threads[i].took;
        longest = fmax(longest, threads[i].took);
        threads[i].took = 0;
    }
    total.barriers++;
    total.work += sum;
    total.span += longest;
    total.serial += longest > 0.9 * sum ? longest : 0;
}

void timed_barrier(lope_team *team, int thread) {
    stop_clock(thread);
    real_barrier(team, thread);
    if (thread == 0)
        end_stretch();
    real_barrier(team, thread);
    start_clock(thread);
}

typedef struct call {
    task *work;
    void *context;
} call;

static void timed_work(void *context, int thread) {
    const call *asked = context;
    start_clock(thread);
    asked->work(asked->context, thread);
    stop_clock(thread);
}

void timed_run(lope_team *team, task *work, void *context) {
    stop_clock(0);
    end_stretch();
    real_run(team, timed_work, &(call){work, context});
    end_stretch();
    start_clock(0);
}

int main(int count, char **arguments) {
    FILE *report = count > 2 ? fopen(arguments[1], "w") : NULL;
    if (!report) {
        fprintf(stderr, "usage: span REPORT ARGUMENT...\n");
        return 2;
    }
    int status = lope_cli_main(count - 1, arguments + 1, NULL);
    stop_clock(0);
    end_stretch();
    fprintf(report,
            "{\"barriers\": %ld, \"work_seconds\": %g, \"serial_seconds\": %g, "
            "\"span_seconds\": %g}\n",
            total.barriers - 1, total.work, total.serial, total.span);
    return fclose(report) == 0 ? status : 1;
}
