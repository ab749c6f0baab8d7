#include "algo/fleet.h"

#include "algo/intake.h"
#include "algo/learner_parts.h"
#include "algo/outpost.h"
#include "base/clock.h"
#include "base/memory.h"
#include "env/remote.h"

#include <stdlib.h>

typedef struct member {
    word orders;   // that it has yet to answer
    word unwanted; // the oldest of those, whose weights have been replaced
    bool must_restart;
    int64_t losses;
    lope_parcel parcel; // its latest answer
    lope_receipt receipt;
    bool has_answered; // for this update, if each answers once
} member;

typedef struct fleet {
    lope_intake intake;
    const lope_remote *remote;
    member *members;
    word member_count;
    word depth;  // of orders that each is to hold
    word joined; // members, if each answers once
    bool has_counted_queue;
    lope_parcel weights;
} fleet;

static lope_status start(fleet *self, lope_error *error) {
    const lope_remote *remote = self->remote;
    LOPE_TRY(lope_intake_start(&self->intake, error));
    json_t *graphs = lope_agent_graphs_json(self->intake.base.agent);
    lope_status status = graphs
                             ? remote->source->brief(remote->context, remote->handle, graphs, error)
                             : lope_out_of_memory(error);
    json_decref(graphs);
    return status;
}

static lope_status publish(fleet *self, lope_error *error) {
    const lope_remote *remote = self->remote;
    lope_parcel *weights = &self->weights;
    bool due[LOPE_KINDS_OF_WEIGHTS];
    lope_intake_take_due(&self->intake, due);
    for (int kind = 0; kind < LOPE_KINDS_OF_WEIGHTS; kind++) {
        if (!due[kind])
            continue;
        weights->size = 0;
        LOPE_TRY(lope_pack_state(weights, self->intake.base.agent->device,
                                 &self->intake.manifest.weights[kind], error));
        LOPE_TRY(remote->source->publish(remote->context, remote->handle, kind, weights->words,
                                         weights->size * sizeof(word), error));
    }
    return LOPE_OK;
}

static lope_status give_orders(fleet *self, word number, lope_error *error) {
    const lope_remote *remote = self->remote;
    member *runner = &self->members[number];
    while (!runner->has_answered && runner->orders - runner->unwanted < self->depth) {
        lope_order order = {self->intake.published, self->intake.base.pool_filled, -1};
        if (runner->must_restart) // a successor must not play the same episodes again
            order.restart = order.counters.updates + (runner->losses << 40);
        LOPE_TRY(remote->source->order(remote->context, remote->handle, number, &order,
                                       sizeof order, error));
        runner->must_restart = false;
        runner->orders++;
    }
    return LOPE_OK;
}

static lope_status refuse(word number, lope_error *error) {
    return lope_fail(error, LOPE_ENVIRONMENT,
                     "runner %u sent a rollout that does not fit this run: check that every node "
                     "has the same build of lope",
                     number + 1);
}

static lope_status keep_answer(fleet *self, const lope_arrival *arrival, lope_error *error) {
    member *runner = &self->members[arrival->runner];
    lope_receipt *receipt = &runner->receipt;
    if (arrival->size < sizeof *receipt || arrival->size % sizeof(word) != 0)
        return refuse(arrival->runner, error);
    size_t size = arrival->size - sizeof *receipt;
    runner->parcel.size = runner->parcel.position = 0;
    word *words = lope_parcel_extend(&runner->parcel, size / sizeof(word));
    if (!words)
        return lope_out_of_memory(error);
    memcpy(words, arrival->bytes, size);
    memcpy(receipt, (const char *)arrival->bytes + size, sizeof *receipt);
    bool fits = receipt->steps >= 0 && receipt->steps <= INT32_MAX && receipt->updates >= 0 &&
                receipt->updates <= self->intake.published.updates &&
                lope_intake_accepts(&self->intake, runner->parcel);
    return fits ? LOPE_OK : refuse(arrival->runner, error);
}

static lope_status join(fleet *self, member *runner, lope_error *error) {
    return lope_intake_join(&self->intake, &runner->parcel, (word)runner->receipt.steps,
                            runner->receipt.updates, error);
}

static lope_status take_answer(fleet *self, const lope_arrival *arrival, lope_error *error) {
    member *runner = &self->members[arrival->runner];
    runner->orders--;
    if (runner->unwanted > 0) {
        runner->unwanted--;
        return LOPE_OK;
    }
    LOPE_TRY(keep_answer(self, arrival, error));
    if (self->intake.config->is_asynchronous)
        return join(self, runner, error);
    runner->has_answered = true;
    while (self->joined < self->member_count && self->members[self->joined].has_answered)
        LOPE_TRY(join(self, &self->members[self->joined++], error));
    return LOPE_OK;
}

static bool has_batch(const fleet *self) {
    return self->intake.config->is_asynchronous
               ? self->intake.joined_steps >= self->intake.batch_steps
               : self->joined == self->member_count;
}

static lope_status hear_next(fleet *self, double seconds, lope_error *error) {
    const lope_remote *remote = self->remote;
    lope_arrival arrival = {0};
    LOPE_TRY(remote->source->receive(remote->context, remote->handle, seconds, &arrival, error));
    if (!self->has_counted_queue)
        lope_intake_count_queue(&self->intake, arrival.waiting);
    self->has_counted_queue = true;
    if (arrival.news == LOPE_NO_NEWS)
        return LOPE_OK;
    member *runner = arrival.runner < self->member_count ? &self->members[arrival.runner] : NULL;
    if (!runner || runner->orders == 0)
        return refuse(arrival.runner, error);
    if (arrival.news == LOPE_ANSWERED) {
        LOPE_TRY(take_answer(self, &arrival, error));
    } else {
        runner->orders = runner->unwanted = 0;
        runner->must_restart = true;
        runner->losses++;
    }
    // The runner that completes a batch gets its next order after the update, with new weights.
    return has_batch(self) ? LOPE_OK : give_orders(self, arrival.runner, error);
}

static void begin_batch(fleet *self) {
    for (word i = 0; i < self->member_count; i++)
        self->members[i].has_answered = false;
    self->joined = 0;
}

static lope_status collect(lope_sampler *base, word copies, lope_key key,
                           const lope_listener *listener, lope_error *error) {
    (void)copies, (void)key, (void)listener; // the runners have their own
    fleet *self = (fleet *)base;
    if (!self->intake.has_started)
        LOPE_TRY(start(self, error));
    LOPE_TRY(publish(self, error));
    for (word i = 0; i < self->member_count; i++)
        LOPE_TRY(give_orders(self, i, error));
    for (double deadline = lope_seconds() + LOPE_REMOTE_WAIT_SECONDS; !has_batch(self);) {
        if (lope_seconds() >= deadline) {
            if (lope_is_interrupted(&self->intake.learner->listener))
                return lope_fail(error, LOPE_INTERRUPTED, "interrupted");
            deadline = lope_seconds() + LOPE_REMOTE_WAIT_SECONDS;
        }
        LOPE_TRY(hear_next(self, fmax(0, deadline - lope_seconds()), error));
    }
    begin_batch(self);
    self->has_counted_queue = false;
    return lope_intake_finish(&self->intake, error);
}

// An order that is no longer wanted is still carried out, so a restart in it is not lost.
static void renew(lope_sampler *base) {
    fleet *self = (fleet *)base;
    for (word i = 0; i < self->member_count; i++)
        self->members[i].unwanted = self->members[i].orders;
    begin_batch(self);
    lope_intake_renew(&self->intake);
}

static lope_status restart(lope_sampler *base, lope_key key, lope_error *error) {
    (void)key, (void)error;
    fleet *self = (fleet *)base;
    renew(base);
    for (word i = 0; i < self->member_count; i++) {
        self->members[i].must_restart = true;
        self->members[i].losses = 0;
    }
    return LOPE_OK;
}

static void destroy(lope_sampler *base) {
    fleet *self = (fleet *)base;
    for (word i = 0; i < self->member_count; i++)
        lope_parcel_release(&self->members[i].parcel);
    free(self->members);
    lope_parcel_release(&self->weights);
    lope_intake_release(&self->intake);
    free(self);
}

static const lope_sampler_kind fleet_kind = {.destroy = destroy,
                                             .restart = restart,
                                             .collect = collect,
                                             .take_episodes = lope_intake_take_episodes,
                                             .renew = renew};

// One order to work on while its share of a batch travels and is learned from. A gradient must be
// in the weights that its runner takes next, and a synchronous batch in everyone's.
static word depth_of(const fleet *self) {
    const lope_intake *intake = &self->intake;
    if (intake->half || !intake->config->is_asynchronous)
        return 1;
    size_t round = (size_t)intake->base.envs->copies * intake->base.plan.steps;
    size_t share = lope_divide_up((size_t)intake->batch_steps, round);
    size_t room = (size_t)intake->config->learner_queue_size;
    return 1 + (word)(share < room ? share : room);
}

lope_status lope_fleet_create(lope_learner *learner, lope_sampling_plan plan, lope_sampler **made,
                              lope_error *error) {
    fleet *self = calloc(1, sizeof *self);
    *made = (lope_sampler *)self;
    if (!self)
        return lope_out_of_memory(error);
    LOPE_TRY(lope_intake_create(&self->intake, &fleet_kind, learner, plan, error));
    self->remote = learner->agent.envs->remote;
    self->depth = depth_of(self);
    word count = (word)lope_runner_count(self->intake.config);
    self->members = calloc(count, sizeof *self->members);
    self->member_count = self->members ? count : 0;
    return self->members ? LOPE_OK : lope_out_of_memory(error);
}
