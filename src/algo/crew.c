// The learner's side of a crew.
#include "algo/crew_parts.h"

#include "algo/learner_parts.h"
#include "algo/runner_hook.h"
#include "base/clock.h"

#include <stdlib.h>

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
    return lope_pack_state(&edition->parcel, crew->intake.base.agent->device,
                           &crew->intake.manifest.weights[kind], error);
}

// Publishes the weights if they are due, and lets the runners go on.
static lope_status give_orders(lope_crew *crew, lope_error *error) {
    lope_orders orders = crew->orders;
    bool due[LOPE_KINDS_OF_WEIGHTS];
    lope_intake_take_due(&crew->intake, due);
    for (int kind = 0; kind < LOPE_KINDS_OF_WEIGHTS; kind++)
        if (due[kind])
            LOPE_TRY(write_edition(crew, kind, &orders, error));
    orders.counters = crew->intake.published;
    orders.pool_filled = crew->intake.base.pool_filled;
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
    LOPE_TRY(lope_intake_start(&crew->intake, error));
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
    lope_delivery *opened = crew->opened;
    return opened ? lope_intake_join(&crew->intake, &opened->parcel, opened->steps, opened->updates,
                                     error)
                  : LOPE_OK;
}

static void count_queue(lope_crew *crew) {
    lope_monitor_enter(crew->monitor);
    int64_t queued = crew->delivered - crew->taken;
    lope_monitor_leave(crew->monitor);
    int64_t room = crew->intake.half ? queued : crew->intake.config->learner_queue_size;
    lope_intake_count_queue(&crew->intake, queued < room ? queued : room);
}

static lope_status collect(lope_sampler *base, word copies, lope_key key,
                           const lope_listener *listener, lope_error *error) {
    (void)copies, (void)key, (void)listener; // the runners have their own
    lope_crew *crew = (lope_crew *)base;
    if (!crew->intake.has_started)
        LOPE_TRY(start(crew, error));
    LOPE_TRY(give_orders(crew, error));
    if (crew->intake.joined_steps == 0)
        count_queue(crew);
    for (double deadline = lope_seconds() + LOPE_PATIENCE_SECONDS;
         crew->intake.joined_steps < crew->intake.batch_steps;) {
        if (lope_seconds() >= deadline) {
            if (lope_is_interrupted(&crew->intake.learner->listener))
                return lope_fail(error, LOPE_INTERRUPTED, "interrupted");
            deadline = lope_seconds() + LOPE_PATIENCE_SECONDS;
        }
        LOPE_TRY(join_next(crew, deadline, error));
    }
    return lope_intake_finish(&crew->intake, error);
}

static void hold(lope_sampler *sampler) {
    atomic_store(&((lope_crew *)sampler)->is_sampling, false);
}

static void renew(lope_sampler *sampler) {
    lope_crew *crew = (lope_crew *)sampler;
    hold(sampler);
    lope_monitor_enter(crew->monitor);
    crew->orders.renewals++;
    while (crew->first)
        lope_crew_keep_spare(crew, take_first(crew));
    lope_monitor_leave(crew->monitor);
    lope_intake_renew(&crew->intake);
}

// Runners that have started do it themselves, since one may be deep in a step.
static lope_status restart(lope_sampler *base, lope_key key, lope_error *error) {
    (void)key;
    lope_crew *crew = (lope_crew *)base;
    renew(base);
    lope_monitor_enter(crew->monitor);
    crew->orders.restarts += crew->intake.has_started;
    lope_monitor_leave(crew->monitor);
    for (word i = 0; !crew->intake.has_started && i < crew->member_count; i++) {
        lope_runner *runner = &crew->members[i].runner;
        runner->pool_filled = base->pool_filled;
        if (lope_runner_restart(runner, crew->intake.learner->counters.updates, error) != LOPE_OK)
            return blame(crew, i, error);
    }
    return LOPE_OK;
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
    if (crew->intake.has_started && lope_monitor_is_inherited(crew->monitor))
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
    free_deliveries(crew->first);
    free_deliveries(crew->spares);
    free_deliveries(crew->opened);
    lope_intake_release(&crew->intake);
    lope_monitor_destroy(crew->monitor);
    free(crew->members);
    free(crew);
}

static const lope_sampler_kind crew_kind = {.destroy = destroy,
                                            .restart = restart,
                                            .collect = collect,
                                            .take_episodes = lope_intake_take_episodes,
                                            .hold = hold,
                                            .renew = renew};

static lope_status make_members(lope_crew *crew, lope_error *error) {
    for (word i = 0; i < crew->member_count; i++) {
        lope_crew_member *member = &crew->members[i];
        member->crew = crew;
        member->runner.number = i;
        member->runner.half = crew->intake.half;
        member->runner.listener = (lope_listener){member, NULL, lope_crew_gate, crew->host};
        LOPE_TRY(lope_runner_create(&member->runner, crew->intake.base.agent, crew->intake.config,
                                    error));
    }
    return LOPE_OK;
}

lope_status lope_crew_create(lope_learner *learner, lope_sampling_plan plan, lope_sampler **made,
                             lope_error *error) {
    lope_crew *crew = calloc(1, sizeof *crew);
    *made = (lope_sampler *)crew;
    if (!crew)
        return lope_out_of_memory(error);
    LOPE_TRY(lope_intake_create(&crew->intake, &crew_kind, learner, plan, error));
    word count = learner->agent.envs->share_count;
    crew->host = lope_host_of(&learner->listener);
    crew->members = calloc(count, sizeof *crew->members);
    crew->member_count = crew->members ? count : 0;
    bool whole = crew->members != NULL;
    for (int kind = 0; kind < LOPE_KINDS_OF_WEIGHTS; kind++) {
        crew->editions[kind] = calloc(edition_count(crew), sizeof(lope_edition));
        whole &= crew->editions[kind] != NULL;
    }
    if (!whole)
        return lope_out_of_memory(error);
    LOPE_TRY(lope_monitor_create(crew->member_count + 1, &crew->monitor, error));
    return make_members(crew, error);
}
