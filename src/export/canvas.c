#include "export/canvas.h"

#include <math.h>
#include <string.h>

static unsigned char *pixel_at(const lope_picture *picture, int column, int row) {
    return picture->pixels + 3 * ((size_t)row * (size_t)picture->width + (size_t)column);
}

static void fill(unsigned char *pixel, uint32_t colour) {
    for (int channel = 0; channel < 3; channel++)
        pixel[channel] = (unsigned char)(colour >> (16 - 8 * channel));
}

// `depth` is how many pixels inside the shape's edge the pixel's centre lies.
static void blend(const lope_canvas *canvas, int column, int row, double depth, uint32_t colour) {
    if (!(depth > -0.5))
        return;
    double cover = depth < 0.5 ? depth + 0.5 : 1;
    unsigned char *pixel = pixel_at(&canvas->picture, column, row), wanted[3];
    fill(wanted, colour);
    for (int i = 0; i < 3; i++)
        pixel[i] = (unsigned char)(pixel[i] + cover * (wanted[i] - pixel[i]) + 0.5);
}

void lope_paint_all(const lope_canvas *canvas, uint32_t colour) {
    const lope_picture *picture = &canvas->picture;
    for (int column = 0; column < picture->width; column++)
        fill(pixel_at(picture, column, 0), colour);
    for (int row = 1; row < picture->height; row++)
        memcpy(pixel_at(picture, 0, row), picture->pixels, 3 * (size_t)picture->width);
}

// A NaN becomes 0.
static int within(double pixel, int end) {
    return (int)fmin(fmax(pixel, 0), end);
}

// Every other shape is this one: all that is within `radius` of a rectangle, which may be flat.
static void paint(const lope_canvas *canvas, lope_spot centre, lope_spot half, double radius,
                  double angle, uint32_t colour) {
    double scale = canvas->scale, cosine = cos(angle), sine = sin(angle);
    lope_spot middle = {canvas->origin.x + scale * centre.x, canvas->origin.y - scale * centre.y};
    lope_spot reach = {scale * (fabs(cosine) * half.x + fabs(sine) * half.y + radius) + 2,
                       scale * (fabs(sine) * half.x + fabs(cosine) * half.y + radius) + 2};
    int left = within(middle.x - reach.x, canvas->picture.width),
        right = within(middle.x + reach.x, canvas->picture.width),
        bottom = within(middle.y + reach.y, canvas->picture.height);
    for (int row = within(middle.y - reach.y, bottom); row < bottom; row++) {
        for (int column = left; column < right; column++) {
            double x = column + 0.5 - middle.x, y = middle.y - row - 0.5;
            double along = fabs(x * cosine + y * sine) - scale * half.x,
                   across = fabs(y * cosine - x * sine) - scale * half.y;
            double distance = along > 0 && across > 0 ? sqrt(along * along + across * across)
                                                      : fmax(along, across);
            blend(canvas, column, row, scale * radius - distance, colour);
        }
    }
}

void lope_paint_rod(const lope_canvas *canvas, lope_spot from, lope_spot to, double radius,
                    uint32_t colour) {
    double x = to.x - from.x, y = to.y - from.y;
    paint(canvas, (lope_spot){from.x + x / 2, from.y + y / 2}, (lope_spot){hypot(x, y) / 2, 0},
          radius, atan2(y, x), colour);
}

void lope_paint_disc(const lope_canvas *canvas, lope_spot centre, double radius, uint32_t colour) {
    paint(canvas, centre, (lope_spot){0, 0}, radius, 0, colour);
}

void lope_paint_box(const lope_canvas *canvas, lope_spot centre, lope_spot size, double angle,
                    uint32_t colour) {
    double radius = fmin(fmin(size.x, size.y) / 5, 12 / canvas->scale);
    paint(canvas, centre, (lope_spot){size.x / 2 - radius, size.y / 2 - radius}, radius, angle,
          colour);
}

void lope_paint_ground(const lope_canvas *canvas, double (*height_at)(double x), uint32_t colour) {
    double pixel = 1 / canvas->scale;
    for (int column = 0; column < canvas->picture.width; column++) {
        double x = (column + 0.5 - canvas->origin.x) * pixel;
        double top = canvas->origin.y - canvas->scale * height_at(x);
        double slope = (height_at(x + pixel / 2) - height_at(x - pixel / 2)) / pixel;
        double edge = hypot(1, slope); // the rows that a pixel's width of the curve crosses
        int height = canvas->picture.height, solid = within(top + edge + 1, height);
        for (int row = within(top - edge, height); row < solid; row++)
            blend(canvas, column, row, (row + 0.5 - top) / edge, colour);
        unsigned char *below = pixel_at(&canvas->picture, column, 0);
        size_t stride = 3 * (size_t)canvas->picture.width;
        for (int row = solid; row < height; row++)
            fill(below + (size_t)row * stride, colour);
    }
}
