// Measures the fp32 fused multiply-add rate of N threads, in the fastest instruction set present.
// Usage: peak THREADS. Prints {"instruction_set", "threads", "flop_per_s"}.
#include "base/clock.h"
#include "base/cpu.h"
#include "base/threads.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    MOST_THREADS = 1024,
    PASSES = 1 << 24, // tens of milliseconds: waking a thread is nothing beside it
    ATTEMPTS = 5
};

// Unrolled, so that the sums live in registers and never in memory.
#define FOR_EACH_SUM(count) _Pragma("GCC unroll 24") for (int i = 0; i < (count); i++)

// Defines a loop that keeps `count` independent sums: enough to hide the latency of every
// multiply-add unit, and few enough not to spill.
#define DEFINE_LOOP(name, features, vector, count, broadcast, multiply_add)                        \
    enum {                                                                                         \
        name##_flop_per_pass = 2 * sizeof(vector) / sizeof(float) * (count)                        \
    };                                                                                             \
    __attribute__((target(features))) static void name##_loop(void *context, int thread) {         \
        (void)context, (void)thread;                                                               \
        volatile float unknown = 0.001f;                                                           \
        vector first = broadcast(unknown), second = broadcast(unknown), sums[count];               \
        FOR_EACH_SUM(count) {                                                                      \
            sums[i] = broadcast(unknown);                                                          \
        }                                                                                          \
        for (int pass = 0; pass < PASSES; pass++)                                                  \
            FOR_EACH_SUM(count) {                                                                  \
                sums[i] = multiply_add(first, second, sums[i]);                                    \
            }                                                                                      \
        FOR_EACH_SUM(count) {                                                                      \
            unknown = sums[i][0];                                                                  \
        }                                                                                          \
    }

#if defined(__x86_64__)
#include <immintrin.h>
DEFINE_LOOP(avx512, "avx512f", __m512, 12, _mm512_set1_ps, _mm512_fmadd_ps)
DEFINE_LOOP(avx2, "avx2,fma", __m256, 12, _mm256_set1_ps, _mm256_fmadd_ps)
#elif defined(__aarch64__)
#include <arm_neon.h>
#define NEON_MULTIPLY_ADD(first, second, sum) vfmaq_f32(sum, first, second)
DEFINE_LOOP(neon, "+simd", float32x4_t, 24, vdupq_n_f32, NEON_MULTIPLY_ADD)
#endif

typedef struct instruction_set {
    const char *name;
    bool is_present;
    void (*loop)(void *context, int thread);
    int flop_per_pass;
} instruction_set;

int main(int count, char **arguments) {
    char *end = NULL;
    long threads = count == 2 ? strtol(arguments[1], &end, 10) : 0;
    if (threads < 1 || threads > MOST_THREADS || *end != '\0') {
        fprintf(stderr, "usage: peak THREADS (1 to %d)\n", MOST_THREADS);
        return 2;
    }
    lope_team *team = NULL;
    lope_error error;
    if (lope_team_create((int)threads, &team, &error) != LOPE_OK) {
        fprintf(stderr, "%s\n", error.message);
        return 1;
    }
    const lope_cpu_features cpu = lope_probe_cpu();
    const instruction_set sets[] = {
#if defined(__x86_64__)
        {"avx512", cpu.avx512, avx512_loop, avx512_flop_per_pass},
        {"avx2", cpu.avx2, avx2_loop, avx2_flop_per_pass},
#elif defined(__aarch64__)
        {"neon", cpu.neon, neon_loop, neon_flop_per_pass},
#endif
        {NULL, false, NULL, 0}
    };

    // Interference only ever slows the loop, so the best attempt is the nearest to the truth.
    const char *fastest = NULL;
    double peak = 0;
    for (const instruction_set *set = sets; set->name; set++) {
        for (int attempt = 0; set->is_present && attempt < ATTEMPTS; attempt++) {
            double start = lope_seconds();
            lope_team_run(team, set->loop, NULL);
            double rate = (double)threads * PASSES * set->flop_per_pass / (lope_seconds() - start);
            if (rate > peak) {
                peak = rate;
                fastest = set->name;
            }
        }
    }
    lope_team_destroy(team);
    if (!fastest) {
        fprintf(stderr, "this processor has none of AVX-512, AVX2 and NEON\n");
        return 1;
    }
    printf("{\"instruction_set\": \"%s\", \"threads\": %ld, \"flop_per_s\": %.0f}\n", fastest,
           threads, peak);
    return 0;
}
