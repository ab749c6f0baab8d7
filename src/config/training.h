// Everything that decides what one trainer learns.
#ifndef LOPE_CONFIG_TRAINING_H
#define LOPE_CONFIG_TRAINING_H

#include "base/error.h"
#include "config/config.h"

#include <jansson.h>

typedef struct lope_training {
    const char *run; // the algorithm's name; these four borrow from `document`
    const char *env;
    const json_t *env_config; // an object, perhaps empty
    const json_t *options;    // `config`: current spellings, every default filled in
    uint64_t seed;            // below 2^63
    uint64_t seed_mask;       // XORed with that, the run's: each learner has a seed of its own
    const char *plugin_copy;  // on a cluster's node, the file to load for `env`; or NULL
    lope_config config;
    json_t *document; // owned: {"run", "env", "seed", "defaults", "config"}
} lope_training;

// Checks such a document, a checkpoint's for one, and fills in the defaults.
// `source` names it in messages. On success, release the result.
lope_status lope_training_from_json(const json_t *document, const char *source,
                                    lope_training *training, lope_error *error);

// A new reference: the document without its hardware keys, as a checkpoint stores it.
json_t *lope_training_portable_json(const lope_training *training);

void lope_training_release(lope_training *training);

#endif
