// The bf16 kernels on any AVX-512, with the two instructions as Intel's manual defines them. They
// are slower than fp32, and are for tests.
#include "compute/cpu/avx512_lanes.h"

// To the nearest, with ties to even. A denormal becomes zero, and a NaN a quiet one.
FORMULA __m256i round_one(lanes value) {
    lane_words bits = lanes_to_bits(value), size = bits & 0x7FFFFFFFu;
    lane_words rounded = bits + 0x7FFFu + (bits >> 16 & 1u);
    rounded = words_select(size < 0x00800000u, bits & 0x80000000u, rounded);
    rounded = words_select(size > 0x7F800000u, bits | 0x00400000u, rounded);
    return _mm512_cvtepi32_epi16((__m512i)(rounded >> 16));
}

FORMULA lanes round_two(lanes high, lanes low) {
    return (lanes)_mm512_inserti64x4(_mm512_castsi256_si512(round_one(low)), round_one(high), 1);
}

// The high halves go first. The instruction flushes denormals, as the executor has these do.
FORMULA lanes dot_pairs(lanes sum, lanes a, lanes b) {
    lane_words first = lanes_to_bits(a), second = lanes_to_bits(b);
    sum = _mm512_fmadd_ps((lanes)(first & 0xFFFF0000u), (lanes)(second & 0xFFFF0000u), sum);
    return _mm512_fmadd_ps((lanes)(first << 16), (lanes)(second << 16), sum);
}

#include "compute/cpu/bf16_kernels.h"

const lope_cpu_bf16_kernels lope_emulated_bf16_kernels = BF16_TABLE("emulated bf16");
