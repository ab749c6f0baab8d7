// Time.
#ifndef LOPE_BASE_CLOCK_H
#define LOPE_BASE_CLOCK_H

// Seconds on a clock that never goes back. Only differences mean anything.
double lope_seconds(void);

// Seconds since 1970, UTC.
double lope_wall_time(void);

// The local time as YYYYMMDD-HHMMSS, for folder names.
void lope_timestamp(char text[16]);

#endif
