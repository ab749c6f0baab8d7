// Small kernels that do as they are told, right or wrong. Each takes memory and two numbers.
#include <cuda_bf16.h>
#include <mma.h>

namespace wmma = nvcuda::wmma;

#define PROBE(name)                                                                                \
    extern "C" __global__ void __launch_bounds__(64)                                               \
        name(float *memory, [[maybe_unused]] int first, [[maybe_unused]] int second)

PROBE(put) {
    memory[first] = (float)second;
}

PROBE(put_four) {
    *(float4 *)(memory + first) = make_float4(1, 2, 3, 4);
}

// Each block reverses 64 numbers. Threads from `first` on leave early, and `second` shifts an
// index.
PROBE(reverse) {
    __shared__ float shared[64];
    float *own = memory + 64 * (blockIdx.y * gridDim.x + blockIdx.x) + threadIdx.x;
    shared[threadIdx.x + second] = *own;
    if ((int)threadIdx.x >= first)
        return;
    __syncthreads();
    *own = shared[63 - threadIdx.x];
}

PROBE(part_ways) {
    if ((int)threadIdx.x < first) {
        __syncthreads();
        memory[0] = 0;
    } else {
        memory[1] = 1;
        __syncthreads();
    }
}

// memory[0] goes to memory[1] as TF32, and to memory[2] as bf16.
PROBE(round_both_ways) {
    memory[1] = wmma::__float_to_tf32(memory[0]);
    memory[2] = (float)__float2bfloat16(memory[0]);
}

using tf32_a = wmma::fragment<wmma::matrix_a, 16, 16, 8, wmma::precision::tf32, wmma::row_major>;
using tf32_b = wmma::fragment<wmma::matrix_b, 16, 16, 8, wmma::precision::tf32, wmma::col_major>;

// Puts a a' + 1 at word 256, where a is 16 x 8 at word `first`, with rows `second` apart.
PROBE(square) {
    tf32_a a;
    tf32_b b;
    wmma::fragment<wmma::accumulator, 16, 16, 8, float> sums;
    wmma::fill_fragment(sums, 1.0f);
    wmma::load_matrix_sync(a, memory + first, second);
    wmma::load_matrix_sync(b, memory + first, second);
    wmma::mma_sync(sums, a, b, sums);
    wmma::store_matrix_sync(memory + 256, sums, 16, wmma::mem_row_major);
}

// Lanes from `first` on stay out, and each lane's address is `second` further on.
PROBE(load_unevenly) {
    tf32_a a;
    if ((int)threadIdx.x < first)
        wmma::load_matrix_sync(a, memory + threadIdx.x * second, 8);
}
