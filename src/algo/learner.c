#include "algo/learner_parts.h"

#include "algo/actor_parts.h"
#include "algo/cohort.h"
#include "algo/crew.h"
#include "algo/exploration.h"
#include "algo/fleet.h"
#include "algo/pool.h"
#include "algo/streams.h"
#include "base/clock.h"
#include "config/show.h"

#include <stdlib.h>

static const lope_algorithm *const algorithms[] = {&lope_ppo,    &lope_a2c,  &lope_a3c,
                                                   &lope_impala, &lope_appo, &lope_dqn,
                                                   &lope_sac,    &lope_td3,  &lope_ddpg};

static void register_counters(lope_counters *counters, lope_state *state) {
    const struct {
        const char *name;
        int64_t *value;
    } all[] = {{"iterations", &counters->iterations},
               {"updates", &counters->updates},
               {"steps", &counters->steps},
               {"pending_updates", &counters->pending_updates},
               {"pending_steps", &counters->pending_steps}};
    for (size_t i = 0; i < LOPE_COUNT(all); i++)
        lope_state_add(state, (lope_state_entry){.dtype = LOPE_I64, .host = all[i].value},
                       "progress/%s", all[i].name);
}

lope_status lope_learner_tell_host(lope_learner *learner, lope_learner_event event, json_t *result,
                                   lope_error *error) {
    const lope_training *training = &learner->training;
    const lope_host *host = lope_host_of(&learner->listener);
    if (!training->config.callbacks || lope_learner_follows(learner))
        return LOPE_OK;
    if (!host->results)
        return lope_fail(error, LOPE_INVALID,
                         "config.callbacks runs in Python: use the lope command that pip installs");
    return host->results->tell(host->context, event, learner, training, result, error);
}

static lope_status prepare_evaluator(lope_learner *learner, int episodes, lope_error *error) {
    if (learner->evaluator.envs)
        return LOPE_OK;
    const lope_training *training = &learner->training;
    lope_envs_request request = {training, lope_evaluation_copies(training, episodes), true,
                                 .listener = &learner->listener};
    LOPE_TRY(lope_envs_create(&request, &learner->evaluator.envs, error));
    lope_state unsaved = {0};
    lope_envs_attach(learner->evaluator.envs, learner->agent.device, &unsaved);
    lope_state_release(&unsaved);
    return LOPE_OK;
}

static lope_status make_windows(lope_learner *learner, lope_error *error) {
    lope_agent *agent = &learner->agent;
    word count = lope_window_count(agent);
    learner->windows = calloc(count, sizeof *learner->windows);
    if (!learner->windows)
        return lope_out_of_memory(error);
    learner->window_count = count;
    for (word i = 0; i < count; i++) {
        const char *owner = i == 0          ? NULL
                            : i + 1 < count ? agent->players[i - 1].policy.name
                                            : LOPE_PAST_NAME;
        LOPE_TRY(
            lope_window_create(&learner->windows[i], agent->device,
                               (word)learner->training.config.metrics_num_episodes_for_smoothing,
                               owner, &agent->state, error));
    }
    return LOPE_OK;
}

static lope_status make_pupils(lope_learner *learner, lope_error *error) {
    lope_agent *agent = &learner->agent;
    learner->pupils = calloc(agent->policy_count, sizeof *learner->pupils);
    if (!learner->pupils)
        return lope_out_of_memory(error);
    word learners = 0;
    for (word i = 0; i < agent->policy_count; i++)
        learners += agent->players[i].trains;
    for (word i = 0; i < agent->policy_count; i++) {
        const lope_player *player = &agent->players[i];
        lope_pupil *pupil = &learner->pupils[i];
        pupil->context =
            (lope_context){&player->training,  &player->policy, &learner->sampler->batches[i],
                           &learner->counters, agent->device,   &agent->state,
                           &learner->listener, agent->envs,     .learners = learners};
        if (player->trains)
            LOPE_TRY(learner->algorithm->create(&pupil->context, &pupil->self, error));
    }
    return LOPE_OK;
}

// Makes every part and reserves its memory.
static lope_status assemble(lope_learner *learner, lope_error *error) {
    const lope_training *training = &learner->training;
    const lope_config *config = &training->config;
    lope_agent *agent = &learner->agent;
    for (size_t i = 0; i < LOPE_COUNT(algorithms); i++)
        if (strcmp(algorithms[i]->name, training->run) == 0)
            learner->algorithm = algorithms[i];
    if (!learner->algorithm)
        return lope_fail(error, LOPE_INVALID, "there is no algorithm %s", training->run);

    LOPE_TRY(
        lope_agent_create(agent, training, (word)config->copies, NULL, &learner->listener, error));
    LOPE_TRY(make_windows(learner, error));
    lope_sampling_plan plan = lope_learning_plan(config, learner->windows);
    if (agent->envs->remote)
        LOPE_TRY(lope_fleet_create(learner, plan, &learner->sampler, error));
    else if (config->is_asynchronous)
        LOPE_TRY(lope_crew_create(learner, plan, &learner->sampler, error));
    else
        LOPE_TRY(
            lope_sampler_create(agent, agent->envs, plan, &agent->state, &learner->sampler, error));
    register_counters(&learner->counters, &agent->state);
    if (agent->pool_size > 0)
        lope_state_add(&agent->state,
                       (lope_state_entry){.dtype = LOPE_I64, .host = &learner->pool_additions},
                       LOPE_POOL_ADDITIONS);
    LOPE_TRY(make_pupils(learner, error));
    if (config->evaluation_interval > 0)
        LOPE_TRY(prepare_evaluator(learner, config->evaluation_duration, error));
    return agent->state.out_of_memory ? lope_out_of_memory(error) : LOPE_OK;
}

static void count_pool(lope_learner *learner) {
    int64_t added = learner->pool_additions, size = learner->agent.pool_size;
    learner->sampler->pool_filled = (word)(added < 0 ? 0 : added < size ? added : size);
}

lope_status lope_learner_restart_envs(lope_learner *learner, lope_error *error) {
    lope_key key = lope_stream(learner->training.seed, LOPE_FOR_ENVS, learner->counters.updates);
    count_pool(learner);
    return learner->sampler->kind->restart(learner->sampler, key, error);
}

lope_status lope_learner_start(lope_learner *learner, bool restored, lope_error *error) {
    if (learner->sampler->kind->renew)
        learner->sampler->kind->renew(learner->sampler);
    for (word i = 0; i < learner->agent.policy_count; i++)
        if (learner->pupils[i].self)
            LOPE_TRY(learner->algorithm->start(learner->pupils[i].self, restored, error));
    return LOPE_OK;
}

static lope_status initialise(lope_learner *learner, lope_error *error) {
    lope_agent *agent = &learner->agent;
    for (word i = 0; i < agent->player_count; i++) {
        lope_policy *policy = &agent->players[i].policy;
        LOPE_TRY(lope_policy_initialise(policy, agent->device, error));
        if (i < agent->policy_count)
            LOPE_TRY(lope_policy_draw_weights(
                policy, agent->device, lope_stream(learner->training.seed, LOPE_FOR_WEIGHTS, i),
                error));
    }
    LOPE_TRY(lope_learner_restart_envs(learner, error));
    word copies = agent->envs->copies, steps = learner->sampler->plan.steps;
    word runners = agent->envs->share_count;
    char policies[64] = "", crew[64] = "", others[64] = "";
    if (learner->cohort)
        lope_format(others, sizeof others, " for each of %d learners",
                    learner->training.config.num_learners);
    if (runners > 0)
        lope_format(crew, sizeof crew, " in %u asynchronous runner%s", runners,
                    runners == 1 ? "" : "s");
    if (agent->envs->seats)
        lope_format(policies, sizeof policies, " with %u polic%s%s", agent->policy_count,
                    agent->policy_count == 1 ? "y" : "ies",
                    agent->pool_size ? " and self-play" : "");
    lope_format(learner->summary, sizeof learner->summary,
                "%s on %s%s, %u cop%s x %u step%s%s%s, on %s", learner->algorithm->name,
                agent->envs->name, policies, copies, copies == 1 ? "y" : "ies", steps,
                steps == 1 ? "" : "s", crew, others, lope_device_description(agent->device));
    return lope_learner_start(learner, false, error);
}

static lope_status with_remedy(lope_status status, lope_error *error) {
    if (status == LOPE_MEMORY)
        lope_extend_error(error, ". Smaller values of train_batch_size, minibatch_size, "
                                 "num_envs_per_env_runner or model.fcnet_hiddens need less");
    return status;
}

lope_status lope_learner_create(const lope_training *training, const lope_listener *listener,
                                lope_learner **created, lope_error *error) {
    return training->config.num_learners > 1
               ? lope_cohort_create(training, listener, created, error)
               : lope_learner_make(training, listener, NULL, created, error);
}

lope_status lope_learner_make(const lope_training *training, const lope_listener *listener,
                              lope_peers *peers, lope_learner **created, lope_error *error) {
    lope_learner *learner = calloc(1, sizeof *learner);
    if (!learner)
        return lope_peers_abandon(peers, lope_out_of_memory(error), error);
    learner->training = *training;
    json_incref(training->document);
    if (listener)
        learner->listener = *listener;
    lope_status status = peers ? lope_cohort_enrol(learner, peers, error) : LOPE_OK;
    if (status == LOPE_OK)
        status = assemble(learner, error);
    if (status == LOPE_OK)
        status = initialise(learner, error);
    if (status == LOPE_OK && peers)
        status = lope_cohort_begin(learner, error);
    if (lope_cohort_tell(learner, status, error) == LOPE_OK)
        status = lope_learner_tell_host(learner, LOPE_LEARNER_MADE, NULL, error);
    if (status == LOPE_OK)
        *created = learner;
    else
        lope_learner_destroy(learner);
    return with_remedy(status, error);
}

void lope_learner_destroy(lope_learner *learner) {
    if (!learner)
        return;
    lope_cohort_dismiss(learner);
    for (word i = 0; learner->pupils && i < learner->agent.policy_count; i++) {
        if (learner->pupils[i].self)
            learner->algorithm->destroy(learner->pupils[i].self);
        lope_actor_close(learner->pupils[i].actor);
        json_decref(learner->pupils[i].heard);
    }
    free(learner->pupils);
    lope_evaluator_release(&learner->evaluator);
    lope_envs_destroy(learner->evaluator.envs);
    lope_sampler_destroy(learner->sampler);
    for (word i = 0; i < learner->window_count; i++)
        lope_window_release(&learner->windows[i]);
    free(learner->windows);
    lope_agent_release(&learner->agent);
    lope_cohort_release(learner->cohort);
    lope_training_release(&learner->training);
    free(learner);
}

const char *lope_learner_summary(const lope_learner *learner) {
    return learner->summary;
}

lope_progress lope_learner_progress(const lope_learner *learner) {
    return (lope_progress){.iterations = learner->counters.iterations,
                           .pending_updates = learner->counters.pending_updates,
                           .steps = learner->counters.steps,
                           .episodes = learner->windows->lifetime,
                           .seconds = learner->seconds + learner->pending_seconds,
                           .window_is_full = learner->windows->lengths[0] != 0,
                           .reward_threshold = learner->agent.envs->reward_threshold};
}

lope_status lope_learner_evaluate(lope_learner *learner, const lope_evaluation_request *request,
                                  lope_evaluation *evaluation, lope_error *error) {
    LOPE_TRY(prepare_evaluator(learner, request->episodes, error));
    return lope_evaluator_play(&learner->evaluator, &learner->agent, request, &learner->listener,
                               evaluation, error);
}

lope_status lope_learner_actor(lope_learner *learner, const char *policy, lope_actor **actor,
                               lope_error *error) {
    const lope_agent *agent = &learner->agent;
    const char *wanted = policy                     ? policy
                         : agent->policy_count == 1 ? agent->players->policy.name
                                                    : LOPE_POLICY_NAME;
    for (word i = 0; i < agent->policy_count; i++) {
        lope_pupil *pupil = &learner->pupils[i];
        if (strcmp(pupil->context.policy->name, wanted) != 0)
            continue;
        if (!pupil->actor)
            LOPE_TRY(lope_actor_borrow(pupil->context.policy, agent->device,
                                       learner->training.seed + i, &pupil->actor, error));
        *actor = pupil->actor;
        return LOPE_OK;
    }
    lope_set_error(error, LOPE_INVALID,
                   "there is no policy %s. Allowed:", lope_show_text(wanted).text);
    for (word i = 0; i < agent->policy_count; i++)
        lope_extend_error(error, "%s %s", i ? "," : "", agent->players[i].policy.name);
    return LOPE_INVALID;
}

static lope_status check_updates(const lope_learner *learner, lope_error *error) {
    for (word i = 0; i < learner->agent.policy_count; i++) {
        const lope_pupil *pupil = &learner->pupils[i];
        if (!pupil->self || learner->algorithm->check(pupil->self, error) == LOPE_OK)
            continue;
        return learner->agent.policy_count == 1
                   ? error->status
                   : lope_prefix_error(error, "policy %s: ", pupil->context.policy->name);
    }
    return LOPE_OK;
}

static lope_status set_exploration(const lope_learner *learner, lope_error *error) {
    const lope_agent *agent = &learner->agent;
    const lope_config *config = &learner->training.config;
    int64_t steps = learner->counters.steps;
    for (word i = 0; i < agent->policy_count; i++) {
        if (!agent->players[i].trains)
            continue;
        lope_exploring when = {(double)steps,
                               (word)(steps / config->copies / lope_learner_count(config)),
                               lope_stream(learner->training.seed, LOPE_FOR_NOISE, i)};
        LOPE_TRY(lope_explore_at(&agent->players[i].policy, agent->device, when, error));
    }
    return LOPE_OK;
}

lope_status lope_learner_teach(lope_learner *learner, word policy, lope_error *error) {
    LOPE_TRY(learner->algorithm->update(learner->pupils[policy].self, error));
    learner->pupils[policy].learned_in = learner->counters.iterations + 1;
    return LOPE_OK;
}

// Adds the time since `start` to a timer, and gives the present time.
static double lap(double *timer, double start) {
    double now = lope_seconds();
    *timer += now - start;
    return now;
}

// One of several learners that is interrupted while it samples sets `*is_cut`, and still takes
// part.
static lope_status update_once(lope_learner *learner, bool *is_cut, lope_error *error) {
    const lope_agent *agent = &learner->agent;
    lope_sampler *sampler = learner->sampler;
    lope_counters *counters = &learner->counters;
    uint64_t seed = learner->training.seed;
    lope_agent_seed_models(agent, lope_stream(seed, LOPE_FOR_MODEL, counters->updates));
    count_pool(learner);
    LOPE_TRY(set_exploration(learner, error));
    lope_key key = lope_stream(seed, LOPE_FOR_ACTIONS, counters->updates);
    double mark = lope_seconds();
    lope_status status = sampler->kind->collect(sampler, agent->envs->copies, key, NULL, error);
    mark = lap(&learner->timers.sampling, mark);
    *is_cut = status == LOPE_INTERRUPTED && learner->cohort;
    if (status != LOPE_OK && !*is_cut) {
        lope_error earlier; // an environment may only be passing on what an update did
        if (check_updates(learner, &earlier) == LOPE_DIVERGED)
            *error = earlier;
        return error->status;
    }
    int64_t steps = sampler->steps;
    if (learner->cohort)
        LOPE_TRY(lope_cohort_update(learner, !*is_cut, &steps, error));
    for (word i = 0; !learner->cohort && i < agent->policy_count; i++)
        if (learner->pupils[i].self && sampler->batches[i].samples.count > 0)
            LOPE_TRY(lope_learner_teach(learner, i, error));
    lap(&learner->timers.learning, mark);
    counters->updates++;
    counters->pending_updates++;
    counters->steps += steps;
    counters->pending_steps += steps;
    return LOPE_OK;
}

static bool needs_update(const lope_learner *learner) {
    return learner->counters.pending_steps <
           learner->training.config.min_sample_timesteps_per_iteration;
}

static lope_status update_until_due(lope_learner *learner, double start, lope_error *error) {
    bool interrupted = false;
    if (learner->cohort)
        LOPE_TRY(lope_cohort_begin_iteration(learner, error));
    do {
        LOPE_TRY(update_once(learner, &interrupted, error));
        interrupted |= lope_seconds() - start >= LOPE_PATIENCE_SECONDS &&
                       lope_is_interrupted(&learner->listener);
        if (learner->cohort && needs_update(learner))
            LOPE_TRY(lope_cohort_agree(learner, &interrupted, error));
    } while (needs_update(learner) && !interrupted);
    return needs_update(learner) ? LOPE_INTERRUPTED : LOPE_OK;
}

// Does what is left of the pending iteration. Sets `evaluation` if one is due.
static lope_status work(lope_learner *learner, double start, lope_evaluation *evaluation,
                        lope_error *error) {
    lope_status status = update_until_due(learner, start, error);
    if (learner->sampler->kind->hold)
        learner->sampler->kind->hold(learner->sampler);
    if (status != LOPE_OK && status != LOPE_INTERRUPTED)
        return status;
    double mark = lope_seconds();
    LOPE_TRY(check_updates(learner, error)); // waits for a GPU to finish the last update
    lap(&learner->timers.learning, mark);
    LOPE_TRY(learner->sampler->kind->take_episodes(learner->sampler, error));
    if (learner->cohort)
        LOPE_TRY(lope_cohort_end_iteration(learner, status == LOPE_OK, error));
    if (status == LOPE_INTERRUPTED)
        return lope_fail(error, LOPE_INTERRUPTED, "interrupted");

    const lope_config *config = &learner->training.config;
    int64_t iteration = learner->counters.iterations + 1;
    if (learner->agent.pool_size > 0 && iteration % config->self_play.interval == 0)
        LOPE_TRY(lope_pool_add(&learner->agent, &learner->pool_additions, error));
    if (config->evaluation_interval == 0 || iteration % config->evaluation_interval != 0)
        return LOPE_OK;
    LOPE_TRY(lope_learner_tell_host(learner, LOPE_EVALUATION_STARTS, NULL, error));
    lope_key key = lope_stream(learner->training.seed, LOPE_FOR_EVALUATION, iteration);
    lope_evaluation_request request = {config->evaluation_duration,
                                       (uint64_t)key.high << 32 | key.low,
                                       config->evaluation_explore};
    mark = lope_seconds();
    // No listener: the update's statistics are not state, so this iteration must reach its result.
    status = lope_evaluator_play(&learner->evaluator, &learner->agent, &request, NULL, evaluation,
                                 error);
    lap(&learner->timers.evaluating, mark);
    return status;
}

lope_status lope_learner_iterate(lope_learner *learner, json_t **result, lope_error *error) {
    double start = lope_seconds();
    lope_evaluation evaluation = {0};
    lope_status status = work(learner, start, &evaluation, error);
    learner->pending_seconds += lope_seconds() - start;
    if (status == LOPE_INTERRUPTED)
        return status;
    if (status != LOPE_OK)
        return with_remedy(lope_cohort_tell(learner, status, error), error);
    LOPE_TRY(
        lope_learner_describe(learner, evaluation.episodes ? &evaluation : NULL, result, error));
    lope_counters *counters = &learner->counters;
    counters->iterations++;
    counters->pending_updates = counters->pending_steps = 0;
    learner->seconds += learner->pending_seconds;
    learner->pending_seconds = 0;
    learner->timers = (lope_timers){0};
    status = lope_learner_tell_host(learner, LOPE_RESULT_MADE, *result, error);
    if (status != LOPE_OK) {
        json_decref(*result);
        *result = NULL;
    }
    return status;
}
