// The vector kernels for AVX2 with FMA: 16 registers of 8 lanes.
#define LANES 8
#define TILE_VECTORS 2
#include "compute/cpu/vector_types.h"

#include <immintrin.h>

FORMULA lanes lanes_of(float value) {
    return _mm256_set1_ps(value);
}

FORMULA lane_words lane_numbers(void) {
    return (lane_words){0, 1, 2, 3, 4, 5, 6, 7};
}

FORMULA bool lanes_any(lane_mask mask) {
    return _mm256_movemask_ps((__m256)mask) != 0;
}

// These instructions give their second operand when either is a NaN.
FORMULA lanes lanes_at_most(lanes value, float limit) {
    return _mm256_min_ps(lanes_of(limit), value);
}

FORMULA lanes lanes_at_least(lanes value, float limit) {
    return _mm256_max_ps(lanes_of(limit), value);
}

FORMULA lanes lanes_sqrt(lanes value) {
    return _mm256_sqrt_ps(value);
}

FORMULA lanes lanes_from_bytes(const unsigned char *from) {
    return _mm256_cvtepi32_ps(_mm256_cvtepu8_epi32(_mm_loadl_epi64((const __m128i *)from)));
}

FORMULA lanes lanes_load_first(const float *from, word live) {
    return _mm256_maskload_ps(from, (__m256i)(lane_numbers() < live));
}

// The masked store is microcoded on AMD's cores, so whole vectors avoid it.
FORMULA void lanes_store_first(float *to, lanes value, word live) {
    if (live == LANES)
        lanes_store(to, value);
    else
        _mm256_maskstore_ps(to, (__m256i)(lane_numbers() < live), value);
}

FORMULA lane_words words_gather(const word *from, lane_words index) {
    return (lane_words)_mm256_i32gather_epi32((const int *)from, (__m256i)index, 4);
}

// A shuffle works within each half, which leaves the middle quarters swapped.
FORMULA lanes swap_middle_quarters(lanes value) {
    return (lanes)_mm256_permute4x64_pd((__m256d)value, 0xD8);
}

FORMULA lanes even_lanes(lanes first, lanes second) {
    return swap_middle_quarters(_mm256_shuffle_ps(first, second, 0x88));
}

FORMULA lanes odd_lanes(lanes first, lanes second) {
    return swap_middle_quarters(_mm256_shuffle_ps(first, second, 0xDD));
}

#include "compute/cpu/vector_conv.h"

const lope_cpu_kernels lope_avx2_kernels = KERNEL_TABLE("avx2", transpose_weights);
