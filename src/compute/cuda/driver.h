// The functions of NVIDIA's driver that lope uses, loaded at run time. All exist since CUDA 12.0.
#ifndef LOPE_COMPUTE_CUDA_DRIVER_H
#define LOPE_COMPUTE_CUDA_DRIVER_H

#include "compute/gpu/gpu.h"

#include <cuda.h>

// cuda.h turns most of these names into the versioned ones that the driver exports.
// clang-format off
#define LOPE_CUDA_FUNCTIONS(X) \
    X(cuInit) X(cuDriverGetVersion) X(cuGetErrorName) X(cuGetErrorString) X(cuDeviceGetCount) \
    X(cuDeviceGet) X(cuDeviceGetName) X(cuDeviceGetUuid_v2) X(cuDeviceGetAttribute) \
    X(cuDeviceTotalMem) X(cuDevicePrimaryCtxRetain) X(cuDevicePrimaryCtxRelease) \
    X(cuCtxPushCurrent) X(cuCtxPopCurrent) X(cuModuleLoadData) X(cuModuleUnload) \
    X(cuModuleGetFunction) X(cuLaunchKernel) X(cuMemAlloc) X(cuMemFree) X(cuMemGetInfo) \
    X(cuMemAllocHost) X(cuMemFreeHost) X(cuMemsetD32Async) X(cuMemcpyDtoDAsync) \
    X(cuMemcpyHtoDAsync) X(cuMemcpyDtoHAsync) X(cuStreamCreate) X(cuStreamDestroy) \
    X(cuStreamSynchronize) X(cuEventCreate) X(cuEventDestroy) X(cuEventRecord) \
    X(cuEventSynchronize) X(cuGraphCreate) X(cuGraphAddKernelNode) \
    X(cuGraphInstantiateWithFlags) X(cuGraphDestroy) X(cuGraphLaunch) X(cuGraphExecDestroy)
// clang-format on

typedef struct lope_cuda_driver {
#define LOPE_DECLARE_CUDA(name) __typeof__(name) *(name);
    LOPE_CUDA_FUNCTIONS(LOPE_DECLARE_CUDA)
#undef LOPE_DECLARE_CUDA
    int version; // the newest CUDA that it runs: 12020 is 12.2
} lope_cuda_driver;

// Loads and starts the driver, or says what is in the way. The version is set if it is known.
bool lope_cuda_start(lope_cuda_driver *driver, lope_obstacle *obstacle);

// Such as "CUDA_ERROR_UNKNOWN (unknown error)".
typedef struct lope_cuda_error_text {
    char text[200];
} lope_cuda_error_text;
lope_cuda_error_text lope_cuda_describe(const lope_cuda_driver *driver, CUresult result);

void lope_cuda_survey(lope_survey *survey);

#endif
