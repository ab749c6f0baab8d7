// Copies and fills. Even a copy of pageable memory waits in the queue, since the documentation says
// only that it might be synchronous.
#include "driver/memory.h"
#include "driver/streams.h"

#include <algorithm>
#include <cstring>

namespace stand_in {

CUresult cuMemsetD32Async(CUdeviceptr address, unsigned value, size_t count, CUstream stream) {
    Call call(__func__, Needs::context);
    require(address % sizeof value == 0, "the address is not aligned to 4 bytes");
    auto *words = reinterpret_cast<unsigned *>(bytes_at(address));
    auto fill = [=] { std::fill_n(words, count, value); };
    return enqueue(call, stream, {fill, {device_range(address, count * sizeof value)}});
}

static CUresult copy(Call &call, void *to, const void *from, size_t size, CUstream stream,
                     const std::vector<Object *> &uses) {
    call.note("bytes", size);
    return enqueue(call, stream, {[=] { memcpy(to, from, size); }, uses});
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream) {
    Call call(__func__, Needs::context);
    require(to + size <= from || from + size <= to, "the two ranges overlap");
    return copy(call, bytes_at(to), bytes_at(from), size, stream,
                {device_range(to, size), device_range(from, size)});
}

static std::vector<Object *> both_ends(Call &call, CUdeviceptr device, const void *host,
                                       size_t size) {
    std::vector<Object *> uses = {device_range(device, size)};
    Allocation *pinned = host_range(host, size);
    call.note("host", pinned ? "pinned" : "pageable");
    if (pinned)
        uses.push_back(pinned);
    return uses;
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void *from, size_t size, CUstream stream) {
    Call call(__func__, Needs::context);
    return copy(call, bytes_at(to), from, size, stream, both_ends(call, to, from, size));
}

CUresult cuMemcpyDtoHAsync(void *to, CUdeviceptr from, size_t size, CUstream stream) {
    Call call(__func__, Needs::context);
    return copy(call, to, bytes_at(from), size, stream, both_ends(call, from, to, size));
}

} // namespace stand_in
