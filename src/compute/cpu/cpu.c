#include "compute/cpu/cpu.h"

#include "base/cpu.h"
#include "base/memory.h"
#include "compute/cpu/executor.h"

enum {
    MOST_THREADS_TO_OVERLAP = 4 // more finish a follower so soon that its barriers are not repaid
};

static const lope_cpu_kernels *usable_kernels(int index) {
    lope_cpu_features features = lope_probe_cpu();
    const struct {
        const lope_cpu_kernels *kernels;
        bool usable;
    } all[] = {
#if defined(__x86_64__)
        {&lope_avx512_kernels, features.avx512},
        {&lope_avx2_kernels, features.avx2},
#elif defined(__aarch64__)
        {&lope_neon_kernels, features.neon},
#endif
        {&lope_plain_kernels, true},
    };
    (void)features;
    for (size_t i = 0; i < LOPE_COUNT(all); i++)
        if (all[i].usable && index-- == 0)
            return all[i].kernels;
    return NULL;
}

const char *lope_cpu_instruction_set(int index) {
    const lope_cpu_kernels *kernels = usable_kernels(index);
    return kernels ? kernels->name : NULL;
}

// NULL if none go with those kernels.
static const lope_cpu_bf16_kernels *find_bf16(const lope_cpu_kernels *kernels, bool emulates) {
#if defined(__x86_64__)
    if (kernels == &lope_avx512_kernels && emulates)
        return &lope_emulated_bf16_kernels;
    if (kernels == &lope_avx512_kernels && lope_probe_cpu().bf16)
        return &lope_bf16_kernels;
#endif
    (void)kernels, (void)emulates;
    return NULL;
}

static lope_status find_kernels(const char *name, const lope_cpu_kernels **kernels,
                                const lope_cpu_bf16_kernels **bf16, lope_error *error) {
    bool emulates = name && strcmp(name, LOPE_EMULATED_BF16) == 0;
    for (int index = 0; (*kernels = usable_kernels(index)); index++) {
        *bf16 = find_bf16(*kernels, emulates);
        if (!name || !*name || strcmp(name, (*kernels)->name) == 0 || (emulates && *bf16))
            return LOPE_OK;
    }
    lope_set_error(error, LOPE_DEVICE, "LOPE_INSTRUCTION_SET is '%.40s', and this machine has",
                   name);
    for (int index = 0; usable_kernels(index); index++)
        lope_extend_error(error, "%s %s", index ? "," : "", lope_cpu_instruction_set(index));
    return LOPE_DEVICE;
}

static size_t device_bytes(int threads) {
    return sizeof(lope_cpu_device) + (size_t)threads * sizeof(lope_cpu_thread);
}

static void close_cpu(lope_device *base) {
    lope_cpu_device *device = (lope_cpu_device *)base;
    lope_team_destroy(device->team);
    for (int i = 0; i < device->thread_count; i++)
        lope_free_pages(device->threads[i].workspace,
                        device->threads[i].workspace_words * sizeof(float));
    lope_free_pages(device->memory, base->words * sizeof(float));
    lope_free_pages(device, device_bytes(device->thread_count));
}

static lope_status grow(lope_device *base, size_t words, lope_error *error) {
    lope_cpu_device *device = (lope_cpu_device *)base;
    size_t bytes = words * sizeof(float), usable = lope_usable_memory();
    float *memory = bytes <= usable ? lope_allocate_pages(bytes) : NULL;
    if (!memory)
        return lope_fail(
            error, LOPE_MEMORY, "this run needs %s of memory and cannot have it (%s in all)",
            lope_format_size((double)bytes).text, lope_format_size((double)usable).text);
    if (device->memory)
        memcpy(memory, device->memory, base->words * sizeof(float));
    lope_free_pages(device->memory, base->words * sizeof(float));
    device->memory = memory;
    return LOPE_OK;
}

static lope_status write_words(lope_device *device, lope_address to, const void *from, size_t words,
                               lope_error *error) {
    (void)error;
    memcpy(((lope_cpu_device *)device)->memory + to, from, words * sizeof(float));
    return LOPE_OK;
}

static lope_status read_words(lope_device *device, lope_address from, void *to, size_t words,
                              lope_error *error) {
    (void)error;
    memcpy(to, ((lope_cpu_device *)device)->memory + from, words * sizeof(float));
    return LOPE_OK;
}

static const lope_backend cpu_backend = {
    .close = close_cpu,
    .grow = grow,
    .write = write_words,
    .read = read_words,
    .plan = lope_cpu_plan,
    .forget = lope_cpu_forget,
    .run = lope_cpu_run,
    .run_followed = lope_cpu_run_followed,
};

static void describe(lope_cpu_device *device) {
    bool rounds = device->base.precision == LOPE_BF16;
    lope_format(device->base.description, sizeof device->base.description,
                "cpu (%s%s%s, %d thread%s)", device->kernels->name, rounds ? ", " : "",
                rounds ? device->bf16->name : "", device->thread_count,
                device->thread_count == 1 ? "" : "s");
}

lope_status lope_cpu_open(const char *instruction_set, int threads, lope_device **opened,
                          lope_error *error) {
    const lope_cpu_kernels *kernels = NULL;
    const lope_cpu_bf16_kernels *bf16 = NULL;
    LOPE_TRY(find_kernels(instruction_set, &kernels, &bf16, error));
    lope_cpu_device *device = lope_allocate_pages(device_bytes(threads));
    if (!device)
        return lope_out_of_memory(error);
    device->base = (lope_device){.backend = &cpu_backend, .name = "cpu", .has_doubles = true};
    device->base.overlaps = threads > 1 && threads <= MOST_THREADS_TO_OVERLAP;
    device->kernels = kernels;
    device->bf16 = bf16;
    device->thread_count = threads;
    describe(device);
    lope_status status = lope_team_create(threads, &device->team, error);
    if (status != LOPE_OK) {
        close_cpu(&device->base);
        return status;
    }
    *opened = &device->base;
    return LOPE_OK;
}

void lope_cpu_ask_for_precision(lope_device *device, lope_precision precision) {
    lope_cpu_device *cpu = (lope_cpu_device *)device;
    device->precision = precision == LOPE_BF16 && cpu->bf16 ? LOPE_BF16 : LOPE_FP32;
    describe(cpu);
}

lope_status lope_cpu_freeze(lope_device *device, lope_address end, lope_error *error) {
    lope_cpu_device *cpu = (lope_cpu_device *)device;
    LOPE_TRY(lope_device_commit(device, error));
    size_t bytes = device->words * sizeof(float);
    float *frozen = lope_freeze_pages(cpu->memory, end * sizeof(float), bytes);
    if (!frozen)
        return lope_out_of_memory(error);
    lope_free_pages(cpu->memory, bytes);
    cpu->memory = frozen;
    cpu->frozen_words = end;
    return LOPE_OK;
}

lope_status lope_cpu_twin(const lope_device *frozen, lope_device **twin, lope_error *error) {
    const lope_cpu_device *original = (const lope_cpu_device *)frozen;
    lope_device *base = NULL;
    LOPE_TRY(lope_cpu_open(original->kernels->name, 1, &base, error));
    lope_cpu_device *device = (lope_cpu_device *)base;
    base->words = base->reserved = frozen->words;
    device->memory = lope_twin_pages(original->memory, original->frozen_words * sizeof(float),
                                     base->words * sizeof(float));
    if (!device->memory) {
        close_cpu(base);
        return lope_out_of_memory(error);
    }
    *twin = base;
    return LOPE_OK;
}
