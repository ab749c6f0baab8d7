// The CPU back end.
#ifndef LOPE_COMPUTE_CPU_CPU_H
#define LOPE_COMPUTE_CPU_CPU_H

#include "compute/device.h"

// The instruction sets that this machine can run, best first, ending with "plain", the reference
// that the others are tested against. NULL past the last.
const char *lope_cpu_instruction_set(int index);

// A NULL or empty `instruction_set` takes the best.
lope_status lope_cpu_open(const char *instruction_set, int threads, lope_device **opened,
                          lope_error *error);

#endif
