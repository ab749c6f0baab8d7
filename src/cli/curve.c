#include "cli/curve.h"

#include <math.h>

static int point_count(const lope_curve *curve) {
    return 1 + (int)((curve->added - 1) >> curve->halvings);
}

void lope_curve_add(lope_curve *curve, double value) {
    if (!isfinite(value))
        return;
    if (curve->added >> curve->halvings == LOPE_CURVE_POINTS) {
        for (int i = 0; i < LOPE_CURVE_POINTS / 2; i++)
            curve->points[i] = curve->points[2 * i + 1];
        curve->halvings++;
    }
    curve->points[curve->added++ >> curve->halvings] = value;
}

void lope_curve_range(const lope_curve *curve, double *low, double *high) {
    *low = *high = curve->points[0];
    for (int i = 1; i < point_count(curve); i++) {
        *low = fmin(*low, curve->points[i]);
        *high = fmax(*high, curve->points[i]);
    }
}

void lope_curve_draw_row(const lope_curve *curve, int row, int rows, int columns, bool unicode,
                         lope_buffer *text) {
    static const char *const blocks[] = {" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    static const char *const letters[] = {" ", ".", ".", ".", ":", ":", ":", "#", "#"};
    double low = 0, high = 0;
    lope_curve_range(curve, &low, &high);
    for (int column = 0; column < columns; column++) {
        double value = curve->points[((column + 1) * point_count(curve) - 1) / columns];
        double share = high > low ? (value - low) / (high - low) : 0;
        double eighths = 1 + round(share * (8 * rows - 1)) - 8 * (rows - 1 - row);
        int filled = (int)fmin(fmax(eighths, 0), 8);
        lope_buffer_add_text(text, (unicode ? blocks : letters)[filled]);
    }
}
