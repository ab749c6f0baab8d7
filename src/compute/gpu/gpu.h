// What the CUDA and OpenCL back ends have in common: everything but the calls to their drivers.
#ifndef LOPE_COMPUTE_GPU_GPU_H
#define LOPE_COMPUTE_GPU_GPU_H

#include "base/threads.h"
#include "compute/backend.h"
#include "compute/kernels/launch.h"
#include "compute/survey.h"

typedef enum lope_kernel {
#define LOPE_NUMBER_KERNEL(name) LOPE_KERNEL_##name,
    LOPE_CUDA_KERNELS(LOPE_NUMBER_KERNEL)
#undef LOPE_NUMBER_KERNEL
    LOPE_KERNEL_COUNT
} lope_kernel;

enum {
    LOPE_PRODUCTS = LOPE_KERNEL_forward_small_tf32 - LOPE_KERNEL_forward_small_fp32, // a precision
    LOPE_MARKS = 2
};

// As the compiled kernels are called.
const char *lope_kernel_name(lope_kernel kernel);

typedef struct lope_gpu_buffer {
    union {
        unsigned long long address; // CUDA's
        void *handle;               // OpenCL's
    } at;
    size_t words; // 0: there is none
} lope_gpu_buffer;

typedef struct lope_gpu_launch {
    lope_kernel kernel;
    word groups[2];
    lope_launch arguments;
} lope_gpu_launch;

_Static_assert(2 * sizeof(void *) + sizeof(lope_launch) <= 1024,
               "OpenCL 1.2 promises a kernel only 1024 bytes of arguments");

typedef struct lope_gpu lope_gpu;

// Work goes to one queue and is done in order. A call that fails says so through lope_gpu_fail, and
// its caller need not check: after a failure, calls that queue work are not made or do nothing.
// Places and sizes are in words, and `memory` is the buffer that is copied to and from.
typedef struct lope_gpu_driver {
    // Every call but `close` is made between these, which leave the calling thread as it was.
    void (*enter)(lope_gpu *gpu);
    void (*leave)(lope_gpu *gpu);
    void (*close)(lope_gpu *gpu); // frees it

    // False if the card lacks the room. `limit` then gives what it has, such as "2 GiB free".
    bool (*allocate)(lope_gpu *gpu, lope_gpu_buffer *buffer, size_t words, char limit[96]);
    void (*release)(lope_gpu *gpu, const lope_gpu_buffer *buffer);
    // Sets `pinned`: host memory that the card can copy to and from while the host works.
    void (*pin)(lope_gpu *gpu, size_t words);
    void (*unpin)(lope_gpu *gpu);

    void (*zero)(lope_gpu *gpu, const lope_gpu_buffer *buffer, size_t at, size_t words);
    void (*copy)(lope_gpu *gpu, const lope_gpu_buffer *to, size_t words);
    void (*upload)(lope_gpu *gpu, size_t at, const void *from, size_t words);
    void (*download)(lope_gpu *gpu, size_t at, void *to, size_t words);
    void (*launch)(lope_gpu *gpu, const lope_gpu_launch *launch);

    void (*mark)(lope_gpu *gpu, int mark);  // a point in the queue
    void (*await)(lope_gpu *gpu, int mark); // waits for the work before it
    void (*finish)(lope_gpu *gpu);          // waits for all work

    // NULL where there are no graphs. Launches between the first two are kept, and not run.
    void (*begin_graph)(lope_gpu *gpu);
    void *(*end_graph)(lope_gpu *gpu);
    void (*replay)(lope_gpu *gpu, void *graph);
    void (*destroy_graph)(lope_gpu *gpu, void *graph);
} lope_gpu_driver;

// A driver's own type begins with this.
struct lope_gpu {
    lope_device base; // the driver sets the name, description, precision and has_doubles
    const lope_gpu_driver *driver;
    word units;         // multiprocessors
    size_t taken_bytes; // of its memory when it was opened; 0 if the driver does not say
    lope_error failure; // the first; its status is LOPE_OK until there is one

    lope_gpu_buffer memory, scratch;
    unsigned buffers_made; // a graph holds the buffers' addresses, so it is stale once this changes
    float *pinned;
    size_t pinned_words;
    lope_team *team;
    int threads;
};

typedef struct lope_gpu_api {
    void (*survey)(lope_survey *survey);
    // NULL if the host's memory ran out. Any other failure is in the result.
    lope_gpu *(*open)(int index, lope_precision precision);
} lope_gpu_api;

extern const lope_gpu_api lope_cuda_api, lope_opencl_api;

void lope_obstruct(lope_obstacle *obstacle, const char *remedy, const char *cause_format, ...)
    LOPE_PRINTF(3, 4);

// Keeps the message if this is the first failure.
void lope_gpu_fail(lope_gpu *gpu, const char *format, ...) LOPE_PRINTF(2, 3);

static inline bool lope_gpu_failed(const lope_gpu *gpu) {
    return gpu->failure.status != LOPE_OK;
}

// Calls the driver's `leave`, and reports any failure so far.
lope_status lope_gpu_leave(lope_gpu *gpu, lope_error *error);

// Makes what a driver has opened into a device, or closes it.
lope_status lope_gpu_start(lope_gpu *gpu, int threads, lope_device **device, lope_error *error);

// Enlarges the scratch and the pinned memory to at least these sizes. Their contents are lost.
lope_status lope_gpu_make_room(lope_gpu *gpu, size_t scratch_words, size_t pinned_words,
                               lope_error *error);

#endif
