#include "tune/tpe.h"

#include "base/memory.h"
#include "tune/parzen.h"

#include <stdlib.h>
#include <xxhash.h>

// These bound the cost of a suggestion, however many trials there have been.
enum {
    MOST_GOOD = 25,
    MOST_OTHERS = 500
};

typedef struct observation {
    double score;
    uint64_t hash; // of its position: breaks ties with no regard to arrival or to place
    size_t offset; // of its position
} observation;

struct lope_tpe {
    lope_search_config config;
    const lope_space *space;
    observation *observations; // the first `ranked` are in order, from the best
    size_t count, capacity, ranked;
    size_t scored; // those that are not NaN
    size_t *seen;  // [dimensions]: those in which each was active
    double *positions;
    size_t position_capacity;
    lope_parzen good, others;
    double *candidate, *position; // scratch, [dimensions] each
};

lope_tpe *lope_tpe_create(const lope_search_config *config, const lope_space *space) {
    lope_tpe *tpe = malloc(sizeof *tpe);
    if (!tpe)
        return NULL;
    *tpe = (lope_tpe){.config = *config, .space = space};
    tpe->seen = calloc((size_t)space->count, sizeof *tpe->seen);
    tpe->candidate = calloc((size_t)space->count, sizeof *tpe->candidate);
    tpe->position = calloc((size_t)space->count, sizeof *tpe->position);
    if (tpe->seen && tpe->candidate && tpe->position &&
        lope_parzen_allocate(&tpe->good, space, MOST_GOOD) &&
        lope_parzen_allocate(&tpe->others, space, MOST_OTHERS))
        return tpe;
    lope_tpe_destroy(tpe);
    return NULL;
}

void lope_tpe_destroy(lope_tpe *tpe) {
    if (!tpe)
        return;
    lope_parzen_release(&tpe->good);
    lope_parzen_release(&tpe->others);
    free(tpe->observations);
    free(tpe->seen);
    free(tpe->positions);
    free(tpe->candidate);
    free(tpe->position);
    free(tpe);
}

bool lope_tpe_observe(lope_tpe *tpe, const double *point, double score) {
    size_t dimensions = (size_t)tpe->space->count, offset = tpe->count * dimensions;
    if (!lope_make_room(&tpe->observations, &tpe->capacity, tpe->count + 1, sizeof(observation)) ||
        !lope_make_room(&tpe->positions, &tpe->position_capacity, offset + dimensions,
                        sizeof(double)))
        return false;
    double *position = tpe->positions + offset;
    lope_position_of(tpe->space, point, position);
    uint64_t hash = XXH3_64bits(position, dimensions * sizeof *position);
    tpe->observations[tpe->count++] = (observation){score, hash, offset};
    tpe->scored += !isnan(score);
    for (size_t i = 0; i < dimensions; i++)
        tpe->seen[i] += !isnan(position[i]);
    return true;
}

static int best_first(const void *left, const void *right) {
    const observation *a = left, *b = right;
    if (a->score > b->score || (isnan(b->score) && !isnan(a->score)))
        return -1;
    if (a->score < b->score || (isnan(a->score) && !isnan(b->score)))
        return 1;
    return (a->hash > b->hash) - (a->hash < b->hash);
}

// Scores come a few at a time in a run, and all at once when it is resumed.
static void rank(lope_tpe *tpe) {
    const size_t few = 16;
    observation *all = tpe->observations;
    if (tpe->count - tpe->ranked > few) {
        qsort(all, tpe->count, sizeof *all, best_first);
        tpe->ranked = tpe->count;
    }
    for (; tpe->ranked < tpe->count; tpe->ranked++) {
        observation arrival = all[tpe->ranked];
        size_t place = tpe->ranked;
        for (; place > 0 && best_first(&arrival, &all[place - 1]) < 0; place--)
            all[place] = all[place - 1];
        all[place] = arrival;
    }
}

static const double *position_at(const lope_tpe *tpe, size_t place) {
    return tpe->positions + tpe->observations[place].offset;
}

static size_t smaller(size_t a, size_t b) {
    return a < b ? a : b;
}

// The good trials are the best tenth, and never include a NaN.
static void fit(lope_tpe *tpe) {
    size_t good = smaller(smaller(lope_divide_up(tpe->count, 10), MOST_GOOD), tpe->scored);
    lope_parzen_clear(&tpe->good);
    for (size_t i = 0; i < good; i++) {
        double standing = 1 - (i + 0.5) / good; // three times its square averages 1
        lope_parzen_add(&tpe->good, position_at(tpe, i), 3 * standing * standing);
    }
    lope_parzen_fit(&tpe->good, tpe->seen);

    // Where there are too many others, some at even steps of rank stand for them all.
    size_t others = tpe->count - good, kept = smaller(others, MOST_OTHERS);
    lope_parzen_clear(&tpe->others);
    for (size_t i = 0; i < kept; i++)
        lope_parzen_add(&tpe->others, position_at(tpe, good + i * others / kept), 1);
    lope_parzen_fit(&tpe->others, tpe->seen);
}

void lope_tpe_improve(lope_tpe *tpe, lope_draws *draws, double *point) {
    if (tpe->count == 0 || tpe->count < (size_t)tpe->config.n_startup_trials)
        return;
    rank(tpe);
    fit(tpe);
    size_t bytes = (size_t)tpe->space->count * sizeof *point;
    memcpy(tpe->candidate, point, bytes);
    double best = -INFINITY;
    for (int i = 0; i < tpe->config.n_ei_candidates; i++) {
        lope_parzen_draw(&tpe->good, draws, tpe->candidate);
        lope_position_of(tpe->space, tpe->candidate, tpe->position);
        double promise = lope_parzen_log_density(&tpe->good, tpe->position) -
                         lope_parzen_log_density(&tpe->others, tpe->position);
        if (promise > best) {
            best = promise;
            memcpy(point, tpe->candidate, bytes);
        }
    }
}
