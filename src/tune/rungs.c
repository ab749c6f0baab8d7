#include "tune/rungs.h"

#include "base/memory.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

// The least value is first.
typedef struct heap {
    double *values;
    size_t count, capacity;
} heap;

typedef struct lope_rung {
    int64_t key;
    heap lower, upper; // on either side of the percentile; the lower scores are negated
    double percentile;
} lope_rung;

static bool make_room(heap *scores) {
    return lope_make_room(&scores->values, &scores->capacity, scores->count + 1, sizeof(double));
}

static void push(heap *scores, double value) {
    size_t at = scores->count++;
    for (; at > 0 && scores->values[(at - 1) / 2] > value; at = (at - 1) / 2)
        scores->values[at] = scores->values[(at - 1) / 2];
    scores->values[at] = value;
}

// Adds a value and takes out the least.
static double exchange(heap *scores, double value) {
    double *values = scores->values;
    if (scores->count == 0 || value <= values[0])
        return value;
    double least = values[0];
    size_t at = 0;
    for (size_t child = 1; child < scores->count; at = child, child = 2 * at + 1) {
        child += child + 1 < scores->count && values[child + 1] < values[child];
        if (values[child] >= value)
            break;
        values[at] = values[child];
    }
    values[at] = value;
    return least;
}

// The place of the first rung whose key is not less.
static size_t place_of(const lope_rungs *rungs, int64_t key) {
    size_t low = 0, high = rungs->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (rungs->rungs[middle].key < key)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static lope_rung *find_or_add(lope_rungs *rungs, int64_t key) {
    size_t place = place_of(rungs, key);
    if (place < rungs->count && rungs->rungs[place].key == key)
        return &rungs->rungs[place];
    if (!lope_make_room(&rungs->rungs, &rungs->capacity, rungs->count + 1, sizeof(lope_rung)))
        return NULL;
    lope_rung *rung = &rungs->rungs[place];
    memmove(rung + 1, rung, (rungs->count++ - place) * sizeof *rung);
    *rung = (lope_rung){.key = key, .percentile = NAN};
    return rung;
}

bool lope_rungs_enter(lope_rungs *rungs, int64_t key, double fraction, double score) {
    if (isnan(score))
        return true;
    lope_rung *rung = find_or_add(rungs, key);
    if (!rung || !make_room(&rung->lower) || !make_room(&rung->upper))
        return false;
    double position = (double)(rung->lower.count + rung->upper.count) * fraction;
    if (rung->lower.count <= (size_t)position)
        push(&rung->lower, -exchange(&rung->upper, score));
    else
        push(&rung->upper, -exchange(&rung->lower, -score));
    double below = -rung->lower.values[0];
    double above = rung->upper.count > 0 ? rung->upper.values[0] : below;
    rung->percentile = below + (above - below) * (position - floor(position));
    return true;
}

bool lope_rungs_reject(const lope_rungs *rungs, int64_t key, size_t least, double score) {
    size_t place = place_of(rungs, key);
    if (place == rungs->count || rungs->rungs[place].key != key)
        return false;
    const lope_rung *rung = &rungs->rungs[place];
    size_t count = rung->lower.count + rung->upper.count;
    return count > 0 && count >= least && !(score >= rung->percentile);
}

void lope_rungs_release(lope_rungs *rungs) {
    for (size_t i = 0; i < rungs->count; i++) {
        free(rungs->rungs[i].lower.values);
        free(rungs->rungs[i].upper.values);
    }
    free(rungs->rungs);
    *rungs = (lope_rungs){0};
}
