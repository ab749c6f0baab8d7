// Starting the driver, and describing the cards.
#include "card/faults.h"
#include "driver/objects.h"

#include <algorithm>
#include <cstdio>

namespace stand_in {

template <typename Value> static CUresult answer(const Call &call, Value *place, Value value) {
    Value &result = result_at(place);
    if (!call.failed())
        result = value;
    return call.result();
}

CUresult cuInit(unsigned flags) {
    Call call(__func__, Needs::nothing);
    require(flags == 0, "the flags must be 0");
    if (call.fail(scenario().init) != CUDA_SUCCESS || !visible_cards().empty())
        return call.result();
    std::vector<const Card *> cards;
    if (call.fail(find_visible_cards(cards)) == CUDA_SUCCESS) {
        visible_cards() = cards;
        catch_kernel_faults();
    }
    return call.result();
}

CUresult cuDriverGetVersion(int *version) {
    return answer(Call(__func__, Needs::nothing), version, scenario().version);
}

CUresult cuDeviceGetCount(int *count) {
    Call call(__func__, Needs::init);
    return answer(call, count, (int)visible_cards().size());
}

// A handle differs from its ordinal, which nothing promises to be the same.
static const CUdevice first_handle = 100;

CUresult cuDeviceGet(CUdevice *device, int ordinal) {
    Call call(__func__, Needs::init);
    require((size_t)ordinal < visible_cards().size(), "there is no card with ordinal ", ordinal);
    return answer(call, device, first_handle + ordinal);
}

const Card &card_of(CUdevice device) {
    size_t ordinal = device - first_handle;
    require(ordinal < visible_cards().size(), "device ", device, " is not from cuDeviceGet");
    return *visible_cards()[ordinal];
}

CUresult cuDeviceGetName(char *name, int size, CUdevice device) {
    Call call(__func__, Needs::init);
    require(name && size > 0, "there is no room for the name");
    const Card &card = card_of(device);
    if (!call.failed())
        snprintf(name, size, "%s", card.name.c_str());
    return call.result();
}

CUresult cuDeviceGetUuid_v2(CUuuid *uuid, CUdevice device) {
    Call call(__func__, Needs::init);
    std::string digits = card_of(device).uuid;
    digits.erase(std::remove(digits.begin(), digits.end(), '-'), digits.end());
    CUuuid parsed = {};
    for (size_t i = 0; i < sizeof parsed.bytes; i++)
        parsed.bytes[i] = (char)std::stoi(digits.substr(2 * i, 2), nullptr, 16);
    return answer(call, uuid, parsed);
}

static int attribute_of(const Card &card, CUdevice_attribute attribute) {
    switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR:
        return card.capability / 10;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR:
        return card.capability % 10;
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT:
        return card.units;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_MODE:
        if (card.mode == "taken")
            return CU_COMPUTEMODE_EXCLUSIVE_PROCESS;
        return card.mode == "prohibited" ? CU_COMPUTEMODE_PROHIBITED : CU_COMPUTEMODE_DEFAULT;
    default:
        violation(join("the stand-in does not know attribute ", (int)attribute));
    }
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device) {
    Call call(__func__, Needs::init);
    return answer(call, value, attribute_of(card_of(device), attribute));
}

CUresult cuDeviceTotalMem(size_t *bytes, CUdevice device) {
    Call call(__func__, Needs::init);
    return answer(call, bytes, card_of(device).memory);
}

} // namespace stand_in
