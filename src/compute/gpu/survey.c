#include "compute/gpu/gpu.h"

#include <stdlib.h>

static const lope_gpu_api *api_of(lope_device_kind kind) {
#if defined(LOPE_WITH_CUDA)
    if (kind == LOPE_DEVICE_CUDA)
        return &lope_cuda_api;
#endif
#if defined(LOPE_WITH_OPENCL)
    if (kind == LOPE_DEVICE_OPENCL)
        return &lope_opencl_api;
#endif
    (void)kind;
    return NULL;
}

void lope_obstruct(lope_obstacle *obstacle, const char *remedy, const char *cause_format, ...) {
    va_list arguments;
    va_start(arguments, cause_format);
    lope_format_list(obstacle->cause, sizeof obstacle->cause, cause_format, arguments);
    va_end(arguments);
    lope_format(obstacle->remedy, sizeof obstacle->remedy, "%s", remedy);
}

void lope_survey_gpus(lope_device_kind kind, lope_survey *survey) {
    *survey = (lope_survey){.kind = kind, .name = kind == LOPE_DEVICE_CUDA ? "cuda" : "opencl"};
    if (api_of(kind))
        api_of(kind)->survey(survey);
    else if (kind == LOPE_DEVICE_CUDA)
        lope_obstruct(&survey->obstacle, "Build lope again with nvcc 12 or 13 on the PATH",
                      "this lope was built without CUDA");
    else
        lope_obstruct(&survey->obstacle, "Install the OpenCL headers and build lope again",
                      "this lope was built without OpenCL");
    for (int index = 0; index < survey->count; index++) {
        lope_card *card = &survey->cards[index];
        card->index = index;
        lope_format(card->id, sizeof card->id, "%s:%d", survey->name, index);
    }
}

lope_visible_card lope_visible_name(int index) {
    const char *entry = getenv("CUDA_VISIBLE_DEVICES");
    lope_visible_card name;
    lope_format(name.text, sizeof name.text, "%d", index);
    if (!entry)
        return name;
    for (; index > 0; index--) {
        entry += strcspn(entry, ",");
        entry += *entry == ',';
    }
    entry += strspn(entry, " ");
    lope_format(name.text, sizeof name.text, "%.*s", (int)strcspn(entry, ", "), entry);
    return name;
}

lope_status lope_card_open(lope_device_kind kind, int index, lope_precision precision, int threads,
                           lope_device **device, lope_error *error) {
    lope_gpu *gpu = api_of(kind) ? api_of(kind)->open(index, precision) : NULL;
    if (!gpu)
        return lope_out_of_memory(error);
    return lope_gpu_start(gpu, threads, device, error);
}

lope_status lope_open_free_card(const lope_survey *cards, lope_precision precision, int threads,
                                lope_device **device, lope_error *error) {
    lope_device *best = NULL;
    double most_unused = 0;
    char passed_over[96] = ""; // why not the first
    for (const lope_card *card = cards->cards; card < cards->cards + cards->count; card++) {
        bool is_first = card == cards->cards;
        lope_device *opened = NULL;
        if (lope_card_open(cards->kind, card->index, precision, threads, &opened,
                           is_first ? error : &(lope_error){0}) != LOPE_OK) {
            if (is_first)
                lope_format(passed_over, sizeof passed_over, "cannot be opened");
            continue;
        }
        double unused = fmax(0, (double)card->memory - (double)((lope_gpu *)opened)->taken_bytes);
        if (is_first)
            lope_format(passed_over, sizeof passed_over, "has %s free",
                        lope_format_size(unused).text);
        if (best && unused <= most_unused) {
            lope_device_close(opened);
            continue;
        }
        lope_device_close(best);
        best = opened;
        most_unused = unused;
        if (unused >= 0.75 * (double)card->memory)
            break;
    }
    if (!best)
        return error->status;
    size_t used = strlen(best->description);
    if (strcmp(best->name, cards->cards[0].id) != 0)
        lope_format(best->description + used, sizeof best->description - used, " (%s %s)",
                    cards->cards[0].id, passed_over);
    *device = best;
    return LOPE_OK;
}
