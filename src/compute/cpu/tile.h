// A matrix product's register tiles, of up to TILE_ROWS rows by TILE_VECTORS vectors. The file that
// includes this sets TILE_VECTORS to suit its registers.
#ifndef LOPE_COMPUTE_CPU_TILE_H
#define LOPE_COMPUTE_CPU_TILE_H

#include "formula/elementary.h"

#define TILE_ROWS 6
#define UNROLLED _Pragma("GCC unroll 16")
#define TILE_COLUMNS ((size_t)TILE_VECTORS * LANES)
#define PAIRS_TANH (LANES == 16) // where the divider would otherwise set the pace

// GCC would otherwise load the vector again for each of a few uses, which halves the speed.
#if LANES == 16
#define KEEP_IN_REGISTER(vector) __asm__("" : "+v"(vector))
#else
#define KEEP_IN_REGISTER(vector) (void)(vector)
#endif

// Moves a pointer on where GCC cannot see. It would otherwise keep every address of a tile on the
// stack, and work them all out afresh at each call.
#define STEP_ON(pointer, words)                                                                    \
    do {                                                                                           \
        (pointer) += (words);                                                                      \
        __asm__("" : "+r"(pointer));                                                               \
    } while (0)

// For bf16, each word of a and b is a pair of numbers along the depth, and this is defined already.
#ifndef MULTIPLY_ADD
#define MULTIPLY_ADD(sum, a, b) ((sum) + (a) * (b))
#endif

// c = start + a b. The columns of b, c and start run on into their padding, to a whole vector.
typedef struct product {
    const float *a; // a[row * a_row + k * a_step], so that either way round will do
    size_t a_row, a_step;
    const float *b; // [depth][b_stride]
    size_t b_stride;
    float *c; // [rows][c_stride]
    size_t c_stride;
    size_t rows, columns, depth;
    const float *start; // NULL: zero
    size_t start_stride;
    const float *kept; // unless NULL, c is a gradient, and is taken back through `activation`
    word activation;
    bool takes_tanh; // of c, while it is in registers. It needs has_whole_tiles.
} product;

typedef struct tile {
    lanes sums[TILE_ROWS][TILE_VECTORS];
} tile;

// With one division for both.
FORMULA void tanh_of_pair(lanes *pair) {
    lanes first_below, first = tanh_fraction(pair[0], &first_below);
    lanes second_below, second = tanh_fraction(pair[1], &second_below);
    lanes share = TANH_SCALE / (first_below * second_below);
    pair[0] = first * second_below * share;
    pair[1] = second * first_below * share;
}

FORMULA void store_tanh(tile *sums, float *c, size_t stride, size_t rows) {
    UNROLLED for (size_t i = 0; i < rows; i++) {
        UNROLLED for (size_t j = 0; j < TILE_VECTORS; j += 2) {
            tanh_of_pair(&sums->sums[i][j]);
            lanes_store(c + j * LANES, sums->sums[i][j]);
            lanes_store(c + (j + 1) * LANES, sums->sums[i][j + 1]);
        }
        STEP_ON(c, stride);
    }
}

FORMULA void store_tile(const tile *sums, float *c, size_t stride, const float *kept,
                        word activation, size_t rows, size_t vectors) {
    UNROLLED for (size_t i = 0; i < rows; i++) {
        UNROLLED for (size_t j = 0; j < vectors; j++) {
            lanes value = sums->sums[i][j];
            if (activation != LOPE_LINEAR)
                value = lanes_activation_gradient(activation, value, lanes_load(kept + j * LANES));
            lanes_store(c + j * LANES, value);
        }
        STEP_ON(c, stride);
        if (activation != LOPE_LINEAR)
            STEP_ON(kept, stride);
    }
}

// `rows` and `vectors` are constants wherever this is inlined, so the sums stay in registers.
FORMULA void multiply_tile(const product *p, size_t row, size_t column, size_t rows,
                           size_t vectors) {
    tile t;
    if (p->start) {
        const float *start = p->start + row * p->start_stride + column;
        UNROLLED for (size_t i = 0; i < rows; i++) {
            UNROLLED for (size_t j = 0; j < vectors; j++) {
                t.sums[i][j] = lanes_load(start + j * LANES);
            }
            STEP_ON(start, p->start_stride);
        }
    } else {
        UNROLLED for (size_t i = 0; i < rows; i++) {
            UNROLLED for (size_t j = 0; j < vectors; j++) {
                t.sums[i][j] = lanes_of(0.0f);
            }
        }
    }
    const size_t a_row = p->a_row, a_step = p->a_step, b_stride = p->b_stride;
    const float *a = p->a + row * a_row, *b = p->b + column;
    size_t depth = p->depth;
    do {
        lanes across[TILE_VECTORS];
        UNROLLED for (size_t j = 0; j < vectors; j++) {
            across[j] = lanes_load(b + j * LANES);
            if (rows == 2 || rows == 3)
                KEEP_IN_REGISTER(across[j]);
        }
        UNROLLED for (size_t i = 0; i < rows; i++) {
            lanes factor = lanes_of(a[i * a_row]);
            UNROLLED for (size_t j = 0; j < vectors; j++) {
                t.sums[i][j] = MULTIPLY_ADD(t.sums[i][j], factor, across[j]);
            }
        }
        a += a_step;
        b += b_stride;
    } while (--depth);

    size_t stride = p->c_stride, corner = row * stride + column;
    if (PAIRS_TANH && vectors == TILE_VECTORS && p->takes_tanh)
        store_tanh(&t, p->c + corner, stride, rows);
    else if (!p->kept || p->activation == LOPE_LINEAR)
        store_tile(&t, p->c + corner, stride, NULL, LOPE_LINEAR, rows, vectors);
    else if (p->activation == LOPE_TANH)
        store_tile(&t, p->c + corner, stride, p->kept + corner, LOPE_TANH, rows, vectors);
    else if (p->activation == LOPE_RELU)
        store_tile(&t, p->c + corner, stride, p->kept + corner, LOPE_RELU, rows, vectors);
    else
        store_tile(&t, p->c + corner, stride, p->kept + corner, LOPE_GELU, rows, vectors);
}

// Multiplies `count` tiles, one below the other.
typedef void tile_function(const product *p, size_t row, size_t column, size_t count);

#define DEFINE_TILE(rows, vectors)                                                                 \
    static void multiply_##rows##x##vectors(const product *p, size_t row, size_t column,           \
                                            size_t count) {                                        \
        for (; count > 0; count--, row += (rows))                                                  \
            multiply_tile(p, row, column, rows, vectors);                                          \
    }
#define NAME_TILE(rows, vectors) multiply_##rows##x##vectors,
#define EACH_HEIGHT(X, vectors)                                                                    \
    X(1, vectors) X(2, vectors) X(3, vectors) X(4, vectors) X(5, vectors) X(6, vectors)
#if TILE_VECTORS == 4
#define EACH_TILE(X) EACH_HEIGHT(X, 1) EACH_HEIGHT(X, 2) EACH_HEIGHT(X, 3) EACH_HEIGHT(X, 4)
#else
#define EACH_TILE(X) EACH_HEIGHT(X, 1) EACH_HEIGHT(X, 2)
#endif
EACH_TILE(DEFINE_TILE)
static tile_function *const tile_functions[] = {EACH_TILE(NAME_TILE)};

#endif
