#include "compute/choice.h"

#include "base/cpu.h"
#include "compute/cpu/cpu.h"

#include <stdlib.h>

// Less than this a thread, and the barriers between steps cost more than the thread gains.
static const double flops_a_thread = 3e6;

static int choose_threads(lope_workload workload) {
    double useful = fmax(workload.step_flops / flops_a_thread, fmin(workload.host_copies, 8));
    int threads = (int)fmin(fmin(useful, lope_usable_cores()), LOPE_MAX_THREADS);
    return threads < 2 ? 1 : threads - threads % 2; // two networks share them evenly
}

lope_status lope_device_open(const lope_hardware *hardware, lope_workload workload,
                             lope_device **device, lope_error *error) {
    if (hardware->kind != LOPE_DEVICE_AUTO && hardware->kind != LOPE_DEVICE_CPU)
        return lope_fail(error, LOPE_DEVICE,
                         "%s asks for a GPU, and this version of lope runs only on the CPU: use "
                         "--device cpu",
                         hardware->asked_by);
    if (hardware->precision != LOPE_FP32)
        return lope_fail(error, LOPE_DEVICE, "the CPU computes only in fp32: set precision: fp32");
    int threads = hardware->threads ? hardware->threads : choose_threads(workload);
    return lope_cpu_open(getenv("LOPE_INSTRUCTION_SET"), threads, device, error);
}
