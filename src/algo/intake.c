#include "algo/intake.h"

#include "algo/learner_parts.h"
#include "algo/measurements.h"
#include "base/memory.h"

#include <stdlib.h>

#define LAG "diff_num_grad_updates_vs_sampler_policy"

// Each starts with the shape and the room that one agent a copy usually needs.
static lope_status make_batches(lope_intake *intake, lope_error *error) {
    const lope_agent *agent = intake->base.agent;
    word copies = agent->envs->copies / (word)lope_runner_count(intake->config);
    word steps = intake->base.plan.steps;
    word trajectories =
        (word)lope_divide_up((size_t)intake->batch_steps, (size_t)steps * copies) * copies;
    for (word i = 0; i < agent->policy_count; i++) {
        lope_batch *batch = &intake->base.batches[i];
        intake->joiners[i] = (lope_joiner){.batch = batch, .for_filters = intake->half != NULL};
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

lope_status lope_intake_create(lope_intake *intake, const lope_sampler_kind *kind,
                               lope_learner *learner, lope_sampling_plan plan, lope_error *error) {
    const lope_agent *agent = &learner->agent;
    const lope_config *config = intake->config = &learner->training.config;
    intake->base = (lope_sampler){.kind = kind, .plan = plan, .agent = agent, .envs = agent->envs};
    intake->learner = learner;
    intake->half = lope_runner_half_of(&learner->training);
    intake->batch_steps = intake->half              ? 1
                          : config->is_asynchronous ? config->train_batch_size
                                                    : (int64_t)agent->envs->copies * plan.steps;
    intake->base.batches = calloc(agent->policy_count, sizeof(lope_batch));
    intake->joiners = calloc(agent->policy_count, sizeof *intake->joiners);
    return intake->base.batches && intake->joiners ? make_batches(intake, error)
                                                   : lope_out_of_memory(error);
}

void lope_intake_release(lope_intake *intake) {
    for (word i = 0; intake->joiners && i < intake->base.agent->policy_count; i++)
        lope_joiner_release(&intake->joiners[i]);
    lope_manifest_release(&intake->manifest);
    free(intake->joiners);
    free(intake->base.batches);
}

lope_status lope_intake_start(lope_intake *intake, lope_error *error) {
    void *instances[LOPE_MAX_POLICIES];
    for (word i = 0; i < intake->base.agent->policy_count; i++)
        instances[i] = intake->learner->pupils[i].self;
    intake->has_started = true;
    return lope_manifest_make(&intake->manifest, intake->base.agent, intake->half, instances,
                              error);
}

void lope_intake_take_due(lope_intake *intake, bool due[LOPE_KINDS_OF_WEIGHTS]) {
    const lope_learner *learner = intake->learner;
    int64_t age = learner->counters.updates - intake->published.updates;
    due[LOPE_PAST_WEIGHTS] =
        intake->is_outdated || intake->pool_additions != learner->pool_additions;
    due[LOPE_PRESENT_WEIGHTS] = intake->is_outdated || age >= intake->config->broadcast_interval;
    if (due[LOPE_PRESENT_WEIGHTS])
        intake->published = learner->counters;
    intake->pool_additions = learner->pool_additions;
    intake->is_outdated = false;
}

void lope_intake_count_queue(lope_intake *intake, int64_t queued) {
    if (intake->learner->counters.pending_updates == 0)
        intake->tally = (lope_intake_tally){0};
    intake->tally.updates++;
    intake->tally.queued += queued;
}

bool lope_intake_accepts(const lope_intake *intake, lope_parcel parcel) {
    const lope_learner *learner = intake->learner;
    for (word i = 0; i < learner->window_count; i++)
        if (!lope_check_episodes(&parcel))
            return false;
    for (word i = 0; i < learner->agent.policy_count; i++) {
        word samples = 0;
        const void *pupil = learner->pupils[i].self;
        if (!lope_check_batch(&parcel, &intake->joiners[i], &samples) || (samples > 0 && !pupil))
            return false;
        if (intake->half && samples > 0 &&
            !lope_parcel_take(&parcel, intake->half->findings_size(pupil) +
                                           lope_state_words(&intake->manifest.buffers[i])))
            return false;
    }
    return parcel.position == parcel.size;
}

lope_status lope_intake_join(lope_intake *intake, lope_parcel *parcel, word steps, int64_t updates,
                             lope_error *error) {
    const lope_learner *learner = intake->learner;
    for (word i = 0; i < learner->window_count; i++)
        LOPE_TRY(lope_unpack_episodes(parcel, &learner->windows[i], error));
    for (word i = 0; i < learner->agent.policy_count; i++) {
        word before = intake->joiners[i].samples;
        LOPE_TRY(lope_unpack_batch(parcel, &intake->joiners[i], error));
        if (!intake->half || intake->joiners[i].samples == before)
            continue;
        size_t words = intake->half->findings_size(learner->pupils[i].self);
        intake->base.batches[i].findings = (const float *)lope_parcel_take(parcel, words);
        LOPE_TRY(
            lope_unpack_state(parcel, learner->agent.device, &intake->manifest.buffers[i], error));
    }
    int64_t lag = learner->counters.updates - updates;
    lope_intake_tally *tally = &intake->tally;
    tally->parcels++;
    tally->lags += lag;
    tally->greatest_lag = lag > tally->greatest_lag ? lag : tally->greatest_lag;
    intake->joined_steps += steps;
    return LOPE_OK;
}

lope_status lope_intake_finish(lope_intake *intake, lope_error *error) {
    intake->base.steps = intake->joined_steps;
    intake->joined_steps = 0;
    for (word i = 0; i < intake->base.agent->policy_count; i++)
        LOPE_TRY(lope_joiner_finish(&intake->joiners[i], error));
    return LOPE_OK;
}

void lope_intake_renew(lope_intake *intake) {
    for (word i = 0; i < intake->base.agent->policy_count; i++)
        lope_joiner_clear(&intake->joiners[i]);
    intake->joined_steps = 0;
    intake->is_outdated = true;
}

lope_status lope_intake_take_episodes(lope_sampler *sampler, lope_error *error) {
    (void)error;
    for (word i = 0; i < ((lope_intake *)sampler)->learner->window_count; i++)
        lope_window_take_added(&sampler->plan.windows[i]);
    return LOPE_OK;
}

static bool add_measurements(json_t *object, const lope_named_value *values, size_t count) {
    return json_object_update_new(object, lope_measurements(values, count)) == 0;
}

bool lope_intake_report(const lope_sampler *sampler, json_t *result) {
    const lope_intake_tally *tally = &((const lope_intake *)sampler)->tally;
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
