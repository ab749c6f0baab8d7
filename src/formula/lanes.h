// Formulas compute on lanes, one row of the batch in each. A GPU thread and the plain CPU kernels
// have one lane, defined here. The vector CPU kernels define LANES and these same names first.
#ifndef LOPE_FORMULA_LANES_H
#define LOPE_FORMULA_LANES_H

#include "formula/portable.h"

#ifndef LANES
#define LANES 1
typedef float lanes;
typedef word lane_words;
typedef int lane_mask; // what a comparison gives

FORMULA lanes lanes_of(float value) {
    return value;
}

FORMULA lane_words words_of(word value) {
    return value;
}

// 0, 1, 2, ...
FORMULA lane_words lane_numbers(void) {
    return 0;
}

FORMULA lanes lanes_select(lane_mask mask, lanes yes, lanes no) {
    return mask ? yes : no;
}

FORMULA lane_words words_select(lane_mask mask, lane_words yes, lane_words no) {
    return mask ? yes : no;
}

FORMULA bool lanes_any(lane_mask mask) {
    return mask != 0;
}

// Both keep a NaN in `value`.
FORMULA lanes lanes_at_most(lanes value, float limit) {
    return value > limit ? limit : value;
}

FORMULA lanes lanes_at_least(lanes value, float limit) {
    return value < limit ? limit : value;
}

FORMULA lanes lanes_sqrt(lanes value) {
    return sqrtf(value);
}

// `value` is below 2^31.
FORMULA lanes lanes_from_words(lane_words value) {
    return (float)value;
}

FORMULA lane_words lanes_to_bits(lanes value) {
    union {
        float real;
        word bits;
    } both = {value};
    return both.bits;
}

FORMULA lanes lanes_from_bits(lane_words bits) {
    union {
        word bits;
        float real;
    } both = {bits};
    return both.real;
}

// These four touch every lane, so they are for scratch, which is padded.
FORMULA lanes lanes_load(const GLOBAL float *from) {
    return *from;
}

FORMULA void lanes_store(GLOBAL float *to, lanes value) {
    *to = value;
}

FORMULA lane_words words_load(const GLOBAL word *from) {
    return *from;
}

FORMULA void words_store(GLOBAL word *to, lane_words value) {
    *to = value;
}

// The first `live` lanes, at least one. The others load as zero.
FORMULA lanes lanes_load_first(const GLOBAL float *from, word live) {
    (void)live;
    return *from;
}

// The first `live` lanes, `stride` apart.
FORMULA void lanes_scatter(GLOBAL float *to, word stride, lanes value, word live) {
    (void)stride;
    (void)live;
    *to = value;
}

FORMULA lanes lanes_gather(const GLOBAL float *from, lane_words index) {
    return from[index];
}

FORMULA lane_words words_gather(const GLOBAL word *from, lane_words index) {
    return from[index];
}
#endif

FORMULA lanes lanes_clamp(lanes value, float low, float high) {
    return lanes_at_most(lanes_at_least(value, low), high);
}

#endif
