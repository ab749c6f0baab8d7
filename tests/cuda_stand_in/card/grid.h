// Runs a kernel: a block at a time, with a fiber for each thread.
#ifndef STAND_IN_CARD_GRID_H
#define STAND_IN_CARD_GRID_H

#include "card/kernel.h"

#pragma GCC visibility push(hidden) // so that kernels reach these directly
namespace stand_in {

struct Extent {
    unsigned x, y, z;
};

inline std::size_t volume_of(Extent extent) {
    return std::size_t{extent.x} * extent.y * extent.z;
}

void run_grid(const HostKernel &kernel, Extent grid, Extent block,
              const std::vector<char> *arguments);

// What the running thread sees. `lane` is its place in its warp.
struct Position {
    Extent thread, block, block_size, grid_size;
    unsigned lane;
};
extern Position position;
extern bool kernel_is_running;

enum class Scope {
    warp,
    block,
    kernel // the thread has returned
};

// Every thread of the scope must come to the same meeting, with the same operands.
struct Meeting {
    Scope scope;
    int line;
    const char *file;
    const void *address;
    std::size_t stride;
};

void meet(const Meeting &meeting);

} // namespace stand_in
#pragma GCC visibility pop

#endif
