// What the host does about the threads of asynchronous runners, from which its environments and
// models are called.
#ifndef LOPE_ALGO_RUNNER_HOOK_H
#define LOPE_ALGO_RUNNER_HOOK_H

typedef struct lope_runner_hook {
    // On a runner's thread, first and last. `arrive` gives what the host knows the thread by.
    void *(*arrive)(void *context);
    void (*depart)(void *context, void *thread);
    // On the thread that called into lope, while that runner waits: its failure is the one that
    // the user is told of. Others are not passed on.
    void (*own_failure)(void *context, void *thread);
} lope_runner_hook;

#endif
