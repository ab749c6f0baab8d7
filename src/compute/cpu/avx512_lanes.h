// AVX-512's lanes: 32 registers of 16.
#ifndef LOPE_COMPUTE_CPU_AVX512_LANES_H
#define LOPE_COMPUTE_CPU_AVX512_LANES_H

#define LANES 16
#define TILE_VECTORS 4
#include "compute/cpu/vector_types.h"

#include <immintrin.h>

FORMULA lanes lanes_of(float value) {
    return _mm512_set1_ps(value);
}

FORMULA lane_words lane_numbers(void) {
    return (lane_words){0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
}

FORMULA bool lanes_any(lane_mask mask) {
    return _mm512_movepi32_mask((__m512i)mask) != 0;
}

// These instructions give their second operand when either is a NaN.
FORMULA lanes lanes_at_most(lanes value, float limit) {
    return _mm512_min_ps(lanes_of(limit), value);
}

FORMULA lanes lanes_at_least(lanes value, float limit) {
    return _mm512_max_ps(lanes_of(limit), value);
}

// An estimate and one Newton step leave the divider free for Adam's division.
FORMULA lanes lanes_sqrt(lanes value) {
    lanes inverse = _mm512_rsqrt14_ps(lanes_at_least(value, 1e-37f));
    lanes root = value * inverse;
    return root * (1.5f - 0.5f * inverse * root);
}

FORMULA lanes lanes_from_bytes(const unsigned char *from) {
    return _mm512_cvtepi32_ps(_mm512_cvtepu8_epi32(_mm_loadu_si128((const __m128i *)from)));
}

FORMULA lanes lanes_load_first(const float *from, word live) {
    return _mm512_maskz_loadu_ps((__mmask16)((1u << live) - 1), from);
}

FORMULA void lanes_store_first(float *to, lanes value, word live) {
    _mm512_mask_storeu_ps(to, (__mmask16)((1u << live) - 1), value);
}

FORMULA lane_words words_gather(const word *from, lane_words index) {
    return (lane_words)_mm512_i32gather_epi32((__m512i)index, from, 4);
}

FORMULA lanes even_lanes(lanes first, lanes second) {
    return _mm512_permutex2var_ps(first, (__m512i)(2 * lane_numbers()), second);
}

FORMULA lanes odd_lanes(lanes first, lanes second) {
    return _mm512_permutex2var_ps(first, (__m512i)(2 * lane_numbers() + 1), second);
}

#endif
