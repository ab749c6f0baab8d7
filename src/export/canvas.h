// Anti-aliased shapes on a picture.
#ifndef LOPE_EXPORT_CANVAS_H
#define LOPE_EXPORT_CANVAS_H

#include "env/shot.h"

typedef struct lope_spot {
    double x, y;
} lope_spot;

// Places and lengths are in the scene's units, and y points up. A colour is 0xRRGGBB.
typedef struct lope_canvas {
    lope_picture picture;
    lope_spot origin; // in pixels, from the top left corner
    double scale;     // pixels a unit
} lope_canvas;

void lope_paint_all(const lope_canvas *canvas, uint32_t colour);

// All that is within `radius` of the line between two spots.
void lope_paint_rod(const lope_canvas *canvas, lope_spot from, lope_spot to, double radius,
                    uint32_t colour);
void lope_paint_disc(const lope_canvas *canvas, lope_spot centre, double radius, uint32_t colour);

// With rounded corners, and turned anticlockwise about its centre.
void lope_paint_box(const lope_canvas *canvas, lope_spot centre, lope_spot size, double angle,
                    uint32_t colour);

// All that lies below a curve.
void lope_paint_ground(const lope_canvas *canvas, double (*height_at)(double x), uint32_t colour);

#endif
