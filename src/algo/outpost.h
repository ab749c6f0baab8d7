// A runner on another machine than its learner's, from which it has only JSON and plain words.
// The host there calls these in their order, and carries what they give (env/remote.h).
#ifndef LOPE_ALGO_OUTPOST_H
#define LOPE_ALGO_OUTPOST_H

#include "algo/runner.h"

// For one rollout.
typedef struct lope_order {
    lope_counters counters; // as of the weights
    int64_t pool_filled;
    int64_t restart; // negative, or what lope_runner_restart is to be given first
} lope_order;

// An answer is what lope_runner_sample makes, and then this.
typedef struct lope_receipt {
    int64_t steps, updates;
} lope_receipt;

// Starts as {.runner = {.number, .listener}}, may be released at any stage, and must not move.
typedef struct lope_outpost {
    lope_runner runner;
    lope_training training;
    lope_parcel answer;
} lope_outpost;

// Makes its environments. `document` is from lope_training_portable_json.
lope_status lope_outpost_create(lope_outpost *outpost, const json_t *document, lope_error *error);

// Makes its policies, on one thread of the CPU. `graphs` is from lope_agent_graphs_json.
lope_status lope_outpost_brief(lope_outpost *outpost, const json_t *graphs, lope_error *error);

// `bytes` are aligned as words are.
lope_status lope_outpost_take_weights(lope_outpost *outpost, int kind, const void *bytes,
                                      size_t size, lope_error *error);

// Fills `answer`, for the bytes of a lope_order.
lope_status lope_outpost_sample(lope_outpost *outpost, const void *bytes, size_t size,
                                lope_error *error);

void lope_outpost_release(lope_outpost *outpost);

#endif
