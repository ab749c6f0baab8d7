// Elementary functions and activations on lanes, good to about 3e-7. They replace the C library's,
// which take one element at a time, and give nearly the same bits on every device. A NaN stays one.
#ifndef LOPE_FORMULA_ELEMENTARY_H
#define LOPE_FORMULA_ELEMENTARY_H

#include "formula/lanes.h"
#include "formula/operations.h"

// Saturates at about 1e-38 and 2e38.
FORMULA lanes lanes_exp(lanes x) {
    const float rounder = 12582912.0f; // adding 1.5 x 2^23 leaves an integer in the low bits
    x = lanes_clamp(x, -87.0f, 88.0f);
    lanes shifted = x * 1.44269504f + rounder;
    lanes power = shifted - rounder;
    lanes r = x - power * 0.693359375f + power * 2.12194440e-4f; // ln 2, in two parts
    lanes square = r * r;
    lanes high = (r * (1.0f / 5040) + 1.0f / 720) * square + (r * (1.0f / 120) + 1.0f / 24);
    lanes series = (high * square + (r * (1.0f / 6) + 0.5f)) * square + r + 1.0f;
    return series * lanes_from_bits((lanes_to_bits(shifted) + 127u) << 23);
}

// For normal, positive x.
FORMULA lanes lanes_log(lanes x) {
    const word root_half = 0x3F3504F3u; // the mantissa is taken from [sqrt(1/2), sqrt(2))
    lane_words bits = lanes_to_bits(x) + (0x3F800000u - root_half);
    lanes exponent = lanes_from_words(bits >> 23) - 127.0f;
    lanes mantissa = lanes_from_bits((bits & 0x007FFFFFu) + root_half);
    lanes s = (mantissa - 1.0f) / (mantissa + 1.0f);
    lanes q = s * s;
    lanes series = (((q * (2.0f / 9) + 2.0f / 7) * q + 2.0f / 5) * q + 2.0f / 3) * q + 2.0f;
    return exponent * 0.693147181f + s * series + x * 0.0f;
}

// For |x| up to pi/2.
FORMULA lanes lanes_sin(lanes x) {
    lanes q = x * x;
    lanes high = (q * (-1.0f / 39916800) + 1.0f / 362880) * q - 1.0f / 5040;
    return x * (((high * q + 1.0f / 120) * q - 1.0f / 6) * q + 1.0f);
}

// tanh is TANH_SCALE x this / `*denominator`: a rational minimax fit on [-8, 8].
#define TANH_SCALE 46.4718953f
FORMULA lanes tanh_fraction(lanes x, lanes *denominator) {
    x = lanes_clamp(x, -8.0f, 8.0f);
    lanes q = x * x;
    *denominator = (((q + 970.510486f) * q + 96842.1443f) * q + 1881042.99f) * q + 4066339.27f;
    return x * (((q + 258.217764f) * q + 11310.0909f) * q + 87501.0295f);
}

FORMULA lanes lanes_tanh(lanes x) {
    lanes denominator, numerator = tanh_fraction(x, &denominator);
    return TANH_SCALE * numerator / denominator;
}

// x times the normal distribution function (Abramowitz and Stegun 26.2.17), and its derivative.
FORMULA lanes lanes_gelu(lanes x, lanes *slope) {
    lanes density = 0.398942280f * lanes_exp(-0.5f * x * x);
    lanes t = 1.0f / (1.0f + 0.2316419f * lanes_select(x < 0.0f, -x, x));
    lanes high = (t * 1.330274429f - 1.821255978f) * t + 1.781477937f;
    lanes tail = density * t * ((high * t - 0.356563782f) * t + 0.319381530f);
    lanes below = lanes_select(x < 0.0f, tail, 1.0f - tail);
    *slope = below + x * density;
    return x * below;
}

// `kept` is what the backward pass needs: the slope for GELU, and otherwise the output.
FORMULA lanes lanes_activate(word activation, lanes x, lanes *kept) {
    if (activation == LOPE_GELU)
        return lanes_gelu(x, kept);
    if (activation == LOPE_TANH)
        x = lanes_tanh(x);
    else if (activation == LOPE_RELU)
        x = lanes_at_least(x, 0.0f);
    *kept = x;
    return x;
}

// Takes a gradient back through an activation.
FORMULA lanes lanes_activation_gradient(word activation, lanes gradient, lanes kept) {
    if (activation == LOPE_TANH)
        return gradient * (1.0f - kept * kept);
    if (activation == LOPE_RELU)
        return lanes_select(kept > 0.0f, gradient, lanes_of(0.0f));
    return activation == LOPE_GELU ? gradient * kept : gradient;
}

#endif
