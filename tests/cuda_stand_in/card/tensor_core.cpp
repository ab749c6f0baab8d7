#include "card/tensor_core.h"

#include "report.h"

#include <algorithm>
#include <cstdint>
#include <cstring>

namespace stand_in {

static bool is_chosen_at(const Meeting &meeting) {
    require(volume_of(position.block_size) % 32 == 0, "tensor cores need whole warps");
    meet(meeting);
    return position.lane == 0;
}

static void require_aligned(const Meeting &meeting, size_t element_size) {
    require(reinterpret_cast<uintptr_t>(meeting.address) % 32 == 0,
            "a fragment's address is not aligned to 32 bytes at ", meeting.file, ":", meeting.line);
    require(meeting.stride * element_size % 16 == 0, "ldm is not a multiple of 16 bytes at ",
            meeting.file, ":", meeting.line);
}

static void require_set(const Fragment &fragment, const Meeting &meeting) {
    require(fragment.is_set, "a fragment that was never filled or loaded is used at ", meeting.file,
            ":", meeting.line);
}

void fill(Fragment &fragment, float value) {
    if (position.lane != 0)
        return;
    for (auto &row : fragment.values)
        std::fill_n(row, FRAGMENT_SIDE, value);
    fragment.is_set = true;
}

static size_t index_of(int row, int column, bool by_rows, size_t stride) {
    return by_rows ? row * stride + column : column * stride + row;
}

// Returns the bits below TF32's precision that any number has.
template <typename Stored>
static uint32_t gather(Fragment &fragment, Layout layout, const Meeting &meeting) {
    require_aligned(meeting, sizeof(Stored));
    const auto *from = static_cast<const Stored *>(meeting.address);
    uint32_t low_bits = 0;
    for (int row = 0; row < layout.rows; row++) {
        for (int column = 0; column < layout.columns; column++) {
            uint32_t bits = from[index_of(row, column, layout.by_rows, meeting.stride)];
            bits <<= 32 - 8 * sizeof(Stored);
            memcpy(&fragment.values[row][column], &bits, sizeof bits);
            low_bits |= bits & 0x1FFF;
        }
    }
    return low_bits;
}

void load(Fragment &fragment, Layout layout, const Meeting &meeting) {
    if (!is_chosen_at(meeting))
        return;
    uint32_t low_bits = layout.element == Element::bf16
                            ? gather<uint16_t>(fragment, layout, meeting)
                            : gather<uint32_t>(fragment, layout, meeting);
    require(layout.element != Element::tf32 || low_bits == 0,
            "an operand has not been through __float_to_tf32 at ", meeting.file, ":", meeting.line);
    fragment.is_set = true;
}

void store(const Fragment &fragment, float *address, bool by_rows, const Meeting &meeting) {
    if (!is_chosen_at(meeting))
        return;
    require_aligned(meeting, sizeof(float));
    require_set(fragment, meeting);
    for (int row = 0; row < FRAGMENT_SIDE; row++)
        for (int column = 0; column < FRAGMENT_SIDE; column++)
            address[index_of(row, column, by_rows, meeting.stride)] = fragment.values[row][column];
}

void multiply_add(Fragment &result, const Fragment &a, const Fragment &b, const Fragment &c,
                  int depth, const Meeting &meeting) {
    if (!is_chosen_at(meeting))
        return;
    for (const Fragment *operand : {&a, &b, &c})
        require_set(*operand, meeting);
    for (int row = 0; row < FRAGMENT_SIDE; row++) {
        float sums[FRAGMENT_SIDE];
        memcpy(sums, c.values[row], sizeof sums);
        for (int k = 0; k < depth; k++)
            for (int column = 0; column < FRAGMENT_SIDE; column++)
                sums[column] += a.values[row][k] * b.values[k][column];
        memcpy(result.values[row], sums, sizeof sums);
    }
    result.is_set = true;
}

} // namespace stand_in
