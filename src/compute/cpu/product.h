// The matrix product behind the vector kernels: how it is cut into tiles, strips and parts.
#ifndef LOPE_COMPUTE_CPU_PRODUCT_H
#define LOPE_COMPUTE_CPU_PRODUCT_H

#include "compute/cpu/tile.h"

#define STRIP_VECTORS 8  // two multipliers, each with four sums under way
#define PANEL_WORDS 6144 // of b, that the first cache keeps while the rows go by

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
            sums[j] = MULTIPLY_ADD(sums[j], factor, lanes_load(b + j * LANES));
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
    size_t columns = keeps ? TILE_COLUMNS : PART_COLUMNS;
    size_t count = parts_in(whole->rows, PART_ROWS) * parts_in(whole->columns, columns) *
                   parts_in(whole->depth, depth);
    for (size_t number = 0; number < count; number++) {
        product p = part_of(whole, columns, depth, number);
        product after = part_of(whole, columns, depth, (number + 1) % count);
        lookahead next = {after.b, after.depth, after.columns, after.b_stride, 0, 0};
        if (after.b == p.b)
            next = (lookahead){after.c, after.rows, after.columns, after.c_stride, 0, 0};
        size_t tiles = parts_in(p.rows, TILE_ROWS) * parts_in(p.columns, TILE_COLUMNS);
        next.lines_a_tile = parts_in(next.rows * parts_in(next.columns, 16), tiles);
        multiply_panels(&p, &next);
    }
}

FORMULA bool needs_parts(const product *p) {
    return (p->depth > p->rows ? p->depth : p->rows) * p->columns > CACHED_WORDS;
}

// Whether tiles of the full width finish every sum, and have the registers to spare for tanh.
FORMULA bool has_whole_tiles(const product *p) {
    return PAIRS_TANH && p->rows > 1 && parts_in(p->columns, LANES) % TILE_VECTORS == 0 &&
           !needs_parts(p);
}

// `depth` is at least 1.
static void multiply(const product *p) {
    if (needs_parts(p))
        multiply_in_parts(p);
    else if (p->rows == 1 && !p->kept)
        multiply_row(p);
    else
        multiply_panels(p, NULL);
}

#endif
