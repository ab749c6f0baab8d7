#include "driver/call.h"

#include "driver/objects.h"

namespace stand_in {

static std::mutex driver_mutex;
static CUresult sticky_error = CUDA_SUCCESS;

std::vector<const Card *> &visible_cards() {
    static auto *const cards = new std::vector<const Card *>;
    return *cards;
}

bool has_crashed() {
    return sticky_error != CUDA_SUCCESS;
}

static bool is_sticky(CUresult error) {
    return error == CUDA_ERROR_ILLEGAL_ADDRESS || error == CUDA_ERROR_LAUNCH_TIMEOUT ||
           (error >= CUDA_ERROR_HARDWARE_STACK_ERROR && error <= CUDA_ERROR_LAUNCH_FAILED);
}

static CUresult planned_error(const std::string &function) {
    static long calls;
    const Failure &failure = scenario().failure;
    bool counts = failure.function == "*" || failure.function == function;
    return counts && ++calls == failure.call ? failure.error : CUDA_SUCCESS;
}

Call::Call(const char *function, Needs needs) : lock(driver_mutex), name(function) {
    name = name.substr(0, name.find("_v"));
    blame(name.c_str());
    require(needs == Needs::nothing || !visible_cards().empty(), "cuInit has not succeeded");
    if (needs == Needs::context) {
        current_context();
        fail(sticky_error);
    }
    if (is_sticky(fail(planned_error(name))))
        sticky_error = outcome;
}

Call::~Call() {
    log_line(join(name, " ", (int)outcome, notes));
    blame("the program");
}

} // namespace stand_in
