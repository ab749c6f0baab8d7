// A thread runs until it must meet others, and a warp until it must meet the block, so whatever
// lacks a barrier is seen out of order. Every other launch takes the blocks and threads backwards.
#include "card/grid.h"

#include "card/fiber.h"
#include "report.h"

#include <algorithm>
#include <cfenv>
#include <cstring>
#include <sys/mman.h>

namespace stand_in {

Position position;
bool kernel_is_running;

struct Thread {
    void *fiber;
    Extent index;
    unsigned number;
    const Meeting *meeting; // the latest, on its own stack
};

enum : unsigned {
    WARP_SIZE = 32,
    MOST_THREADS = 1024,
    STACK_BYTES = 192 << 10,
    GUARD_BYTES = 64 << 10
};

static Thread threads[MOST_THREADS];
static void *scheduler;
static Thread *running, *last_in_turn;
static bool backwards;
static void (*run_thread)(const std::vector<char> *);
static const std::vector<char> *thread_arguments;

static void switch_to(Thread *thread, void **from) {
    running = thread;
    position.thread = thread->index;
    position.lane = thread->number % WARP_SIZE;
    fiber_switch(from, thread->fiber);
}

void meet(const Meeting &meeting) {
    running->meeting = &meeting;
    if (running == last_in_turn)
        fiber_switch(&running->fiber, scheduler);
    else
        switch_to(backwards ? running - 1 : running + 1, &running->fiber);
}

[[noreturn]] static void serve() {
    static const Meeting end = {Scope::kernel, 0, "", nullptr, 0};
    for (;;) {
        run_thread(thread_arguments);
        meet(end);
    }
}

// The stacks start at different offsets, or their tops would all compete for one set of the cache.
static void *create_fiber(unsigned number) {
    void *stack = mmap(nullptr, GUARD_BYTES + STACK_BYTES, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    require(stack != MAP_FAILED && mprotect(stack, GUARD_BYTES, PROT_NONE) == 0,
            "the host lacks the memory for a thread's stack");
    return fiber_create(static_cast<char *>(stack) + GUARD_BYTES + STACK_BYTES - number % 61 * 320,
                        serve);
}

static std::string whereabouts(const Thread &thread) {
    const Meeting &meeting = *thread.meeting;
    if (meeting.scope == Scope::kernel)
        return join("thread ", thread.number, " has returned");
    return join("thread ", thread.number, " waits at ", meeting.file, ":", meeting.line);
}

static void require_together(const Thread &one, const Thread &other) {
    const Meeting &first = *one.meeting, &second = *other.meeting;
    if (first.scope != second.scope || first.line != second.line ||
        (first.file != second.file && strcmp(first.file, second.file) != 0))
        violation(
            join("threads diverge at a barrier: ", whereabouts(one), ", and ", whereabouts(other)));
    if (first.address != second.address || first.stride != second.stride)
        violation(join("a warp's threads give different operands: ", whereabouts(other)));
}

static void run_warp(Thread *first, Thread *last) {
    do {
        last_in_turn = backwards ? first : last;
        switch_to(backwards ? last : first, &scheduler);
        for (const Thread *other = first + 1; other <= last; other++)
            require_together(*first, *other);
    } while (first->meeting->scope == Scope::warp);
}

static size_t in_order(size_t turn, size_t count) {
    return backwards ? count - 1 - turn : turn;
}

static void run_block(size_t size) {
    size_t warps = (size + WARP_SIZE - 1) / WARP_SIZE;
    do {
        for (size_t turn = 0; turn < warps; turn++) {
            size_t first = in_order(turn, warps) * WARP_SIZE;
            run_warp(&threads[first], &threads[std::min(first + WARP_SIZE, size) - 1]);
        }
        for (size_t warp = 1; warp < warps; warp++)
            require_together(threads[0], threads[warp * WARP_SIZE]);
    } while (threads[0].meeting->scope != Scope::kernel);
}

static Extent index_in(Extent extent, size_t number) {
    return {unsigned(number % extent.x), unsigned(number / extent.x % extent.y),
            unsigned(number / extent.x / extent.y)};
}

static void prepare_threads(Extent block) {
    if (memcmp(&block, &position.block_size, sizeof block) == 0)
        return;
    position.block_size = block;
    for (unsigned number = 0; number < volume_of(block); number++) {
        void *fiber = threads[number].fiber;
        threads[number] = {fiber ? fiber : create_fiber(number), index_in(block, number), number,
                           nullptr};
    }
}

void run_grid(const HostKernel &kernel, Extent grid, Extent block,
              const std::vector<char> *arguments) {
    prepare_threads(block);
    position.grid_size = grid;
    run_thread = kernel.run_thread;
    thread_arguments = arguments;
    backwards = !backwards;

    fenv_t callers; // which may flush denormals, as a card does not
    fegetenv(&callers);
    fesetenv(FE_DFL_ENV);
    kernel_is_running = true;
    for (size_t turn = 0; turn < volume_of(grid); turn++) {
        position.block = index_in(grid, in_order(turn, volume_of(grid)));
        run_block(volume_of(block));
    }
    kernel_is_running = false;
    fesetenv(&callers);
}

} // namespace stand_in
