// Graphs of kernels. There is no stream capture, since that would forbid every thread of the
// process to wait for the context that they share.
#include "driver/streams.h"

#include <memory>
#include <set>

struct CUgraph_st : stand_in::Object {
    static constexpr const char *called = "graph";
    std::deque<stand_in::Work> nodes; // a node's handle is its address
};

struct CUgraphExec_st : stand_in::Object {
    static constexpr const char *called = "executable graph";
    std::shared_ptr<const std::deque<stand_in::Work>> nodes; // a launch keeps them until it has run
    std::vector<Object *> uses;
};

namespace stand_in {

CUresult cuGraphCreate(CUgraph *graph, unsigned flags) {
    Call call(__func__, Needs::context);
    require(flags == 0, "the flags must be 0");
    CUgraph &result = result_at(graph);
    if (!call.failed())
        result = create<CUgraph_st>();
    return call.result();
}

static CUgraphNode last_node(CUgraph_st &graph) {
    return graph.nodes.empty() ? nullptr : reinterpret_cast<CUgraphNode>(&graph.nodes.back());
}

CUresult cuGraphAddKernelNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *dependencies,
                              size_t count, const CUDA_KERNEL_NODE_PARAMS *launch) {
    Call call(__func__, Needs::context);
    CUgraphNode last = last_node(checked(graph)), &result = result_at(node);
    require(last ? count == 1 && dependencies && *dependencies == last : count == 0,
            "a node must depend on just the one before it, or the two may run at once");
    require(launch, "the node has no parameters");
    Work work = kernel_work(call, *launch);
    if (!call.failed()) {
        graph->nodes.push_back(std::move(work));
        result = last_node(*graph);
    }
    return call.result();
}

static void require_intact(const std::vector<Object *> &uses) {
    for (const Object *used : uses)
        require(used->alive, "the graph's ", used->kind, " has been released");
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec *executable, CUgraph graph,
                                     unsigned long long flags) {
    Call call(__func__, Needs::context);
    require(flags == 0, "the stand-in knows no flags");
    std::set<Object *> used;
    for (const Work &node : checked(graph).nodes)
        used.insert(node.uses.begin(), node.uses.end());
    std::vector<Object *> uses(used.begin(), used.end());
    require_intact(uses);
    CUgraphExec &result = result_at(executable);
    if (!call.failed()) {
        result = create<CUgraphExec_st>();
        result->nodes = std::make_shared<const std::deque<Work>>(graph->nodes);
        result->uses = uses;
    }
    return call.result();
}

CUresult cuGraphLaunch(CUgraphExec executable, CUstream stream) {
    Call call(__func__, Needs::context);
    require_intact(checked(executable).uses);
    call.note("nodes", executable->nodes->size());
    auto run = [nodes = executable->nodes] {
        for (const Work &node : *nodes)
            node.run();
    };
    return enqueue(call, stream, {run, executable->uses});
}

template <typename Graph> static CUresult destroy(const Call &call, Graph &graph) {
    graph.alive = false;
    graph.nodes = {};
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
