// How a network is written in a config: model.layers and model.conv_filters. See docs/models.md.
#ifndef LOPE_CONFIG_NETWORK_H
#define LOPE_CONFIG_NETWORK_H

#include "config/space.h"

typedef enum lope_entry_kind {
    LOPE_ENTRY_DENSE,
    LOPE_ENTRY_CONV,
    LOPE_ENTRY_MAX_POOL,
    LOPE_ENTRY_MEAN_POOL,
    LOPE_ENTRY_LSTM,
    LOPE_ENTRY_GRU,
    LOPE_ENTRY_LAYER_NORM,
    LOPE_ENTRY_RESIDUAL,
    LOPE_ENTRY_EMBEDDING,
    LOPE_ENTRY_FLATTEN,
    LOPE_ENTRY_ACTIVATION, // last, as other kinds have a setting of this name
    LOPE_ENTRY_UNKNOWN
} lope_entry_kind;

// One item of a list of layers. It borrows from the item.
typedef struct lope_entry {
    lope_entry_kind kind;
    const char *name;       // of its kind
    const json_t *argument; // NULL if it is a bare word that needs none
} lope_entry;

lope_entry lope_entry_of(const json_t *item);

// Checks model.layers, but for its search spaces. As in lope_space_parse_for, a message is the end
// of "KEY is VALUE, but ...", and the fault's name is the path within the option.
lope_status lope_check_network(const json_t *network, lope_space_fault *fault, lope_error *error);

bool lope_are_conv_filters(const json_t *filters);

#endif
