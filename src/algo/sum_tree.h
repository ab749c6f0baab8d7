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

static inline const float *lope_tree_parts(const lope_sum_tree *tree, size_t node) {
    return 2 * node < tree->count ? tree->sums + 2 * node : tree->leaves + (2 * node - tree->count);
}

static inline void lope_tree_add_up(lope_sum_tree *tree, size_t node) {
    const float *parts = lope_tree_parts(tree, node);
    tree->sums[node] = parts[0] + parts[1];
}

// After one leaf has changed.
static inline void lope_tree_update(lope_sum_tree *tree, size_t leaf) {
    for (size_t node = (tree->count + leaf) / 2; node > 0; node /= 2)
        lope_tree_add_up(tree, node);
}

static inline void lope_tree_rebuild(lope_sum_tree *tree) {
    for (size_t node = tree->count - 1; node > 0; node--)
        lope_tree_add_up(tree, node);
}

static inline float lope_tree_total(const lope_sum_tree *tree) {
    return tree->sums[1];
}

// `share` is from 0 to 1. While the total is above zero, so is the leaf, however the sums round.
static inline size_t lope_tree_find(const lope_sum_tree *tree, double share) {
    double rest = share * lope_tree_total(tree);
    size_t node = 1;
    while (node < tree->count) {
        const float *parts = lope_tree_parts(tree, node);
        int goes_right = (rest >= parts[0]) & (parts[1] > 0);
        rest -= (double)parts[0] * goes_right;
        node = 2 * node + (size_t)goes_right;
    }
    return node - tree->count;
}

#endif
