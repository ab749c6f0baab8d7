#include "card/faults.h"

#include "card/grid.h"
#include "report.h"

#include <csignal>

namespace stand_in {

static struct sigaction earlier_handler;

static std::string running_thread() {
    return join("thread ", position.thread.x, " of block (", position.block.x, ", ",
                position.block.y, ")");
}

static void on_fault(int number) {
    if (kernel_is_running)
        violation(join(running_thread(), " used an address outside its memory"));
    sigaction(number, &earlier_handler, nullptr); // the instruction will fault again
}

void catch_kernel_faults() {
    struct sigaction action = {};
    action.sa_handler = on_fault;
    sigaction(SIGSEGV, &action, &earlier_handler);
}

// How the description that a compiler's check passes begins.
struct SourceLine {
    const char *file;
    unsigned line;
};

// NOLINTBEGIN(bugprone-reserved-identifier)
extern "C" void __ubsan_handle_type_mismatch_v1_abort(const SourceLine *at) {
    violation(join(running_thread(), " made a misaligned access at ", at->file, ":", at->line));
}

extern "C" void __ubsan_handle_out_of_bounds_abort(const SourceLine *at) {
    violation(join(running_thread(), " indexed beyond an array at ", at->file, ":", at->line));
}
// NOLINTEND(bugprone-reserved-identifier)

} // namespace stand_in
