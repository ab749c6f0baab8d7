// The part of CUDA C++ that kernels may use, for the host's compiler. nvcc includes its own
// unasked.
#ifndef STAND_IN_SHIM_CUDA_RUNTIME_H
#define STAND_IN_SHIM_CUDA_RUNTIME_H

#include "card/grid.h"

#include <math.h>
#include <stdint.h>
#include <string.h>

// Every kernel is built. The real image says which of them a card has.
#define __CUDACC__ 1
#define __CUDA_ARCH__ 800

#define __global__
#define __device__
#define __grid_constant__
#define __launch_bounds__(...)
#define __forceinline__ inline __attribute__((always_inline, unused))
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __shared__ static // one block runs at a time, and finds what the one before left

#define threadIdx (stand_in::position.thread)
#define blockIdx (stand_in::position.block)
#define blockDim (stand_in::position.block_size)
#define gridDim (stand_in::position.grid_size)

#define __syncthreads() stand_in::meet({stand_in::Scope::block, __LINE__, __FILE__, nullptr, 0})
#define __syncwarp() stand_in::meet({stand_in::Scope::warp, __LINE__, __FILE__, nullptr, 0})

struct alignas(16) float4 {
    float x, y, z, w;
};

__forceinline__ float4 make_float4(float x, float y, float z, float w) {
    return {x, y, z, w};
}

__forceinline__ unsigned __float_as_uint(float value) {
    return __builtin_bit_cast(unsigned, value);
}

__forceinline__ float __uint_as_float(unsigned bits) {
    return __builtin_bit_cast(float, bits);
}

#endif
