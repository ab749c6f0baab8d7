// The CUDA back end: lope_gpu_driver on the driver API. It uses the card's primary context, which
// it shares with any other CUDA user in the process, and a stream of its own.
#include "compute/cuda/driver.h"

#include <stdlib.h>

extern const unsigned char lope_cuda_kernels[]; // kernels.cu, as a fat binary

enum {
    TENSOR_GENERATION = 8 // the first with TF32 and bf16
};

typedef struct cuda_gpu {
    lope_gpu base;
    lope_cuda_driver api;
    CUdevice device;
    CUcontext context;
    bool entered;
    CUmodule module;
    CUfunction kernels[LOPE_KERNEL_COUNT];
    CUstream stream;
    CUevent marks[LOPE_MARKS];
    CUgraph graph;         // that is being built, or NULL
    CUgraphNode last_node; // of it, or NULL
} cuda_gpu;

static const char *hint_for(CUresult result) {
    switch (result) {
    case CUDA_ERROR_OUT_OF_MEMORY:
        return ". Its memory is full: see nvidia-smi";
    case CUDA_ERROR_DEVICE_UNAVAILABLE:
        return ". Another process has it to itself: see nvidia-smi, and name another card";
    case CUDA_ERROR_INVALID_IMAGE:
    case CUDA_ERROR_NO_BINARY_FOR_GPU:
    case CUDA_ERROR_INVALID_PTX:
    case CUDA_ERROR_UNSUPPORTED_PTX_VERSION:
    case CUDA_ERROR_JIT_COMPILER_NOT_FOUND:
    case CUDA_ERROR_JIT_COMPILATION_DISABLED:
        return ". This lope has no kernels that this driver can run on this card: update the "
               "driver, or build lope with the card in LOPE_CUDA_ARCHITECTURES";
    default:
        return "";
    }
}

static bool succeeded(cuda_gpu *self, const char *function, CUresult result) {
    if (result != CUDA_SUCCESS)
        lope_gpu_fail(&self->base, "%s gave %s%s", function,
                      lope_cuda_describe(&self->api, result).text, hint_for(result));
    return result == CUDA_SUCCESS;
}

// Tidying up is tried even after a failure, and anything else is not.
#define ALWAYS(self, function, ...) succeeded(self, #function, (self)->api.function(__VA_ARGS__))
#define CALL(self, function, ...)                                                                  \
    (!lope_gpu_failed(&(self)->base) &&                                                            \
     succeeded(self, #function, (self)->api.function(__VA_ARGS__)))
#define QUEUE(gpu, function, ...) (void)CALL((cuda_gpu *)(gpu), function, __VA_ARGS__)

static CUstream stream_of(const lope_gpu *gpu) {
    return ((const cuda_gpu *)gpu)->stream;
}

static CUdeviceptr word_in(const lope_gpu_buffer *buffer, size_t at) {
    return buffer->at.address + at * sizeof(word);
}

static void enter(lope_gpu *gpu) {
    cuda_gpu *self = (cuda_gpu *)gpu;
    self->entered = self->context && ALWAYS(self, cuCtxPushCurrent, self->context);
}

static void leave(lope_gpu *gpu) {
    cuda_gpu *self = (cuda_gpu *)gpu;
    CUcontext popped = NULL;
    if (self->entered)
        ALWAYS(self, cuCtxPopCurrent, &popped);
    self->entered = false;
}

static void close_cuda(lope_gpu *gpu) {
    cuda_gpu *self = (cuda_gpu *)gpu;
    enter(gpu);
    for (int i = 0; self->entered && i < LOPE_MARKS; i++)
        if (self->marks[i])
            ALWAYS(self, cuEventDestroy, self->marks[i]);
    if (self->entered && self->stream)
        ALWAYS(self, cuStreamDestroy, self->stream);
    if (self->entered && self->module)
        ALWAYS(self, cuModuleUnload, self->module);
    leave(gpu);
    if (self->context)
        ALWAYS(self, cuDevicePrimaryCtxRelease, self->device);
    free(self);
}

static bool allocate(lope_gpu *gpu, lope_gpu_buffer *buffer, size_t words, char limit[96]) {
    cuda_gpu *self = (cuda_gpu *)gpu;
    if (lope_gpu_failed(gpu))
        return false;
    CUresult result = self->api.cuMemAlloc(&buffer->at.address, words * sizeof(word));
    size_t unused = 0, total = 0;
    if (result != CUDA_ERROR_OUT_OF_MEMORY)
        succeeded(self, "cuMemAlloc", result);
    else if (CALL(self, cuMemGetInfo, &unused, &total))
        lope_format(limit, 96, "%s free of %s", lope_format_size((double)unused).text,
                    lope_format_size((double)total).text);
    buffer->words = result == CUDA_SUCCESS ? words : 0;
    return result == CUDA_SUCCESS;
}

static void release(lope_gpu *gpu, const lope_gpu_buffer *buffer) {
    cuda_gpu *self = (cuda_gpu *)gpu;
    if (self->entered)
        ALWAYS(self, cuMemFree, buffer->at.address);
}

static void pin(lope_gpu *gpu, size_t words) {
    void *pinned = NULL;
    if (CALL((cuda_gpu *)gpu, cuMemAllocHost, &pinned, words * sizeof(word)))
        gpu->pinned = pinned;
}

static void unpin(lope_gpu *gpu) {
    cuda_gpu *self = (cuda_gpu *)gpu;
    if (self->entered)
        ALWAYS(self, cuMemFreeHost, gpu->pinned);
}

static void zero(lope_gpu *gpu, const lope_gpu_buffer *buffer, size_t at, size_t words) {
    QUEUE(gpu, cuMemsetD32Async, word_in(buffer, at), 0, words, stream_of(gpu));
}

static void copy(lope_gpu *gpu, const lope_gpu_buffer *to, size_t words) {
    QUEUE(gpu, cuMemcpyDtoDAsync, to->at.address, gpu->memory.at.address, words * sizeof(word),
          stream_of(gpu));
}

static void upload(lope_gpu *gpu, size_t at, const void *from, size_t words) {
    QUEUE(gpu, cuMemcpyHtoDAsync, word_in(&gpu->memory, at), from, words * sizeof(word),
          stream_of(gpu));
}

static void download(lope_gpu *gpu, size_t at, void *to, size_t words) {
    QUEUE(gpu, cuMemcpyDtoHAsync, to, word_in(&gpu->memory, at), words * sizeof(word),
          stream_of(gpu));
}

static void add_node(cuda_gpu *self, const lope_gpu_launch *launch, void **arguments) {
    const CUDA_KERNEL_NODE_PARAMS kernel = {.func = self->kernels[launch->kernel],
                                            .gridDimX = launch->groups[0],
                                            .gridDimY = launch->groups[1],
                                            .gridDimZ = 1,
                                            .blockDimX = GROUP_SIZE,
                                            .blockDimY = 1,
                                            .blockDimZ = 1,
                                            .kernelParams = arguments};
    CUgraphNode before = self->last_node;
    (void)CALL(self, cuGraphAddKernelNode, &self->last_node, self->graph, before ? &before : NULL,
               before ? 1 : 0, &kernel);
}

static void launch_kernel(lope_gpu *gpu, const lope_gpu_launch *launch) {
    cuda_gpu *self = (cuda_gpu *)gpu;
    void *arguments[] = {&gpu->memory.at.address, &gpu->scratch.at.address,
                         (void *)&launch->arguments};
    if (self->graph)
        add_node(self, launch, arguments);
    else
        QUEUE(gpu, cuLaunchKernel, self->kernels[launch->kernel], launch->groups[0],
              launch->groups[1], 1, GROUP_SIZE, 1, 1, 0, self->stream, arguments, NULL);
}

static void set_mark(lope_gpu *gpu, int mark) {
    QUEUE(gpu, cuEventRecord, ((cuda_gpu *)gpu)->marks[mark], stream_of(gpu));
}

static void await_mark(lope_gpu *gpu, int mark) {
    QUEUE(gpu, cuEventSynchronize, ((cuda_gpu *)gpu)->marks[mark]);
}

// Even after a failure, since a queued copy may be using memory that is about to be freed.
static void finish(lope_gpu *gpu) {
    cuda_gpu *self = (cuda_gpu *)gpu;
    if (self->entered && self->stream)
        ALWAYS(self, cuStreamSynchronize, self->stream);
}

// A graph is built node by node. While a stream is being captured, no thread may wait for the whole
// context, which PyTorch does on this one.
static void begin_graph(lope_gpu *gpu) {
    cuda_gpu *self = (cuda_gpu *)gpu;
    CUgraph graph = NULL;
    self->graph = CALL(self, cuGraphCreate, &graph, 0) ? graph : NULL;
    self->last_node = NULL;
}

static void *end_graph(lope_gpu *gpu) {
    cuda_gpu *self = (cuda_gpu *)gpu;
    if (!self->graph)
        return NULL;
    CUgraphExec executable = NULL;
    bool built = CALL(self, cuGraphInstantiateWithFlags, &executable, self->graph, 0);
    ALWAYS(self, cuGraphDestroy, self->graph);
    self->graph = NULL;
    return built ? executable : NULL;
}

static void replay(lope_gpu *gpu, void *graph) {
    QUEUE(gpu, cuGraphLaunch, graph, stream_of(gpu));
}

// A graph that is still running is freed when it finishes.
static void destroy_graph(lope_gpu *gpu, void *graph) {
    cuda_gpu *self = (cuda_gpu *)gpu;
    if (self->entered)
        ALWAYS(self, cuGraphExecDestroy, graph);
}

static const lope_gpu_driver cuda_driver = {
    .enter = enter,
    .leave = leave,
    .close = close_cuda,
    .allocate = allocate,
    .release = release,
    .pin = pin,
    .unpin = unpin,
    .zero = zero,
    .copy = copy,
    .upload = upload,
    .download = download,
    .launch = launch_kernel,
    .mark = set_mark,
    .await = await_mark,
    .finish = finish,
    .begin_graph = begin_graph,
    .end_graph = end_graph,
    .replay = replay,
    .destroy_graph = destroy_graph,
};

static void load_kernels(cuda_gpu *self) {
    lope_gpu *gpu = &self->base;
    CUmodule module = NULL;
    if (CALL(self, cuModuleLoadData, &module, lope_cuda_kernels))
        self->module = module;
    int products = LOPE_KERNEL_forward_small_fp32 + LOPE_PRODUCTS * (int)gpu->base.precision;
    for (int kernel = 0; kernel < products + LOPE_PRODUCTS; kernel++)
        if (kernel < LOPE_KERNEL_forward_small_fp32 || kernel >= products)
            QUEUE(gpu, cuModuleGetFunction, &self->kernels[kernel], module,
                  lope_kernel_name((lope_kernel)kernel));
}

static void take_card(cuda_gpu *self, int index, lope_precision precision) {
    lope_gpu *gpu = &self->base;
    char model[128] = "";
    int units = 0, generation = 0;
    CUcontext context = NULL;
    if (!CALL(self, cuDeviceGet, &self->device, index) ||
        !CALL(self, cuDeviceGetName, model, sizeof model, self->device) ||
        !CALL(self, cuDeviceGetAttribute, &units, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT,
              self->device) ||
        !CALL(self, cuDeviceGetAttribute, &generation, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR,
              self->device) ||
        !CALL(self, cuDevicePrimaryCtxRetain, &context, self->device))
        return;
    self->context = context;
    gpu->units = (word)units;
    if (generation >= TENSOR_GENERATION)
        gpu->base.precision = precision;
    lope_format(gpu->base.description, sizeof gpu->base.description, "%s (%s, %s)", gpu->base.name,
                model, lope_precision_name(gpu->base.precision));

    enter(gpu);
    load_kernels(self);
    size_t unused = 0, total = 0;
    if (CALL(self, cuMemGetInfo, &unused, &total))
        gpu->taken_bytes = total - unused;
    CUstream stream = NULL;
    if (CALL(self, cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING))
        self->stream = stream;
    for (int i = 0; i < LOPE_MARKS; i++) {
        CUevent mark = NULL;
        if (CALL(self, cuEventCreate, &mark, CU_EVENT_DISABLE_TIMING))
            self->marks[i] = mark;
    }
    leave(gpu);
}

static lope_gpu *open_cuda(int index, lope_precision precision) {
    cuda_gpu *self = calloc(1, sizeof *self);
    if (!self)
        return NULL;
    lope_gpu *gpu = &self->base;
    gpu->driver = &cuda_driver;
    gpu->base.has_doubles = true;
    lope_format(gpu->base.name, sizeof gpu->base.name, "cuda:%d", index);
    lope_obstacle obstacle;
    if (lope_cuda_start(&self->api, &obstacle))
        take_card(self, index, precision);
    else
        lope_gpu_fail(gpu, "%s", obstacle.cause);
    return gpu;
}

const lope_gpu_api lope_cuda_api = {lope_cuda_survey, open_cuda};
