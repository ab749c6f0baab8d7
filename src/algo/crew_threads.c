// The runners' side of a crew.
#include "algo/crew_parts.h"

#include "algo/runner_hook.h"

#include <stdlib.h>

static bool may_step(const lope_crew_member *member) {
    return atomic_load(&member->crew->is_sampling);
}

// Samples beyond the learner's next batch would only grow old. So a runner whose last parcel is
// still queued goes on only if there is not yet a batch. Rollouts in progress do not count, or a
// slow one would stall the others. A gradient must be in the weights that its runner takes next.
static bool may_begin(const lope_crew_member *member) {
    const lope_crew *crew = member->crew;
    if (!may_step(member) || crew->failed)
        return false;
    if (crew->intake.half)
        return member->ticket <= crew->learned;
    return member->ticket <= crew->taken ||
           (member->ticket <= crew->taken + crew->intake.config->learner_queue_size &&
            crew->queued_steps < crew->intake.batch_steps);
}

// In the monitor. False if the crew is ending.
static bool await(lope_crew_member *member, bool (*condition)(const lope_crew_member *member)) {
    lope_crew *crew = member->crew;
    member->awaits = condition;
    while (!crew->is_ending && !condition(member))
        lope_monitor_wait(crew->monitor, member->runner.number, INFINITY);
    member->awaits = NULL;
    return !crew->is_ending;
}

void lope_crew_wake(lope_crew *crew) {
    for (word i = 0; i < crew->member_count; i++) {
        const lope_crew_member *member = &crew->members[i];
        if (member->awaits && (crew->is_ending || member->awaits(member)))
            lope_monitor_wake(crew->monitor, i);
    }
}

bool lope_crew_gate(void *context) {
    lope_crew_member *member = context;
    if (may_step(member))
        return false;
    lope_monitor_enter(member->crew->monitor);
    bool goes_on = await(member, may_step);
    lope_monitor_leave(member->crew->monitor);
    return !goes_on;
}

void lope_crew_keep_spare(lope_crew *crew, lope_delivery *delivery) {
    delivery->next = crew->spares;
    crew->spares = delivery;
}

static lope_status take_weights(lope_crew_member *member, const lope_orders *orders,
                                lope_error *error) {
    const lope_edition *past = orders->weights[LOPE_PAST_WEIGHTS];
    if (past->number != member->past_weights)
        LOPE_TRY(lope_runner_take_weights(&member->runner, LOPE_PAST_WEIGHTS, past->parcel, error));
    member->past_weights = past->number;
    return lope_runner_take_weights(&member->runner, LOPE_PRESENT_WEIGHTS,
                                    orders->weights[LOPE_PRESENT_WEIGHTS]->parcel, error);
}

// It is called in the monitor, and leaves it while it works.
static lope_status follow(lope_crew_member *member, const lope_orders *orders, lope_error *error) {
    lope_monitor *monitor = member->crew->monitor;
    for (int kind = 0; kind < LOPE_KINDS_OF_WEIGHTS; kind++)
        orders->weights[kind]->readers++;
    lope_monitor_leave(monitor);
    member->runner.counters = orders->counters;
    member->runner.pool_filled = orders->pool_filled;
    lope_status status = take_weights(member, orders, error);
    lope_monitor_enter(monitor);
    for (int kind = 0; kind < LOPE_KINDS_OF_WEIGHTS; kind++)
        orders->weights[kind]->readers--;
    return status;
}

static lope_status sample(lope_crew_member *member, const lope_orders *orders,
                          lope_delivery *delivery, lope_error *error) {
    if (member->restarts != orders->restarts)
        LOPE_TRY(lope_runner_restart(&member->runner, orders->counters.updates, error));
    member->restarts = orders->restarts;
    LOPE_TRY(lope_runner_sample(&member->runner, &delivery->parcel, error));
    delivery->steps = member->runner.sampler->steps;
    delivery->updates = orders->counters.updates;
    return LOPE_OK;
}

static void deliver(lope_crew_member *member, lope_delivery *delivery) {
    lope_crew *crew = member->crew;
    delivery->next = NULL;
    *(crew->first ? &crew->last->next : &crew->first) = delivery;
    crew->last = delivery;
    crew->queued_steps += delivery->steps;
    member->ticket = ++crew->delivered;
}

// It is called in the monitor, and leaves it while it works.
static lope_status make_rollout(lope_crew_member *member, lope_error *error) {
    lope_crew *crew = member->crew;
    lope_orders orders = crew->orders;
    LOPE_TRY(follow(member, &orders, error));
    lope_delivery *delivery = crew->spares ? crew->spares : calloc(1, sizeof *delivery);
    if (!delivery)
        return lope_out_of_memory(error);
    crew->spares = delivery->next;
    lope_monitor_leave(crew->monitor);
    lope_status status = sample(member, &orders, delivery, error);
    lope_monitor_enter(crew->monitor);
    if (status == LOPE_OK && orders.renewals == crew->orders.renewals)
        deliver(member, delivery);
    else
        lope_crew_keep_spare(crew, delivery);
    return status;
}

void lope_crew_serve(void *context) {
    lope_crew_member *member = context;
    lope_crew *crew = member->crew;
    const lope_runner_hook *hook = crew->host->runners;
    member->host_thread = hook ? hook->arrive(crew->host->context) : NULL;
    lope_monitor_enter(crew->monitor);
    while (await(member, may_begin)) {
        if (make_rollout(member, &member->failure) != LOPE_OK && !crew->failed)
            crew->failed = member;
        lope_monitor_wake(crew->monitor, crew->member_count);
    }
    lope_monitor_leave(crew->monitor);
    if (hook)
        hook->depart(crew->host->context, member->host_thread);
}
