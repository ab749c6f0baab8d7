// Counter-based random numbers. A draw depends only on its key and its counter, so that it is the
// same on every device and for any number of threads.
#ifndef LOPE_FORMULA_RANDOM_H
#define LOPE_FORMULA_RANDOM_H

#include "formula/elementary.h"

// Threefry-2x32 with 20 rounds (Salmon et al., 2011), on the counter (x, y) in place.
#define THREEFRY_ROUND(x, y, turn) ((x) += (y), (y) = ((y) << (turn) | (y) >> (32 - (turn))) ^ (x))
#define THREEFRY_GROUP(x, y, a, b, c, d, add_x, add_y)                                             \
    (THREEFRY_ROUND(x, y, a), THREEFRY_ROUND(x, y, b), THREEFRY_ROUND(x, y, c),                    \
     THREEFRY_ROUND(x, y, d), (x) += (add_x), (y) += (add_y))
#define THREEFRY(x, y, key)                                                                        \
    do {                                                                                           \
        word parity = (key).low ^ (key).high ^ 0x1BD11BDAu;                                        \
        (x) += (key).low;                                                                          \
        (y) += (key).high;                                                                         \
        THREEFRY_GROUP(x, y, 13, 15, 26, 6, (key).high, parity + 1u);                              \
        THREEFRY_GROUP(x, y, 17, 29, 16, 24, parity, (key).low + 2u);                              \
        THREEFRY_GROUP(x, y, 13, 15, 26, 6, (key).low, (key).high + 3u);                           \
        THREEFRY_GROUP(x, y, 17, 29, 16, 24, (key).high, parity + 4u);                             \
        THREEFRY_GROUP(x, y, 13, 15, 26, 6, parity, (key).low + 5u);                               \
    } while (0)

// 64 random bits, which also serve as the key of a new stream.
FORMULA lope_key random_key(lope_key key, word x, word y) {
    THREEFRY(x, y, key);
    lope_key derived = {x, y};
    return derived;
}

FORMULA lope_key load_key(const GLOBAL word *from) {
    lope_key key = {from[0], from[1]};
    return key;
}

// Strictly between 0 and 1.
FORMULA lanes uniform_from_bits(lane_words bits) {
    return (lanes_from_words(bits >> 9) + 0.5f) * (1.0f / 8388608);
}

FORMULA lanes random_uniform(lope_key key, lane_words x, lane_words y) {
    THREEFRY(x, y, key);
    return uniform_from_bits(x);
}

// Box and Muller's method.
FORMULA lanes random_normal(lope_key key, lane_words x, lane_words y) {
    THREEFRY(x, y, key);
    lanes radius = lanes_sqrt(-2.0f * lanes_log(uniform_from_bits(x)));
    return radius * lanes_sin(3.14159265f * (uniform_from_bits(y) - 0.5f));
}

FORMULA lane_words scramble(lane_words x) {
    x = (x ^ x >> 16) * 0x85EBCA6Bu;
    x = (x ^ x >> 13) * 0xC2B2AE35u;
    return x ^ x >> 16;
}

// Where a permutation of [0, count), chosen by `choice`, sends `index`. No table is needed: each
// round permutes the `bits`-bit numbers, and a result past `count` goes round again.
FORMULA lane_words random_permutation(lane_words choice, lane_words index, word count, word bits) {
    word mask = (1u << bits) - 1u, shift = (bits + 1u) / 2u;
    lane_words first = scramble(choice), second = scramble(first + 0x9E3779B9u);
    lane_mask moving = index < count; // all of them, to begin with
    do {
        lane_words x = ((index + first) * (second >> 15 | 1u)) & mask;
        x = (((x ^ x >> shift) + second) * (first >> 15 | 1u)) & mask;
        x = (((x ^ x >> shift) + (first >> 7)) * 0x2C1B3C6Du) & mask;
        x = (((x ^ x >> shift) + (second >> 7)) * 0x297A2D39u) & mask;
        index = words_select(moving, x ^ x >> shift, index);
        moving = index >= count;
    } while (lanes_any(moving));
    return index;
}

#endif
