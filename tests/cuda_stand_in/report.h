// What the stand-in says: a broken rule, and the log of calls.
#ifndef STAND_IN_REPORT_H
#define STAND_IN_REPORT_H

#include <string>
#include <type_traits>

namespace stand_in {

template <typename Part> std::string text_of(const Part &part) {
    if constexpr (std::is_arithmetic_v<Part>)
        return std::to_string(part);
    else
        return part;
}

template <typename... Parts> std::string join(const Parts &...parts) {
    return (text_of(parts) + ...);
}

// The function or kernel that a violation is laid to. Returns the one before.
const char *blame(const char *culprit);

// Prints one line and aborts.
[[noreturn]] void violation(const std::string &rule);

template <typename... Parts> void require(bool holds, const Parts &...otherwise) {
    if (!holds)
        violation(join(otherwise...));
}

// Adds a line to $CUDA_STAND_IN_LOG, if that is set.
void log_line(const std::string &line);

} // namespace stand_in

#endif
