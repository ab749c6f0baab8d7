// Stream capture, and graphs.
#include "driver/streams.h"

#include <memory>
#include <set>

namespace stand_in {

struct Graph : Object {
    std::shared_ptr<const std::vector<Work>> nodes; // a launch keeps them until it has run
    std::vector<Object *> uses;
};

} // namespace stand_in

struct CUgraph_st : stand_in::Graph {
    static constexpr const char *called = "graph";
};

struct CUgraphExec_st : stand_in::Graph {
    static constexpr const char *called = "executable graph";
};

namespace stand_in {

static std::set<const Capture *> &captures() {
    static auto *const open = new std::set<const Capture *>;
    return *open;
}

static bool is_mine(const Capture &capture) {
    return pthread_equal(capture.thread, pthread_self());
}

void require_no_capture() {
    for (const Capture *capture : captures())
        require(capture->mode == CU_STREAM_CAPTURE_MODE_RELAXED ||
                    (capture->mode == CU_STREAM_CAPTURE_MODE_THREAD_LOCAL && !is_mine(*capture)),
                "this call is not allowed during a capture");
}

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode mode) {
    Call call(__func__, Needs::context);
    require(!checked(stream).capture, "the stream is already being captured");
    require(mode <= CU_STREAM_CAPTURE_MODE_RELAXED, "the mode is unknown");
    if (!call.failed()) {
        stream->capture = new Capture{mode, pthread_self(), false, {}};
        captures().insert(stream->capture);
    }
    return call.result();
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph *graph) {
    Call call(__func__, Needs::context);
    std::unique_ptr<Capture> capture(checked(stream).capture);
    require(capture != nullptr, "the stream is not being captured");
    require(capture->mode == CU_STREAM_CAPTURE_MODE_RELAXED || is_mine(*capture),
            "the capture was begun by another thread");
    stream->capture = nullptr;
    captures().erase(capture.get());
    result_at(graph) = nullptr;
    if (capture->invalidated || call.failed())
        return call.fail(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
    std::set<Object *> uses;
    for (const Work &work : capture->work)
        uses.insert(work.uses.begin(), work.uses.end());
    *graph = create<CUgraph_st>();
    (*graph)->uses.assign(uses.begin(), uses.end());
    (*graph)->nodes = std::make_shared<const std::vector<Work>>(std::move(capture->work));
    return CUDA_SUCCESS;
}

static void require_intact(const Graph &graph) {
    for (const Object *used : graph.uses)
        require(used->alive, "the graph's ", used->kind, " has been released");
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec *executable, CUgraph graph,
                                     unsigned long long flags) {
    Call call(__func__, Needs::context);
    require(flags == 0, "the stand-in knows no flags");
    require_intact(checked(graph));
    CUgraphExec &result = result_at(executable);
    if (!call.failed()) {
        result = create<CUgraphExec_st>();
        result->nodes = graph->nodes;
        result->uses = graph->uses;
    }
    return call.result();
}

CUresult cuGraphLaunch(CUgraphExec executable, CUstream stream) {
    Call call(__func__, Needs::context);
    require_intact(checked(executable));
    require(!checked(stream).capture, "a graph cannot be launched into a capture");
    call.note("nodes", executable->nodes->size());
    auto run = [nodes = executable->nodes] {
        for (const Work &node : *nodes)
            node.run();
    };
    return enqueue(call, stream, {run, executable->uses});
}

static CUresult destroy(const Call &call, Graph &graph) {
    graph.alive = false;
    graph.nodes.reset();
    return call.result();
}

CUresult cuGraphDestroy(CUgraph graph) {
    Call call(__func__, Needs::context);
    return destroy(call, checked(graph));
}

CUresult cuGraphExecDestroy(CUgraphExec executable) {
    Call call(__func__, Needs::context);
    return destroy(call, checked(executable));
}

} // namespace stand_in
