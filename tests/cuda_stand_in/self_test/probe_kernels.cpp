#include <cuda_runtime.h>

#include "self_test/probes.cu"

const std::vector<stand_in::HostKernel> &stand_in::probe_kernels() {
    static const std::vector<HostKernel> kernels = {
        HOST_KERNEL(put),          HOST_KERNEL(put_four),        HOST_KERNEL(reverse),
        HOST_KERNEL(part_ways),    HOST_KERNEL(round_both_ways), HOST_KERNEL(square),
        HOST_KERNEL(load_unevenly)};
    return kernels;
}
