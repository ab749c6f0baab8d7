// The learner's side of a crew.
#include "algo/crew_parts.h"

#include "algo/learner_parts.h"
#include "algo/measurements.h"
#include "algo/runner_hook.h"
#include "base/clock.h"
#include "base/memory.h"

#include <stdlib.h>

#define LAG "diff_num_grad_updates_vs_sampler_policy"

static word edition_count(const lope_crew *crew) {
    return crew->member_count + 2;
}

// Only the learner changes the orders, so it may read them outside the monitor.
static lope_status write_edition(lope_crew *crew, int kind, lope_orders *orders,
                                 lope_error *error) {
    const lope_edition *latest = orders->weights[kind];
    lope_edition *edition = crew->editions[kind];
    lope_monitor_enter(crew->monitor);
    while (edition == crew->orders.weights[kind] || edition->readers > 0)
        edition++;
    lope_monitor_leave(crew->monitor);
    edition->number = latest ? latest->number + 1 : 1;
    edition->parcel.size = 0;
    orders->weights[kind] = edition;
    return lope_pack_state(&edition->parcel, crew->base.agent->device,
                           &crew->manifest.weights[kind], error);
}

// Publishes the weights if they are due, and lets the runners go on.
static lope_status give_orders(lope_crew *crew, lope_error *error) {
    const lope_learner *learner = crew->learner;
    lope_orders orders = crew->orders;
    if (crew->is_outdated || crew->pool_additions != learner->pool_additions)
        LOPE_TRY(write_edition(crew, LOPE_PAST_WEIGHTS, &orders, error));
    if (crew->is_outdated ||
        learner->counters.updates - orders.counters.updates >= crew->config->broadcast_interval) {
        LOPE_TRY(write_edition(crew, LOPE_PRESENT_WEIGHTS, &orders, error));
        orders.counters = learner->counters;
    }
    orders.pool_filled = crew->base.pool_filled;
    crew->pool_additions = learner->pool_additions;
    crew->is_outdated = false;
    lope_monitor_enter(crew->monitor);
    crew->orders = orders;
    crew->learned = crew->taken;
    atomic_store(&crew->is_sampling, true);
    lope_crew_wake(crew);
    lope_monitor_leave(crew->monitor);
    return LOPE_OK;
}

// Not before the first rollout is wanted: a learner may be made only to act or to be restored.
static lope_status start(lope_crew *crew, lope_error *error) {
    void *instances[LOPE_MAX_POLICIES];
    for (word i = 0; i < crew->base.agent->policy_count; i++)
        instances[i] = crew->learner->pupils[i].self;
    crew->has_started = true;
    LOPE_TRY(lope_manifest_make(&crew->manifest, crew->base.agent, crew->half, instances, error));
    for (word i = 0; i < crew->member_count; i++)
        if (lope_thread_start(lope_crew_serve, &crew->members[i], &crew->members[i].thread, error))
            return lope_extend_error(error, ": lower num_env_runners");
    return LOPE_OK;
}

static lope_status blame(const lope_crew *crew, word number, lope_error *error) {
    if (crew->member_count == 1 || lope_starts_with(error->message, "runner "))
        return error->status;
    return lope_prefix_error(error, "runner %u: ", number + 1);
}

static lope_status tell_failure(const lope_crew *crew, const lope_crew_member *member,
                                lope_error *error) {
    if (crew->host->runners)
        crew->host->runners->own_failure(crew->host->context, member->host_thread);
    *error = member->failure;
    return blame(crew, member->runner.number, error);
}

// In the monitor.
static lope_delivery *take_first(lope_crew *crew) {
    lope_delivery *delivery = crew->first;
    crew->first = delivery->next;
    delivery->next = NULL;
    crew->queued_steps -= delivery->steps;
    crew->taken++;
    return delivery;
}

static lope_status unpack(lope_crew *crew, lope_delivery *delivery, lope_error *error) {
    const lope_learner *learner = crew->learner;
    lope_parcel *parcel = &delivery->parcel;
    for (word i = 0; i < learner->window_count; i++)
        LOPE_TRY(lope_unpack_episodes(parcel, &learner->windows[i], error));
    for (word i = 0; i < learner->agent.policy_count; i++) {
        word before = crew->joiners[i].samples;
        LOPE_TRY(lope_unpack_batch(parcel, &crew->joiners[i], error));
        if (!crew->half || crew->joiners[i].samples == before)
            continue;
        size_t words = crew->half->findings_size(learner->pupils[i].self);
        crew->base.batches[i].findings = (const float *)lope_parcel_take(parcel, words);
        LOPE_TRY(
            lope_unpack_state(parcel, learner->agent.device, &crew->manifest.buffers[i], error));
    }
    int64_t lag = learner->counters.updates - delivery->updates;
    lope_crew_tally *tally = &crew->tally;
    tally->parcels++;
    tally->lags += lag;
    tally->greatest_lag = lag > tally->greatest_lag ? lag : tally->greatest_lag;
    crew->joined_steps += delivery->steps;
    return LOPE_OK;
}

// Joins the next parcel to the batch, unless none comes before the deadline.
static lope_status join_next(lope_crew *crew, double deadline, lope_error *error) {
    lope_monitor_enter(crew->monitor);
    if (crew->opened)
        lope_crew_keep_spare(crew, crew->opened);
    while (!crew->first && !crew->failed && lope_seconds() < deadline)
        lope_monitor_wait(crew->monitor, crew->member_count, deadline);
    const lope_crew_member *failed = crew->failed;
    crew->opened = crew->first && !failed ? take_first(crew) : NULL;
    lope_crew_wake(crew);
    lope_monitor_leave(crew->monitor);
    if (failed)
        return tell_failure(crew, failed, error);
    return crew->opened ? unpack(crew, crew->opened, error) : LOPE_OK;
}

static void count_queue(lope_crew *crew) {
    if (crew->learner->counters.pending_updates == 0)
        crew->tally = (lope_crew_tally){0};
    lope_monitor_enter(crew->monitor);
    int64_t queued = crew->delivered - crew->taken;
    lope_monitor_leave(crew->monitor);
    int64_t room = crew->half ? queued : crew->config->learner_queue_size;
    crew->tally.updates++;
    crew->tally.queued += queued < room ? queued : room;
}

static lope_status collect(lope_sampler *base, word copies, lope_key key,
                           const lope_listener *listener, lope_error *error) {
    (void)copies, (void)key, (void)listener; // the runners have their own
    lope_crew *crew = (lope_crew *)base;
    if (!crew->has_started)
        LOPE_TRY(start(crew, error));
    LOPE_TRY(give_orders(crew, error));
    if (crew->joined_steps == 0)
        count_queue(crew);
    for (double deadline = lope_seconds() + LOPE_PATIENCE_SECONDS;
         crew->joined_steps < crew->batch_steps;) {
        if (lope_seconds() >= deadline) {
            if (lope_is_interrupted(&crew->learner->listener))
                return lope_fail(error, LOPE_INTERRUPTED, "interrupted");
            deadline = lope_seconds() + LOPE_PATIENCE_SECONDS;
        }
        LOPE_TRY(join_next(crew, deadline, error));
    }
    base->steps = crew->joined_steps;
    crew->joined_steps = 0;
    for (word i = 0; i < base->agent->policy_count; i++)
        LOPE_TRY(lope_joiner_finish(&crew->joiners[i], error));
    return LOPE_OK;
}

void lope_crew_hold(lope_sampler *sampler) {
    atomic_store(&((lope_crew *)sampler)->is_sampling, false);
}

void lope_crew_renew(lope_sampler *sampler) {
    lope_crew *crew = (lope_crew *)sampler;
    lope_crew_hold(sampler);
    lope_monitor_enter(crew->monitor);
    crew->orders.renewals++;
    while (crew->first)
        lope_crew_keep_spare(crew, take_first(crew));
    lope_monitor_leave(crew->monitor);
    for (word i = 0; i < sampler->agent->policy_count; i++)
        lope_joiner_clear(&crew->joiners[i]);
    crew->joined_steps = 0;
    crew->is_outdated = true;
}

// Runners that have started do it themselves, since one may be deep in a step.
static lope_status restart(lope_sampler *base, lope_key key, lope_error *error) {
    (void)key;
    lope_crew *crew = (lope_crew *)base;
    lope_crew_renew(base);
    lope_monitor_enter(crew->monitor);
    crew->orders.restarts += crew->has_started;
    lope_monitor_leave(crew->monitor);
    for (word i = 0; !crew->has_started && i < crew->member_count; i++) {
        lope_runner *runner = &crew->members[i].runner;
        runner->pool_filled = base->pool_filled;
        if (lope_runner_restart(runner, crew->learner->counters.updates, error) != LOPE_OK)
            return blame(crew, i, error);
    }
    return LOPE_OK;
}

static lope_status take_episodes(lope_sampler *base, lope_error *error) {
    (void)error;
    for (word i = 0; i < ((lope_crew *)base)->learner->window_count; i++)
        lope_window_take_added(&base->plan.windows[i]);
    return LOPE_OK;
}

static bool add_measurements(json_t *object, const lope_named_value *values, size_t count) {
    return json_object_update_new(object, lope_measurements(values, count)) == 0;
}

bool lope_crew_report(const lope_sampler *sampler, json_t *result) {
    const lope_crew_tally *tally = &((const lope_crew *)sampler)->tally;
    const lope_named_value lags[] = {{LAG, (double)tally->lags / (double)tally->parcels},
                                     {LAG "_max", (double)tally->greatest_lag}};
    const lope_named_value queue = {"learner_queue_size_mean",
                                    (double)tally->queued / (double)tally->updates};
    bool whole = add_measurements(json_object_get(result, "env_runners"), &queue, 1);
    json_t *learners = json_object_get(result, "learners");
    for (void *at = json_object_iter(learners); at; at = json_object_iter_next(learners, at))
        whole &= add_measurements(json_object_iter_value(at), lags, LOPE_COUNT(lags));
    return whole;
}

static void end_threads(lope_crew *crew) {
    lope_monitor_enter(crew->monitor);
    crew->is_ending = true;
    atomic_store(&crew->is_sampling, false);
    lope_crew_wake(crew);
    lope_monitor_leave(crew->monitor);
    for (word i = 0; i < crew->member_count; i++) {
        lope_envs *envs = crew->members[i].runner.agent.envs;
        if (envs && envs->kind->dismiss)
            envs->kind->dismiss(envs);
    }
    for (word i = 0; i < crew->member_count; i++)
        lope_thread_join(crew->members[i].thread);
}

static void free_deliveries(lope_delivery *delivery) {
    for (lope_delivery *next = NULL; delivery; delivery = next) {
        next = delivery->next;
        lope_parcel_release(&delivery->parcel);
        free(delivery);
    }
}

static void destroy(lope_sampler *base) {
    lope_crew *crew = (lope_crew *)base;
    if (crew->has_started && lope_monitor_is_inherited(crew->monitor))
        return; // its threads stayed behind, perhaps in the middle of using any of it
    if (crew->monitor)
        end_threads(crew);
    for (word i = 0; i < crew->member_count; i++)
        lope_runner_release(&crew->members[i].runner);
    for (int kind = 0; kind < LOPE_KINDS_OF_WEIGHTS; kind++) {
        for (word i = 0; crew->editions[kind] && i < edition_count(crew); i++)
            lope_parcel_release(&crew->editions[kind][i].parcel);
        free(crew->editions[kind]);
    }
    for (word i = 0; crew->joiners && i < base->agent->policy_count; i++)
        lope_joiner_release(&crew->joiners[i]);
    free_deliveries(crew->first);
    free_deliveries(crew->spares);
    free_deliveries(crew->opened);
    lope_manifest_release(&crew->manifest);
    lope_monitor_destroy(crew->monitor);
    free(crew->joiners);
    free(crew->members);
    free(base->batches);
    free(crew);
}

static const lope_sampler_kind crew_kind = {
    .destroy = destroy, .restart = restart, .collect = collect, .take_episodes = take_episodes};

// Each starts with the shape and the room that one agent a copy usually needs.
static lope_status make_batches(lope_crew *crew, lope_error *error) {
    const lope_agent *agent = crew->base.agent;
    word copies = agent->envs->copies / crew->member_count, steps = crew->base.plan.steps;
    word trajectories =
        (word)lope_divide_up((size_t)crew->batch_steps, (size_t)steps * copies) * copies;
    for (word i = 0; i < agent->policy_count; i++) {
        lope_batch *batch = &crew->base.batches[i];
        crew->joiners[i] = (lope_joiner){.batch = batch, .for_filters = crew->half != NULL};
        *batch = (lope_batch){.policy = &agent->players[i].policy,
                              .device = agent->device,
                              .has_list = true,
                              .has_starts = true};
        if (!agent->players[i].trains)
            continue;
        LOPE_TRY(lope_batch_reserve(batch, (size_t)trajectories * steps + 1, 0,
                                    (size_t)2 * trajectories, error));
        batch->samples = batch->in_order = (lope_selection){batch->list, trajectories * steps};
        batch->trajectories =
            (lope_trajectories){trajectories, LOPE_NONE, batch->list, batch->starts};
    }
    return LOPE_OK;
}

static lope_status make_members(lope_crew *crew, lope_error *error) {
    for (word i = 0; i < crew->member_count; i++) {
        lope_crew_member *member = &crew->members[i];
        member->crew = crew;
        member->runner.number = i;
        member->runner.half = crew->half;
        member->runner.listener = (lope_listener){member, NULL, lope_crew_gate, crew->host};
        LOPE_TRY(lope_runner_create(&member->runner, crew->base.agent, crew->base.plan,
                                    crew->learner->window_count, error));
    }
    return LOPE_OK;
}

lope_status lope_crew_create(lope_learner *learner, lope_sampling_plan plan, lope_sampler **made,
                             lope_error *error) {
    lope_crew *crew = calloc(1, sizeof *crew);
    *made = (lope_sampler *)crew;
    if (!crew)
        return lope_out_of_memory(error);
    const lope_agent *agent = &learner->agent;
    crew->base = (lope_sampler){.kind = &crew_kind, .plan = plan, .agent = agent};
    crew->base.envs = agent->envs;
    crew->learner = learner;
    crew->config = &learner->training.config;
    crew->host = lope_host_of(&learner->listener);
    crew->half = learner->algorithm == &lope_a3c ? &lope_a3c_in_runners : NULL;
    crew->batch_steps = crew->half ? 1 : crew->config->train_batch_size;
    crew->members = calloc(agent->envs->share_count, sizeof *crew->members);
    crew->member_count = crew->members ? agent->envs->share_count : 0;
    crew->base.batches = calloc(agent->policy_count, sizeof(lope_batch));
    crew->joiners = calloc(agent->policy_count, sizeof *crew->joiners);
    bool whole = crew->members && crew->base.batches && crew->joiners;
    for (int kind = 0; kind < LOPE_KINDS_OF_WEIGHTS; kind++) {
        crew->editions[kind] = calloc(edition_count(crew), sizeof(lope_edition));
        whole &= crew->editions[kind] != NULL;
    }
    if (!whole)
        return lope_out_of_memory(error);
    LOPE_TRY(lope_monitor_create(crew->member_count + 1, &crew->monitor, error));
    LOPE_TRY(make_batches(crew, error));
    return make_members(crew, error);
}
