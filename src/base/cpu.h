// What this process may use of the machine, and what its processor can do.
#ifndef LOPE_BASE_CPU_H
#define LOPE_BASE_CPU_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// Cores, after affinity and container limits.
int lope_usable_cores(void);

// Bytes of memory, after container limits.
size_t lope_usable_memory(void);

// What the two above are drawn from.
typedef struct lope_machine {
    char model[128];   // of the processor; empty if the system does not say
    int cores;         // before any limit
    int allowed_cores; // by affinity alone
    size_t memory;     // bytes, before any limit
} lope_machine;

lope_machine lope_describe_machine(void);

typedef struct lope_cpu_features {
    bool avx2;   // with FMA
    bool avx512; // F, DQ and VL
    bool bf16;   // AVX512-BF16, with those and BW
    bool neon;
} lope_cpu_features;

lope_cpu_features lope_probe_cpu(void);

// Makes this thread treat denormal numbers as zero, since they are up to 100 times slower.
// Returns the mode to give to lope_restore_float_mode.
uint64_t lope_flush_denormals(void);
void lope_restore_float_mode(uint64_t mode);

#endif
