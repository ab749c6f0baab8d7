// The matrix product behind the vector kernels, in register tiles of up to TILE_ROWS rows by
// TILE_VECTORS vectors. The file that includes this sets TILE_VECTORS to suit its registers.
#ifndef LOPE_COMPUTE_CPU_PRODUCT_H
#define LOPE_COMPUTE_CPU_PRODUCT_H

#include "formula/elementary.h"

#define TILE_ROWS 6
#define STRIP_VECTORS 8  // two multipliers, each with four sums under way
#define PANEL_WORDS 6144 // of b, that the first cache keeps while the rows go by
#define UNROLLED _Pragma("GCC unroll 16")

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
} product;

typedef struct tile {
    lanes sums[TILE_ROWS][TILE_VECTORS];
} tile;

FORMULA void store_tile(const tile *sums, float *c, size_t stride, const float *kept,
                        word activation, size_t rows, size_t vectors) {
    UNROLLED for (size_t i = 0; i < rows; i++) {
        UNROLLED for (size_t j = 0; j < vectors; j++) {
            lanes value = sums->sums[i][j];
            if (activation != LOPE_LINEAR)
                value = lanes_activation_gradient(activation, value,
                                                  lanes_load(kept + i * stride + j * LANES));
            lanes_store(c + i * stride + j * LANES, value);
        }
    }
}

// `rows` and `vectors` are constants wherever this is inlined, so the sums stay in registers.
FORMULA void multiply_tile(const product *p, size_t row, size_t column, size_t rows,
                           size_t vectors) {
    tile t;
    const float *start = p->start ? p->start + row * p->start_stride + column : NULL;
    UNROLLED for (size_t i = 0; i < rows; i++) {
        UNROLLED for (size_t j = 0; j < vectors; j++) {
            t.sums[i][j] =
                start ? lanes_load(start + i * p->start_stride + j * LANES) : lanes_of(0.0f);
        }
    }
    const size_t a_row = p->a_row, a_step = p->a_step, b_stride = p->b_stride;
    const float *a = p->a + row * a_row, *b = p->b + column;
    size_t depth = p->depth;
    do {
        lanes across[TILE_VECTORS];
        UNROLLED for (size_t j = 0; j < vectors; j++) {
            across[j] = lanes_load(b + j * LANES);
#if LANES == 16 // GCC would otherwise load it again for each of so few rows, which halves the speed
            if (rows == 2 || rows == 3)
                __asm__("" : "+v"(across[j]));
#endif
        }
        UNROLLED for (size_t i = 0; i < rows; i++) {
            lanes factor = lanes_of(a[i * a_row]);
            UNROLLED for (size_t j = 0; j < vectors; j++) {
                t.sums[i][j] += factor * across[j];
            }
        }
        a += a_step;
        b += b_stride;
    } while (--depth);

    size_t stride = p->c_stride, corner = row * stride + column;
    if (!p->kept || p->activation == LOPE_LINEAR)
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

// The size of the next of the pieces that `left` is cut into. The last two are made even, since a
// sliver has too few sums to keep the multipliers busy.
FORMULA size_t next_piece(size_t left, size_t most) {
    if (left <= most)
        return left;
    return left < 2 * most ? (left + 1) / 2 : most;
}

// One row has only its width to keep the multipliers busy, so it takes wider strips than a tile's.
// Each sum is made in a tile's order, and has its bits. `vectors` is a constant.
FORMULA void multiply_strip(const product *p, size_t column, size_t vectors) {
    lanes sums[STRIP_VECTORS];
    UNROLLED for (size_t j = 0; j < vectors; j++) {
        sums[j] = p->start ? lanes_load(p->start + column + j * LANES) : lanes_of(0.0f);
    }
    const float *a = p->a, *b = p->b + column;
    for (size_t left = p->depth; left > 0; left--, a += p->a_step, b += p->b_stride) {
        lanes factor = lanes_of(*a);
        UNROLLED for (size_t j = 0; j < vectors; j++) {
            sums[j] += factor * lanes_load(b + j * LANES);
        }
    }
    UNROLLED for (size_t j = 0; j < vectors; j++) {
        lanes_store(p->c + column + j * LANES, sums[j]);
    }
}

#define DEFINE_STRIP(vectors)                                                                      \
    static void multiply_strip_##vectors(const product *p, size_t column) {                        \
        multiply_strip(p, column, vectors);                                                        \
    }
#define NAME_STRIP(vectors) multiply_strip_##vectors,
#define EACH_STRIP(X) X(1) X(2) X(3) X(4) X(5) X(6) X(7) X(8)
EACH_STRIP(DEFINE_STRIP)
static void (*const strip_functions[])(const product *p, size_t column) = {EACH_STRIP(NAME_STRIP)};

// Of a product with one row and nothing `kept`.
FORMULA void multiply_row(const product *p) {
    size_t left = (p->columns + LANES - 1) / LANES;
    for (size_t column = 0, vectors; left > 0; left -= vectors, column += vectors * LANES) {
        vectors = next_piece(left, STRIP_VECTORS);
        strip_functions[vectors - 1](p, column);
    }
}

// Lines that are asked for a few at a time, so that they arrive while other work is done.
typedef struct lookahead {
    const float *row;
    size_t rows, columns, stride;
    size_t at, lines_a_tile;
} lookahead;

FORMULA void look_ahead(lookahead *next) {
    for (size_t i = 0; i < next->lines_a_tile && next->rows > 0; i++) {
        __builtin_prefetch(next->row + next->at, 0, 2);
        next->at += 16;
        if (next->at >= next->columns && --next->rows > 0) {
            next->at = 0;
            next->row += next->stride;
        }
    }
}

// A panel of b stays in cache while the rows go by. `next` may be NULL.
FORMULA void multiply_panels(const product *p, lookahead *next) {
    size_t vectors_left = (p->columns + LANES - 1) / LANES;
    for (size_t column = 0; vectors_left > 0;) {
        size_t vectors = next_piece(vectors_left, TILE_VECTORS);
        tile_function *const *by_height = tile_functions + (vectors - 1) * TILE_ROWS;
        size_t full = p->rows / TILE_ROWS;
        full -= full > 0 && p->rows % TILE_ROWS != 0;
        full = next ? 0 : full;
        if (full > 0)
            by_height[TILE_ROWS - 1](p, 0, column, full);
        for (size_t row = full * TILE_ROWS, rows; row < p->rows; row += rows) {
            rows = next_piece(p->rows - row, TILE_ROWS);
            if (next)
                look_ahead(next);
            by_height[rows - 1](p, row, column, 1);
        }
        column += vectors * LANES;
        vectors_left -= vectors;
    }
}

enum {
    CACHED_WORDS = 1 << 18, // a matrix up to this is likely to stay in the second cache
    PART_ROWS = 96,
    PART_COLUMNS = 512,
    PART_DEPTH = PANEL_WORDS / (TILE_VECTORS * LANES)
};

FORMULA size_t parts_in(size_t count, size_t most) {
    return (count + most - 1) / most;
}

FORMULA size_t part_size(size_t count, size_t first, size_t most) {
    return count - first < most ? count - first : most;
}

// Parts are counted along the depth, then the columns, then the rows. Each goes on from the sums
// that the one before left in c, so the result has the bits of the whole.
static product part_of(const product *whole, size_t columns, size_t depth, size_t number) {
    size_t deep = parts_in(whole->depth, depth), wide = parts_in(whole->columns, columns);
    size_t k = number % deep * depth, column = number / deep % wide * columns;
    size_t row = number / deep / wide * PART_ROWS, corner = row * whole->c_stride + column;
    product p = *whole;
    p.rows = part_size(p.rows, row, PART_ROWS);
    p.columns = part_size(p.columns, column, columns);
    p.depth = part_size(p.depth, k, depth);
    p.a += row * p.a_row + k * p.a_step;
    p.b += k * p.b_stride + column;
    p.c += corner;
    p.start = k > 0 ? p.c : p.start ? p.start + row * p.start_stride + column : NULL;
    p.start_stride = k > 0 ? p.c_stride : p.start_stride;
    p.kept = p.kept && p.activation != LOPE_LINEAR ? p.kept + corner : NULL;
    return p;
}

// While one part is multiplied, the next one's b is fetched, or its c if b stays the same.
static void multiply_in_parts(const product *whole) {
    bool keeps = whole->kept && whole->activation != LOPE_LINEAR; // which may lie where c does
    size_t depth = keeps ? whole->depth : PART_DEPTH;
    size_t columns = keeps ? (size_t)TILE_VECTORS * LANES : PART_COLUMNS;
    size_t count = parts_in(whole->rows, PART_ROWS) * parts_in(whole->columns, columns) *
                   parts_in(whole->depth, depth);
    for (size_t number = 0; number < count; number++) {
        product p = part_of(whole, columns, depth, number);
        product after = part_of(whole, columns, depth, (number + 1) % count);
        lookahead next = {after.b, after.depth, after.columns, after.b_stride, 0, 0};
        if (after.b == p.b)
            next = (lookahead){after.c, after.rows, after.columns, after.c_stride, 0, 0};
        size_t tiles =
            parts_in(p.rows, TILE_ROWS) * parts_in(p.columns, (size_t)TILE_VECTORS * LANES);
        next.lines_a_tile = parts_in(next.rows * parts_in(next.columns, 16), tiles);
        multiply_panels(&p, &next);
    }
}

// `depth` is at least 1.
static void multiply(const product *p) {
    if ((p->depth > p->rows ? p->depth : p->rows) * p->columns > CACHED_WORDS)
        multiply_in_parts(p);
    else if (p->rows == 1 && !p->kept)
        multiply_row(p);
    else
        multiply_panels(p, NULL);
}

#endif
