#include "self_test/rig.h"

#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

resources rig;
static int failures;

void expect(bool holds, const char *what, int line) {
    if (holds)
        return;
    fprintf(stderr, "line %d expected %s\n", line, what);
    _exit(1);
}

void open_context(int ordinal) {
    OK(cuInit(0));
    OK(cuDeviceGet(&rig.device, ordinal));
    OK(cuDevicePrimaryCtxRetain(&rig.context, rig.device));
    OK(cuCtxPushCurrent(rig.context));
}

void close_context(void) {
    OK(cuCtxPopCurrent(NULL));
    OK(cuDevicePrimaryCtxRelease(rig.device));
}

void open_rig(void) {
    open_context(0);
    OK(cuStreamCreate(&rig.stream, CU_STREAM_NON_BLOCKING));
    OK(cuEventCreate(&rig.event, CU_EVENT_DISABLE_TIMING));
    OK(cuModuleLoadData(&rig.module, probes_image()));
    OK(cuMemAlloc(&rig.memory, BYTES));
    OK(cuMemAllocHost((void **)&rig.pinned, BYTES));
}

// After a sticky error these all fail.
void close_rig(void) {
    cuStreamSynchronize(rig.stream);
    cuMemFreeHost(rig.pinned);
    cuMemFree(rig.memory);
    cuModuleUnload(rig.module);
    cuEventDestroy(rig.event);
    cuStreamDestroy(rig.stream);
    close_context();
}

void *probes_image(void) {
    static unsigned long long image[1 << 15];
    FILE *file = fopen(PROBES, "rb");
    EXPECT(file && fread(image, 1, sizeof image, file) > 0 && feof(file));
    fclose(file);
    return image;
}

CUfunction probe(const char *name) {
    CUfunction found = NULL;
    OK(cuModuleGetFunction(&found, rig.module, name));
    return found;
}

CUresult launch(const char *name, unsigned threads, int first, int second) {
    void *parameters[] = {&rig.memory, &first, &second};
    return cuLaunchKernel(probe(name), 1, 1, 1, threads, 1, 1, 0, rig.stream, parameters, NULL);
}

void run(const char *name, unsigned threads, int first, int second) {
    OK(launch(name, threads, first, second));
    OK(cuStreamSynchronize(rig.stream));
}

void upload(void) {
    OK(cuMemcpyHtoDAsync(rig.memory, rig.pinned, BYTES, rig.stream));
}

void download(void) {
    OK(cuMemcpyDtoHAsync(rig.pinned, rig.memory, BYTES, rig.stream));
    OK(cuStreamSynchronize(rig.stream));
}

CUgraph new_graph(void) {
    CUgraph graph = NULL;
    OK(cuGraphCreate(&graph, 0));
    return graph;
}

CUgraphNode add_put(CUgraph graph, CUgraphNode after, int index, int value) {
    void *parameters[] = {&rig.memory, &index, &value};
    const CUDA_KERNEL_NODE_PARAMS put = {
        probe("put"), 1, 1, 1, 1, 1, 1, .kernelParams = parameters};
    CUgraphNode node = NULL;
    OK(cuGraphAddKernelNode(&node, graph, &after, after ? 1 : 0, &put));
    return node;
}

CUgraphExec instantiate(CUgraph graph) {
    CUgraphExec executable = NULL;
    OK(cuGraphInstantiateWithFlags(&executable, graph, 0));
    OK(cuGraphDestroy(graph));
    return executable;
}

static void *call_function(void *function) {
    (*(void (**)(void))function)();
    return NULL;
}

void in_another_thread(void (*function)(void)) {
    pthread_t thread;
    EXPECT(pthread_create(&thread, NULL, call_function, &function) == 0);
    pthread_join(thread, NULL);
}

static bool is_one_line_with(const char *said, const char *violation) {
    return strstr(said, "CUDA stand-in: violation in ") == said && strstr(said, violation) &&
           strchr(said, '\n') == said + strlen(said) - 1;
}

bool in_child(const char *violation, const char *file, int line) {
    int ends[2], status = 0;
    EXPECT(pipe(ends) == 0);
    pid_t child = fork();
    if (child == 0)
        return dup2(ends[1], STDERR_FILENO) >= 0;
    close(ends[1]);
    EXPECT(waitpid(child, &status, 0) == child);
    char said[1000] = "";
    EXPECT(read(ends[0], said, sizeof said - 1) >= 0);
    close(ends[0]);
    bool aborted = WIFSIGNALED(status) && WTERMSIG(status) == SIGABRT;
    if (violation ? !aborted || !is_one_line_with(said, violation) : status != 0 || *said) {
        fprintf(stderr, "%s:%d: expected %s, and got status %#x and: %s\n", file, line,
                violation ? violation : "no violation", (unsigned)status, said);
        failures++;
    }
    return false;
}

int failed_cases(void) {
    return failures;
}
