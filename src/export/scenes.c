#include "export/scenes.h"

#include "base/memory.h"

#include <math.h>

enum {
    PAPER = 0xFFFFFF,
    INK = 0x22303C,
    GREY = 0xB4BCC4,
    SAND = 0xE6E0D0,
    BLUE = 0x2F6FD0,
    ORANGE = 0xF08A24,
    RED = 0xD93A3A,
    YELLOW = 0xF5C832,
    GREEN = 0x2E9E5B
};

// In pixels.
enum {
    WIDE = 600,
    LANE = 200, // the height of a cart's picture
    SQUARE = 400,
    CELL = 60
};

enum {
    ROWS = 6,
    COLUMNS = 7
};

static lope_canvas blank(lope_picture picture, lope_spot origin, double scale) {
    lope_canvas canvas = {picture, origin, scale};
    lope_paint_all(&canvas, PAPER);
    return canvas;
}

static lope_spot moved(lope_spot from, double length, double x, double y) {
    return (lope_spot){from.x + length * x, from.y + length * y};
}

// Up to three carts lie one above the other. More are drawn smaller, in several columns.
static int lane_columns(word carts) {
    return (int)ceil(sqrt(carts / 3.0));
}

// In metres, from the middle of the track at the height of the hinge.
static void draw_cart(const lope_canvas *canvas, double position, double angle, bool has_failed) {
    const double limit = 2.4, track = -0.3;
    lope_paint_rod(canvas, (lope_spot){-2.65, track}, (lope_spot){2.65, track}, 0.01, GREY);
    for (int side = -1; side <= 1; side += 2) {
        lope_paint_rod(canvas, (lope_spot){side * limit, track},
                       (lope_spot){side * limit, track - 0.08}, 0.01, GREY);
        lope_paint_disc(canvas, (lope_spot){position + side * 0.15, track + 0.07}, 0.06, INK);
    }
    lope_spot hinge = {position, 0};
    lope_paint_box(canvas, (lope_spot){position, -0.11}, (lope_spot){0.5, 0.22}, 0, BLUE);
    lope_paint_rod(canvas, hinge, moved(hinge, 1, sin(angle), cos(angle)), 0.04,
                   has_failed ? RED : ORANGE);
    lope_paint_disc(canvas, hinge, 0.025, INK);
}

static void draw_carts(lope_picture picture, const lope_shot *shot) {
    int columns = lane_columns(shot->agents);
    lope_canvas canvas = blank(picture, (lope_spot){0, 0}, 110.0 / columns);
    for (int cart = 0; cart < (int)shot->agents; cart++) {
        const float *seen = shot->observations + (size_t)cart * shot->words;
        int row = cart / columns;
        canvas.origin =
            (lope_spot){(cart % columns + 0.5) * WIDE / columns, (row + 0.7) * LANE / columns};
        // The angle comes halfway through, with the velocities or without.
        draw_cart(&canvas, seen[0], seen[shot->words / 2], shot->has_ended[cart]);
    }
}

// The angle is anticlockwise from upright.
static void draw_pendulum(lope_picture picture, const lope_shot *shot) {
    lope_canvas canvas = blank(picture, (lope_spot){SQUARE / 2.0, SQUARE / 2.0}, 160);
    lope_spot hinge = {0, 0};
    lope_paint_rod(&canvas, (lope_spot){0, 1.12}, (lope_spot){0, 1.2}, 0.01, GREEN);
    lope_paint_rod(&canvas, hinge, moved(hinge, 1, -shot->observations[1], shot->observations[0]),
                   0.07, ORANGE);
    lope_paint_disc(&canvas, hinge, 0.035, INK);
}

// The first angle is anticlockwise from hanging, and the second from the first link.
static void draw_acrobot(lope_picture picture, const lope_shot *shot) {
    lope_canvas canvas = blank(picture, (lope_spot){SQUARE / 2.0, SQUARE / 2.0}, 90);
    const float *seen = shot->observations;
    double inner = atan2f(seen[1], seen[0]), outer = inner + atan2f(seen[3], seen[2]);
    lope_spot shoulder = {0, 0}, elbow = moved(shoulder, 1, sin(inner), -cos(inner));
    lope_paint_rod(&canvas, (lope_spot){-2.1, 1}, (lope_spot){2.1, 1}, 0.012, GREEN);
    lope_paint_rod(&canvas, shoulder, elbow, 0.09, BLUE);
    lope_paint_rod(&canvas, elbow, moved(elbow, 1, sin(outer), -cos(outer)), 0.09, ORANGE);
    lope_paint_disc(&canvas, shoulder, 0.045, INK);
    lope_paint_disc(&canvas, elbow, 0.045, INK);
}

static double hill(double position) {
    return 0.45 * sin(3 * position);
}

static void draw_valley(lope_picture picture, double position, double goal) {
    lope_canvas canvas = blank(picture, (lope_spot){390, 225}, 300);
    lope_paint_ground(&canvas, hill, SAND);
    lope_spot foot = {goal, hill(goal)}, top = moved(foot, 0.2, 0, 1);
    lope_paint_box(&canvas, (lope_spot){top.x + 0.045, top.y - 0.03}, (lope_spot){0.09, 0.06}, 0,
                   GREEN);
    lope_paint_rod(&canvas, foot, top, 0.005, INK);

    double tilt = atan(1.35 * cos(3 * position)), cosine = cos(tilt), sine = sin(tilt);
    lope_spot road = {position, hill(position)}, axles = moved(road, 0.02, -sine, cosine);
    lope_paint_box(&canvas, moved(road, 0.055, -sine, cosine), (lope_spot){0.14, 0.06}, tilt, BLUE);
    for (int side = -1; side <= 1; side += 2)
        lope_paint_disc(&canvas, moved(axles, side * 0.04, cosine, sine), 0.02, INK);
}

static void draw_car(lope_picture picture, const lope_shot *shot) {
    draw_valley(picture, shot->observations[0], 0.5);
}

static void draw_continuous_car(lope_picture picture, const lope_shot *shot) {
    draw_valley(picture, shot->observations[0], 0.45);
}

// The first player's observation: its mask, and then each cell as (mine, the other's).
static void draw_board(lope_picture picture, const lope_shot *shot) {
    lope_canvas canvas = blank(picture, (lope_spot){CELL, CELL}, CELL);
    lope_paint_box(&canvas, (lope_spot){(COLUMNS - 1) / 2.0, (1 - ROWS) / 2.0},
                   (lope_spot){COLUMNS + 0.3, ROWS + 0.3}, 0, BLUE);
    const float *cell = shot->observations + COLUMNS;
    for (int row = 0; row < ROWS; row++) {
        for (int column = 0; column < COLUMNS; column++, cell += 2) {
            uint32_t colour = cell[0] > 0 ? RED : cell[1] > 0 ? YELLOW : PAPER;
            lope_paint_disc(&canvas, (lope_spot){column, -row}, 0.4, colour);
        }
    }
}

// A mountain car's steps have no unit of time, and are shown at Gymnasium's rate.
lope_scene lope_scene_of(const lope_builtin *builtin, word agents) {
    if (builtin->plugin == &lope_connect_four)
        return (lope_scene){(COLUMNS + 1) * CELL, (ROWS + 1) * CELL, 0.5, draw_board};
    if (builtin->plugin == &lope_cart_poles || builtin->kind == LOPE_CART_POLE) {
        size_t columns = (size_t)lane_columns(agents), rows = lope_divide_up(agents, columns);
        return (lope_scene){WIDE, (int)lope_divide_up(rows * LANE, columns), 0.02, draw_carts};
    }
    switch (builtin->kind) {
    case LOPE_PENDULUM:
        return (lope_scene){SQUARE, SQUARE, 0.05, draw_pendulum};
    case LOPE_ACROBOT:
        return (lope_scene){SQUARE, SQUARE, 0.2, draw_acrobot};
    case LOPE_MOUNTAIN_CAR:
        return (lope_scene){WIDE, SQUARE, 1 / 30.0, draw_car};
    default:
        return (lope_scene){WIDE, SQUARE, 1 / 30.0, draw_continuous_car};
    }
}
