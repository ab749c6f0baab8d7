// What a kind of scheduler provides, and what all kinds share.
#ifndef LOPE_TUNE_SCHEDULER_RULE_H
#define LOPE_TUNE_SCHEDULER_RULE_H

#include "tune/scheduler.h"

// Any function may be NULL. With none, trials run to their end in the order they were added.
typedef struct lope_scheduler_rule {
    size_t shared_size, trial_size; // of its state, which starts as zeros
    void (*release)(lope_scheduler *scheduler);
    // `notes` is NULL or an object, and a missing key has a new trial's value. It fails with
    // LOPE_INVALID or LOPE_MEMORY.
    lope_status (*add)(lope_scheduler *scheduler, int trial, json_t *notes);
    json_t *(*notes)(const lope_scheduler *scheduler, int trial);
    void (*set_live)(lope_scheduler *scheduler, int trial, bool live);
    // `time` is finite, and `score` finite or NAN. False if memory ran out.
    bool (*report)(lope_scheduler *scheduler, int trial, double time, double score,
                   lope_verdict *verdict);
    lope_verdict (*saved)(lope_scheduler *scheduler, int trial, bool others_wait);
    bool (*next_exploit)(lope_scheduler *scheduler, int *trial, int *donor);
    json_t *(*explore)(const lope_scheduler *scheduler, int trial, const json_t *parameters);
    double (*turn)(const lope_scheduler *scheduler, int trial);
} lope_scheduler_rule;

extern const lope_scheduler_rule lope_asha, lope_median, lope_pbt;

struct lope_scheduler {
    const lope_scheduler_config *config;
    const lope_scheduler_rule *rule;
    uint64_t seed;
    void *shared, *trials; // the rule's: one, and [count]
    int count;
    size_t capacity;
    // The trials whose notes have changed, as a stack threaded through [count] links.
    int last_changed, *links;
    size_t link_capacity;
};

void lope_scheduler_mark_changed(lope_scheduler *scheduler, int trial);

// A stream of random numbers.
typedef struct lope_draws {
    uint32_t key[2], count;
} lope_draws;

typedef enum lope_occasion {
    LOPE_FOR_BRACKET,
    LOPE_FOR_DONOR,
    LOPE_FOR_MUTATION
} lope_occasion;

lope_draws lope_scheduler_draws(const lope_scheduler *scheduler, lope_occasion occasion, int trial,
                                int count);

// From [0, 1).
double lope_draw(lope_draws *draws);

// In notes, NAN is null.
json_t *lope_note_of(double value);
double lope_noted_number(const json_t *note);

// One trial's values at rising times. Starts as {0}; free `points`.
typedef struct lope_history {
    struct lope_moment {
        double time, value;
    } * points;
    size_t count, capacity;
} lope_history;

// False if memory ran out.
bool lope_history_append(lope_history *history, double time, double value);

// [time, value, time, value, ...]
json_t *lope_history_note(const lope_history *history);

// Calls `enter` for each point of such a note, which may be NULL.
lope_status lope_history_replay(const json_t *note, lope_scheduler *scheduler, int trial,
                                bool (*enter)(lope_scheduler *, int, double time, double value));

#endif
