// A program as a list of kernel launches.
#ifndef LOPE_COMPUTE_GPU_PLAN_H
#define LOPE_COMPUTE_GPU_PLAN_H

#include "compute/gpu/gpu.h"

typedef struct lope_launch_range {
    size_t begin, end;
} lope_launch_range;

// Some of a pass's rows, with the launches on either side of its host call.
typedef struct lope_gpu_part {
    word first, rows;
    lope_launch_range before, after;
} lope_gpu_part;

// A pass without a host call is one part, all `before`. One with a host call has up to two, so that
// the card works on one while the host steps the other.
typedef struct lope_gpu_stage {
    const lope_host_call *host; // or NULL
    size_t pinned_at[LOPE_MAX_HOST_ARRAYS];
    lope_gpu_part parts[LOPE_MARKS];
    int part_count;
} lope_gpu_stage;

typedef struct lope_gpu_plan {
    lope_gpu_launch *launches;
    size_t launch_count, launch_capacity;
    lope_partials partials; // of a program that learns
    bool calls_host;

    word steps_seen; // of the latest run from step 0
    void *graph;     // of such a run, or NULL
    unsigned graph_buffers;

    size_t stage_count;
    lope_gpu_stage stages[]; // one a pass, and one for the optimiser
} lope_gpu_plan;

// As in lope_backend.
lope_status lope_gpu_make_plan(lope_program *program, lope_error *error);
void lope_gpu_forget(lope_program *program);
lope_status lope_gpu_run(lope_program *program, word first_step, word steps, lope_error *error);

#endif
