// Which GPUs this machine has, and why any that it has cannot be used.
#ifndef LOPE_COMPUTE_SURVEY_H
#define LOPE_COMPUTE_SURVEY_H

#include "compute/device.h"

enum {
    LOPE_MAX_CARDS = 32
};

// Both are empty if all is well. Neither ends in a full stop.
typedef struct lope_obstacle {
    char cause[320];
    char remedy[240];
} lope_obstacle;

typedef struct lope_card {
    int index;        // in its back end
    char id[32];      // what `device` takes: "cuda:0"
    char model[128];  // "NVIDIA H100 80GB HBM3"
    char details[96]; // "compute capability 9.0", or the OpenCL platform
    char uuid[40];    // CUDA: the card's or MIG instance's, without "GPU-" or "MIG-"
    size_t memory;    // bytes
    bool is_gpu;      // an OpenCL device may be a CPU
    bool is_built_in; // it shares the host's memory
    lope_obstacle obstacle;
} lope_card;

typedef struct lope_survey {
    lope_device_kind kind;
    const char *name;       // "cuda" or "opencl"
    char driver[96];        // empty if there is none
    lope_obstacle obstacle; // why there are no cards
    int count;
    lope_card cards[LOPE_MAX_CARDS];
} lope_survey;

// `kind` is LOPE_DEVICE_CUDA or LOPE_DEVICE_OPENCL. This loads the driver, which stays loaded.
void lope_survey_gpus(lope_device_kind kind, lope_survey *survey);

// What a child process's CUDA_VISIBLE_DEVICES must hold to see this process's CUDA card `index`.
typedef struct lope_visible_card {
    char text[96];
} lope_visible_card;
lope_visible_card lope_visible_name(int index);

// Opens a card of that survey which has no obstacle. `threads` step the host's environments. A card
// that lacks `precision` computes in fp32: see lope_device_precision.
lope_status lope_card_open(lope_device_kind kind, int index, lope_precision precision, int threads,
                           lope_device **device, lope_error *error);

// Opens `cards` in turn, and keeps the one with the most free memory. It stops at such a one that
// is three quarters free. If none can be opened, the error is the first's.
lope_status lope_open_free_card(const lope_survey *cards, lope_precision precision, int threads,
                                lope_device **device, lope_error *error);

#endif
