// The vector kernels for 64-bit Arm's NEON: 32 registers of 4 lanes.
#define LANES 4
#define TILE_VECTORS 4
#include "compute/cpu/vector_types.h"

#include <arm_neon.h>

FORMULA lanes lanes_of(float value) {
    return vdupq_n_f32(value);
}

FORMULA lane_words lane_numbers(void) {
    return (lane_words){0, 1, 2, 3};
}

FORMULA bool lanes_any(lane_mask mask) {
    return vmaxvq_u32((uint32x4_t)mask) != 0;
}

FORMULA lanes lanes_at_most(lanes value, float limit) {
    return vminq_f32(value, lanes_of(limit));
}

FORMULA lanes lanes_at_least(lanes value, float limit) {
    return vmaxq_f32(value, lanes_of(limit));
}

FORMULA lanes lanes_sqrt(lanes value) {
    return vsqrtq_f32(value);
}

FORMULA lanes lanes_from_bytes(const unsigned char *from) {
    word packed;
    memcpy(&packed, from, sizeof packed);
    return lanes_from_words(words_of(packed) >> 8 * lane_numbers() & 255u);
}

FORMULA lanes lanes_load_first(const float *from, word live) {
    if (live == LANES)
        return lanes_load(from);
    return (lanes){from[0], live > 1 ? from[1] : 0.0f, live > 2 ? from[2] : 0.0f, 0.0f};
}

FORMULA void lanes_store_first(float *to, lanes value, word live) {
    if (live == LANES) {
        lanes_store(to, value);
        return;
    }
    to[0] = value[0];
    if (live > 1)
        to[1] = value[1];
    if (live > 2)
        to[2] = value[2];
}

FORMULA lane_words words_gather(const word *from, lane_words index) {
    lane_words gathered;
    for (int lane = 0; lane < LANES; lane++) {
        word bits; // they may be a float's
        memcpy(&bits, from + index[lane], sizeof bits);
        gathered[lane] = bits;
    }
    return gathered;
}

FORMULA lanes even_lanes(lanes first, lanes second) {
    return vuzp1q_f32(first, second);
}

FORMULA lanes odd_lanes(lanes first, lanes second) {
    return vuzp2q_f32(first, second);
}

#include "compute/cpu/vector_conv.h"

const lope_cpu_kernels lope_neon_kernels = KERNEL_TABLE("neon", transpose_weights);
