// lope's own kernels, from the source that nvcc compiles.
#include <cuda_runtime.h>

#include "compute/cuda/kernels.cu"

const std::vector<stand_in::HostKernel> &stand_in::lope_kernels() {
#define LIST_KERNEL(name) HOST_KERNEL(lope_##name),
    static const std::vector<HostKernel> kernels = {LOPE_CUDA_KERNELS(LIST_KERNEL)};
    return kernels;
}
