// The CPU back end.
#ifndef LOPE_COMPUTE_CPU_CPU_H
#define LOPE_COMPUTE_CPU_CPU_H

#include "compute/program.h"

// The instruction sets that this machine can run, best first, ending with "plain", the reference
// that the others are tested against. NULL past the last.
const char *lope_cpu_instruction_set(int index);

// Names AVX-512 with its bf16 instructions emulated, for tests. It is not among those above.
#define LOPE_EMULATED_BF16 "avx512-emulated-bf16"

// A NULL or empty `instruction_set` takes the best.
lope_status lope_cpu_open(const char *instruction_set, int threads, lope_device **opened,
                          lope_error *error);

// Before any program is recorded. A device that lacks it stays in fp32: see lope_device_precision.
void lope_cpu_ask_for_precision(lope_device *device, lope_precision precision);

// Leaves a device that can only be twinned and closed. Its memory before `end` is kept.
lope_status lope_cpu_freeze(lope_device *device, lope_address end, lope_error *error);

// A device of one thread with the addresses of a frozen one. It shares the memory that was kept,
// which must not be written, and has the rest to itself. Any number of threads may twin at once.
lope_status lope_cpu_twin(const lope_device *frozen, lope_device **twin, lope_error *error);

// Makes a prepared program of one pass run on its first rows, at most as many as it was recorded
// with. It allocates nothing.
void lope_cpu_take_rows(lope_program *program, word rows);

#endif
