#include "algo/sum_tree.h"

static const float *parts_of(lope_sum_tree tree, size_t node) {
    return 2 * node < tree.count ? tree.sums + 2 * node : tree.leaves + (2 * node - tree.count);
}

static void add_up(lope_sum_tree tree, size_t node) {
    const float *parts = parts_of(tree, node);
    tree.sums[node] = parts[0] + parts[1];
}

static void add_up_below(lope_sum_tree tree, size_t end) {
    for (size_t node = end - 1; node > 0; node--)
        add_up(tree, node);
}

void lope_tree_rebuild(lope_sum_tree *tree) {
    add_up_below(*tree, tree->count);
}

// Near the root there are fewer nodes than leaves that lead to them.
void lope_tree_update(lope_sum_tree *tree, const size_t *leaves, size_t count) {
    lope_sum_tree own = *tree;
    int shift = 1;
    for (; own.count >> shift > count; shift++)
        for (size_t i = 0; i < count; i++)
            add_up(own, (own.count + leaves[i]) >> shift);
    add_up_below(own, ((2 * own.count - 1) >> shift) + 1);
}

void lope_tree_find(const lope_sum_tree *tree, double *shares, size_t *leaves, size_t count) {
    lope_sum_tree own = *tree;
    for (size_t i = 0; i < count; i++) {
        shares[i] *= lope_tree_total(tree);
        leaves[i] = 1;
    }
    for (size_t first = 1; first < own.count; first *= 2) {
        for (size_t i = 0; i < count; i++) {
            if (leaves[i] >= own.count) // some leaves lie a level above the rest
                continue;
            const float *parts = parts_of(own, leaves[i]);
            const double passed[] = {0, parts[0]}; // a branch could not be predicted
            size_t goes_right = (shares[i] >= parts[0]) & (parts[1] > 0);
            shares[i] -= passed[goes_right];
            leaves[i] = 2 * leaves[i] + goes_right;
        }
    }
    for (size_t i = 0; i < count; i++)
        leaves[i] -= own.count;
}
