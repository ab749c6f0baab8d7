// Every random stream of a run follows from its seed, a purpose and a counter that checkpoints
// hold.
#ifndef LOPE_ALGO_STREAMS_H
#define LOPE_ALGO_STREAMS_H

#include "formula/random.h"

typedef enum lope_purpose {
    LOPE_FOR_WEIGHTS,
    LOPE_FOR_ENVS,
    LOPE_FOR_ACTIONS,
    LOPE_FOR_SHUFFLING,
    LOPE_FOR_EVALUATION,
    LOPE_FOR_EVALUATION_ENVS,
    LOPE_FOR_EVALUATION_ACTIONS,
    LOPE_FOR_NEW_UNITS,
    LOPE_FOR_ACTING,
    LOPE_FOR_MODEL,
    LOPE_FOR_NOISE,
    LOPE_FOR_REPLAY,
    LOPE_FOR_CRITICS,
    LOPE_FOR_LEARNERS
} lope_purpose;

static inline lope_key lope_stream(uint64_t seed, lope_purpose purpose, int64_t counter) {
    lope_key key = random_key((lope_key){(word)seed, (word)(seed >> 32)}, purpose, 0);
    return random_key(key, (word)counter, (word)((uint64_t)counter >> 32));
}

#endif
