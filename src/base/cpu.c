#include "base/cpu.h"

#include "base/text.h"

#include <math.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

// The number at the start of a file, divided by the one after it if there is one. INFINITY if
// the file is missing or sets no limit ("max" or -1).
static double read_limit(const char *folder, const char *name) {
    char path[1200], line[128];
    lope_format(path, sizeof path, "/sys/fs/cgroup%s/%s", folder, name);
    FILE *file = fopen(path, "re");
    if (!file)
        return INFINITY;
    bool read = fgets(line, sizeof line, file) != NULL;
    (void)fclose(file);
    char *rest = line;
    long long limit = read ? strtoll(line, &rest, 10) : 0;
    if (limit <= 0)
        return INFINITY;
    long long period = strtoll(rest, NULL, 10);
    return (double)limit / (double)(period > 0 ? period : 1);
}

// The tightest limit on this process's version 2 control group and on those above it.
static double group_limit(const char *name) {
    char line[1024], folder[1024] = "";
    FILE *file = fopen("/proc/self/cgroup", "re");
    while (file && fgets(line, sizeof line, file))
        if (strncmp(line, "0::", 3) == 0)
            lope_format(folder, sizeof folder, "%.*s", (int)strcspn(line + 3, "\n"), line + 3);
    if (file)
        (void)fclose(file);
    double limit = read_limit("", name);
    for (char *slash; strlen(folder) > 1 && (slash = strrchr(folder, '/')); *slash = '\0')
        limit = fmin(limit, read_limit(folder, name));
    return limit;
}

static int installed_cores(void) {
    return (int)sysconf(_SC_NPROCESSORS_ONLN);
}

static int allowed_cores(void) {
    cpu_set_t allowed;
    return sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed)
                                                               : installed_cores();
}

static size_t installed_memory(void) {
    return (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)sysconf(_SC_PAGESIZE);
}

int lope_usable_cores(void) {
    double cores = fmin(allowed_cores(), group_limit("cpu.max"));
    double quota = read_limit("/cpu", "cpu.cfs_quota_us"); // version 1
    if (isfinite(quota))
        cores = fmin(cores, quota / read_limit("/cpu", "cpu.cfs_period_us"));
    return cores < 1 ? 1 : (int)cores;
}

size_t lope_usable_memory(void) {
    double bytes = fmin((double)installed_memory(), group_limit("memory.max"));
    return (size_t)fmin(bytes, read_limit("/memory", "memory.limit_in_bytes"));
}

lope_machine lope_describe_machine(void) {
    static const char key[] = "model name\t: ";
    lope_machine machine = {"", installed_cores(), allowed_cores(), installed_memory()};
    char line[256];
    FILE *file = fopen("/proc/cpuinfo", "re");
    while (file && !*machine.model && fgets(line, sizeof line, file)) {
        line[strcspn(line, "\n")] = '\0';
        if (strncmp(line, key, strlen(key)) == 0)
            lope_format(machine.model, sizeof machine.model, "%s", line + strlen(key));
    }
    if (file)
        (void)fclose(file);
    return machine;
}

lope_cpu_features lope_probe_cpu(void) {
    lope_cpu_features features = {0};
#if defined(__x86_64__)
    features.avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
    features.avx512 = features.avx2 && __builtin_cpu_supports("avx512f") &&
                      __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
    features.bf16 = features.avx512 && __builtin_cpu_supports("avx512bw") &&
                    __builtin_cpu_supports("avx512bf16");
#elif defined(__aarch64__)
    features.neon = true;
#endif
    return features;
}

uint64_t lope_flush_denormals(void) {
    uint64_t mode = 0;
#if defined(__x86_64__)
    mode = _mm_getcsr();
    // Also rounds to nearest with every exception masked, whatever the host had chosen.
    lope_restore_float_mode(0x9FC0);
#elif defined(__aarch64__)
    __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
    lope_restore_float_mode(1u << 24);
#endif
    return mode;
}

void lope_restore_float_mode(uint64_t mode) {
#if defined(__x86_64__)
    _mm_setcsr((unsigned)mode);
#elif defined(__aarch64__)
    __asm__ volatile("msr fpcr, %0" : : "r"(mode));
#else
    (void)mode;
#endif
}
