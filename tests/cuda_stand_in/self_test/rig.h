// Runs each case in a process of its own, since a violation ends it.
#ifndef STAND_IN_SELF_TEST_RIG_H
#define STAND_IN_SELF_TEST_RIG_H

#include <cuda.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    WORDS = 1000, // not a multiple of an allocation's alignment
    BYTES = 4 * WORDS
};

// What open_rig makes, in the current context, and close_rig releases.
typedef struct resources {
    CUdevice device;
    CUcontext context;
    CUstream stream;
    CUevent event;
    CUmodule module;
    CUdeviceptr memory;
    float *pinned;
} resources;
extern resources rig;

void open_context(int ordinal);
void close_context(void);
void open_rig(void);
void close_rig(void);

void *probes_image(void);
CUfunction probe(const char *name);
CUresult launch(const char *name, unsigned threads, int first, int second);
void run(const char *name, unsigned threads, int first, int second); // and waits
void upload(void);                                                   // queues a copy of rig.pinned
void download(void);                                                 // to rig.pinned, and waits
CUgraph new_graph(void);
CUgraphNode add_put(CUgraph graph, CUgraphNode after, int index, int value); // `after` may be NULL
CUgraphExec instantiate(CUgraph graph);                                      // and destroys it
void in_another_thread(void (*function)(void));

// True in the new process. The old one waits, and checks that it reported `violation`, or none.
bool in_child(const char *violation, const char *file, int line);
int failed_cases(void);

#define CASE(violation, ...)                                                                       \
    if (in_child(violation, __FILE__, __LINE__)) {                                                 \
        __VA_ARGS__;                                                                               \
        exit(0);                                                                                   \
    }

void expect(bool holds, const char *what, int line);
#define EXPECT(condition) expect(condition, #condition, __LINE__)
#define OK(call) EXPECT((call) == CUDA_SUCCESS)

void test_violations(void);
void test_behaviours(void);

#endif
