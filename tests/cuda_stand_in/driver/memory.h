// Device memory and pinned host memory.
#ifndef STAND_IN_DRIVER_MEMORY_H
#define STAND_IN_DRIVER_MEMORY_H

#include "driver/objects.h"

namespace stand_in {

struct Allocation : Object {
    char *pages = nullptr; // those that hold it; it ends as near their end as its alignment allows
    size_t mapped = 0;
    char *start = nullptr;
    size_t size = 0;
};

// Where the stand-in keeps what is at a device address. The host cannot use the address itself.
char *bytes_at(CUdeviceptr address);

// Requires that the range lies in one live allocation of the current context.
Allocation *device_range(CUdeviceptr address, size_t size);

// The same for pinned memory, but NULL if the range is pageable.
Allocation *host_range(const void *pointer, size_t size);

// Catches a write to the rest of the pages, where no access faults.
void require_clean_margins(const Allocation &allocation);

} // namespace stand_in

#endif
