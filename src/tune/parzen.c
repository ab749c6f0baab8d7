#include "tune/parzen.h"

#include <stdlib.h>

static bool is_unordered(const lope_dimension *dimension) {
    return dimension->kind == LOPE_GRID || dimension->kind == LOPE_CHOICE;
}

// The share of the quantiles that one value takes up.
static double cell_of(const lope_dimension *dimension) {
    double step = dimension->step;
    return step > 0 ? 1 / (round((dimension->high - dimension->low) / step) + 1) : 0;
}

// The inverse of lope_dimension_at, giving the middle of a value's cell.
static double quantile_of(const lope_dimension *dimension, double value) {
    double low = dimension->low, high = dimension->high, cell = cell_of(dimension);
    if (dimension->kind == LOPE_NORMAL)
        return erfc((dimension->mean - value) / (dimension->deviation * sqrt(2))) / 2;
    if (dimension->kind == LOPE_LOGUNIFORM) {
        low = log(low);
        high = log(high + dimension->step);
        value = (log(value) + log(value + dimension->step)) / 2;
        cell = 0;
    }
    double share = high > low ? fmin(fmax((value - low) / (high - low), 0), 1) : 0.5;
    return cell / 2 + share * (1 - cell);
}

void lope_position_of(const lope_space *space, const double *point, double *position) {
    for (int i = 0; i < space->count; i++) {
        const lope_dimension *dimension = &space->dimensions[i];
        if (isnan(point[i]))
            position[i] = NAN; // always the same bits
        else
            position[i] = is_unordered(dimension) ? point[i] : quantile_of(dimension, point[i]);
    }
}

bool lope_positions_are_near(const lope_space *space, const double *first, const double *second) {
    const double radius = 0.2;
    double slack = 0;
    for (int i = 0; i < space->count; i++) {
        if (isnan(first[i]) && isnan(second[i]))
            continue;
        double gap = first[i] - second[i];
        if (!is_unordered(&space->dimensions[i]))
            slack += radius * radius - gap * gap;
        else if (gap != 0)
            return false;
    }
    return slack >= 0; // false for a NaN, which comes of a dimension that only one has
}

bool lope_parzen_allocate(lope_parzen *parzen, const lope_space *space, size_t trials) {
    size_t capacity = trials + 1, dimensions = (size_t)space->count, table = dimensions * capacity;
    double *block = calloc(2 * capacity + dimensions + 3 * table, sizeof *block);
    if (!block)
        return false;
    *parzen = (lope_parzen){.space = space, .capacity = capacity, .weights = block};
    parzen->terms = parzen->weights + capacity;
    parzen->widths = parzen->terms + capacity;
    parzen->centres = parzen->widths + dimensions;
    parzen->peaks = parzen->centres + table;
    parzen->falls = parzen->peaks + table;
    return true;
}

void lope_parzen_release(lope_parzen *parzen) {
    free(parzen->weights);
    *parzen = (lope_parzen){0};
}

void lope_parzen_clear(lope_parzen *parzen) {
    for (int i = 0; i < parzen->space->count; i++)
        parzen->centres[i * parzen->capacity] = NAN;
    parzen->weights[0] = 1;
    parzen->count = 1;
}

void lope_parzen_add(lope_parzen *parzen, const double *position, double weight) {
    for (int i = 0; i < parzen->space->count; i++)
        parzen->centres[i * parzen->capacity + parzen->count] = position[i];
    parzen->weights[parzen->count++] = weight;
}

// Half of Scott's rule, with two floors: one that sinks as the search goes on, and one that lets a
// kernel reach the neighbouring integer or multiple.
static double width_of(const lope_parzen *parzen, int index, double seen) {
    const lope_dimension *dimension = &parzen->space->dimensions[index];
    const double *centres = parzen->centres + index * parzen->capacity;
    double trials = 0, total = 0, sum = 0, squares = 0;
    for (size_t k = 0; k < parzen->count; k++) {
        if (isnan(centres[k]))
            continue;
        trials++;
        total += parzen->weights[k];
        sum += parzen->weights[k] * centres[k];
        squares += parzen->weights[k] * centres[k] * centres[k];
    }
    if (trials == 0)
        return 1;
    if (is_unordered(dimension))
        return 0.25 + 1 / (trials + 1);
    double variance = fmax(squares / total - (sum / total) * (sum / total), 0);
    double width = 0.5 * sqrt(variance) * pow(trials, -1.0 / (parzen->space->count + 4));
    return fmax(width, fmax(fmin(0.25, 2.5 / seen), 0.7 * cell_of(dimension)));
}

// Densities are relative to the prior's, so a flat kernel has neither peak nor fall.
static void shape_dimension(lope_parzen *parzen, int index) {
    const lope_dimension *dimension = &parzen->space->dimensions[index];
    size_t start = index * parzen->capacity;
    double width = parzen->widths[index], peak, fall;
    bool unordered = is_unordered(dimension);
    if (unordered) {
        peak = log(width + (1 - width) / cell_of(dimension));
        fall = peak - log(width);
    } else {
        peak = -log(width * 2.5066282746310002); // the root of 2 pi
        fall = 0.5 / (width * width);
    }
    double scale = sqrt(fall);
    for (size_t k = start; k < start + parzen->count; k++) {
        double centre = parzen->centres[k];
        bool flat = isnan(centre);
        parzen->centres[k] = flat ? 0 : centre;
        parzen->peaks[k] = flat ? 0 : peak;
        parzen->falls[k] = flat ? 0 : fall;
        if (!flat && !unordered) // what lies outside [0, 1] is cut off
            parzen->peaks[k] -= log((erf(centre * scale) + erf((1 - centre) * scale)) / 2);
    }
}

void lope_parzen_fit(lope_parzen *parzen, const size_t *seen, double share) {
    for (int i = 0; i < parzen->space->count; i++) {
        parzen->widths[i] = width_of(parzen, i, seen[i] * share);
        shape_dimension(parzen, i);
    }
}

static void add_dimension(lope_parzen *parzen, int index, double at) {
    size_t start = index * parzen->capacity, count = parzen->count;
    const double *centres = parzen->centres + start, *peaks = parzen->peaks + start;
    const double *falls = parzen->falls + start;
    double *restrict terms = parzen->terms;
    if (is_unordered(&parzen->space->dimensions[index])) {
        for (size_t k = 0; k < count; k++)
            terms[k] += peaks[k] - falls[k] * (at != centres[k]);
    } else {
        for (size_t k = 0; k < count; k++)
            terms[k] += peaks[k] - falls[k] * (at - centres[k]) * (at - centres[k]);
    }
}

// Sets each term to its kernel's weighted density along the active dimensions, or along the grids
// alone, divided by e^`*shift` so that none overflows. Returns their sum.
static double weigh_kernels(lope_parzen *parzen, const double *position, bool only_grids,
                            double *shift) {
    double *terms = parzen->terms, highest = 0, sum = 0;
    memset(terms, 0, parzen->count * sizeof *terms);
    for (int i = 0; i < parzen->space->count; i++) {
        if (only_grids ? parzen->space->dimensions[i].kind == LOPE_GRID : !isnan(position[i]))
            add_dimension(parzen, i, position[i]);
    }
    for (size_t k = 0; k < parzen->count; k++)
        highest = terms[k] > highest ? terms[k] : highest;
    for (size_t k = 0; k < parzen->count; k++) {
        const double negligible = -30; // most are, and exp is the costly part
        double term = terms[k] - highest;
        terms[k] = term > negligible ? parzen->weights[k] * exp(term) : 0;
        sum += terms[k];
    }
    *shift = highest;
    return sum;
}

double lope_parzen_log_density(lope_parzen *parzen, const double *position) {
    double shift, sum = weigh_kernels(parzen, position, false, &shift);
    return shift + log(sum);
}

static size_t draw_kernel(lope_parzen *parzen, lope_draws *draws, const double *point) {
    double shift, left = weigh_kernels(parzen, point, true, &shift) * lope_draw_unit(draws);
    size_t kernel = parzen->count - 1;
    for (; kernel > 0 && left >= parzen->terms[kernel]; kernel--)
        left -= parzen->terms[kernel];
    return kernel;
}

static double draw_coordinate(const lope_parzen *parzen, int index, size_t kernel,
                              lope_draws *draws) {
    const lope_dimension *dimension = &parzen->space->dimensions[index];
    size_t at = index * parzen->capacity + kernel;
    double centre = parzen->centres[at], width = parzen->widths[index];
    if (parzen->falls[at] == 0 || (is_unordered(dimension) && lope_draw_unit(draws) < width))
        return lope_dimension_at(dimension, lope_draw_unit(draws));
    if (is_unordered(dimension))
        return centre;
    for (;;) { // no width is above 1, so at least a third of the draws land inside
        double unit = centre + width * lope_draw_normal(draws);
        if (unit >= 0 && unit < 1)
            return lope_dimension_at(dimension, unit);
    }
}

void lope_parzen_draw(lope_parzen *parzen, lope_draws *draws, double *point) {
    size_t kernel = draw_kernel(parzen, draws, point);
    for (int i = 0; i < parzen->space->count; i++) {
        const lope_dimension *dimension = &parzen->space->dimensions[i];
        if (dimension->kind == LOPE_GRID)
            continue;
        bool active = lope_dimension_is_active(dimension, point);
        point[i] = active ? draw_coordinate(parzen, i, kernel, draws) : NAN;
    }
}
