// Finds the leaf in which a share of their total falls. Each sum is computed afresh from its two
// parts, so the tree is a function of its leaves, whatever order they were set in.
#ifndef LOPE_ALGO_SUM_TREE_H
#define LOPE_ALGO_SUM_TREE_H

#include <stddef.h>

// Node 1 is the root, and node N has the parts 2N and 2N + 1. Leaf L is node `count` + L.
typedef struct lope_sum_tree {
    size_t count;        // even
    const float *leaves; // [count], none negative
    float *sums;         // [count], by node
} lope_sum_tree;

static inline float lope_tree_total(const lope_sum_tree *tree) {
    return tree->sums[1];
}

void lope_tree_rebuild(lope_sum_tree *tree);

// These take many leaves a level at a time, so that none waits for the one before.

// After these leaves have changed.
void lope_tree_update(lope_sum_tree *tree, const size_t *leaves, size_t count);

// Each share is from 0 to 1, and is overwritten. While the total is above zero, so is each leaf
// that is found, however the sums round.
void lope_tree_find(const lope_sum_tree *tree, double *shares, size_t *leaves, size_t count);

#endif
