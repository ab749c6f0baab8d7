// The vector kernels for AVX-512.
#include "compute/cpu/avx512_lanes.h"

#include "compute/cpu/vector_conv.h"

const lope_cpu_kernels lope_avx512_kernels = KERNEL_TABLE("avx512", transpose_weights);
