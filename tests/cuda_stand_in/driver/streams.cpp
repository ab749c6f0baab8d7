// Streams and events.
#include "driver/streams.h"

struct CUevent_st : stand_in::Object {
    static constexpr const char *called = "event";
    CUstream stream = nullptr; // of its latest record, which follows
    size_t position = 0;       // this much of the stream's work
};

namespace stand_in {

CUresult enqueue(Call &call, CUstream stream, Work work) {
    checked(stream);
    if (call.failed())
        return call.result();
    for (Object *used : work.uses)
        used->pending++;
    stream->queue.push_back(std::move(work));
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
    checked(stream).alive = false;
    return call.result();
}

CUresult cuStreamSynchronize(CUstream stream) {
    Call call(__func__, Needs::context);
    checked(stream);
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
    checked(stream);
    if (!call.failed()) {
        event->stream = stream;
        event->position = end_of(*stream);
    }
    return call.result();
}

CUresult cuEventSynchronize(CUevent event) {
    Call call(__func__, Needs::context);
    if (checked(event).stream) {
        work_until(*event->stream, event->position);
        call.note("still_queued", event->stream->queue.size());
    }
    return call.result();
}

} // namespace stand_in
