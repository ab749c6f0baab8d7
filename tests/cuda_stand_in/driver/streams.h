// Queued work. None of it is done until something waits for it.
#ifndef STAND_IN_DRIVER_STREAMS_H
#define STAND_IN_DRIVER_STREAMS_H

#include "driver/objects.h"

#include <deque>
#include <functional>

namespace stand_in {

struct Work {
    std::function<void()> run;
    std::vector<Object *> uses;
};

// Adds to the stream's queue, unless the call has failed.
CUresult enqueue(Call &call, CUstream stream, Work work);

// Checks a launch, and copies its parameters.
Work kernel_work(Call &call, const CUDA_KERNEL_NODE_PARAMS &launch);

} // namespace stand_in

struct CUstream_st : stand_in::Object {
    static constexpr const char *called = "stream";
    std::deque<stand_in::Work> queue;
    size_t done = 0; // pieces of work that have left the queue
};

#endif
