// Each case breaks one rule, and gives part of the line that must report it.
#include "self_test/rig.h"

#define WITH_RIG(violation, ...) CASE(violation, open_rig(); __VA_ARGS__)
#define WITH_GRAPH(violation, ...)                                                                 \
    WITH_RIG(violation, graph = new_graph(); node = add_put(graph, NULL, 0, 0); __VA_ARGS__)

static int number;
static CUdeviceptr address;
static CUgraph graph;
static CUgraphNode node;
static float pageable[WORDS];

static void allocate(void) {
    cuMemAlloc(&address, 4);
}

static void push(void) {
    OK(cuCtxPushCurrent(rig.context));
}

static void enter_second_card(void) {
    setenv("CUDA_STAND_IN_CARDS", "name=first;name=second", 1);
    open_rig();
    open_context(1);
}

static void break_context_rules(void) {
    CASE("cuDeviceGetCount: cuInit has not succeeded", cuDeviceGetCount(&number))
    CASE("cuInit has not succeeded", setenv("CUDA_STAND_IN_INIT", "999", 1); cuInit(0);
         cuDeviceGetCount(&number))
    CASE("the flags must be 0", cuInit(1))
    CASE("for a result is NULL", cuDriverGetVersion(NULL))
    CASE("no card with ordinal 1", open_context(1))
    CASE("not from cuDeviceGet", cuInit(0); cuDevicePrimaryCtxRetain(&rig.context, 0))
    CASE("cuMemAlloc: this thread has no current context", cuInit(0); allocate())
    WITH_RIG("this thread has no current context", in_another_thread(allocate))
    WITH_RIG("no context to pop", cuCtxPopCurrent(NULL); cuCtxPopCurrent(NULL))
    WITH_RIG("a thread ended with a context still pushed", in_another_thread(push))
    WITH_RIG("the process ended with a context still pushed", push(); close_rig())
    WITH_RIG("is not retained", close_rig(); cuDevicePrimaryCtxRelease(rig.device))
    WITH_RIG("the context has been released", close_rig(); push())
    WITH_RIG("the current context has been released", push(); close_rig(); allocate())
    WITH_RIG("without releasing its context", cuDevicePrimaryCtxRetain(&rig.context, rig.device);
             close_rig())
    WITH_RIG("still has its device memory", allocate(); close_rig())
    WITH_RIG("still has its stream", cuStreamCreate(&rig.stream, 0); close_rig())
    WITH_GRAPH("still has its graph", close_rig())
    WITH_GRAPH("still has its executable graph", instantiate(graph); close_rig())
}

static void break_handle_rules(void) {
    WITH_RIG("not that of any stream", cuStreamSynchronize((CUstream)rig.event))
    WITH_RIG("not that of any stream", cuStreamSynchronize(NULL))
    WITH_RIG("the event has been released", cuEventDestroy(rig.event); cuEventDestroy(rig.event))
    WITH_RIG("the function has been released", CUfunction put = probe("put");
             cuModuleUnload(rig.module);
             cuLaunchKernel(put, 1, 1, 1, 1, 1, 1, 0, rig.stream, NULL, NULL))
    WITH_RIG("the flags are unknown", cuStreamCreate(&rig.stream, 2))
    CASE("the stream is of another context", enter_second_card(); cuStreamSynchronize(rig.stream))
    CASE("the device memory is of another context", enter_second_card(); cuMemFree(rig.memory))
}

static void break_memory_rules(void) {
    WITH_RIG("the size is 0", cuMemAlloc(&address, 0))
    WITH_RIG("4000 bytes at offset 4 overrun device memory of 4000",
             cuMemsetD32Async(rig.memory + 4, 0, WORDS, rig.stream))
    WITH_RIG("not aligned to 4", cuMemsetD32Async(rig.memory + 2, 0, 1, rig.stream))
    WITH_RIG("in no allocation", cuMemcpyDtoHAsync(pageable, rig.memory + BYTES, 4, rig.stream))
    WITH_RIG("overrun pinned", cuMemcpyDtoHAsync(rig.pinned + 1, rig.memory, BYTES, rig.stream))
    WITH_RIG("NULL or a device address", cuMemcpyHtoDAsync(rig.memory, NULL, 4, rig.stream))
    WITH_RIG("overlap", cuMemcpyDtoDAsync(rig.memory + 4, rig.memory, 8, rig.stream))
    WITH_RIG("not that of an allocation", cuMemFree(rig.memory + 4))
    WITH_RIG("not that of an allocation", cuMemFreeHost(pageable))
    WITH_RIG("the device memory has been released", cuMemFree(rig.memory); allocate(); upload())
    WITH_RIG("the pinned memory has been released", cuMemFreeHost(rig.pinned); upload())
    WITH_RIG("queued work still uses the device memory", upload(); cuMemFree(rig.memory))
    WITH_RIG("queued work still uses the pinned memory", upload(); cuMemFreeHost(rig.pinned))
    WITH_RIG("just outside the pinned memory", rig.pinned[WORDS] = 0; cuMemFreeHost(rig.pinned))
}

static void launch_with(unsigned x, unsigned y, void *last_parameter) {
    void *parameters[] = {&rig.memory, &number, last_parameter};
    cuLaunchKernel(probe("put"), x, y, 1, 1, 1, 1, 0, rig.stream, parameters, NULL);
}

static void break_launch_rules(void) {
    static _Alignas(8) const char text[64] = "This is no fat binary.";
    WITH_RIG("not a fat binary", cuModuleLoadData(&rig.module, text))
    WITH_RIG("not aligned to 8", cuModuleLoadData(&rig.module, text + 1))
    WITH_RIG("is damaged", unsigned *image = probes_image(); image[2] -= 8;
             cuModuleLoadData(&rig.module, image))
    WITH_RIG("a grid cannot be 0 x 1 x 1", launch_with(0, 1, &number))
    WITH_RIG("a grid cannot be 1 x 65536 x 1", launch_with(1, 65536, &number))
    WITH_RIG("a block cannot be 0 x", launch("put", 0, 0, 0))
    WITH_RIG("a block cannot be 1025 x", launch("put", 1025, 0, 0))
    WITH_RIG("beyond the kernel's bound of 64", launch("put", 65, 0, 0))
    CASE("beyond the kernel's bound of 64", setenv("CUDA_STAND_IN_CARDS", "capability=90", 1);
         open_rig(); launch("put", 65, 0, 0))
    WITH_RIG("parameter 2 is missing", launch_with(1, 1, NULL))
    WITH_RIG("takes 3 parameters",
             cuLaunchKernel(probe("put"), 1, 1, 1, 1, 1, 1, 0, rig.stream, NULL, NULL))
    WITH_RIG("in no allocation", rig.memory = (CUdeviceptr)pageable; launch("put", 1, 0, 0))
    WITH_RIG("queued work still uses the module", launch("put", 1, 0, 0);
             cuModuleUnload(rig.module))
}

static void break_graph_rules(void) {
    WITH_RIG("the flags must be 0", cuGraphCreate(&graph, 1))
    WITH_GRAPH("may run at once", add_put(graph, NULL, 0, 0))
    WITH_GRAPH("may run at once", add_put(graph, node, 0, 0); add_put(graph, node, 0, 0))
    WITH_GRAPH("just the one before it", add_put(new_graph(), node, 0, 0))
    WITH_GRAPH("the graph has been released", instantiate(graph); add_put(graph, node, 0, 0))
    WITH_GRAPH("the graph's device memory has been released",
               CUgraphExec built = instantiate(graph);
               cuMemFree(rig.memory); cuGraphLaunch(built, rig.stream))
}

#define ON_ZEROS(violation, ...)                                                                   \
    WITH_RIG(violation, cuMemsetD32Async(rig.memory, 0, WORDS, rig.stream); __VA_ARGS__)

static void break_kernel_rules(void) {
    WITH_RIG("put: something was written just outside", run("put", 1, WORDS, 0))
    WITH_RIG("put: something was written just outside", cuMemAlloc(&rig.memory, 256);
             run("put", 1, -1, 0))
    WITH_RIG("put: thread 0 of block (0, 0) used an address outside", run("put", 1, 1024, 0))
    WITH_RIG("outside", run("put", 1, -1, 0))
    WITH_RIG("used an address outside", run("put", 1, 0x7FFFFFFF, 0))
    WITH_RIG("misaligned access", run("put_four", 1, 2, 0))
    WITH_RIG("indexed beyond an array", run("reverse", 64, 64, 1))
    WITH_RIG("thread 40 has returned", run("reverse", 64, 40, 0))
    WITH_RIG("thread 32 has returned", run("reverse", 64, 32, 0))
    WITH_RIG("threads diverge at a barrier", run("part_ways", 64, 32, 0))
    ON_ZEROS("not aligned to 32 bytes", run("square", 32, 4, 8))
    ON_ZEROS("ldm is not a multiple of 16 bytes", run("square", 32, 0, 10))
    ON_ZEROS("whole warps", run("square", 16, 0, 8))
    ON_ZEROS("thread 31 has returned", run("load_unevenly", 32, 31, 0))
    ON_ZEROS("different operands", run("load_unevenly", 32, 32, 8))
    ON_ZEROS("__float_to_tf32", run("put", 1, 5, 4097); run("square", 32, 0, 8))
}

void test_violations(void) {
    break_context_rules();
    break_handle_rules();
    break_memory_rules();
    break_launch_rules();
    break_graph_rules();
    break_kernel_rules();
}
