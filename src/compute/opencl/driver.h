// The functions of OpenCL 1.2 that lope uses, loaded at run time.
#ifndef LOPE_COMPUTE_OPENCL_DRIVER_H
#define LOPE_COMPUTE_OPENCL_DRIVER_H

#include "compute/gpu/gpu.h"

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

// clang-format off
#define LOPE_OPENCL_FUNCTIONS(X) \
    X(clGetPlatformIDs) X(clGetPlatformInfo) X(clGetDeviceIDs) X(clGetDeviceInfo) \
    X(clCreateContext) X(clReleaseContext) X(clCreateCommandQueue) X(clReleaseCommandQueue) \
    X(clCreateProgramWithSource) X(clBuildProgram) X(clGetProgramBuildInfo) X(clReleaseProgram) \
    X(clCreateKernel) X(clGetKernelWorkGroupInfo) X(clReleaseKernel) X(clSetKernelArg) \
    X(clEnqueueNDRangeKernel) \
    X(clCreateBuffer) X(clReleaseMemObject) X(clEnqueueMapBuffer) X(clEnqueueUnmapMemObject) \
    X(clEnqueueFillBuffer) X(clEnqueueCopyBuffer) X(clEnqueueWriteBuffer) X(clEnqueueReadBuffer) \
    X(clEnqueueMarkerWithWaitList) X(clWaitForEvents) X(clReleaseEvent) X(clFlush) X(clFinish)
// clang-format on

typedef struct lope_opencl_driver {
#define LOPE_DECLARE_OPENCL(name) __typeof__(name) *(name);
    LOPE_OPENCL_FUNCTIONS(LOPE_DECLARE_OPENCL)
#undef LOPE_DECLARE_OPENCL
    int count;
    cl_device_id devices[LOPE_MAX_CARDS]; // of every platform, in order
} lope_opencl_driver;

// Loads the driver and lists its devices, or says why there are none.
bool lope_opencl_start(lope_opencl_driver *driver, lope_obstacle *obstacle);

// Reads one property into a variable of its type, which is left alone if the driver will not say.
#define LOPE_OPENCL_PROPERTY(driver, device, name, variable)                                       \
    (driver)->clGetDeviceInfo(device, name, sizeof(variable), &(variable), NULL)

void lope_opencl_describe(const lope_opencl_driver *driver, int index, lope_card *card);
void lope_opencl_survey(lope_survey *survey);

#endif
