#include "base/clock.h"

#include <time.h>

static double read_clock(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

double lope_seconds(void) {
    return read_clock(CLOCK_MONOTONIC);
}

double lope_wall_time(void) {
    return read_clock(CLOCK_REALTIME);
}

void lope_timestamp(char text[16]) {
    time_t now = time(NULL);
    struct tm local;
    if (!localtime_r(&now, &local) || strftime(text, 16, "%Y%m%d-%H%M%S", &local) == 0)
        text[0] = '\0';
}
