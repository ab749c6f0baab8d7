#ifndef STAND_IN_SHIM_CUDA_BF16_H
#define STAND_IN_SHIM_CUDA_BF16_H

#include <cuda_runtime.h>

struct __nv_bfloat16 {
    uint16_t bits;

    operator float() const {
        return __uint_as_float(unsigned{bits} << 16);
    }
};

// To the nearest, and a tie to the even one.
__forceinline__ __nv_bfloat16 __float2bfloat16(float value) {
    unsigned bits = __float_as_uint(value);
    return {uint16_t(isnan(value) ? 0x7FFF : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16)};
}

#endif
