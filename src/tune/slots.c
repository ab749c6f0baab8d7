#include "tune/slots.h"

#include "base/cpu.h"
#include "base/memory.h"
#include "compute/choice.h"
#include "env/remote.h"
#include "store/buffer.h"

#include <stdlib.h>

enum {
    MOST_SLOTS = 256 // each holds three of the tuner's open files, of which 1,024 are usual
};

// How many shares fit in `whole`, where ten of 0.1 fit in 1 despite their rounding.
static double shares_in(double whole, double share) {
    return share > 0 ? floor(whole / share + 1e-9) : INFINITY;
}

static const char *plural(double count) {
    return count == 1 ? "" : "s";
}

// `*gpu` is 0 if the device is the CPU.
static lope_status gpu_share(const lope_experiment *experiment, double *gpu, lope_error *error) {
    const lope_tuning *tuning = &experiment->tuning;
    *gpu = experiment->training.config.hardware.kind == LOPE_DEVICE_CPU ? 0 : tuning->gpu;
    if (*gpu <= 1 || (*gpu == floor(*gpu) && tuning->user_code))
        return LOPE_OK;
    lope_set_error(error, LOPE_INVALID, "each trial asks for %g GPUs, and %s", *gpu,
                   tuning->user_code ? "more than one must be a whole number"
                                     : "lope's algorithms use one at most");
    return lope_experiment_blame(experiment, "resources_per_trial.gpu", error);
}

void lope_ask_for_gpu(lope_hardware *hardware, double gpu) {
    if (hardware->kind != LOPE_DEVICE_AUTO)
        return;
    hardware->kind = LOPE_DEVICE_ANY_GPU;
    lope_format(hardware->asked_by, sizeof hardware->asked_by, "resources_per_trial.gpu: %g", gpu);
}

static int threads_for(const lope_config *config, double cpu) {
    double spare = cpu / lope_learner_count(config) -
                   (config->is_asynchronous ? lope_runner_count(config) : 0);
    return config->hardware.threads ? config->hardware.threads
                                    : (int)fmin(fmax(1, spare), LOPE_MAX_THREADS);
}

static lope_status find_cards(const lope_experiment *experiment, int limit, lope_survey *cards,
                              lope_error *error) {
    double gpu = 0;
    LOPE_TRY(gpu_share(experiment, &gpu, error));
    lope_hardware hardware = experiment->training.config.hardware;
    lope_ask_for_gpu(&hardware, gpu);
    if (limit != 0)
        LOPE_TRY(lope_find_cards(&hardware, cards, error));
    bool is_limited = limit >= 0 && limit <= cards->count;
    if (is_limited)
        cards->count = limit;
    if (gpu <= cards->count)
        return LOPE_OK;
    lope_set_error(error, LOPE_DEVICE, "each trial asks for %g GPUs, and %d can be used here%s",
                   gpu, cards->count, is_limited ? " (num_gpus of lope.init)" : "");
    return lope_experiment_blame(experiment, "resources_per_trial.gpu", error);
}

// Slots take the cards in turn, so the shares on each stay even, and never pass 1.
static bool give_cards(lope_slot *slot, int number, const lope_survey *cards, double gpu) {
    int count = (int)ceil(gpu), first = number * count % cards->count;
    lope_format(slot->device, sizeof slot->device, "%s", cards->cards[first].id);
    if (cards->kind != LOPE_DEVICE_CUDA)
        return true;
    lope_buffer names = {0};
    for (int i = 0; i < count; i++) {
        lope_buffer_add_text(&names, lope_visible_name(cards->cards[first + i].index).text);
        lope_buffer_add_byte(&names, i + 1 < count ? ',' : '\0');
    }
    slot->cards = names.failed ? NULL : lope_copy_text(names.data);
    lope_buffer_release(&names);
    return slot->cards != NULL;
}

static void describe(lope_slots *slots, const lope_tuning *tuning, int cores,
                     const lope_survey *cards) {
    char gpus[120] = " and no GPU";
    if (cards->count > 0)
        lope_format(gpus, sizeof gpus, " and %g of %d %s device%s", tuning->gpu, cards->count,
                    cards->name, plural(cards->count));
    lope_format(slots->description, sizeof slots->description,
                "%d at a time, each with %g of %d core%s%s", slots->count, slots->cpu, cores,
                plural(cores), gpus);
}

static lope_status divide(const lope_experiment *experiment, const lope_terms *terms,
                          lope_survey *cards, lope_slots *slots, lope_error *error) {
    const lope_tuning *tuning = &experiment->tuning;
    const lope_hardware *hardware = &experiment->training.config.hardware;
    int cores = terms->cores > 0 ? terms->cores : lope_usable_cores();
    slots->cpu = fmax(tuning->cpu, fmin(tuning->cpu + tuning->runner_cores, cores));
    double count =
        fmin(shares_in(cores, slots->cpu), fmin((double)tuning->trial_count, MOST_SLOTS));
    if (count < 1) {
        lope_set_error(
            error, LOPE_DEVICE,
            "each trial asks for %g cores, and %d can be used here%s; ask for %d or fewer",
            tuning->cpu, cores, terms->cores > 0 ? " (num_cpus of lope.init)" : "", cores);
        return lope_experiment_blame(experiment, "resources_per_trial.cpu", error);
    }
    if (tuning->gpu > 0 && hardware->kind != LOPE_DEVICE_CPU) {
        LOPE_TRY(find_cards(experiment, terms->gpus, cards, error));
        count = fmin(count, tuning->gpu > 1 ? shares_in(cards->count, tuning->gpu)
                                            : cards->count * shares_in(1, tuning->gpu));
    }
    if (tuning->max_concurrent_trials > 0)
        count = fmin(count, tuning->max_concurrent_trials);

    slots->all = calloc((size_t)count, sizeof *slots->all);
    if (!slots->all)
        return lope_out_of_memory(error);
    slots->usable = slots->count = (int)count;
    slots->threads = threads_for(&experiment->training.config, slots->cpu);
    for (int number = 0; number < slots->count; number++) {
        slots->all[number] = (lope_slot){.trial = -1, .device = "cpu"};
        if (cards->count > 0 && !give_cards(&slots->all[number], number, cards, tuning->gpu))
            return lope_out_of_memory(error);
    }
    describe(slots, tuning, cores, cards);
    return LOPE_OK;
}

lope_status lope_slots_make(const lope_experiment *experiment, const lope_terms *terms,
                            lope_slots *slots, lope_error *error) {
    lope_survey *cards = calloc(1, sizeof *cards);
    lope_status status =
        cards ? divide(experiment, terms, cards, slots, error) : lope_out_of_memory(error);
    free(cards);
    return status;
}

static lope_status add_slot(lope_slots *slots, const char *device, lope_error *error) {
    lope_slot slot = {.trial = -1};
    lope_format(slot.device, sizeof slot.device, "%s", device);
    if (!lope_make_room(&slots->all, &slots->capacity, (size_t)slots->count + 1, sizeof slot))
        return lope_out_of_memory(error);
    slots->all[slots->count++] = slot;
    return LOPE_OK;
}

static int limit_trials(const lope_tuning *tuning, int count) {
    int most = tuning->max_concurrent_trials;
    return most > 0 && most < count ? most : count;
}

lope_status lope_slots_make_on_cluster(const lope_experiment *experiment, const lope_host *host,
                                       lope_executor *executor, lope_slots *slots,
                                       lope_error *error) {
    const lope_tuning *tuning = &experiment->tuning;
    lope_request request = {tuning->cpu, 0, tuning->runner_cores, tuning->wait_for_nodes, 0};
    lope_grant grant;
    lope_config config = experiment->training.config;
    bool runners_leave = false;
    if (!tuning->user_code)
        LOPE_TRY(lope_remote_cores(&experiment->training, &(lope_listener){.host = host},
                                   &runners_leave, &request.runner_cpu, error));
    if (runners_leave) { // so the trial's own cores are all its learner's
        request.spare_cpu = 0;
        config.is_asynchronous = false;
    }
    LOPE_TRY(gpu_share(experiment, &request.gpu, error));
    LOPE_TRY(lope_executor_join(executor, host, &request, &grant, error));
    slots->cpu = grant.cpu;
    slots->threads = threads_for(&config, grant.cpu);
    char gpus[40] = "no GPU", runners[80] = "";
    if (runners_leave)
        lope_format(runners, sizeof runners, ", and %g core%s for its runners on any nodes",
                    request.runner_cpu, plural(request.runner_cpu));
    if (request.gpu > 0)
        lope_format(gpus, sizeof gpus, "%g GPU%s", request.gpu, request.gpu > 1 ? "s" : "");
    lope_format(slots->description, sizeof slots->description,
                "%d at a time on a Ray cluster of %d node%s, each with %g core%s and %s%s",
                limit_trials(tuning, (int)fmin(grant.workers, (double)tuning->trial_count)),
                grant.nodes, plural(grant.nodes), grant.cpu, plural(grant.cpu), gpus, runners);
    return add_slot(slots, request.gpu > 0 ? LOPE_NODES_GPU : "cpu", error);
}

lope_status lope_slots_follow_cluster(lope_slots *slots, const lope_tuning *tuning, int trials,
                                      lope_executor *executor, lope_error *error) {
    int ready = 0;
    LOPE_TRY(lope_executor_staff(executor, limit_trials(tuning, trials), &ready, error));
    slots->usable = limit_trials(tuning, ready);
    while (slots->count < slots->usable)
        LOPE_TRY(add_slot(slots, slots->all[0].device, error));
    return LOPE_OK;
}

void lope_slots_release(lope_slots *slots) {
    for (int number = 0; number < slots->count; number++)
        free(slots->all[number].cards);
    free(slots->all);
    *slots = (lope_slots){0};
}

lope_slot *lope_slot_of(const lope_slots *slots, int trial) {
    for (int number = 0; number < slots->count; number++)
        if (slots->all[number].trial == trial)
            return &slots->all[number];
    return NULL;
}
