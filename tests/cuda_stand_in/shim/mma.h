// nvcuda::wmma, for the TF32 and bf16 shapes whose result is 16 x 16.
#ifndef STAND_IN_SHIM_MMA_H
#define STAND_IN_SHIM_MMA_H

#include "card/tensor_core.h"

#include <cuda_bf16.h>

namespace nvcuda::wmma {

struct matrix_a;
struct matrix_b;
struct accumulator;
struct row_major;
struct col_major;
namespace precision {
struct tf32;
}
enum layout_t {
    mem_row_major,
    mem_col_major
};

template <typename Use, int m, int n, int k, typename Type, typename Order = void>
struct fragment : stand_in::Fragment {
    static_assert(m == 16 && n == 16);
    static_assert(
        std::is_same_v<Use, accumulator>
            ? std::is_same_v<Type, float> && std::is_void_v<Order>
            : std::is_same_v<Type, std::conditional_t<k == 8, precision::tf32, __nv_bfloat16>>);
    static_assert(k == 8 || k == 16);
    using stored = std::conditional_t<std::is_same_v<Type, __nv_bfloat16>, Type, float>;
};

template <int k> using sums = fragment<accumulator, 16, 16, k, float>;

// To the nearest, and a tie away from zero.
__forceinline__ float __float_to_tf32(float value) {
    unsigned bits = isnan(value) ? 0x7FFFFFFF : __float_as_uint(value) + 0x1000;
    return __uint_as_float(bits & ~0x1FFFu);
}

#define STAND_IN_CALLER int line = __builtin_LINE(), const char *file = __builtin_FILE()

template <int k> void fill_fragment(sums<k> &filled, float value) {
    stand_in::fill(filled, value);
}

template <typename Use, int k, typename Type, typename Order>
void load_matrix_sync(fragment<Use, 16, 16, k, Type, Order> &loaded,
                      const typename fragment<Use, 16, 16, k, Type, Order>::stored *address,
                      unsigned ldm, STAND_IN_CALLER) {
    static_assert(!std::is_same_v<Use, accumulator>);
    constexpr bool is_a = std::is_same_v<Use, matrix_a>;
    constexpr stand_in::Layout layout = {k == 8 ? stand_in::Element::tf32 : stand_in::Element::bf16,
                                         is_a ? 16 : k, is_a ? k : 16,
                                         std::is_same_v<Order, row_major>};
    stand_in::load(loaded, layout, {stand_in::Scope::warp, line, file, address, ldm});
}

template <int k>
void store_matrix_sync(float *address, const sums<k> &stored, unsigned ldm, layout_t layout,
                       STAND_IN_CALLER) {
    stand_in::store(stored, address, layout == mem_row_major,
                    {stand_in::Scope::warp, line, file, address, ldm});
}

template <int k, typename Type, typename OrderOfA, typename OrderOfB>
void mma_sync(sums<k> &result, const fragment<matrix_a, 16, 16, k, Type, OrderOfA> &a,
              const fragment<matrix_b, 16, 16, k, Type, OrderOfB> &b, const sums<k> &c,
              STAND_IN_CALLER) {
    stand_in::multiply_add(result, a, b, c, k, {stand_in::Scope::warp, line, file, nullptr, 0});
}

} // namespace nvcuda::wmma

#endif
