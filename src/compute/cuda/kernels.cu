// The CUDA back end's kernels: the shared ones, and the products on tensor cores. Those round their
// operands to TF32 or bf16 and sum in single precision, and everything in memory stays single.
#include "compute/kernels/kernels.h"

#if __CUDA_ARCH__ >= 800
#include <cuda_bf16.h>
#include <mma.h>
#include <type_traits>

namespace wmma = nvcuda::wmma;

struct tf32_format {
    using stored = float;
    using fragment_element = wmma::precision::tf32;
    static constexpr word depth = 8; // of one fragment
    FORMULA stored round(float value) {
        return wmma::__float_to_tf32(value);
    }
};

struct bf16_format {
    using stored = __nv_bfloat16;
    using fragment_element = __nv_bfloat16;
    static constexpr word depth = 16;
    FORMULA stored round(float value) {
        return __float2bfloat16(value);
    }
};

// A slab in shared memory. It keeps the direction that it has in memory, since fragments load
// either way. Lines are padded by a multiple of 16 bytes, and every fragment starts at a multiple
// of 32.
template <typename format, word tile, bool along_depth> struct alignas(32) tensor_slab {
    using stored = typename format::stored;
    struct alignas(4 * sizeof(stored)) four {
        stored at[4];
    };
    static constexpr word pitch = along_depth ? TILE_DEPTH + 16 / sizeof(stored) : tile + 8;
    four values[(along_depth ? tile : (word)TILE_DEPTH) * pitch / 4];

    FORMULA word index(word depth, word side) {
        return along_depth ? side * pitch + depth : depth * pitch + side;
    }

    __device__ const stored *at(word depth, word side) const {
        return (const stored *)values + index(depth, side);
    }

    __device__ void share(operand from, word piece, quartet value) {
        slab_place place = place_in_slab(from, tile, piece);
        four rounded;
        UNROLLED for (word j = 0; j < 4; j++) {
            rounded.at[j] = format::round(value.at[j]);
        }
        values[index(place.depth, place.side) / 4] = rounded;
    }
};

// The eight warps stand 4 x 2 over the tile, and each sums its part in fragments of 16 x 16.
template <typename format, word form, word tile>
FORMULA void multiply_on_tensor_cores(float *memory, float *scratch, const lope_launch *launch) {
    constexpr word parts = tile / 64, down = tile / 4 / 16, across = tile / 2 / 16;
    constexpr word square_pitch = 20;
    using element = typename format::fragment_element;
    using a_layout = std::conditional_t<form != WEIGHTS, wmma::row_major, wmma::col_major>;
    using b_layout = std::conditional_t<form == PROPAGATE, wmma::col_major, wmma::row_major>;
    __shared__ tensor_slab<format, tile, form != WEIGHTS> a_slab;
    __shared__ tensor_slab<format, tile, form == PROPAGATE> b_slab;
    __shared__ __align__(32) float4 squares[GROUP_SIZE / 32][16 * square_pitch / 4];

    lope_block block = block_of(memory, scratch, launch);
    product p = product_of(&block, launch, form, tile);
    const word warp = THREAD / 32, top = warp / 2 * (tile / 4), left = warp % 2 * (tile / 2);
    wmma::fragment<wmma::accumulator, 16, 16, format::depth, float> sums[down][across];
    UNROLLED for (word i = 0; i < down * across; i++) {
        wmma::fill_fragment(sums[i / across][i % across], 0.0f);
    }
    quartet next_a[parts], next_b[parts];
    UNROLLED for (word j = 0; j < parts; j++) {
        next_a[j] = fetch_from_slab(p.a, tile, j, p.begin, p.end);
        next_b[j] = fetch_from_slab(p.b, tile, j, p.begin, p.end);
    }
    float bias = 0.0f;
    for (word slab = p.begin; slab < p.end; slab += TILE_DEPTH) {
        SYNCHRONISE();
        UNROLLED for (word j = 0; j < parts; j++) {
            a_slab.share(p.a, j, next_a[j]);
            b_slab.share(p.b, j, next_b[j]);
            next_a[j] = fetch_from_slab(p.a, tile, j, slab + TILE_DEPTH, p.end);
            next_b[j] = fetch_from_slab(p.b, tile, j, slab + TILE_DEPTH, p.end);
        }
        SYNCHRONISE();
        UNROLLED for (word k = 0; k < TILE_DEPTH; k += format::depth) {
            wmma::fragment<wmma::matrix_a, 16, 16, format::depth, element, a_layout> a[down];
            wmma::fragment<wmma::matrix_b, 16, 16, format::depth, element, b_layout> b;
            UNROLLED for (word i = 0; i < down; i++) {
                wmma::load_matrix_sync(a[i], a_slab.at(k, top + 16 * i), a_slab.pitch);
            }
            UNROLLED for (word j = 0; j < across; j++) {
                wmma::load_matrix_sync(b, b_slab.at(k, left + 16 * j), b_slab.pitch);
                UNROLLED for (word i = 0; i < down; i++) {
                    wmma::mma_sync(sums[i][j], a[i], b, sums[i][j]);
                }
            }
        }
        if (sums_bias(&p, form, tile))
            for (word k = 0; k < TILE_DEPTH; k++)
                bias += (float)*b_slab.at(k, THREAD);
    }

    // Which thread holds which sum is not specified, so each fragment goes through shared memory.
    UNROLLED for (word i = 0; i < down * across; i++) {
        __syncwarp();
        wmma::store_matrix_sync((float *)squares[warp], sums[i / across][i % across], square_pitch,
                                wmma::mem_row_major);
        __syncwarp();
        for (word row = THREAD % 32 / 4, part = THREAD % 4; row < 16; row += 8) {
            destination to =
                destination_of(&launch->as.linear, &p, form, top + i / across * 16 + row,
                               left + i % across * 16 + 4 * part);
            finish_sums(&block, scratch, launch, form, to,
                        quartet_of(squares[warp][row * (square_pitch / 4) + part]));
        }
    }
    if (sums_bias(&p, form, tile))
        finish_bias(scratch, launch, &p, bias);
}

#define DEFINE_TF32_PRODUCT(name, form, tile)                                                      \
    KERNEL(name) {                                                                                 \
        multiply_on_tensor_cores<tf32_format, form, tile>(memory, scratch, &launch);               \
    }
#define DEFINE_BF16_PRODUCT(name, form, tile)                                                      \
    KERNEL(name) {                                                                                 \
        multiply_on_tensor_cores<bf16_format, form, tile>(memory, scratch, &launch);               \
    }
EACH_PRODUCT(DEFINE_TF32_PRODUCT, tf32)
EACH_PRODUCT(DEFINE_BF16_PRODUCT, bf16)
#endif
