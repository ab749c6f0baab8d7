#include "compute/gpu/gpu.h"

#include "compute/gpu/plan.h"

const char *lope_kernel_name(lope_kernel kernel) {
#define NAME_KERNEL(name) "lope_" #name,
    static const char *const names[] = {LOPE_CUDA_KERNELS(NAME_KERNEL)};
    return names[kernel];
}

void lope_gpu_fail(lope_gpu *gpu, const char *format, ...) {
    if (lope_gpu_failed(gpu))
        return;
    char cause[sizeof gpu->failure.message];
    va_list arguments;
    va_start(arguments, format);
    lope_format_list(cause, sizeof cause, format, arguments);
    va_end(arguments);
    lope_set_error(&gpu->failure, LOPE_DEVICE, "%s failed: %s", gpu->base.name, cause);
}

lope_status lope_gpu_leave(lope_gpu *gpu, lope_error *error) {
    gpu->driver->leave(gpu);
    if (lope_gpu_failed(gpu))
        *error = gpu->failure;
    return gpu->failure.status;
}

static void release(lope_gpu *gpu, lope_gpu_buffer *buffer) {
    if (buffer->words == 0)
        return;
    gpu->driver->finish(gpu);
    gpu->driver->release(gpu, buffer);
    *buffer = (lope_gpu_buffer){0};
}

static void unpin(lope_gpu *gpu) {
    if (!gpu->pinned)
        return;
    gpu->driver->finish(gpu);
    gpu->driver->unpin(gpu);
    gpu->pinned = NULL;
    gpu->pinned_words = 0;
}

// Zeroed, so that no kernel ever reads a word that was never written.
static lope_status allocate(lope_gpu *gpu, lope_gpu_buffer *buffer, size_t words,
                            lope_error *error) {
    char limit[96] = "";
    if (!gpu->driver->allocate(gpu, buffer, words, limit)) {
        size_t held = gpu->memory.words + gpu->scratch.words;
        return lope_fail(error, LOPE_MEMORY, "this run needs at least %s on %s, which has %s",
                         lope_format_size(4.0 * (double)(held + words)).text, gpu->base.name,
                         limit);
    }
    gpu->buffers_made++;
    gpu->driver->zero(gpu, buffer, 0, words);
    return LOPE_OK;
}

// A failure of the driver outranks `status`.
static lope_status leave_with(lope_gpu *gpu, lope_status status, lope_error *error) {
    return lope_gpu_leave(gpu, error) != LOPE_OK ? error->status : status;
}

lope_status lope_gpu_make_room(lope_gpu *gpu, size_t scratch_words, size_t pinned_words,
                               lope_error *error) {
    gpu->driver->enter(gpu);
    lope_status status = LOPE_OK;
    if (scratch_words > gpu->scratch.words) {
        release(gpu, &gpu->scratch);
        status = allocate(gpu, &gpu->scratch, scratch_words, error);
    }
    if (pinned_words > gpu->pinned_words) {
        unpin(gpu);
        gpu->driver->pin(gpu, pinned_words);
        gpu->pinned_words = gpu->pinned ? pinned_words : 0;
    }
    return leave_with(gpu, status, error);
}

static lope_status grow(lope_device *device, size_t words, lope_error *error) {
    lope_gpu *gpu = (lope_gpu *)device;
    gpu->driver->enter(gpu);
    lope_gpu_buffer larger = {0};
    lope_status status = allocate(gpu, &larger, words, error);
    if (status == LOPE_OK) {
        if (gpu->memory.words > 0)
            gpu->driver->copy(gpu, &larger, gpu->memory.words);
        release(gpu, &gpu->memory);
        gpu->memory = larger;
    }
    return leave_with(gpu, status, error);
}

static lope_status write_words(lope_device *device, lope_address to, const void *from, size_t words,
                               lope_error *error) {
    lope_gpu *gpu = (lope_gpu *)device;
    gpu->driver->enter(gpu);
    if (words <= STORED_WORDS) {
        lope_gpu_launch launch = {
            LOPE_KERNEL_store_words, {1, 1}, {.count = (word)words, .as.store.to = to}};
        memcpy(launch.arguments.as.store.words, from, words * sizeof(word));
        gpu->driver->launch(gpu, &launch);
    } else {
        gpu->driver->upload(gpu, to, from, words);
        gpu->driver->finish(gpu);
    }
    return lope_gpu_leave(gpu, error);
}

static lope_status read_words(lope_device *device, lope_address from, void *to, size_t words,
                              lope_error *error) {
    lope_gpu *gpu = (lope_gpu *)device;
    gpu->driver->enter(gpu);
    gpu->driver->download(gpu, from, to, words);
    gpu->driver->finish(gpu);
    return lope_gpu_leave(gpu, error);
}

static void close_gpu(lope_device *device) {
    lope_gpu *gpu = (lope_gpu *)device;
    lope_team_destroy(gpu->team);
    gpu->driver->enter(gpu);
    unpin(gpu);
    release(gpu, &gpu->scratch);
    release(gpu, &gpu->memory);
    gpu->driver->leave(gpu);
    gpu->driver->close(gpu);
}

static const lope_backend gpu_backend = {
    .close = close_gpu,
    .grow = grow,
    .write = write_words,
    .read = read_words,
    .plan = lope_gpu_make_plan,
    .forget = lope_gpu_forget,
    .run = lope_gpu_run,
};

lope_status lope_gpu_start(lope_gpu *gpu, int threads, lope_device **device, lope_error *error) {
    gpu->base.backend = &gpu_backend;
    gpu->threads = threads;
    lope_status status = lope_gpu_make_room(gpu, 16, 0, error); // every kernel is given a scratch
    if (status == LOPE_OK)
        status = lope_team_create(threads, &gpu->team, error);
    if (status == LOPE_OK)
        *device = &gpu->base;
    else
        close_gpu(&gpu->base);
    return status;
}
