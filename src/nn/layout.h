// How an observation or an action lies in a row of words. env/spaces.h makes these.
#ifndef LOPE_NN_LAYOUT_H
#define LOPE_NN_LAYOUT_H

#include "base/tensor.h"
#include "formula/operations.h"

#include <jansson.h>

// A space that holds no others.
typedef struct lope_leaf {
    char path[96]; // its keys and indices, joined by dots; "" if it is the whole space
    lope_leaf_kind kind;
    lope_shape shape;
    word elements;
    word offset;  // in the row, in words
    word highest; // of bytes: the greatest upper bound, from 1 to 255
} lope_leaf;

typedef struct lope_row_layout {
    json_t *space;     // owned, with every default left out, so that equal spaces are equal
    lope_leaf *leaves; // depth first
    size_t leaf_count;
    word words;            // in a row
    word numbers, choices; // the elements of those kinds
    word *options;         // [choices]: how many values each has
    word option_total;
    float *low, *high; // [numbers] of an action; infinite where there is no bound
} lope_row_layout;

// The values that each element of a leaf of choices has.
static inline const word *lope_leaf_options(const lope_row_layout *layout, const lope_leaf *leaf) {
    return layout->options + (leaf->offset - layout->numbers);
}

static inline word lope_leaf_words(const lope_leaf *leaf) {
    return leaf->kind == LOPE_BYTES ? (leaf->elements + 3) / 4 : leaf->elements;
}

// A feature for each element, or for each option of each choice.
static inline word lope_leaf_features(const lope_row_layout *layout, const lope_leaf *leaf) {
    word features = leaf->kind == LOPE_CHOICES ? 0 : leaf->elements;
    for (word i = 0; leaf->kind == LOPE_CHOICES && i < leaf->elements; i++)
        features += lope_leaf_options(layout, leaf)[i];
    return features;
}

static inline word lope_row_features(const lope_row_layout *layout) {
    word features = 0;
    for (size_t i = 0; i < layout->leaf_count; i++)
        features += lope_leaf_features(layout, &layout->leaves[i]);
    return features;
}

#endif
