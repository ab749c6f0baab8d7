#include "driver/memory.h"

#include "driver/streams.h"

#include <cstring>
#include <sys/mman.h>
#include <unistd.h>

namespace stand_in {

struct DeviceMemory : Allocation {
    static constexpr const char *called = "device memory";
};

struct PinnedMemory : Allocation {
    static constexpr const char *called = "pinned memory";
};

static const char poison = '\xff'; // a NaN in every format
static const size_t alignment = 256;
static const size_t guard_before = size_t{1} << 20;
static const size_t guard_after = size_t{16} << 30; // as far as a 32-bit index of floats can reach
static const CUdeviceptr device_bit = CUdeviceptr{1} << 54;

// By their start. A freed one keeps its pages, without access, so that no other gets its address.
static std::map<const char *, Allocation *> &allocations() {
    static auto *const all = new std::map<const char *, Allocation *>;
    return *all;
}

static size_t round_up(size_t size, size_t unit) {
    return (size + unit - 1) / unit * unit;
}

template <typename Kind> static Allocation *allocate(size_t size) {
    Allocation *made = create<Kind>();
    made->size = size;
    made->mapped = round_up(size, sysconf(_SC_PAGESIZE));
    void *reserved = mmap(nullptr, guard_before + made->mapped + guard_after, PROT_NONE,
                          MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    require(reserved != MAP_FAILED, "the host lacks the addresses for ", size, " bytes");
    made->pages = static_cast<char *>(reserved) + guard_before;
    require(mprotect(made->pages, made->mapped, PROT_READ | PROT_WRITE) == 0,
            "the host lacks the memory for ", size, " bytes");
    memset(made->pages, poison, made->mapped);
    made->start = made->pages + made->mapped - round_up(size, alignment);
    return allocations()[made->start] = made;
}

static bool is_poison(const char *begin, const char *end) {
    return begin == end || (*begin == poison && memcmp(begin, begin + 1, end - begin - 1) == 0);
}

void require_clean_margins(const Allocation &allocation) {
    require(is_poison(allocation.pages, allocation.start) &&
                is_poison(allocation.start + allocation.size, allocation.pages + allocation.mapped),
            "something was written just outside the ", allocation.kind);
}

static void release(Allocation *allocation, const void *start) {
    require(allocation && allocation->start == start, "the address is not that of an allocation");
    destroy_unused(*allocation);
    require_clean_margins(*allocation);
    munmap(allocation->pages + allocation->mapped, guard_after);
    madvise(allocation->pages, allocation->mapped, MADV_DONTNEED);
    mprotect(allocation->pages, allocation->mapped, PROT_NONE);
}

// NULL if the range starts in no allocation.
static Allocation *holder_of(const char *start, size_t size, const char *kind) {
    auto after = allocations().upper_bound(start);
    Allocation *found = after == allocations().begin() ? nullptr : std::prev(after)->second;
    if (!found || start >= found->start + found->size)
        return nullptr;
    require_alive(found, kind);
    require_current(*found);
    size_t offset = start - found->start;
    require(size <= found->size - offset, size, " bytes at offset ", offset, " overrun ", kind,
            " of ", found->size);
    return found;
}

char *bytes_at(CUdeviceptr address) {
    return reinterpret_cast<char *>(address ^ device_bit); // NOLINT(performance-no-int-to-ptr)
}

Allocation *device_range(CUdeviceptr address, size_t size) {
    Allocation *found = holder_of(bytes_at(address), size, DeviceMemory::called);
    require(found, "a device address is in no allocation");
    return found;
}

Allocation *host_range(const void *pointer, size_t size) {
    require(pointer && !(reinterpret_cast<CUdeviceptr>(pointer) & device_bit),
            "a host pointer is NULL or a device address");
    return holder_of(static_cast<const char *>(pointer), size, PinnedMemory::called);
}

static size_t free_memory() {
    CUcontext context = current_context();
    return context->card->memory - context->card->taken - context->allocated;
}

CUresult cuMemAlloc(CUdeviceptr *address, size_t size) {
    Call call(__func__, Needs::context);
    require(size > 0, "the size is 0");
    CUdeviceptr &result = result_at(address);
    call.note("bytes", size);
    if (call.failed() || size > free_memory())
        return call.fail(CUDA_ERROR_OUT_OF_MEMORY);
    current_context()->allocated += size;
    result = reinterpret_cast<CUdeviceptr>(allocate<DeviceMemory>(size)->start) | device_bit;
    return CUDA_SUCCESS;
}

CUresult cuMemFree(CUdeviceptr address) {
    Call call(__func__, Needs::context);
    Allocation *allocation = device_range(address, 1);
    release(allocation, bytes_at(address));
    current_context()->allocated -= allocation->size;
    return call.result();
}

CUresult cuMemGetInfo(size_t *unused, size_t *total) {
    Call call(__func__, Needs::context);
    if (!call.failed()) {
        result_at(unused) = free_memory();
        result_at(total) = current_context()->card->memory;
    }
    return call.result();
}

CUresult cuMemAllocHost(void **pointer, size_t size) {
    Call call(__func__, Needs::context);
    require(size > 0, "the size is 0");
    void *&result = result_at(pointer);
    if (!call.failed())
        result = allocate<PinnedMemory>(size)->start;
    return call.result();
}

CUresult cuMemFreeHost(void *pointer) {
    Call call(__func__, Needs::context);
    release(host_range(pointer, 1), pointer);
    return call.result();
}

} // namespace stand_in
