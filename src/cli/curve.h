// The history of a number over any length of run, in fixed memory, drawn with characters.
#ifndef LOPE_CLI_CURVE_H
#define LOPE_CLI_CURVE_H

#include "store/buffer.h"

enum {
    LOPE_CURVE_POINTS = 256
};

// Starts as {0}.
typedef struct lope_curve {
    double points[LOPE_CURVE_POINTS]; // each is the last of 2^halvings values
    int halvings;
    int64_t added;
} lope_curve;

// Passes over a value that is not finite.
void lope_curve_add(lope_curve *curve, double value);

// The lowest and highest points. The curve must not be empty, here and below.
void lope_curve_range(const lope_curve *curve, double *low, double *high);

// Adds `columns` characters: row number `row`, from the top, of an area chart `rows` high.
void lope_curve_draw_row(const lope_curve *curve, int row, int rows, int columns, bool unicode,
                         lope_buffer *text);

#endif
