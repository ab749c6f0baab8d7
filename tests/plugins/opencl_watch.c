// A layer for the OpenCL loader (OPENCL_LAYERS). It counts the objects that a program never
// releases, which LeakSanitizer cannot tell from PoCL's own, and says so at the end. It can also
// do what a card's driver may and PoCL does not:
//   WATCH_GROUP_SIZE    the largest group of any kernel
//   WATCH_LOCAL_BYTES   the device's local memory
//   WATCH_LOST_READ     the read, counting from 1, that is abandoned
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl_layer.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static cl_icd_dispatch next, own;
static atomic_long made, released, reads;
static _Thread_local cl_context latest_context;

static long setting(const char *name) {
    const char *text = getenv(name); // NOLINT(concurrency-mt-unsafe)
    return text ? strtol(text, NULL, 10) : 0;
}

static void *counted(void *object) {
    made += object != NULL;
    return object;
}

static cl_int with_event(cl_int result, const cl_event *event) {
    made += result == CL_SUCCESS && event;
    return result;
}

static cl_context create_context(const cl_context_properties *properties, cl_uint count,
                                 const cl_device_id *devices,
                                 void (*notify)(const char *, const void *, size_t, void *),
                                 void *data, cl_int *result) {
    return latest_context =
               counted(next.clCreateContext(properties, count, devices, notify, data, result));
}

static cl_command_queue create_queue(cl_context context, cl_device_id device,
                                     cl_command_queue_properties properties, cl_int *result) {
    return counted(next.clCreateCommandQueue(context, device, properties, result));
}

static cl_program create_program(cl_context context, cl_uint count, const char **texts,
                                 const size_t *lengths, cl_int *result) {
    return counted(next.clCreateProgramWithSource(context, count, texts, lengths, result));
}

static cl_kernel create_kernel(cl_program program, const char *name, cl_int *result) {
    return counted(next.clCreateKernel(program, name, result));
}

static cl_mem create_buffer(cl_context context, cl_mem_flags flags, size_t size, void *host,
                            cl_int *result) {
    return counted(next.clCreateBuffer(context, flags, size, host, result));
}

static void *map_buffer(cl_command_queue queue, cl_mem buffer, cl_bool blocks, cl_map_flags flags,
                        size_t at, size_t size, cl_uint count, const cl_event *after,
                        cl_event *event, cl_int *result) {
    return counted(next.clEnqueueMapBuffer(queue, buffer, blocks, flags, at, size, count, after,
                                           event, result));
}

static cl_int unmap_buffer(cl_command_queue queue, cl_mem buffer, void *mapped, cl_uint count,
                           const cl_event *after, cl_event *event) {
    released++;
    return with_event(next.clEnqueueUnmapMemObject(queue, buffer, mapped, count, after, event),
                      event);
}

static cl_int set_marker(cl_command_queue queue, cl_uint count, const cl_event *after,
                         cl_event *event) {
    return with_event(next.clEnqueueMarkerWithWaitList(queue, count, after, event), event);
}

static cl_int read_buffer(cl_command_queue queue, cl_mem buffer, cl_bool blocks, size_t at,
                          size_t size, void *to, cl_uint count, const cl_event *after,
                          cl_event *event) {
    if (++reads != setting("WATCH_LOST_READ"))
        return with_event(
            next.clEnqueueReadBuffer(queue, buffer, blocks, at, size, to, count, after, event),
            event);
    if (event) {
        *event = counted(next.clCreateUserEvent(latest_context, NULL));
        next.clSetUserEventStatus(*event, CL_OUT_OF_RESOURCES);
    }
    return CL_SUCCESS;
}

static cl_int describe_kernel(cl_kernel kernel, cl_device_id device, cl_kernel_work_group_info name,
                              size_t size, void *value, size_t *given) {
    cl_int result = next.clGetKernelWorkGroupInfo(kernel, device, name, size, value, given);
    if (name == CL_KERNEL_WORK_GROUP_SIZE && setting("WATCH_GROUP_SIZE"))
        *(size_t *)value = (size_t)setting("WATCH_GROUP_SIZE");
    return result;
}

static cl_int describe_device(cl_device_id device, cl_device_info name, size_t size, void *value,
                              size_t *given) {
    cl_int result = next.clGetDeviceInfo(device, name, size, value, given);
    if (name == CL_DEVICE_LOCAL_MEM_SIZE && setting("WATCH_LOCAL_BYTES"))
        *(cl_ulong *)value = (cl_ulong)setting("WATCH_LOCAL_BYTES");
    return result;
}

// clang-format off
#define EACH_RELEASE(X) \
    X(Context, cl_context) X(CommandQueue, cl_command_queue) X(Program, cl_program) \
    X(Kernel, cl_kernel) X(MemObject, cl_mem) X(Event, cl_event)
// clang-format on
#define DEFINE_RELEASE(kind, type)                                                                 \
    static cl_int release_##type(type object) {                                                    \
        released++;                                                                                \
        return next.clRelease##kind(object);                                                       \
    }
EACH_RELEASE(DEFINE_RELEASE)

cl_int clGetLayerInfo(cl_layer_info param_name, size_t param_value_size, void *param_value,
                      size_t *param_value_size_ret) {
    const cl_layer_api_version version = CL_LAYER_API_VERSION_100;
    if (param_name != CL_LAYER_API_VERSION || (param_value && param_value_size < sizeof version))
        return CL_INVALID_VALUE;
    if (param_value)
        memcpy(param_value, &version, sizeof version);
    if (param_value_size_ret)
        *param_value_size_ret = sizeof version;
    return CL_SUCCESS;
}

cl_int clInitLayer(cl_uint num_entries, const cl_icd_dispatch *target_dispatch,
                   cl_uint *num_entries_ret, const cl_icd_dispatch **layer_dispatch_ret) {
    const cl_uint known = sizeof next / sizeof(void *);
    *num_entries_ret = num_entries < known ? num_entries : known;
    memcpy(&next, target_dispatch, *num_entries_ret * sizeof(void *));
    own = next;
    own.clCreateContext = create_context;
    own.clCreateCommandQueue = create_queue;
    own.clCreateProgramWithSource = create_program;
    own.clCreateKernel = create_kernel;
    own.clCreateBuffer = create_buffer;
    own.clEnqueueMapBuffer = map_buffer;
    own.clEnqueueUnmapMemObject = unmap_buffer;
    own.clEnqueueMarkerWithWaitList = set_marker;
    own.clEnqueueReadBuffer = read_buffer;
    own.clGetKernelWorkGroupInfo = describe_kernel;
    own.clGetDeviceInfo = describe_device;
#define USE_RELEASE(kind, type) own.clRelease##kind = release_##type;
    EACH_RELEASE(USE_RELEASE)
    *layer_dispatch_ret = &own;
    return CL_SUCCESS;
}

__attribute__((destructor)) static void report(void) {
    fprintf(stderr, "OpenCL watch: %ld reads, %ld objects left\n", (long)reads, made - released);
}
