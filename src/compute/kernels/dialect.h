// Lets the kernels compile as CUDA C and as OpenCL C.
#ifndef LOPE_COMPUTE_KERNELS_DIALECT_H
#define LOPE_COMPUTE_KERNELS_DIALECT_H

#include "compute/kernels/launch.h"
#include "formula/block.h"

#if defined(__OPENCL_VERSION__)
#define KERNEL(name)                                                                               \
    __kernel __attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1))) void lope_##name(             \
        __global float *memory, __global float *scratch, const lope_launch launch)
#define SHARED __local // a variable that a group shares
#define LOCAL __local  // a pointer to one
#define THREAD ((word)get_local_id(0))
#define GROUP_X ((word)get_group_id(0))
#define GROUP_Y ((word)get_group_id(1))
#define GROUPS_X ((word)get_num_groups(0))
#define GROUPS_Y ((word)get_num_groups(1))
#define SYNCHRONISE() barrier(CLK_LOCAL_MEM_FENCE)
#define SYNCHRONISE_SCRATCH() barrier(CLK_GLOBAL_MEM_FENCE)
#define make_float4(x, y, z, w) ((float4)(x, y, z, w))
#else
// Two groups fit a multiprocessor, so that one computes while the other waits.
#define KERNEL(name)                                                                               \
    extern "C" __global__ void __launch_bounds__(GROUP_SIZE, 2)                                    \
        lope_##name(float *memory, float *scratch, const __grid_constant__ lope_launch launch)
#define SHARED __shared__
#define LOCAL
#define THREAD threadIdx.x
#define GROUP_X blockIdx.x
#define GROUP_Y blockIdx.y
#define GROUPS_X gridDim.x
#define GROUPS_Y gridDim.y
#define SYNCHRONISE() __syncthreads()
#define SYNCHRONISE_SCRATCH() __syncthreads()
#endif

#define UNROLLED _Pragma("unroll")
#define NOT_UNROLLED _Pragma("unroll 1")

FORMULA lope_block block_of(GLOBAL float *memory, GLOBAL float *scratch,
                            const lope_launch *launch) {
    lope_block block = {memory,        scratch + launch->scratch_at,
                        launch->first, launch->rows,
                        launch->pitch, launch->step};
    return block;
}

// One split's sum of a word of the gradient.
FORMULA GLOBAL float *partial_at(GLOBAL float *scratch, const lope_launch *launch, word split,
                                 lope_address gradient) {
    lope_partials partials = launch->partials;
    return scratch + split * partials.size + (gradient - partials.origin);
}

FORMULA word least(word first, word second) {
    return first < second ? first : second;
}

// Four floats, which move as one when their address is a multiple of four words.
typedef struct quartet {
    float at[4];
} quartet;

FORMULA quartet quartet_of(float4 vector) {
    quartet value = {{vector.x, vector.y, vector.z, vector.w}};
    return value;
}

FORMULA float4 vector_of(quartet value) {
    return make_float4(value.at[0], value.at[1], value.at[2], value.at[3]);
}

FORMULA quartet zero_quartet(void) {
    quartet value = {{0.0f, 0.0f, 0.0f, 0.0f}};
    return value;
}

FORMULA quartet load_quartet(const GLOBAL float *from) {
    return quartet_of(*(const GLOBAL float4 *)from);
}

FORMULA void store_quartet(GLOBAL float *to, quartet value) {
    *(GLOBAL float4 *)to = vector_of(value);
}

// Elements `index` on of a row of `size`, with zeros past its end, where the padding is undefined.
FORMULA quartet load_quartet_within(const GLOBAL float *row, word index, word size) {
    if (index >= size)
        return zero_quartet();
    quartet value = load_quartet(row + index);
    UNROLLED for (word i = 1; i < 4; i++) {
        value.at[i] = index + i < size ? value.at[i] : 0.0f;
    }
    return value;
}

// Writes a gradient in a pass's first block, and adds to it in the later ones.
FORMULA void deposit(GLOBAL float *to, float value, const lope_launch *launch) {
    *to = launch->partials.accumulates ? *to + value : value;
}

#endif
