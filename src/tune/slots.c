#include "tune/slots.h"

#include "base/cpu.h"
#include "compute/choice.h"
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

static lope_status find_cards(const lope_experiment *experiment, int limit, lope_survey *cards,
                              lope_error *error) {
    double gpu = experiment->tuning.gpu;
    lope_hardware hardware = experiment->training.config.hardware;
    if (gpu > 1 && (gpu != floor(gpu) || !experiment->tuning.user_code)) {
        lope_set_error(error, LOPE_INVALID, "each trial asks for %g GPUs, and %s", gpu,
                       experiment->tuning.user_code ? "more than one must be a whole number"
                                                    : "lope's algorithms use one at most");
        return lope_experiment_blame(experiment, "resources_per_trial.gpu", error);
    }
    if (hardware.kind == LOPE_DEVICE_AUTO) {
        hardware.kind = LOPE_DEVICE_ANY_GPU;
        lope_format(hardware.asked_by, sizeof hardware.asked_by, "resources_per_trial.gpu: %g",
                    gpu);
    }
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
    slots->count = (int)count;
    const lope_config *config = &experiment->training.config;
    double spare = slots->cpu - (config->is_asynchronous ? lope_runner_count(config) : 0);
    slots->threads =
        hardware->threads ? hardware->threads : (int)fmin(fmax(1, spare), LOPE_MAX_THREADS);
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
