// The OpenCL back end: lope_gpu_driver on one in-order queue. The driver compiles the kernels when
// the device is opened, and most drivers cache the result.
#include "compute/opencl/driver.h"

#include <stdlib.h>

extern const unsigned char lope_opencl_kernels[]; // kernels/kernels.h and all that it includes

typedef struct opencl_gpu {
    lope_gpu base;
    lope_opencl_driver api;
    cl_device_id device;
    cl_context context;
    cl_command_queue queue;
    cl_program program;
    cl_kernel kernels[LOPE_KERNEL_forward_small_tf32];
    cl_mem pinned;
    cl_event marks[LOPE_MARKS];
    cl_event last_read; // since the queue was last finished, or NULL
} opencl_gpu;

static const char *hint_for(cl_int result) {
    if (result == CL_MEM_OBJECT_ALLOCATION_FAILURE || result == CL_OUT_OF_RESOURCES)
        return ". Its memory may be full";
    return result == CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST
               ? ". Its driver abandoned the work, as after a reset of the card"
               : "";
}

static bool succeeded(opencl_gpu *self, const char *function, cl_int result) {
    if (result != CL_SUCCESS)
        lope_gpu_fail(&self->base, "%s gave OpenCL error %d%s", function, result, hint_for(result));
    return result == CL_SUCCESS;
}

// Tidying up is tried even after a failure, and anything else is not.
#define ALWAYS(self, function, ...) succeeded(self, #function, (self)->api.function(__VA_ARGS__))
#define CALL(self, function, ...)                                                                  \
    (!lope_gpu_failed(&(self)->base) && ALWAYS(self, function, __VA_ARGS__))
#define QUEUE(gpu, function, ...)                                                                  \
    (void)CALL((opencl_gpu *)(gpu), function, ((opencl_gpu *)(gpu))->queue, __VA_ARGS__, 0, NULL,  \
               NULL)

// For the functions that return what they create, and their result through a last argument.
#define CREATE(self, created, function, ...)                                                       \
    do {                                                                                           \
        cl_int result = CL_SUCCESS;                                                                \
        if (!lope_gpu_failed(&(self)->base))                                                       \
            (created) = (self)->api.function(__VA_ARGS__, &result);                                \
        succeeded(self, #function, result);                                                        \
    } while (0)

static void enter(lope_gpu *gpu) {
    (void)gpu; // a queue belongs to no thread
}

// Some drivers start nothing until they are told to.
static void leave(lope_gpu *gpu) {
    opencl_gpu *self = (opencl_gpu *)gpu;
    (void)CALL(self, clFlush, self->queue);
}

static void forget_event(opencl_gpu *self, cl_event *event) {
    if (*event)
        ALWAYS(self, clReleaseEvent, *event);
    *event = NULL;
}

// clFinish may succeed after a command was abandoned. Only its event says that nothing was read.
static void finish(lope_gpu *gpu) {
    opencl_gpu *self = (opencl_gpu *)gpu;
    if (self->queue)
        ALWAYS(self, clFinish, self->queue);
    if (self->last_read)
        ALWAYS(self, clWaitForEvents, 1, &self->last_read);
    forget_event(self, &self->last_read);
}

static void close_opencl(lope_gpu *gpu) {
    opencl_gpu *self = (opencl_gpu *)gpu;
    finish(gpu);
    for (int mark = 0; mark < LOPE_MARKS; mark++)
        forget_event(self, &self->marks[mark]);
    for (size_t i = 0; i < LOPE_COUNT(self->kernels); i++)
        if (self->kernels[i])
            ALWAYS(self, clReleaseKernel, self->kernels[i]);
    if (self->program)
        ALWAYS(self, clReleaseProgram, self->program);
    if (self->queue)
        ALWAYS(self, clReleaseCommandQueue, self->queue);
    if (self->context)
        ALWAYS(self, clReleaseContext, self->context);
    free(self);
}

// A driver may put off finding the memory until it is used, so the buffer is touched here.
static cl_int create_buffer(opencl_gpu *self, size_t bytes, cl_mem *buffer) {
    const word nothing = 0;
    cl_int result = CL_SUCCESS;
    *buffer = self->api.clCreateBuffer(self->context, CL_MEM_READ_WRITE, bytes, NULL, &result);
    if (result != CL_SUCCESS)
        return result;
    result = self->api.clEnqueueWriteBuffer(self->queue, *buffer, CL_TRUE, 0, sizeof nothing,
                                            &nothing, 0, NULL, NULL);
    if (result != CL_SUCCESS)
        self->api.clReleaseMemObject(*buffer);
    return result;
}

static bool allocate(lope_gpu *gpu, lope_gpu_buffer *buffer, size_t words, char limit[96]) {
    opencl_gpu *self = (opencl_gpu *)gpu;
    if (lope_gpu_failed(gpu))
        return false;
    cl_mem created = NULL;
    cl_int result = create_buffer(self, words * sizeof(word), &created);
    if (result == CL_INVALID_BUFFER_SIZE || result == CL_MEM_OBJECT_ALLOCATION_FAILURE ||
        result == CL_OUT_OF_RESOURCES || result == CL_OUT_OF_HOST_MEMORY) {
        cl_ulong total = 0, largest = 0;
        LOPE_OPENCL_PROPERTY(&self->api, self->device, CL_DEVICE_GLOBAL_MEM_SIZE, total);
        LOPE_OPENCL_PROPERTY(&self->api, self->device, CL_DEVICE_MAX_MEM_ALLOC_SIZE, largest);
        lope_format(limit, 96, "%s in all, and allows %s in one piece",
                    lope_format_size((double)total).text, lope_format_size((double)largest).text);
    } else if (succeeded(self, "clCreateBuffer", result)) {
        *buffer = (lope_gpu_buffer){.at.handle = created, .words = words};
    }
    return result == CL_SUCCESS;
}

static void release(lope_gpu *gpu, const lope_gpu_buffer *buffer) {
    ALWAYS((opencl_gpu *)gpu, clReleaseMemObject, buffer->at.handle);
}

// OpenCL has no call for pinned memory, but a host buffer that stays mapped is just that.
static void pin(lope_gpu *gpu, size_t words) {
    opencl_gpu *self = (opencl_gpu *)gpu;
    self->pinned = NULL;
    CREATE(self, self->pinned, clCreateBuffer, self->context, CL_MEM_ALLOC_HOST_PTR,
           words * sizeof(word), NULL);
    CREATE(self, gpu->pinned, clEnqueueMapBuffer, self->queue, self->pinned, CL_TRUE,
           CL_MAP_READ | CL_MAP_WRITE, 0, words * sizeof(word), 0, NULL, NULL);
    if (self->pinned && !gpu->pinned)
        ALWAYS(self, clReleaseMemObject, self->pinned);
}

static void unpin(lope_gpu *gpu) {
    opencl_gpu *self = (opencl_gpu *)gpu;
    ALWAYS(self, clEnqueueUnmapMemObject, self->queue, self->pinned, gpu->pinned, 0, NULL, NULL);
    finish(gpu);
    ALWAYS(self, clReleaseMemObject, self->pinned);
}

static void zero(lope_gpu *gpu, const lope_gpu_buffer *buffer, size_t at, size_t words) {
    const word pattern = 0;
    QUEUE(gpu, clEnqueueFillBuffer, buffer->at.handle, &pattern, sizeof pattern, at * sizeof(word),
          words * sizeof(word));
}

static void copy(lope_gpu *gpu, const lope_gpu_buffer *to, size_t words) {
    QUEUE(gpu, clEnqueueCopyBuffer, gpu->memory.at.handle, to->at.handle, 0, 0,
          words * sizeof(word));
}

static void upload(lope_gpu *gpu, size_t at, const void *from, size_t words) {
    QUEUE(gpu, clEnqueueWriteBuffer, gpu->memory.at.handle, CL_FALSE, at * sizeof(word),
          words * sizeof(word), from);
}

static void download(lope_gpu *gpu, size_t at, void *to, size_t words) {
    opencl_gpu *self = (opencl_gpu *)gpu;
    forget_event(self, &self->last_read);
    (void)CALL(self, clEnqueueReadBuffer, self->queue, gpu->memory.at.handle, CL_FALSE,
               at * sizeof(word), words * sizeof(word), to, 0, NULL, &self->last_read);
}

static void launch_kernel(lope_gpu *gpu, const lope_gpu_launch *launch) {
    opencl_gpu *self = (opencl_gpu *)gpu;
    cl_kernel kernel = self->kernels[launch->kernel];
    const size_t group[2] = {GROUP_SIZE, 1};
    const size_t threads[2] = {(size_t)launch->groups[0] * GROUP_SIZE, launch->groups[1]};
    if (CALL(self, clSetKernelArg, kernel, 0, sizeof(void *), &gpu->memory.at.handle) &&
        CALL(self, clSetKernelArg, kernel, 1, sizeof(void *), &gpu->scratch.at.handle) &&
        CALL(self, clSetKernelArg, kernel, 2, sizeof launch->arguments, &launch->arguments))
        QUEUE(gpu, clEnqueueNDRangeKernel, kernel, 2, NULL, threads, group);
}

static void set_mark(lope_gpu *gpu, int mark) {
    opencl_gpu *self = (opencl_gpu *)gpu;
    forget_event(self, &self->marks[mark]);
    if (CALL(self, clEnqueueMarkerWithWaitList, self->queue, 0, NULL, &self->marks[mark]))
        ALWAYS(self, clFlush, self->queue);
}

static void await_mark(lope_gpu *gpu, int mark) {
    opencl_gpu *self = (opencl_gpu *)gpu;
    (void)CALL(self, clWaitForEvents, 1, &self->marks[mark]);
}

static const lope_gpu_driver opencl_driver = {
    .enter = enter,
    .leave = leave,
    .close = close_opencl,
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
};

static void report_build_log(opencl_gpu *self) {
    size_t size = 0;
    self->api.clGetProgramBuildInfo(self->program, self->device, CL_PROGRAM_BUILD_LOG, 0, NULL,
                                    &size);
    char *log = calloc(size + 1, 1);
    if (log)
        self->api.clGetProgramBuildInfo(self->program, self->device, CL_PROGRAM_BUILD_LOG, size,
                                        log, NULL);
    lope_gpu_fail(&self->base, "its driver could not compile lope's kernels: %.700s",
                  log ? log : "");
    free(log);
}

// A driver may compile a kernel that the card cannot run, and say so only at its first launch.
static void check_fit(opencl_gpu *self, lope_kernel kernel) {
    size_t threads = 0;
    cl_ulong needed = 0, present = 0;
    if (!CALL(self, clGetKernelWorkGroupInfo, self->kernels[kernel], self->device,
              CL_KERNEL_WORK_GROUP_SIZE, sizeof threads, &threads, NULL) ||
        !CALL(self, clGetKernelWorkGroupInfo, self->kernels[kernel], self->device,
              CL_KERNEL_LOCAL_MEM_SIZE, sizeof needed, &needed, NULL) ||
        !CALL(self, clGetDeviceInfo, self->device, CL_DEVICE_LOCAL_MEM_SIZE, sizeof present,
              &present, NULL))
        return;
    if (threads < GROUP_SIZE)
        lope_gpu_fail(&self->base, "it runs %s in groups of %zu threads, and lope needs %d",
                      lope_kernel_name(kernel), threads, GROUP_SIZE);
    else if (needed > present)
        lope_gpu_fail(&self->base, "it has %s of local memory, and %s needs %s",
                      lope_format_size((double)present).text, lope_kernel_name(kernel),
                      lope_format_size((double)needed).text);
}

static void build_kernels(opencl_gpu *self) {
    const char *source = (const char *)lope_opencl_kernels;
    const char *options =
        self->base.base.has_doubles ? "-cl-std=CL1.2 -w -DLOPE_HAS_DOUBLES" : "-cl-std=CL1.2 -w";
    CREATE(self, self->program, clCreateProgramWithSource, self->context, 1, &source, NULL);
    if (self->program && self->api.clBuildProgram(self->program, 1, &self->device, options, NULL,
                                                  NULL) != CL_SUCCESS)
        report_build_log(self);
    for (size_t i = 0; i < LOPE_COUNT(self->kernels); i++) {
        CREATE(self, self->kernels[i], clCreateKernel, self->program,
               lope_kernel_name((lope_kernel)i));
        check_fit(self, (lope_kernel)i);
    }
}

static void take_card(opencl_gpu *self, int index) {
    lope_gpu *gpu = &self->base;
    lope_card card = {0};
    cl_uint units = 1;
    cl_device_fp_config doubles = 0;
    self->device = self->api.devices[index];
    lope_opencl_describe(&self->api, index, &card);
    LOPE_OPENCL_PROPERTY(&self->api, self->device, CL_DEVICE_MAX_COMPUTE_UNITS, units);
    LOPE_OPENCL_PROPERTY(&self->api, self->device, CL_DEVICE_DOUBLE_FP_CONFIG, doubles);
    gpu->units = units;
    gpu->base.has_doubles = doubles != 0 && !getenv("LOPE_OPENCL_NO_DOUBLES");
    lope_format(gpu->base.description, sizeof gpu->base.description, "%s (%s%s%s)", gpu->base.name,
                card.model, card.is_gpu ? "" : ", not a GPU",
                gpu->base.has_doubles ? "" : ", no doubles: the host steps the environments");
    cl_platform_id platforms[1] = {NULL};
    LOPE_OPENCL_PROPERTY(&self->api, self->device, CL_DEVICE_PLATFORM, platforms);
    const cl_context_properties properties[] = {CL_CONTEXT_PLATFORM,
                                                (cl_context_properties)platforms[0], 0};
    CREATE(self, self->context, clCreateContext, properties, 1, &self->device, NULL, NULL);
    CREATE(self, self->queue, clCreateCommandQueue, self->context, self->device, 0);
    build_kernels(self);
}

static lope_gpu *open_opencl(int index, lope_precision precision) {
    (void)precision;
    opencl_gpu *self = calloc(1, sizeof *self);
    if (!self)
        return NULL;
    lope_gpu *gpu = &self->base;
    gpu->driver = &opencl_driver;
    lope_format(gpu->base.name, sizeof gpu->base.name, "opencl:%d", index);
    lope_obstacle obstacle = {.cause = "there is no such device"};
    if (lope_opencl_start(&self->api, &obstacle) && index < self->api.count)
        take_card(self, index);
    else
        lope_gpu_fail(gpu, "%s", obstacle.cause);
    return gpu;
}

const lope_gpu_api lope_opencl_api = {lope_opencl_survey, open_opencl};
