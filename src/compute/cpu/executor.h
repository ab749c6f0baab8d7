// Running programs on a team of threads, a cache-sized block of rows at a time.
#ifndef LOPE_COMPUTE_CPU_EXECUTOR_H
#define LOPE_COMPUTE_CPU_EXECUTOR_H

#include "base/threads.h"
#include "compute/backend.h"
#include "compute/cpu/kernels.h"

#include <stdalign.h>

// One thread's own memory.
typedef struct lope_cpu_thread {
    alignas(128) float *workspace; // scratch, the kernels' room, rearranged weights
    size_t workspace_words;
    alignas(128) float squares; // its share of the gradient's squared norm
} lope_cpu_thread;

typedef struct lope_cpu_device {
    lope_device base;
    const lope_cpu_kernels *kernels;
    const lope_cpu_bf16_kernels *bf16; // NULL if it has none; used if `base.precision` says
    float *memory;
    size_t frozen_words; // at its start
    lope_team *team;
    int thread_count;
    lope_cpu_thread threads[];
} lope_cpu_device;

// As in lope_backend.
lope_status lope_cpu_plan(lope_program *program, lope_error *error);
void lope_cpu_forget(lope_program *program);
lope_status lope_cpu_run(lope_program *program, word first_step, word steps, lope_error *error);
lope_status lope_cpu_run_followed(lope_program *program, word steps, lope_program *follower,
                                  lope_error *error);

#endif
