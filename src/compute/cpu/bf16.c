// The bf16 kernels on AVX512-BF16.
#include "compute/cpu/avx512_lanes.h"

FORMULA lanes round_two(lanes high, lanes low) {
    return (lanes)_mm512_cvtne2ps_pbh(high, low);
}

FORMULA lanes dot_pairs(lanes sum, lanes a, lanes b) {
    return _mm512_dpbf16_ps(sum, (__m512bh)a, (__m512bh)b);
}

#include "compute/cpu/bf16_kernels.h"

const lope_cpu_bf16_kernels lope_bf16_kernels = BF16_TABLE("bf16");
