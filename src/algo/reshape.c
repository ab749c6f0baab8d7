#include "algo/reshape.h"

#include "nn/orthogonal.h"

#include <stdlib.h>

static void replace(lope_dense *layer, lope_dense with) {
    free(layer->rows);
    *layer = with;
}

// How a new layer hands each input x on: x = gain * activation(scale * x + shift) - shift, or with
// two units, activation(x) - activation(-x).
typedef struct relay {
    bool in_pairs;
    double scale, shift, gain;
    double harm; // for choosing its place, as if this share of its units were lost
} relay;

// A smaller scale or a larger shift would be more exact, and make the next updates more violent.
static relay relay_for(lope_activation activation, bool of_observations, size_t inputs,
                       size_t units) {
    if (activation == LOPE_ACTIVATION_TANH && of_observations)
        return (relay){.scale = 0.05, .gain = 20, .harm = 0.1};
    if (activation == LOPE_ACTIVATION_TANH) // the gain has the least greatest error on [-1, 1]
        return (relay){.scale = 0.25, .gain = 4.0625, .harm = 0.01};
    if (activation == LOPE_ACTIVATION_LINEAR ||
        (activation == LOPE_ACTIVATION_RELU && !of_observations))
        return (relay){.scale = 1, .gain = 1};
    if (units >= 2 * inputs)
        return (relay){.in_pairs = true, .scale = 1, .gain = 1};
    if (of_observations)
        return (relay){.scale = 1, .shift = 10, .gain = 1, .harm = 0.5};
    return (relay){.scale = 1, .shift = 3, .gain = 1, .harm = 0.01};
}

// The new layer has just the units that it needs, which may be more than `units`.
static bool insert_layer(lope_perceptron *network, int at, size_t units) {
    lope_dense *next = &network->layers[at];
    size_t inputs = next->inputs;
    relay way = relay_for(network->activation, at == 0, inputs, units);
    lope_dense added = lope_dense_create(way.in_pairs ? 2 * inputs : inputs, inputs);
    lope_dense reader = lope_dense_create(next->units, added.units);
    if (!added.rows || !reader.rows) {
        free(added.rows);
        free(reader.rows);
        return false;
    }
    for (size_t unit = 0; unit < added.units; unit++) {
        size_t input = unit < inputs ? unit : unit - inputs;
        lope_dense_row(&added, unit)[input] = unit < inputs ? way.scale : -way.scale;
        lope_dense_row(&added, unit)[inputs] = way.shift;
    }
    for (size_t unit = 0; unit < next->units; unit++) {
        const double *from = lope_dense_row(next, unit);
        double *to = lope_dense_row(&reader, unit);
        to[added.units] = from[inputs];
        for (size_t input = 0; input < inputs; input++) {
            to[input] = from[input] * way.gain;
            to[added.units] -= from[input] * way.shift;
            if (way.in_pairs)
                to[inputs + input] = -to[input];
        }
    }
    bool is_exact = way.harm == 0;
    double *wanted = is_exact ? NULL : lope_probe_sums(network, at);
    replace(next, reader);
    memmove(next + 1, next, (size_t)(++network->depth - at) * sizeof *next);
    *next = added;
    return is_exact || lope_refit(network, at + 1, wanted);
}

// Takes each of its units to be linear, and folds it into the next layer.
static bool remove_layer(lope_perceptron *network, int at) {
    lope_dense *gone = &network->layers[at], *next = gone + 1;
    lope_unit_profile *units = lope_probe_units(network, at);
    lope_dense folded = units ? lope_dense_create(next->units, gone->inputs) : (lope_dense){0};
    for (size_t unit = 0; folded.rows && unit < next->units; unit++) {
        const double *weights = lope_dense_row(next, unit);
        double *to = lope_dense_row(&folded, unit);
        to[gone->inputs] = weights[gone->units];
        for (size_t via = 0; via < gone->units; via++) {
            const double *from = lope_dense_row(gone, via);
            for (size_t i = 0; i <= gone->inputs; i++)
                to[i] += weights[via] * units[via].slope * from[i];
        }
    }
    free(units);
    if (!folded.rows)
        return false;
    double *wanted = lope_probe_sums(network, at + 1);
    replace(next, folded);
    free(gone->rows);
    memmove(gone, next, (size_t)(network->depth-- - at) * sizeof *next);
    return lope_refit(network, at, wanted);
}

typedef struct ranked_unit {
    double effect;
    size_t unit;
} ranked_unit;

static int by_falling_effect(const void *first, const void *second) {
    const ranked_unit *one = first, *other = second;
    if (one->effect != other->effect)
        return one->effect > other->effect ? -1 : 1;
    return one->unit < other->unit ? -1 : 1;
}

// By each unit's share of the variance that reaches the next layer's units. Shares, because an
// actor's outputs matter as much as a critic's, which are far larger. NULL if memory ran out.
static ranked_unit *rank_units(const lope_unit_profile *units, const lope_dense *next) {
    ranked_unit *ranking = calloc(next->inputs, sizeof *ranking);
    if (!ranking)
        return NULL;
    for (size_t unit = 0; unit < next->inputs; unit++)
        ranking[unit].unit = unit;
    for (size_t reader = 0; reader < next->units; reader++) {
        const double *weights = lope_dense_row(next, reader);
        double total = 0;
        for (size_t unit = 0; unit < next->inputs; unit++)
            total += weights[unit] * weights[unit] * units[unit].variance;
        for (size_t unit = 0; total > 0 && isfinite(total) && unit < next->inputs; unit++)
            ranking[unit].effect += weights[unit] * weights[unit] * units[unit].variance / total;
    }
    qsort(ranking, next->inputs, sizeof *ranking, by_falling_effect);
    return ranking;
}

// The share of what a layer passes on that is not linear. NAN if memory ran out.
static double share_bent(const lope_perceptron *network, int at) {
    const lope_dense *next = &network->layers[at + 1];
    lope_unit_profile *units = lope_probe_units(network, at);
    ranked_unit *ranking = units ? rank_units(units, next) : NULL;
    double share = ranking ? 0 : NAN;
    for (size_t rank = 0; ranking && rank < next->inputs; rank++)
        share += ranking[rank].effect * units[ranking[rank].unit].bend / (double)next->units;
    free(units);
    free(ranking);
    return share;
}

static double share_lost(size_t had, size_t room) {
    return had > room ? (double)(had - room) / (double)had : 0;
}

// Pairs the layers of the shorter of the network and `widths` with layers of the longer, in order,
// so as to lose the least. Marks those of the longer that are left over, as late as they can be.
static bool align(const lope_perceptron *network, const lope_widths *widths, bool *is_left_over) {
    bool grows = widths->count > network->depth;
    int longer = grows ? widths->count : network->depth;
    int shorter = grows ? network->depth : widths->count, columns = shorter + 1;
    // [i][j]: the best way through the longer's first i layers and the shorter's first j
    struct way {
        double harm;
        bool ends_left_over;
    } *ways = calloc((size_t)(longer + 1) * (size_t)columns, sizeof *ways);
    if (!ways)
        return false;
    for (int i = 1; i <= longer; i++) {
        double harm = grows || longer == shorter ? 0 : share_bent(network, i - 1);
        if (isnan(harm)) {
            free(ways);
            return false;
        }
        for (int j = 0; j <= shorter && j <= i; j++) {
            double paired = INFINITY,
                   left = j < i ? ways[(i - 1) * columns + j].harm + harm : INFINITY;
            if (j > 0)
                paired = ways[(i - 1) * columns + j - 1].harm +
                         share_lost(network->layers[(grows ? j : i) - 1].units,
                                    (size_t)widths->values[(grows ? i : j) - 1]);
            if (grows) {
                size_t inputs = network->layers[j].inputs, units = (size_t)widths->values[i - 1];
                left += share_lost(inputs, units) +
                        relay_for(network->activation, j == 0, inputs, units).harm;
            }
            ways[i * columns + j] = (struct way){fmin(paired, left), left <= paired + 1e-9};
        }
    }
    for (int i = longer, j = shorter; i > 0; i--) {
        is_left_over[i - 1] = ways[i * columns + j].ends_left_over;
        j -= !is_left_over[i - 1];
    }
    free(ways);
    return true;
}

// From the last layer back, so that each new one takes the output of one of the original layers.
static bool change_depth(lope_perceptron *network, const lope_widths *widths) {
    bool is_left_over[LOPE_MAX_LAYERS] = {false}, grows = widths->count > network->depth;
    bool whole = align(network, widths, is_left_over);
    int originals = network->depth; // before the place that has been reached
    for (int i = (grows ? widths->count : network->depth) - 1; whole && i >= 0; i--) {
        if (!is_left_over[i])
            originals--;
        else if (grows)
            whole = insert_layer(network, originals, (size_t)widths->values[i]);
        else
            whole = remove_layer(network, i);
    }
    return whole;
}

// The units that stay stand in for the others as well as they can.
static bool narrow(lope_perceptron *network, int at, size_t width) {
    lope_dense *layer = &network->layers[at], *next = layer + 1;
    lope_dense kept = lope_dense_create(width, layer->inputs);
    lope_dense reader = lope_dense_create(next->units, width);
    lope_unit_profile *units = lope_probe_units(network, at);
    ranked_unit *ranking = units ? rank_units(units, next) : NULL;
    bool whole = ranking && kept.rows && reader.rows;
    for (size_t rank = 0; whole && rank < width; rank++)
        memcpy(lope_dense_row(&kept, rank), lope_dense_row(layer, ranking[rank].unit),
               (layer->inputs + 1) * sizeof(double));
    for (size_t unit = 0; whole && unit < next->units; unit++) {
        const double *from = lope_dense_row(next, unit);
        double *to = lope_dense_row(&reader, unit);
        to[width] = from[layer->units];
        for (size_t rank = 0; rank < width; rank++)
            to[rank] = from[ranking[rank].unit];
    }
    free(units);
    free(ranking);
    double *wanted = whole ? lope_probe_sums(network, at + 1) : NULL;
    replace(layer, kept);
    replace(next, reader);
    return whole && lope_refit(network, at + 1, wanted);
}

// New units start as in a new network, and nothing listens to them until it has learned to.
static bool widen(lope_perceptron *network, int at, size_t width, lope_key key) {
    lope_dense *layer = &network->layers[at], *next = layer + 1;
    lope_dense wider = lope_dense_create(width, layer->inputs);
    lope_dense reader = lope_dense_create(next->units, width);
    float gain = network->activation == LOPE_ACTIVATION_LINEAR ? 1 : sqrtf(2);
    float *fresh = lope_orthogonal_matrix(width, layer->inputs, gain, key);
    bool whole = fresh && wider.rows && reader.rows;
    if (whole)
        memcpy(wider.rows, layer->rows, layer->units * (layer->inputs + 1) * sizeof(double));
    for (size_t unit = layer->units; whole && unit < width; unit++)
        for (size_t input = 0; input < layer->inputs; input++)
            lope_dense_row(&wider, unit)[input] = fresh[unit * layer->inputs + input];
    for (size_t unit = 0; whole && unit < next->units; unit++) {
        const double *from = lope_dense_row(next, unit);
        memcpy(lope_dense_row(&reader, unit), from, layer->units * sizeof *from);
        lope_dense_row(&reader, unit)[width] = from[layer->units];
    }
    free(fresh);
    replace(layer, wider);
    replace(next, reader);
    return whole;
}

bool lope_reshape(lope_perceptron *network, const lope_widths *widths, lope_key key) {
    bool whole = change_depth(network, widths);
    // Backwards, so that a unit is valued only by the units that stay to read it.
    for (int i = widths->count - 1; whole && i >= 0; i--)
        if (network->layers[i].units > (size_t)widths->values[i])
            whole = narrow(network, i, (size_t)widths->values[i]);
    for (int i = 0; whole && i < widths->count; i++)
        if (network->layers[i].units < (size_t)widths->values[i])
            whole = widen(network, i, (size_t)widths->values[i], random_key(key, (word)i, 0));
    return whole;
}
