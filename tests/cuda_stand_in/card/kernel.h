// A kernel that was compiled as a host function.
#ifndef STAND_IN_CARD_KERNEL_H
#define STAND_IN_CARD_KERNEL_H

#include <type_traits>
#include <utility>
#include <vector>

namespace stand_in {

struct HostKernel {
    const char *name;
    std::vector<std::size_t> parameter_sizes;
    std::vector<bool> is_pointer;
    void (*run_thread)(const std::vector<char> *arguments);
};

template <auto function, typename... Parameters, std::size_t... index>
void call_with(const std::vector<char> *arguments, std::index_sequence<index...>) {
    function(*reinterpret_cast<const Parameters *>(arguments[index].data())...);
}

template <auto function, typename... Parameters>
HostKernel describe_kernel(const char *name, void (*)(Parameters...)) {
    return {name,
            {sizeof(Parameters)...},
            {std::is_pointer_v<Parameters>...},
            [](const std::vector<char> *arguments) {
                call_with<function, Parameters...>(arguments,
                                                   std::index_sequence_for<Parameters...>());
            }};
}

#define HOST_KERNEL(function) stand_in::describe_kernel<function>(#function, function)

const std::vector<HostKernel> &lope_kernels();
const std::vector<HostKernel> &probe_kernels();

} // namespace stand_in

#endif
