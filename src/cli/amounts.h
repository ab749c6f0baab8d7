// Numbers as people like to read them. A NaN is "-".
#ifndef LOPE_CLI_AMOUNTS_H
#define LOPE_CLI_AMOUNTS_H

#include <jansson.h>

typedef struct lope_amount {
    char text[128];
} lope_amount;

lope_amount lope_show_count(double count);      // "1,048,576"
lope_amount lope_show_score(double score);      // "-183.2", "0.0421"
lope_amount lope_show_rate(double rate);        // "312k", "1.2M"
lope_amount lope_show_duration(double seconds); // "4.2 s", "3 min 07 s", "2 h 05 min"

// A count and a noun that takes an "s": "1 step", "4,096 steps".
lope_amount lope_show_plural(double count, const char *noun);

// How far a result has come: "20 iterations, 81,920 steps, 0.3 s".
lope_amount lope_show_work(const json_t *result);

#endif
