// Streams and events.
#include "driver/streams.h"

struct CUevent_st : stand_in::Object {
    static constexpr const char *called = "event";
    CUstream stream = nullptr; // of its latest record, which follows
    size_t position = 0;       // this much of the stream's work
    bool captured = false;
};

namespace stand_in {

// Whether work may be added to the stream.
static bool admits(Call &call, CUstream_st &stream) {
    if (stream.capture) {
        call.note("captured", 1);
        if (stream.capture->invalidated)
            call.fail(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
        stream.capture->invalidated = call.failed();
    }
    return !call.failed();
}

CUresult enqueue(Call &call, CUstream stream, Work work) {
    if (!admits(call, checked(stream)))
        return call.result();
    if (stream->capture) {
        stream->capture->work.push_back(std::move(work));
    } else {
        for (Object *used : work.uses)
            used->pending++;
        stream->queue.push_back(std::move(work));
    }
    return CUDA_SUCCESS;
}

static void work_until(CUstream_st &stream, size_t position) {
    for (; stream.done < position || (has_crashed() && !stream.queue.empty()); stream.done++) {
        const Work &work = stream.queue.front();
        if (!has_crashed())
            work.run();
        for (Object *used : work.uses)
            used->pending--;
        stream.queue.pop_front();
    }
}

static size_t end_of(const CUstream_st &stream) {
    return stream.done + stream.queue.size();
}

CUresult cuStreamCreate(CUstream *stream, unsigned flags) {
    Call call(__func__, Needs::context);
    require(flags == CU_STREAM_DEFAULT || flags == CU_STREAM_NON_BLOCKING, "the flags are unknown");
    CUstream &result = result_at(stream);
    if (!call.failed())
        result = create<CUstream_st>();
    return call.result();
}

// Its work stays queued.
CUresult cuStreamDestroy(CUstream stream) {
    Call call(__func__, Needs::context);
    require(!checked(stream).capture, "the stream is being captured");
    stream->alive = false;
    return call.result();
}

CUresult cuStreamSynchronize(CUstream stream) {
    Call call(__func__, Needs::context);
    require(!checked(stream).capture, "the stream is being captured");
    require_no_capture();
    work_until(*stream, end_of(*stream));
    return call.result();
}

CUresult cuEventCreate(CUevent *event, unsigned flags) {
    Call call(__func__, Needs::context);
    require(!(flags & ~(CU_EVENT_BLOCKING_SYNC | CU_EVENT_DISABLE_TIMING)),
            "the flags are unknown");
    CUevent &result = result_at(event);
    if (!call.failed())
        result = create<CUevent_st>();
    return call.result();
}

CUresult cuEventDestroy(CUevent event) {
    Call call(__func__, Needs::context);
    checked(event).alive = false;
    return call.result();
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
    Call call(__func__, Needs::context);
    checked(event);
    if (admits(call, checked(stream))) {
        event->stream = stream;
        event->position = end_of(*stream);
        event->captured = stream->capture;
    }
    return call.result();
}

CUresult cuEventSynchronize(CUevent event) {
    Call call(__func__, Needs::context);
    require(!checked(event).captured, "the event was last recorded in a capture");
    require_no_capture();
    if (event->stream) {
        work_until(*event->stream, event->position);
        call.note("still_queued", event->stream->queue.size());
    }
    return call.result();
}

} // namespace stand_in
