// A matrix product whose rows and depth are found through tables of offsets. The patches of an
// image are such a matrix as they lie, so a convolution never has to spread them out.
#ifndef LOPE_COMPUTE_CPU_INDEXED_PRODUCT_H
#define LOPE_COMPUTE_CPU_INDEXED_PRODUCT_H

#include "compute/cpu/product.h"

// c[c_rows[i] + j] += the sum over k of a[a_rows[i] + a_steps[k]] b[b_steps[k] + j]. Rows of c may
// overlap. Loads, but not stores, run on past the columns to a whole vector.
typedef struct indexed_product {
    const float *a, *b;
    float *c;
    const word *a_rows, *a_steps, *b_steps, *c_rows;
    size_t rows, columns, depth;
    const float *start; // unless NULL, it stands for each row of c as it was
} indexed_product;

// `rows` and `vectors` are constants wherever this is inlined, and `vectors` cover the columns.
FORMULA void multiply_indexed_tile(const indexed_product *p, size_t row, size_t rows,
                                   size_t vectors) {
    tile t;
    const float *a[TILE_ROWS];
    UNROLLED for (size_t i = 0; i < rows; i++) {
        a[i] = p->a + p->a_rows[row + i];
        __asm__("" : "+r"(a[i])); // or each load would add the two parts again
        UNROLLED for (size_t j = 0; j < vectors; j++) {
            t.sums[i][j] = lanes_of(0.0f);
        }
    }
    const float *const b = p->b;
    const word *const a_steps = p->a_steps + p->depth, *const b_steps = p->b_steps + p->depth;
    ptrdiff_t k = -(ptrdiff_t)p->depth;
    do {
        const size_t a_step = a_steps[k];
        const float *b_row = b + b_steps[k];
        lanes across[TILE_VECTORS];
        UNROLLED for (size_t j = 0; j < vectors; j++) {
            across[j] = lanes_load(b_row + j * LANES);
        }
        UNROLLED for (size_t i = 0; i < rows; i++) {
            lanes factor = lanes_of(a[i][a_step]);
            UNROLLED for (size_t j = 0; j < vectors; j++) {
                t.sums[i][j] += factor * across[j];
            }
        }
    } while (++k);

    const float *const start = p->start;
    const word live = (word)(p->columns - (vectors - 1) * LANES);
    UNROLLED for (size_t i = 0; i < rows; i++) {
        float *c = p->c + p->c_rows[row + i];
        const float *before = start ? start : c;
        UNROLLED for (size_t j = 0; j < vectors; j++) {
            lanes value = t.sums[i][j] + lanes_load(before + j * LANES);
            if (j + 1 < vectors || live == LANES)
                lanes_store(c + j * LANES, value);
            else
                lanes_store_first(c + j * LANES, value, live);
        }
    }
}

typedef void indexed_tile_function(const indexed_product *p, size_t row);

#define DEFINE_INDEXED_TILE(rows, vectors)                                                         \
    static void multiply_indexed_##rows##x##vectors(const indexed_product *p, size_t row) {        \
        multiply_indexed_tile(p, row, rows, vectors);                                              \
    }
#define NAME_INDEXED_TILE(rows, vectors) multiply_indexed_##rows##x##vectors,
EACH_TILE(DEFINE_INDEXED_TILE)
static indexed_tile_function *const indexed_tile_functions[] = {EACH_TILE(NAME_INDEXED_TILE)};

// A panel of b stays in the first cache while the rows go by.
static void multiply_indexed(const indexed_product *whole) {
    size_t vectors_left = (whole->columns + LANES - 1) / LANES;
    for (size_t column = 0, vectors; vectors_left > 0; column += vectors * LANES) {
        vectors = next_piece(vectors_left, TILE_VECTORS);
        vectors_left -= vectors;
        indexed_tile_function *const *by_height =
            indexed_tile_functions + (vectors - 1) * TILE_ROWS;
        indexed_product p = *whole;
        p.b += column;
        p.c += column;
        p.start = p.start ? p.start + column : NULL;
        p.columns = vectors_left ? vectors * LANES : whole->columns - column;
        for (size_t left = whole->depth; left > 0; left -= p.depth) {
            p.depth = next_piece(left, PANEL_WORDS / (vectors * LANES));
            for (size_t row = 0, rows; row < p.rows; row += rows) {
                rows = next_piece(p.rows - row, TILE_ROWS);
                by_height[rows - 1](&p, row);
            }
            p.a_steps += p.depth;
            p.b_steps += p.depth;
            p.start = NULL;
        }
    }
}

#endif
