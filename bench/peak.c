// Measures the fp32 fused multiply-add rate of N threads, in the fastest instruction set present.
// Usage: peak THREADS. Prints {"instruction_set", "threads", "flop_per_s"}.
#include "base/clock.h"

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <threads.h>

enum {
    MOST_THREADS = 1024,
    PASSES = 1 << 24, // tens of milliseconds: starting a thread is nothing beside it
    ATTEMPTS = 5
};

// Defines a thread that keeps `chains` independent sums in registers: enough to hide the latency
// of every multiply-add unit, and few enough not to spill.
#define DEFINE_LOOP(name, attributes, vector, chains, broadcast, multiply_add)                     \
    enum {                                                                                         \
        name##_flop_per_pass = 2 * sizeof(vector) / sizeof(float) * (chains)                       \
    };                                                                                             \
    attributes static int name##_loop(void *unused) {                                              \
        (void)unused;                                                                              \
        volatile float unknown = 0.001f;                                                           \
        vector first = broadcast(unknown), second = broadcast(unknown), sums[chains];              \
        for (int i = 0; i < (chains); i++)                                                         \
            sums[i] = broadcast(unknown);                                                          \
        for (int pass = 0; pass < PASSES; pass++) {                                                \
            _Pragma("GCC unroll 24") for (int i = 0; i < (chains); i++) sums[i] =                  \
                multiply_add(first, second, sums[i]);                                              \
        }                                                                                          \
        for (int i = 0; i < (chains); i++)                                                         \
            unknown = sums[i][0];                                                                  \
        return 0;                                                                                  \
    }

#if defined(__x86_64__)
#include <immintrin.h>
DEFINE_LOOP(avx512, __attribute__((target("avx512f"))), __m512, 12, _mm512_set1_ps, _mm512_fmadd_ps)
DEFINE_LOOP(avx2, __attribute__((target("avx2,fma"))), __m256, 12, _mm256_set1_ps, _mm256_fmadd_ps)
#elif defined(__aarch64__)
#include <arm_neon.h>
#define NEON_MULTIPLY_ADD(first, second, sum) vfmaq_f32(sum, first, second)
DEFINE_LOOP(neon, , float32x4_t, 24, vdupq_n_f32, NEON_MULTIPLY_ADD)
#endif

typedef struct instruction_set {
    const char *name;
    bool is_present;
    thrd_start_t loop;
    int flop_per_pass;
} instruction_set;

// FLOP a second, or 0 if a thread could not be started.
static double measure(const instruction_set *set, int threads) {
    thrd_t handles[MOST_THREADS];
    int started = 0;
    double start = lope_seconds();
    while (started < threads && thrd_create(&handles[started], set->loop, NULL) == thrd_success)
        started++;
    for (int i = 0; i < started; i++)
        thrd_join(handles[i], NULL);
    double seconds = lope_seconds() - start;
    return started == threads ? (double)threads * PASSES * set->flop_per_pass / seconds : 0;
}

int main(int count, char **arguments) {
    char *end = NULL;
    long threads = count == 2 ? strtol(arguments[1], &end, 10) : 0;
    if (threads < 1 || threads > MOST_THREADS || *end != '\0') {
        fprintf(stderr, "usage: peak THREADS (1 to %d)\n", MOST_THREADS);
        return 2;
    }
    const instruction_set sets[] = {
#if defined(__x86_64__)
        {"avx512", __builtin_cpu_supports("avx512f"), avx512_loop, avx512_flop_per_pass},
        {"avx2", __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"), avx2_loop,
         avx2_flop_per_pass},
#elif defined(__aarch64__)
        {"neon", true, neon_loop, neon_flop_per_pass},
#endif
        {NULL, false, NULL, 0}
    };

    // Interference only ever slows the loop, so the best attempt is the nearest to the truth.
    const char *fastest = NULL;
    double peak = 0;
    for (const instruction_set *set = sets; set->name; set++) {
        for (int attempt = 0; set->is_present && attempt < ATTEMPTS; attempt++) {
            double rate = measure(set, (int)threads);
            if (rate > peak) {
                peak = rate;
                fastest = set->name;
            }
        }
    }
    if (!fastest) {
        fprintf(stderr, "cannot run %ld threads of AVX-512, AVX2 or NEON here\n", threads);
        return 1;
    }
    printf("{\"instruction_set\": \"%s\", \"threads\": %ld, \"flop_per_s\": %.0f}\n", fastest,
           threads, peak);
    return 0;
}
