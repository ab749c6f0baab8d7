// Values on the probes are arrays of [units][PROBES].
#include "algo/perceptron.h"

#include "nn/orthogonal.h"

#include <math.h>
#include <stdlib.h>

enum {
    PROBES = 256
};

// Relative to the inputs' mean square. Less would fit the probes better, and other inputs worse.
static const double ridge = 1e-2;

lope_dense lope_dense_create(size_t units, size_t inputs) {
    return (lope_dense){units, inputs, calloc(units, (inputs + 1) * sizeof(double))};
}

void lope_perceptron_release(lope_perceptron *network) {
    for (int i = 0; i <= network->depth; i++)
        free(network->layers[i].rows);
}

static double activate(lope_activation activation, double x) {
    if (activation == LOPE_ACTIVATION_GELU)
        return x * 0.5 * erfc(-x * sqrt(0.5));
    if (activation == LOPE_ACTIVATION_RELU)
        return fmax(x, 0);
    return activation == LOPE_ACTIVATION_TANH ? tanh(x) : x;
}

static double dot(const double *first, const double *second, size_t count) {
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += first[i] * second[i];
    return sum;
}

// Subtracts one unit's mean, and gives it.
static double centre(double *values) {
    double mean = 0;
    for (size_t probe = 0; probe < PROBES; probe++)
        mean += values[probe] / PROBES;
    for (size_t probe = 0; probe < PROBES; probe++)
        values[probe] -= mean;
    return mean;
}

// `x` may be NULL, for lack of memory.
static double *sums_of(const lope_dense *layer, const double *x) {
    double *sums = x ? calloc(layer->units, PROBES * sizeof *sums) : NULL;
    for (size_t unit = 0; sums && unit < layer->units; unit++) {
        const double *row = lope_dense_row(layer, unit);
        double *sum = sums + unit * PROBES;
        for (size_t probe = 0; probe < PROBES; probe++)
            sum[probe] = row[layer->inputs];
        for (size_t input = 0; input < layer->inputs; input++)
            for (size_t probe = 0; probe < PROBES; probe++)
                sum[probe] += row[input] * x[input * PROBES + probe];
    }
    return sums;
}

static double *inputs_of(const lope_perceptron *network, int at) {
    size_t size = network->layers[0].inputs;
    float *probes = lope_orthogonal_matrix(size, PROBES, sqrtf(fmaxf(size, PROBES)), (lope_key){0});
    double *x = probes ? calloc(size, PROBES * sizeof *x) : NULL;
    for (size_t i = 0; x && i < size * PROBES; i++)
        x[i] = probes[i];
    free(probes);
    for (const lope_dense *layer = network->layers; layer < network->layers + at; layer++) {
        double *y = sums_of(layer, x);
        for (size_t i = 0; y && i < layer->units * PROBES; i++)
            y[i] = activate(network->activation, y[i]);
        free(x);
        x = y;
    }
    return x;
}

double *lope_probe_sums(const lope_perceptron *network, int at) {
    double *x = inputs_of(network, at), *sums = sums_of(&network->layers[at], x);
    free(x);
    return sums;
}

lope_unit_profile *lope_probe_units(const lope_perceptron *network, int at) {
    size_t count = network->layers[at].units;
    double *sums = lope_probe_sums(network, at);
    lope_unit_profile *units = sums ? calloc(count, sizeof *units) : NULL;
    for (size_t unit = 0; units && unit < count; unit++) {
        double *x = sums + unit * PROBES, y[PROBES];
        for (size_t probe = 0; probe < PROBES; probe++)
            y[probe] = activate(network->activation, x[probe]);
        centre(x);
        centre(y);
        double xx = dot(x, x, PROBES), xy = dot(x, y, PROBES), yy = dot(y, y, PROBES);
        if (xx > 0 && yy > 0)
            units[unit] = (lope_unit_profile){yy / PROBES, xy / xx, fmax(1 - xy / xx * xy / yy, 0)};
    }
    free(sums);
    return units;
}

// The Cholesky factor of the probes' products with each other, with the ridge added. Regressing in
// this form costs the same for any width.
static double *factorise(const double *x, size_t inputs) {
    double *factor = calloc(PROBES, PROBES * sizeof *factor);
    if (!factor)
        return NULL;
    for (const double *input = x; input < x + inputs * PROBES; input += PROBES)
        for (size_t i = 0; i < PROBES; i++)
            for (size_t j = 0; j <= i; j++)
                factor[i * PROBES + j] += input[i] * input[j];
    double damping = ridge * dot(x, x, inputs * PROBES) / PROBES + 1e-9;
    for (size_t i = 0; i < PROBES; i++) {
        double *row = factor + i * PROBES;
        for (size_t j = 0; j < i; j++)
            row[j] = (row[j] - dot(row, factor + j * PROBES, j)) / factor[j * PROBES + j];
        row[i] = sqrt(row[i] + damping - dot(row, row, i));
    }
    return factor;
}

static void solve(const double *factor, double *values) {
    for (size_t i = 0; i < PROBES; i++)
        values[i] = (values[i] - dot(factor + i * PROBES, values, i)) / factor[i * PROBES + i];
    for (size_t i = PROBES; i-- > 0;) {
        values[i] /= factor[i * PROBES + i];
        for (size_t j = 0; j < i; j++)
            values[j] -= factor[i * PROBES + j] * values[i];
    }
}

bool lope_refit(lope_perceptron *network, int at, double *wanted) {
    lope_dense *layer = &network->layers[at];
    double *x = inputs_of(network, at), *sums = sums_of(layer, x);
    double *means = sums && wanted ? calloc(layer->inputs, sizeof *means) : NULL;
    for (size_t input = 0; means && input < layer->inputs; input++)
        means[input] = centre(x + input * PROBES);
    double *factor = means ? factorise(x, layer->inputs) : NULL;
    bool whole = factor != NULL;
    for (size_t unit = 0; whole && unit < layer->units; unit++) {
        double *row = lope_dense_row(layer, unit), missing[PROBES];
        for (size_t probe = 0; probe < PROBES; probe++)
            missing[probe] = wanted[unit * PROBES + probe] - sums[unit * PROBES + probe];
        row[layer->inputs] += centre(missing);
        solve(factor, missing);
        for (size_t input = 0; input < layer->inputs; input++) {
            double change = dot(x + input * PROBES, missing, PROBES);
            row[input] += change;
            row[layer->inputs] -= change * means[input];
        }
    }
    free(x);
    free(sums);
    free(means);
    free(factor);
    free(wanted);
    return whole;
}
