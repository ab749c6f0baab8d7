// The library's symbols. They are resolved when they are looked up, so that one can be missing.
#include "driver/call.h"

#include <cstdlib>
#include <cstring>

static bool is_missing(const char *symbol) {
    const char *missing = getenv("CUDA_STAND_IN_MISSING");
    return missing && strcmp(missing, symbol) == 0;
}

// NOLINTBEGIN(bugprone-macro-parentheses, readability-redundant-declaration)
#define EXPORT_SYMBOL(symbol)                                                                      \
    decltype(symbol) *resolve_##symbol() {                                                         \
        return is_missing(#symbol) ? nullptr : stand_in::symbol;                                   \
    }                                                                                              \
    decltype(symbol) symbol __attribute__((visibility("default"), ifunc("resolve_" #symbol)));
#define EXPORT(function) EXPORT_SYMBOL(function) // cuda.h adds the version

extern "C" {
DRIVER_FUNCTIONS(EXPORT)
}
// NOLINTEND(bugprone-macro-parentheses, readability-redundant-declaration)
