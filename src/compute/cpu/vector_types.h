// formula/lanes.h for a vector instruction set, as far as the compiler's vector types can say it.
// The file that includes this sets LANES first, and then defines what is only declared here.
#ifndef LOPE_COMPUTE_CPU_VECTOR_TYPES_H
#define LOPE_COMPUTE_CPU_VECTOR_TYPES_H

#include "formula/portable.h"

#include <stddef.h>

typedef float lanes __attribute__((vector_size(4 * LANES)));
typedef word lane_words __attribute__((vector_size(4 * LANES)));
typedef int lane_mask __attribute__((vector_size(4 * LANES)));
typedef float unaligned_lanes __attribute__((vector_size(4 * LANES), aligned(4)));
typedef word unaligned_words __attribute__((vector_size(4 * LANES), aligned(4)));

FORMULA lanes lanes_of(float value);
FORMULA lane_words lane_numbers(void);
FORMULA bool lanes_any(lane_mask mask);
FORMULA lanes lanes_at_most(lanes value, float limit);
FORMULA lanes lanes_at_least(lanes value, float limit);
FORMULA lanes lanes_sqrt(lanes value);
FORMULA lanes lanes_from_bytes(const unsigned char *from);
FORMULA lanes lanes_load_first(const float *from, word live);
FORMULA void lanes_store_first(float *to, lanes value, word live);
FORMULA lane_words words_gather(const word *from, lane_words index);

// Lanes 0, 2, 4, ... and lanes 1, 3, 5, ... of two vectors laid end to end.
FORMULA lanes even_lanes(lanes first, lanes second);
FORMULA lanes odd_lanes(lanes first, lanes second);

FORMULA lane_words words_of(word value) {
    return (lane_words){0} + value;
}

FORMULA lane_words lanes_to_bits(lanes value) {
    return (lane_words)value;
}

FORMULA lanes lanes_from_bits(lane_words bits) {
    return (lanes)bits;
}

FORMULA lanes lanes_from_words(lane_words value) {
    return __builtin_convertvector((lane_mask)value, lanes);
}

FORMULA lane_words words_select(lane_mask mask, lane_words yes, lane_words no) {
    return (yes & (lane_words)mask) | (no & ~(lane_words)mask);
}

FORMULA lanes lanes_select(lane_mask mask, lanes yes, lanes no) {
    return (lanes)words_select(mask, (lane_words)yes, (lane_words)no);
}

FORMULA lanes lanes_load(const float *from) {
    return *(const unaligned_lanes *)from;
}

FORMULA void lanes_store(float *to, lanes value) {
    *(unaligned_lanes *)to = value;
}

FORMULA lane_words words_load(const word *from) {
    return *(const unaligned_words *)from;
}

FORMULA void words_store(word *to, lane_words value) {
    *(unaligned_words *)to = value;
}

FORMULA lanes lanes_gather(const float *from, lane_words index) {
    return (lanes)words_gather((const word *)from, index);
}

FORMULA void lanes_scatter(float *to, word stride, lanes value, word live) {
    if (stride == 1) {
        lanes_store_first(to, value, live);
        return;
    }
    float values[LANES];
    lanes_store(values, value);
    for (size_t lane = 0; lane < live; lane++)
        to[lane * stride] = values[lane];
}

#endif
