#include "compute/choice.h"

#include "base/cpu.h"
#include "base/relay.h"
#include "compute/backend.h"
#include "compute/cpu/cpu.h"
#include "compute/survey.h"

#include <stdlib.h>

// Less than this a thread, and the barriers between steps cost more than the thread gains.
static const double flops_a_thread = 3e6;

static int choose_threads(const lope_hardware *hardware, lope_workload workload) {
    if (hardware->threads > 0)
        return hardware->threads;
    double useful = fmax(workload.step_flops / flops_a_thread, fmin(workload.host_copies, 8));
    int cores = hardware->cores > 0 ? hardware->cores : lope_usable_cores();
    int threads = (int)fmin(fmin(useful, cores - workload.busy_cores), LOPE_MAX_THREADS);
    return threads < 2 ? 1 : threads - threads % 2; // two networks share them evenly
}

// Compares rough times for one update. A GPU's is mostly launches, until the batch is large.
static bool gains_from_gpu(lope_workload workload, int threads) {
    double flops = workload.step_flops * workload.learning_steps;
    double on_cpu = flops / (100e9 * fmin(threads, 16));
    double on_gpu = flops / 10e12 + 150e-6 * workload.learning_steps +
                    (workload.host_copies > 0 ? 120e-6 : 40e-6) * workload.env_steps;
    return on_cpu > 1.5 * on_gpu;
}

static lope_status refuse(const lope_obstacle *obstacle, lope_error *error) {
    return lope_fail(error, LOPE_DEVICE, "%s. %s", obstacle->cause, obstacle->remedy);
}

// The position of `id` in CUDA_VISIBLE_DEVICES, which is its index, or -1. This finds the older
// form of a MIG id, which is no UUID. Whole cards drop out of a list that has an instance, so a
// position after one says nothing.
static int visible_position(const char *id) {
    for (int position = 0; position < LOPE_MAX_CARDS; position++) {
        lope_visible_card entry = lope_visible_name(position);
        if (!lope_starts_with(entry.text, "MIG-"))
            break;
        if (strcmp(entry.text, id) == 0)
            return position;
    }
    return -1;
}

static bool uuid_starts_with(const char *uuid, const char *start) {
    for (; *start; start++, uuid++)
        if (*uuid != (*start >= 'A' && *start <= 'F' ? *start - 'A' + 'a' : *start))
            return false;
    return true;
}

// The card that an index, or the start of an id, names. -1 if none does, or several.
static int named_card(const lope_survey *survey, const char *selector) {
    if (selector[0] >= '0' && selector[0] <= '9') {
        long index = strtol(selector, NULL, 10);
        return index < survey->count ? (int)index : -1;
    }
    int found = -1, matches = 0;
    for (int index = 0; index < survey->count; index++) {
        if (selector[4] && uuid_starts_with(survey->cards[index].uuid, selector + 4)) {
            found = index;
            matches++;
        }
    }
    if (matches == 0)
        found = visible_position(selector);
    return matches <= 1 && found < survey->count ? found : -1;
}

static lope_status refuse_selector(const lope_survey *survey, const char *selector,
                                   lope_error *error) {
    enum {
        LISTED = 4
    };
    lope_set_error(error, LOPE_DEVICE, "%s:%s does not name one of the devices here:", survey->name,
                   selector);
    for (int index = 0; index < survey->count && index < LISTED; index++) {
        const lope_card *card = &survey->cards[index];
        lope_extend_error(error, "%s %s (%.60s%s%s)", index ? "," : "", card->id, card->model,
                          *card->uuid ? ", " : "", card->uuid);
    }
    if (survey->count > LISTED)
        lope_extend_error(error, " and %d more", survey->count - LISTED);
    const char *visible = *survey->cards[0].uuid ? getenv("CUDA_VISIBLE_DEVICES") : NULL;
    if (visible)
        lope_extend_error(
            error,
            ". CUDA_VISIBLE_DEVICES='%.100s' hides any others, and indices count from 0 within it",
            visible);
    if (lope_starts_with(selector, "MIG-"))
        lope_extend_error(error,
                          ". A process sees only the MIG instance that CUDA_VISIBLE_DEVICES names");
    return lope_extend_error(error, ". Name one of them");
}

// How fit a card is to be taken when none is named.
typedef enum rank {
    ANY_DEVICE,
    ANY_GPU,
    SEPARATE_GPU
} rank;

static rank rank_of(const lope_card *card) {
    if (!card->is_gpu)
        return ANY_DEVICE;
    return card->is_built_in ? ANY_GPU : SEPARATE_GPU;
}

// The first usable card of the highest rank, which must be `least` or more. Otherwise -1, and why.
static int best_card(const lope_survey *survey, rank least, lope_obstacle *obstacle) {
    int best = -1, blocked = -1;
    for (int index = survey->count - 1; index >= 0; index--) {
        const lope_card *card = &survey->cards[index];
        if (rank_of(card) >= least && *card->obstacle.cause)
            blocked = index;
        else if (rank_of(card) >= (best < 0 ? least : rank_of(&survey->cards[best])))
            best = index;
    }
    *obstacle = blocked < 0 ? survey->obstacle : survey->cards[blocked].obstacle;
    if (!*obstacle->cause)
        *obstacle = (lope_obstacle){"it has no GPU", "Install the GPU maker's OpenCL driver"};
    for (int index = 0; best < 0 && blocked < 0 && index < survey->count; index++)
        if (survey->cards[index].is_gpu)
            *obstacle =
                (lope_obstacle){"its GPU is built into the processor", "Ask for it by name"};
    return best;
}

static lope_status find_named(const lope_hardware *hardware, lope_survey *survey, int *index,
                              lope_error *error) {
    lope_survey_gpus(hardware->kind, survey);
    lope_obstacle obstacle;
    *index = best_card(survey, ANY_DEVICE, &obstacle);
    if (*hardware->selector && survey->count > 0) {
        *index = named_card(survey, hardware->selector);
        if (*index < 0)
            return refuse_selector(survey, hardware->selector, error);
        if (*survey->cards[*index].obstacle.cause)
            return refuse(&survey->cards[*index].obstacle, error);
    }
    return *index < 0 ? refuse(&obstacle, error) : LOPE_OK;
}

// Leaves the survey of the back end that has the card. With none named, that is CUDA's best, or
// else OpenCL's.
static lope_status find_card(const lope_hardware *hardware, lope_survey *survey, int *index,
                             lope_error *error) {
    bool is_auto = hardware->kind == LOPE_DEVICE_AUTO;
    if (!is_auto && hardware->kind != LOPE_DEVICE_ANY_GPU)
        return find_named(hardware, survey, index, error);
    const lope_device_kind kinds[] = {LOPE_DEVICE_CUDA, LOPE_DEVICE_OPENCL};
    lope_obstacle obstacles[LOPE_COUNT(kinds)];
    for (size_t i = 0; i < LOPE_COUNT(kinds); i++) {
        lope_survey_gpus(kinds[i], survey);
        *index = best_card(survey, is_auto ? SEPARATE_GPU : ANY_GPU, &obstacles[i]);
        if (*index >= 0)
            return LOPE_OK;
    }
    return lope_fail(error, LOPE_DEVICE, "no GPU is usable. CUDA: %s. OpenCL: %s%s%s",
                     obstacles[0].cause, obstacles[1].cause, is_auto ? "" : ". ",
                     is_auto ? "" : obstacles[0].remedy);
}

static lope_status cannot_be_met(const lope_hardware *hardware, lope_error *error) {
    lope_prefix_error(error, "%s cannot be met: ", hardware->asked_by);
    return lope_extend_error(error, ". Or use --device cpu; lope doctor shows what there is");
}

// Leaves the named card, or all that are as fit as the best.
static lope_status find_cards(const lope_hardware *hardware, lope_survey *cards,
                              lope_error *error) {
    int best = 0, kept = 0;
    LOPE_TRY(find_card(hardware, cards, &best, error));
    rank wanted = rank_of(&cards->cards[best]);
    for (int index = 0; index < cards->count; index++) {
        const lope_card *card = &cards->cards[index];
        if (*hardware->selector ? index == best : rank_of(card) == wanted && !*card->obstacle.cause)
            cards->cards[kept++] = *card;
    }
    cards->count = kept;
    return LOPE_OK;
}

lope_status lope_find_cards(const lope_hardware *hardware, lope_survey *cards, lope_error *error) {
    return find_cards(hardware, cards, error) == LOPE_OK ? LOPE_OK : cannot_be_met(hardware, error);
}

static lope_status name_own_card(lope_hardware *hardware, lope_error *error) {
    lope_survey *cards = malloc(sizeof *cards);
    lope_status status =
        cards ? lope_find_cards(hardware, cards, error) : lope_out_of_memory(error);
    if (status == LOPE_OK && cards->count > 0) {
        hardware->kind = cards->kind;
        lope_format(hardware->selector, sizeof hardware->selector, "%d",
                    cards->cards[hardware->neighbour % cards->count].index);
    }
    free(cards);
    return status;
}

// A launcher may have bound the process to its share already.
lope_status lope_share_machine(lope_hardware *hardware, lope_place place, lope_error *error) {
    int usable = lope_usable_cores();
    int shared = lope_is_relayed() || lope_find_launcher().size == 1
                     ? usable
                     : lope_describe_machine().cores;
    hardware->cores = (int)fmax(1, fmin(usable, floor((double)shared / place.local_size)));
    hardware->neighbour = place.local_rank;
    bool wants_gpu = hardware->kind != LOPE_DEVICE_AUTO && hardware->kind != LOPE_DEVICE_CPU;
    return wants_gpu && !*hardware->selector ? name_own_card(hardware, error) : LOPE_OK;
}

static void add_reason(lope_device *device, const char *reason) {
    size_t used = strlen(device->description);
    lope_format(device->description + used, sizeof device->description - used, ", because %s",
                reason);
}

static lope_status open_gpu(const lope_hardware *hardware, int host_copies, lope_device **device,
                            lope_error *error) {
    lope_survey *survey = malloc(sizeof *survey);
    if (!survey)
        return lope_out_of_memory(error);
    lope_status status = find_cards(hardware, survey, error);
    if (status == LOPE_OK)
        status = lope_open_free_card(
            survey, hardware->precision,
            choose_threads(hardware, (lope_workload){.host_copies = host_copies / 2}), device,
            error);
    free(survey);
    return status;
}

lope_status lope_device_open(const lope_hardware *hardware, lope_workload workload,
                             lope_device **device, lope_error *error) {
    bool is_auto = hardware->kind == LOPE_DEVICE_AUTO;
    if (!is_auto && hardware->kind != LOPE_DEVICE_CPU) {
        lope_status status = open_gpu(hardware, workload.host_copies, device, error);
        return status == LOPE_OK ? LOPE_OK : cannot_be_met(hardware, error);
    }

    int threads = choose_threads(hardware, workload);
    lope_error reason = {.message = "the work is too small to gain from a GPU"};
    lope_hardware own = *hardware;
    if (is_auto && gains_from_gpu(workload, threads) &&
        (own.neighbour == 0 || name_own_card(&own, &reason) == LOPE_OK) &&
        open_gpu(&own, workload.host_copies, device, &reason) == LOPE_OK) {
        add_reason(*device, "the work is large enough to gain from a GPU");
        return LOPE_OK;
    }
    LOPE_TRY(lope_cpu_open(getenv("LOPE_INSTRUCTION_SET"), threads, device, error));
    lope_cpu_ask_for_precision(*device, hardware->precision);
    if (is_auto)
        add_reason(*device, reason.message);
    return LOPE_OK;
}
