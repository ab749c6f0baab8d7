// Choosing a device: the one place that turns what was asked for into what is used.
#ifndef LOPE_COMPUTE_CHOICE_H
#define LOPE_COMPUTE_CHOICE_H

#include "compute/survey.h"

// How large the work is, which decides what `auto` takes.
typedef struct lope_workload {
    double step_flops;     // in the step that is repeated most, such as a minibatch
    double learning_steps; // such steps in an update; 0 if it only acts
    double env_steps;      // of each copy, in an update
    int host_copies;       // environment copies that the host steps
    int busy_cores;        // that asynchronous runners use meanwhile
} lope_workload;

// Opens what `hardware` asks for, or says why it cannot. It never takes another device instead.
// With `auto`, the device's description ends with the reason for the choice.
lope_status lope_device_open(const lope_hardware *hardware, lope_workload workload,
                             lope_device **device, lope_error *error);

// For one of several learners: leaves it a share of its machine's cores, and unless a card is
// named, the one that follows from its rank there. With fewer cards than learners, they share them.
lope_status lope_share_machine(lope_hardware *hardware, lope_place place, lope_error *error);

// For sharing out: the cards that a request for a GPU may be given, at least one, or why there is
// none.
lope_status lope_find_cards(const lope_hardware *hardware, lope_survey *cards, lope_error *error);

#endif
