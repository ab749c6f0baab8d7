// Too many colours are gathered in cells, and the group of cells with the greatest squared error is
// split at its mean until the palette is full.
#include "export/palette.h"

#include <math.h>
#include <stdlib.h>

enum {
    SLOT_BITS = 10,
    CELL_BITS = 5, // of each channel
    CELLS = 1 << 3 * CELL_BITS
};

// False if there are too many.
static bool list_exactly(const uint32_t *pixels, size_t count, lope_palette *palette,
                         unsigned char *indices) {
    unsigned char slots[1 << SLOT_BITS] = {0}; // a hash table of 1 + the index
    palette->count = 0;
    for (size_t i = 0; i < count; i++) {
        if (pixels[i] == LOPE_NO_COLOUR)
            continue;
        size_t slot = pixels[i] * 0x9E3779B1u >> (32 - SLOT_BITS);
        while (slots[slot] && palette->colours[slots[slot] - 1] != pixels[i])
            slot = (slot + 1) % sizeof slots;
        if (!slots[slot]) {
            if (palette->count == LOPE_MOST_COLOURS)
                return false;
            palette->colours[palette->count++] = pixels[i];
            slots[slot] = (unsigned char)palette->count;
        }
        indices[i] = (unsigned char)(slots[slot] - 1);
    }
    return true;
}

typedef struct cell {
    double pixels, sums[3];
    unsigned char index;
} cell;

typedef struct census {
    cell cells[CELLS];
    cell *used[CELLS];
} census;

typedef struct group {
    cell **first, **end;
    double mean[3];
    int axis;     // along which it is most spread
    double error; // along that
} group;

static cell *cell_of(census *all, uint32_t colour) {
    size_t place = 0;
    for (int channel = 0; channel < 3; channel++)
        place = place << CELL_BITS | (colour >> (16 - 8 * channel) & 255) >> (8 - CELL_BITS);
    return &all->cells[place];
}

static group group_of(cell **first, cell **end) {
    group made = {.first = first, .end = end};
    for (int channel = 0; channel < 3; channel++) {
        double pixels = 0, sum = 0, squares = 0;
        for (cell **each = first; each < end; each++) {
            pixels += (*each)->pixels;
            sum += (*each)->sums[channel];
            squares += (*each)->sums[channel] * (*each)->sums[channel] / (*each)->pixels;
        }
        made.mean[channel] = sum / pixels;
        double error = squares - sum * made.mean[channel];
        if (error > made.error) {
            made.error = error;
            made.axis = channel;
        }
    }
    return made;
}

// Moves the cells that are below the mean to the front, and gives where the others begin.
static cell **divide(const group *whole) {
    cell **middle = whole->first;
    for (cell **each = whole->first; each < whole->end; each++) {
        cell *moved = *each;
        if (moved->sums[whole->axis] < whole->mean[whole->axis] * moved->pixels) {
            *each = *middle;
            *middle++ = moved;
        }
    }
    return middle;
}

static int split(group *groups) {
    int count = 1;
    while (count < LOPE_MOST_COLOURS) {
        group *worst = groups;
        for (int i = 1; i < count; i++)
            worst = groups[i].error > worst->error ? &groups[i] : worst;
        if (worst->error <= 0)
            break;
        cell **middle = divide(worst);
        if (middle == worst->first || middle == worst->end) { // its error was only rounding
            worst->error = 0;
            continue;
        }
        groups[count++] = group_of(middle, worst->end);
        *worst = group_of(worst->first, middle);
    }
    return count;
}

static void approximate(census *all, const uint32_t *pixels, size_t count, lope_palette *palette,
                        unsigned char *indices) {
    cell **end = all->used;
    for (size_t i = 0; i < count; i++) {
        if (pixels[i] == LOPE_NO_COLOUR)
            continue;
        cell *own = cell_of(all, pixels[i]);
        if (own->pixels++ == 0)
            *end++ = own;
        for (int channel = 0; channel < 3; channel++)
            own->sums[channel] += pixels[i] >> (16 - 8 * channel) & 255;
    }
    group groups[LOPE_MOST_COLOURS] = {group_of(all->used, end)};
    palette->count = split(groups);
    for (int i = 0; i < palette->count; i++) {
        palette->colours[i] = 0;
        for (int channel = 0; channel < 3; channel++)
            palette->colours[i] =
                palette->colours[i] << 8 | (uint32_t)lround(groups[i].mean[channel]);
        for (cell **each = groups[i].first; each < groups[i].end; each++)
            (*each)->index = (unsigned char)i;
    }
    for (size_t i = 0; i < count; i++)
        indices[i] = cell_of(all, pixels[i])->index;
}

lope_status lope_choose_palette(const uint32_t *pixels, size_t count, lope_palette *palette,
                                unsigned char *indices, lope_error *error) {
    if (!list_exactly(pixels, count, palette, indices)) {
        census *all = calloc(1, sizeof *all);
        if (!all)
            return lope_out_of_memory(error);
        approximate(all, pixels, count, palette, indices);
        free(all);
    }
    for (size_t i = 0; i < count; i++)
        if (pixels[i] == LOPE_NO_COLOUR)
            indices[i] = (unsigned char)palette->count;
    return LOPE_OK;
}
