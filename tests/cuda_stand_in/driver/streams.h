// Queued work. None of it is done until something waits for it.
#ifndef STAND_IN_DRIVER_STREAMS_H
#define STAND_IN_DRIVER_STREAMS_H

#include "driver/objects.h"

#include <deque>
#include <functional>
#include <pthread.h>

namespace stand_in {

struct Work {
    std::function<void()> run;
    std::vector<Object *> uses;
};

struct Capture {
    CUstreamCaptureMode mode;
    pthread_t thread;
    bool invalidated;
    std::vector<Work> work;
};

// Adds to the stream's queue, or to its capture. A call that fails spoils the capture.
CUresult enqueue(Call &call, CUstream stream, Work work);

// For a call that waits, or whose effect a graph could not repeat.
void require_no_capture();

} // namespace stand_in

struct CUstream_st : stand_in::Object {
    static constexpr const char *called = "stream";
    std::deque<stand_in::Work> queue;
    size_t done = 0; // pieces of work that have left the queue
    stand_in::Capture *capture = nullptr;
};

#endif
