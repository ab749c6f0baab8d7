#include "tune/searcher.h"

#include "tune/hosting.h"
#include "tune/tpe.h"

#include <stdlib.h>

enum {
    SEARCH_STREAM = 0x53524348 // sets these draws apart from others made with the same seed
};

struct lope_searcher {
    const lope_space *space;
    lope_key key;
    lope_tpe *tpe;         // NULL in a random search
    const lope_host *host; // NULL unless it has the searcher
};

lope_status lope_searcher_create(const lope_search_config *config, const lope_space *space,
                                 uint64_t seed, lope_searcher **searcher, lope_error *error) {
    *searcher = NULL;
    lope_searcher *made = malloc(sizeof *made);
    if (!made)
        return lope_out_of_memory(error);
    *made = (lope_searcher){.space = space, .key = {(word)seed, (word)(seed >> 32)}};
    if (config->kind == LOPE_SEARCH_TPE && space->count > 0) {
        made->tpe = lope_tpe_create(config, space);
        if (!made->tpe) {
            free(made);
            return lope_out_of_memory(error);
        }
    }
    *searcher = made;
    return LOPE_OK;
}

void lope_searcher_destroy(lope_searcher *searcher) {
    if (!searcher)
        return;
    lope_tpe_destroy(searcher->tpe);
    free(searcher);
}

lope_status lope_searcher_use_host(lope_searcher *searcher, const lope_host *host,
                                   const lope_experiment *experiment, lope_error *error) {
    searcher->host = host;
    return host->searchers->open(host->context, experiment, error);
}

lope_status lope_searcher_suggest(lope_searcher *searcher, int number, double *point,
                                  lope_error *error) {
    if (number < 0)
        return lope_fail(error, LOPE_INVALID, "there is no trial %d", number);
    lope_draws draws = {random_key(searcher->key, (word)number, SEARCH_STREAM), 0};
    int64_t place = number; // its digits, from the lowest, are the grids' coordinates
    for (int i = 0; i < searcher->space->count; i++) {
        const lope_dimension *dimension = &searcher->space->dimensions[i];
        if (dimension->kind == LOPE_GRID) {
            int64_t length = (int64_t)dimension->high + 1;
            point[i] = (double)(place % length);
            place /= length;
        } else if (lope_dimension_is_active(dimension, point)) {
            point[i] = lope_dimension_at(dimension, lope_draw_unit(&draws));
        } else {
            point[i] = NAN;
        }
    }
    if (searcher->tpe)
        lope_tpe_improve(searcher->tpe, &draws, point);
    const lope_host *host = searcher->host;
    return host ? host->searchers->suggest(host->context, number, point, searcher->space->count,
                                           error)
                : LOPE_OK;
}

lope_status lope_searcher_observe(lope_searcher *searcher, const double *point, double score,
                                  lope_error *error) {
    const lope_host *host = searcher->host;
    if (host)
        return host->searchers->observe(host->context, point, searcher->space->count, score, error);
    if (searcher->tpe && !lope_tpe_observe(searcher->tpe, point, score))
        return lope_out_of_memory(error);
    return LOPE_OK;
}
