#include "base/signals.h"

#include "base/clock.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>

// timeout(1) and some launchers deliver one request twice: to the process and to its group.
enum {
    ECHO_MILLISECONDS = 200
};

// Atomic, since any thread may run the handler.
static atomic_int stop_signal;
static atomic_llong asked_at; // milliseconds, or 0

static void set_handler(int number, void (*handler)(int)) {
    struct sigaction action = {.sa_handler = handler, .sa_flags = SA_RESTART};
    sigemptyset(&action.sa_mask);
    sigaction(number, &action, NULL);
}

static void ask_to_stop(int number) {
    int saved = errno;
    long long now = 1 + (long long)(lope_seconds() * 1000), first = 0;
    if (atomic_compare_exchange_strong(&asked_at, &first, now)) {
        stop_signal = number;
    } else if (number != SIGHUP && now - first > ECHO_MILLISECONDS) {
        set_handler(number, SIG_DFL);
        (void)raise(number);
    }
    errno = saved;
}

void lope_ignore_write_signals(void) {
    set_handler(SIGPIPE, SIG_IGN);
    set_handler(SIGXFSZ, SIG_IGN);
}

void lope_catch_stop_signals(void) {
    stop_signal = 0;
    asked_at = 0;
    set_handler(SIGINT, ask_to_stop);
    set_handler(SIGTERM, ask_to_stop);
    struct sigaction hangup;
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN)
        set_handler(SIGHUP, ask_to_stop);
}

int lope_stop_signal(void) {
    return stop_signal;
}
