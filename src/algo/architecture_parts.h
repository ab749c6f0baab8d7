// What the files that build a graph share. Lists of layers are written as in model.layers.
#ifndef LOPE_ALGO_ARCHITECTURE_PARTS_H
#define LOPE_ALGO_ARCHITECTURE_PARTS_H

#include "algo/architecture.h"

typedef struct lope_layer_name {
    char text[160];
} lope_layer_name;

// What the next layer takes.
typedef struct lope_signal {
    lope_layer_name name;
    const json_t *leaves; // borrowed: their numbers, until a layer decides how they are read
    size_t channels;      // a vector's width
    size_t sides[2];      // down and across; 0 unless it is an image
} lope_signal;

// After its first failure, its functions change nothing that matters.
typedef struct lope_builder {
    lope_design design;
    json_t *layers;        // of the graph
    lope_summary *summary; // NULL while nothing is to be told
    lope_status status;
    lope_error *error;
    json_t *encoders; // those of model.layers, by dotted keys
    bool takes_action;
} lope_builder;

// architecture_layers.c
lope_layer_name lope_name_layer(const char *format, ...) LOPE_PRINTF(1, 2);
void lope_builder_check(lope_builder *self, bool has_memory);
#define lope_builder_refuse(self, ...)                                                             \
    ((self)->status =                                                                              \
         (self)->status ? (self)->status : lope_fail((self)->error, LOPE_INVALID, __VA_ARGS__))
void lope_builder_tell(lope_builder *self, const char *format, ...) LOPE_PRINTF(2, 3);

// Takes over `fields`, which may be NULL if memory ran out.
void lope_add_layer_to(lope_builder *self, lope_layer_name name, const char *type,
                       const lope_signal *input, json_t *fields);
lope_signal lope_as_vector(lope_builder *self, lope_signal input);

// A new reference to the list with its inner lists spliced in. `list` may be NULL.
json_t *lope_splice_layers(lope_builder *self, const json_t *list);

// Of a spliced list: how many of its first layers it takes to be done with images and embeddings.
size_t lope_encoding_layers(const json_t *list);

// The same, and with recurrent layers too.
size_t lope_layers_before_action(const json_t *list);

// Adds items `first` to before `end` of a spliced list, each as `owner`.INDEX.
lope_signal lope_add_layers(lope_builder *self, const json_t *list, size_t first, size_t end,
                            const char *owner, lope_signal input);

// The same for the whole of any list.
lope_signal lope_add_list(lope_builder *self, const json_t *list, const char *owner,
                          lope_signal input);

// The image that a Box of rank 2 or 3 is. `order` is "first", "last" or NULL for a guess.
lope_signal lope_image_of(const lope_leaf *leaf, const char **order);

// architecture_defaults.c: new references, or NULL if memory ran out.
bool lope_leaf_is_image(const lope_model_config *model, const lope_leaf *leaf);
bool lope_is_lone_image(lope_design design);
json_t *lope_default_encoder(lope_design design, const lope_leaf *leaf); // [] if it has none
json_t *lope_default_network(lope_design design);                        // without encoders

// A critic of actions has the network's trunk and its value's branch. If no dense layer would
// follow the action, those of fcnet_hiddens do.
json_t *lope_critic_layers(lope_builder *self, const json_t *network);

#endif
