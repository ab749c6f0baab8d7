// What a host does for `executor: ray`: it keeps workers on other machines, and carries each job's
// files there and back. It knows nothing of scheduling.
#ifndef LOPE_TUNE_CLUSTER_H
#define LOPE_TUNE_CLUSTER_H

#include "tune/executor.h"

// What each worker holds of one node.
typedef struct lope_request {
    double cpu, gpu;
    double spare_cpu;  // more, as far as a node has any
    bool waits;        // for a node that can meet it, if there is none
    double runner_cpu; // that its trial's runners hold, on any nodes
} lope_request;

typedef struct lope_grant {
    double cpu; // of each worker
    int nodes;  // as things stand at the start
    int workers;
} lope_grant;

// `start`, `tell`, `interrupt` and `wait` are the executor's. An event is given only once the
// trial's folder here holds all that its worker had written by then, as durably.
typedef struct lope_cluster_source {
    // Connects. Unless it fails, `close` follows.
    lope_status (*open)(void *context, const lope_request *request, const lope_buffer *parcel,
                        double timeout_s, lope_grant *grant, lope_error *error);
    lope_status (*staff)(void *context, int wanted, int *ready, lope_error *error);
    lope_status (*start)(void *context, const lope_job *job, lope_error *error);
    void (*tell)(void *context, int trial, lope_verdict verdict);
    void (*interrupt)(void *context);
    // Gives the row as a new reference, and the text in `text`. It also returns, with no event,
    // when a worker has become ready.
    lope_status (*wait)(void *context, double seconds, lope_event *event, json_t **row,
                        lope_path *text, lope_error *error);
    void (*close)(void *context);
} lope_cluster_source;

// From now on the executor's workers are on the host's cluster. Fill its parcel first.
lope_status lope_executor_join(lope_executor *executor, const lope_host *host,
                               const lope_request *request, lope_grant *grant, lope_error *error);

// Asks the cluster for `wanted` workers, and gives how many there are now, busy or not. That many
// jobs may run at once.
lope_status lope_executor_staff(lope_executor *executor, int wanted, int *ready, lope_error *error);

#endif
