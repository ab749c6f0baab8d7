// The driver's functions, and what every call of one goes through.
#ifndef STAND_IN_DRIVER_CALL_H
#define STAND_IN_DRIVER_CALL_H

#include "driver/scenario.h"
#include "report.h"

#include <mutex>

// clang-format off
#define DRIVER_FUNCTIONS(X)                                                                        \
    X(cuInit) X(cuDriverGetVersion) X(cuGetErrorName) X(cuGetErrorString)                          \
    X(cuDeviceGetCount) X(cuDeviceGet) X(cuDeviceGetName) X(cuDeviceGetUuid_v2)                    \
    X(cuDeviceGetAttribute) X(cuDeviceTotalMem)                                                    \
    X(cuDevicePrimaryCtxRetain) X(cuDevicePrimaryCtxRelease)                                       \
    X(cuCtxPushCurrent) X(cuCtxPopCurrent)                                                         \
    X(cuModuleLoadData) X(cuModuleUnload) X(cuModuleGetFunction) X(cuLaunchKernel)                 \
    X(cuMemAlloc) X(cuMemFree) X(cuMemGetInfo) X(cuMemAllocHost) X(cuMemFreeHost)                  \
    X(cuMemsetD32Async) X(cuMemcpyDtoDAsync) X(cuMemcpyHtoDAsync) X(cuMemcpyDtoHAsync)             \
    X(cuStreamCreate) X(cuStreamDestroy) X(cuStreamSynchronize)                                    \
    X(cuEventCreate) X(cuEventDestroy) X(cuEventRecord) X(cuEventSynchronize)                      \
    X(cuGraphCreate) X(cuGraphAddKernelNode) X(cuGraphInstantiateWithFlags)                        \
    X(cuGraphDestroy) X(cuGraphLaunch) X(cuGraphExecDestroy)
// clang-format on

namespace stand_in {

// Each has the type that cuda.h gives it. exports.cpp makes them the library's symbols.
#define DECLARE(function) decltype(::function) function; // NOLINT(bugprone-macro-parentheses)
DRIVER_FUNCTIONS(DECLARE)
#undef DECLARE

enum class Needs {
    nothing,
    init,
    context // a current one, so that a sticky error fails the call
};

// Holds the driver's one lock, and logs the call when it ends. Arguments are checked even in a call
// that fails. One that releases or waits still does so, as its caller can do no more.
class Call {
  public:
    Call(const char *function, Needs needs);
    ~Call();

    // The scenario's error, a sticky one, or that given to `fail`.
    [[nodiscard]] CUresult result() const {
        return outcome;
    }

    [[nodiscard]] bool failed() const {
        return outcome != CUDA_SUCCESS;
    }

    CUresult fail(CUresult error) {
        return outcome = failed() ? outcome : error;
    }

    // For the log.
    template <typename Value> void note(const char *key, const Value &value) {
        notes += join(" ", key, "=", value);
    }

  private:
    std::lock_guard<std::mutex> lock;
    std::string name, notes;
    CUresult outcome = CUDA_SUCCESS;
};

// The cards, by ordinal. Empty until cuInit has succeeded.
std::vector<const Card *> &visible_cards();

// After a sticky error no more work is done.
bool has_crashed();

template <typename Value> Value &result_at(Value *pointer) {
    require(pointer, "the pointer for a result is NULL");
    return *pointer;
}

} // namespace stand_in

#endif
