// What mma.h's operations do. The whole warp meets at each, and its first lane does the work on a
// fragment that holds the whole matrix. A kernel can assume nothing about who holds what.
#ifndef STAND_IN_CARD_TENSOR_CORE_H
#define STAND_IN_CARD_TENSOR_CORE_H

#include "card/grid.h"

namespace stand_in {

enum {
    FRAGMENT_SIDE = 16
};

enum class Element {
    tf32,
    bf16
};

struct Fragment {
    bool is_set = false;
    float values[FRAGMENT_SIDE][FRAGMENT_SIDE];
};

// A matrix in memory.
struct Layout {
    Element element;
    int rows, columns;
    bool by_rows;
};

void fill(Fragment &fragment, float value);
void load(Fragment &fragment, Layout layout, const Meeting &meeting);
void store(const Fragment &fragment, float *address, bool by_rows, const Meeting &meeting);
void multiply_add(Fragment &result, const Fragment &a, const Fragment &b, const Fragment &c,
                  int depth, const Meeting &meeting);

} // namespace stand_in

#endif
