// A device: one flat memory of 32-bit words, and the means to run programs on it (program.h).
// Work is done in the order in which it is asked for. One thread uses a device at a time.
#ifndef LOPE_COMPUTE_DEVICE_H
#define LOPE_COMPUTE_DEVICE_H

#include "base/peers.h"
#include "config/config.h"
#include "formula/operations.h"

typedef struct lope_device lope_device;

void lope_device_close(lope_device *device);

// "cpu", "cuda:0" or "opencl:0".
const char *lope_device_name(const lope_device *device);

// The name with what matters about it, such as "cpu (avx512, 2 threads)".
const char *lope_device_description(const lope_device *device);

// What the operands of its matrix products are rounded to.
lope_precision lope_device_precision(const lope_device *device);
const char *lope_precision_name(lope_precision precision);

// Whether it can run the operations that compute in double precision: the built-in environments.
bool lope_device_has_doubles(const lope_device *device);

// Whether it can gain from lope_program_run_followed.
bool lope_device_overlaps(const lope_device *device);

// Makes it one of several learners' devices, before any program is recorded. `peers` may be NULL.
void lope_device_join(lope_device *device, lope_peers *peers);
lope_peers *lope_device_peers(const lope_device *device);

// Sets aside zeroed words, aligned to 16, for the device's lifetime. Memory is obtained at the next
// read, write or run, which is also where a lack of it is reported, with the total. Addresses stay
// valid as the memory grows.
lope_address lope_device_reserve(lope_device *device, size_t words);

// Obtains the reserved memory now.
lope_status lope_device_commit(lope_device *device, lope_error *error);

// `from` may be reused as soon as this returns.
lope_status lope_device_write(lope_device *device, lope_address to, const void *from, size_t words,
                              lope_error *error);

// Waits for the work before it.
lope_status lope_device_read(lope_device *device, lope_address from, void *to, size_t words,
                             lope_error *error);

// Sets every word to the bits of `value`.
lope_status lope_device_fill(lope_device *device, lope_address to, float value, size_t words,
                             lope_error *error);

lope_status lope_device_copy(lope_device *device, lope_address to, lope_address from, size_t words,
                             lope_error *error);

#endif
