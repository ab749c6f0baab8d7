#include "tune/tpe.h"

#include "base/memory.h"
#include "tune/parzen.h"

#include <stdlib.h>
#include <xxhash.h>

// These bound the cost of a suggestion, however many trials there have been.
enum {
    MOST_GOOD = 25,
    MOST_KEPT = 500 // the good and the others together
};

// The share of suggestions that look beyond the best trial's neighbourhood.
#define EXPLORING 0.4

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
    size_t *seen; // [dimensions]: those in which each was active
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
        lope_parzen_allocate(&tpe->others, space, MOST_KEPT))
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

static size_t smaller(size_t a, size_t b) {
    return a < b ? a : b;
}

// Where there are too many trials, the best are kept, and others at even steps of rank.
static const observation *kept_at(const lope_tpe *tpe, size_t index) {
    if (index > MOST_GOOD && tpe->count > MOST_KEPT)
        index =
            MOST_GOOD + (index - MOST_GOOD) * (tpe->count - MOST_GOOD) / (MOST_KEPT - MOST_GOOD);
    return &tpe->observations[index];
}

static bool is_near_any(const lope_space *space, const double *position,
                        const double *const *others, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (lope_positions_are_near(space, position, others[i]))
            return true;
    }
    return false;
}

// The good trials are the best tenth, and never include a NaN. They soon gather around one optimum,
// which may be a local one or lie in the wrong option of a choice. So when `exploring`, a trial
// near a better one is not good, and does not count towards narrowing the kernels.
static void fit(lope_tpe *tpe, bool exploring) {
    const double *good[MOST_GOOD];
    size_t wanted = smaller(lope_divide_up(tpe->count, 10), MOST_GOOD), chosen = 0;
    size_t kept = smaller(tpe->count, MOST_KEPT), apart = 0;
    lope_parzen_clear(&tpe->others);
    for (size_t i = 0; i < kept; i++) {
        const observation *trial = kept_at(tpe, i);
        const double *position = tpe->positions + trial->offset;
        bool crowded = exploring && is_near_any(tpe->space, position, good, chosen);
        apart += !crowded;
        if (chosen < wanted && !crowded && !isnan(trial->score))
            good[chosen++] = position;
        else
            lope_parzen_add(&tpe->others, position, 1);
    }
    lope_parzen_clear(&tpe->good);
    for (size_t i = 0; i < chosen; i++) {
        double standing = 1 - (i + 0.5) / chosen; // three times its square averages 1
        lope_parzen_add(&tpe->good, good[i], 3 * standing * standing);
    }
    lope_parzen_fit(&tpe->good, tpe->seen, (double)apart / kept);
    lope_parzen_fit(&tpe->others, tpe->seen, (double)apart / kept);
}

void lope_tpe_improve(lope_tpe *tpe, lope_draws *draws, double *point) {
    if (tpe->count == 0 || tpe->count < (size_t)tpe->config.n_startup_trials)
        return;
    rank(tpe);
    fit(tpe, lope_draw_unit(draws) < EXPLORING);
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
