// Choosing a frame's colours.
#ifndef LOPE_EXPORT_PALETTE_H
#define LOPE_EXPORT_PALETTE_H

#include "base/error.h"

#include <stdint.h>

enum {
    LOPE_MOST_COLOURS = 255, // which leaves a GIF one index for "unchanged"
    LOPE_NO_COLOUR = 1 << 24
};

typedef struct lope_palette {
    int count;
    uint32_t colours[LOPE_MOST_COLOURS]; // 0xRRGGBB
} lope_palette;

// Gives each pixel the index of its colour, or of a near one if there are too many. A pixel that is
// LOPE_NO_COLOUR gets the index after the palette's last.
lope_status lope_choose_palette(const uint32_t *pixels, size_t count, lope_palette *palette,
                                unsigned char *indices, lope_error *error);

#endif
