#include "algo/learner.h"

#include "algo/actor_parts.h"
#include "algo/algorithm.h"
#include "algo/evaluator.h"
#include "algo/inheritance.h"
#include "algo/measurements.h"
#include "algo/model.h"
#include "algo/result_hook.h"
#include "algo/streams.h"
#include "algo/transfer.h"
#include "base/clock.h"

#include <stdlib.h>

// A shorter iteration is finished rather than interrupted, so that its checkpoint has a result.
static const double patience_seconds = 0.25;

static const lope_algorithm *const algorithms[] = {&lope_ppo};

struct lope_learner {
    lope_context context;
    const lope_algorithm *algorithm;
    void *self; // the algorithm's
    lope_listener listener;
    lope_evaluator evaluator; // its environments are made when first needed, and are the learner's
    lope_actor *actor;        // made when first needed
    double seconds, pending_seconds;
    char summary[800];
};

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

static lope_status tell_host(lope_learner *learner, lope_learner_event event, json_t *result,
                             lope_error *error) {
    const lope_training *training = &learner->context.training;
    const lope_host *host = lope_host_of(&learner->listener);
    if (!training->config.callbacks)
        return LOPE_OK;
    if (!host->results)
        return lope_fail(error, LOPE_INVALID,
                         "config.callbacks runs in Python: use the lope command that pip installs");
    return host->results->tell(host->context, event, learner, training, result, error);
}

static lope_status prepare_evaluator(lope_learner *learner, int episodes, lope_error *error) {
    if (learner->evaluator.envs)
        return LOPE_OK;
    const lope_training *training = &learner->context.training;
    lope_envs_request request = {training, lope_evaluation_copies(training, episodes), true,
                                 &learner->listener};
    LOPE_TRY(lope_envs_create(&request, &learner->evaluator.envs, error));
    lope_state unsaved = {0};
    lope_envs_attach(learner->evaluator.envs, learner->context.agent.device, &unsaved);
    lope_state_release(&unsaved);
    return LOPE_OK;
}

// Makes every part and reserves its memory.
static lope_status assemble(lope_learner *learner, lope_error *error) {
    lope_context *context = &learner->context;
    const lope_config *config = &context->training.config;
    lope_agent *agent = &context->agent;
    for (size_t i = 0; i < LOPE_COUNT(algorithms); i++)
        if (strcmp(algorithms[i]->name, context->training.run) == 0)
            learner->algorithm = algorithms[i];
    if (!learner->algorithm)
        return lope_fail(error, LOPE_INVALID, "there is no algorithm %s", context->training.run);

    LOPE_TRY(lope_agent_create(agent, &context->training, (word)config->copies, NULL,
                               &learner->listener, error));
    lope_rollout_plan plan = {.steps = (word)config->steps_per_copy,
                              .whole_episodes = config->batch_mode == LOPE_COMPLETE_EPISODES,
                              .keeps_samples = true,
                              .explores = true,
                              .gamma = (float)config->gamma};
    LOPE_TRY(lope_rollout_create(&context->rollout, plan, agent->envs, &agent->policy,
                                 &agent->state, error));
    LOPE_TRY(lope_window_create(&context->window, agent->device,
                                (word)config->metrics_num_episodes_for_smoothing, &agent->state,
                                error));
    register_counters(&context->counters, &agent->state);
    LOPE_TRY(learner->algorithm->create(context, &learner->self, error));
    if (config->evaluation_interval > 0)
        LOPE_TRY(prepare_evaluator(learner, config->evaluation_duration, error));
    return agent->state.out_of_memory ? lope_out_of_memory(error) : LOPE_OK;
}

static lope_status restart_envs(lope_context *context, lope_error *error) {
    lope_key key = lope_stream(context->training.seed, LOPE_FOR_ENVS, context->counters.updates);
    return lope_rollout_restart(&context->rollout, key, error);
}

static lope_status initialise(lope_learner *learner, lope_error *error) {
    lope_context *context = &learner->context;
    lope_agent *agent = &context->agent;
    LOPE_TRY(lope_policy_initialise(&agent->policy, agent->device, error));
    LOPE_TRY(lope_policy_draw_weights(&agent->policy, agent->device,
                                      lope_stream(context->training.seed, LOPE_FOR_WEIGHTS, 0),
                                      error));
    LOPE_TRY(restart_envs(context, error));
    lope_format(learner->summary, sizeof learner->summary, "%s on %s, %u copies x %u steps, on %s",
                learner->algorithm->name, agent->envs->name, agent->envs->copies,
                context->rollout.plan.steps, lope_device_description(agent->device));
    return learner->algorithm->start(learner->self, false, error);
}

static lope_status with_remedy(lope_status status, lope_error *error) {
    if (status == LOPE_MEMORY)
        lope_extend_error(error, ". Smaller values of train_batch_size, minibatch_size, "
                                 "num_envs_per_env_runner or model.fcnet_hiddens need less");
    return status;
}

lope_status lope_learner_create(const lope_training *training, const lope_listener *listener,
                                lope_learner **created, lope_error *error) {
    lope_learner *learner = calloc(1, sizeof *learner);
    if (!learner)
        return lope_out_of_memory(error);
    learner->context.training = *training;
    json_incref(training->document);
    if (listener)
        learner->listener = *listener;
    lope_status status = assemble(learner, error);
    if (status == LOPE_OK)
        status = initialise(learner, error);
    if (status == LOPE_OK)
        status = tell_host(learner, LOPE_LEARNER_MADE, NULL, error);
    if (status == LOPE_OK)
        *created = learner;
    else
        lope_learner_destroy(learner);
    return with_remedy(status, error);
}

void lope_learner_destroy(lope_learner *learner) {
    if (!learner)
        return;
    if (learner->self)
        learner->algorithm->destroy(learner->self);
    lope_actor_close(learner->actor);
    lope_evaluator_release(&learner->evaluator);
    lope_envs_destroy(learner->evaluator.envs);
    lope_window_release(&learner->context.window);
    lope_rollout_release(&learner->context.rollout);
    lope_agent_release(&learner->context.agent);
    lope_training_release(&learner->context.training);
    free(learner);
}

const char *lope_learner_summary(const lope_learner *learner) {
    return learner->summary;
}

lope_progress lope_learner_progress(const lope_learner *learner) {
    const lope_context *context = &learner->context;
    return (lope_progress){.iterations = context->counters.iterations,
                           .pending_updates = context->counters.pending_updates,
                           .steps = context->counters.steps,
                           .episodes = context->window.lifetime,
                           .seconds = learner->seconds + learner->pending_seconds,
                           .window_is_full = context->window.lengths[0] != 0,
                           .reward_threshold = context->agent.envs->reward_threshold};
}

lope_status lope_learner_evaluate(lope_learner *learner, const lope_evaluation_request *request,
                                  lope_evaluation *evaluation, lope_error *error) {
    LOPE_TRY(prepare_evaluator(learner, request->episodes, error));
    return lope_evaluator_play(&learner->evaluator, &learner->context.agent.policy, request,
                               &learner->listener, evaluation, error);
}

lope_status lope_learner_actor(lope_learner *learner, lope_actor **actor, lope_error *error) {
    const lope_context *context = &learner->context;
    if (!learner->actor)
        LOPE_TRY(lope_actor_borrow(&context->agent.policy, context->agent.device,
                                   context->training.seed, &learner->actor, error));
    *actor = learner->actor;
    return LOPE_OK;
}

static json_t *episodes_json(lope_episode_summary episodes, const char *count_name, int64_t count) {
    const lope_named_value values[] = {{"episode_return_mean", episodes.return_mean},
                                       {"episode_return_min", episodes.return_min},
                                       {"episode_return_max", episodes.return_max},
                                       {"episode_len_mean", episodes.length_mean}};
    json_t *object = lope_measurements(values, LOPE_COUNT(values));
    if (object && json_object_set_new(object, count_name, json_integer(count)) != 0) {
        json_decref(object);
        return NULL;
    }
    return object;
}

// Describes the pending iteration as if it were finished. `evaluation` may be NULL.
static lope_status make_result(const lope_learner *learner, const lope_evaluation *evaluation,
                               json_t **result, lope_error *error) {
    const lope_counters *counters = &learner->context.counters;
    const lope_episode_window *window = &learner->context.window;
    json_t *statistics = NULL;
    LOPE_TRY(learner->algorithm->report(learner->self, &statistics, error));
    double seconds = learner->pending_seconds;
    *result = json_pack("{sI sf sf sI sf ss so s{so}}", "training_iteration",
                        (json_int_t)counters->iterations + 1, "time_total_s",
                        learner->seconds + seconds, "time_this_iter_s", seconds,
                        "num_env_steps_sampled_lifetime", (json_int_t)counters->steps,
                        "env_steps_per_s", (double)counters->pending_steps / fmax(seconds, 1e-9),
                        "device", lope_device_name(learner->context.agent.device), "env_runners",
                        episodes_json(lope_summarise_episodes(window->returns, window->lengths,
                                                              window->op.capacity),
                                      "num_episodes_lifetime", window->lifetime),
                        "learners", LOPE_POLICY_NAME, statistics);
    if (*result && evaluation) {
        lope_episode_summary summary = {.return_mean = evaluation->return_mean,
                                        .return_min = evaluation->return_min,
                                        .return_max = evaluation->return_max,
                                        .length_mean = evaluation->length_mean};
        json_t *episodes = episodes_json(summary, "num_episodes", evaluation->episodes);
        if (json_object_set_new(*result, "evaluation",
                                json_pack("{so}", "env_runners", episodes))) {
            json_decref(*result);
            *result = NULL;
        }
    }
    return *result ? LOPE_OK : lope_out_of_memory(error);
}

lope_status lope_learner_result_keys(const lope_learner *learner, json_t **keys,
                                     lope_error *error) {
    lope_evaluation evaluation = {0};
    bool evaluates = learner->context.training.config.evaluation_interval > 0;
    return make_result(learner, evaluates ? &evaluation : NULL, keys, error);
}

static lope_status update_once(lope_learner *learner, lope_error *error) {
    lope_context *context = &learner->context;
    lope_counters *counters = &context->counters;
    lope_key key = lope_stream(context->training.seed, LOPE_FOR_ACTIONS, counters->updates);
    if (context->agent.policy.foreign)
        lope_foreign_seed(context->agent.policy.foreign,
                          lope_stream(context->training.seed, LOPE_FOR_MODEL, counters->updates));
    if (lope_rollout_collect(&context->rollout, context->agent.envs->copies, key, NULL, error)) {
        lope_error earlier; // an environment may only be passing on what an update did
        if (learner->algorithm->check(learner->self, &earlier) == LOPE_DIVERGED)
            *error = earlier;
        return error->status;
    }
    LOPE_TRY(learner->algorithm->update(learner->self, error));
    counters->updates++;
    counters->pending_updates++;
    counters->steps += context->rollout.samples.count;
    counters->pending_steps += context->rollout.samples.count;
    return LOPE_OK;
}

static bool needs_update(const lope_context *context) {
    return context->counters.pending_steps <
           context->training.config.min_sample_timesteps_per_iteration;
}

// Does what is left of the pending iteration. Sets `evaluation` if one is due.
static lope_status work(lope_learner *learner, double start, lope_evaluation *evaluation,
                        lope_error *error) {
    lope_context *context = &learner->context;
    bool interrupted = false;
    do {
        LOPE_TRY(update_once(learner, error));
        interrupted =
            lope_seconds() - start >= patience_seconds && lope_is_interrupted(&learner->listener);
    } while (needs_update(context) && !interrupted);
    LOPE_TRY(learner->algorithm->check(learner->self, error));
    LOPE_TRY(lope_window_take(&context->window, context->agent.device, error));
    if (needs_update(context))
        return lope_fail(error, LOPE_INTERRUPTED, "interrupted");

    const lope_config *config = &context->training.config;
    int64_t iteration = context->counters.iterations + 1;
    if (config->evaluation_interval == 0 || iteration % config->evaluation_interval != 0)
        return LOPE_OK;
    LOPE_TRY(tell_host(learner, LOPE_EVALUATION_STARTS, NULL, error));
    lope_key key = lope_stream(context->training.seed, LOPE_FOR_EVALUATION, iteration);
    lope_evaluation_request request = {config->evaluation_duration,
                                       (uint64_t)key.high << 32 | key.low,
                                       config->evaluation_explore};
    // No listener: the update's statistics are not state, so this iteration must reach its result.
    return lope_evaluator_play(&learner->evaluator, &context->agent.policy, &request, NULL,
                               evaluation, error);
}

lope_status lope_learner_iterate(lope_learner *learner, json_t **result, lope_error *error) {
    double start = lope_seconds();
    lope_evaluation evaluation = {0};
    lope_status status = work(learner, start, &evaluation, error);
    learner->pending_seconds += lope_seconds() - start;
    if (status != LOPE_OK)
        return with_remedy(status, error);
    LOPE_TRY(make_result(learner, evaluation.episodes ? &evaluation : NULL, result, error));
    lope_counters *counters = &learner->context.counters;
    counters->iterations++;
    counters->pending_updates = counters->pending_steps = 0;
    learner->seconds += learner->pending_seconds;
    learner->pending_seconds = 0;
    status = tell_host(learner, LOPE_RESULT_MADE, *result, error);
    if (status != LOPE_OK) {
        json_decref(*result);
        *result = NULL;
    }
    return status;
}

lope_status lope_learner_capture(lope_learner *learner, lope_snapshot *snapshot,
                                 lope_error *error) {
    const lope_context *context = &learner->context;
    const lope_counters *counters = &context->counters;
    lope_envs *envs = context->agent.envs;
    if (envs->kind->save)
        envs->kind->save(envs);
    LOPE_TRY(lope_capture_state(context->agent.device, &context->agent.state, snapshot, error));
    LOPE_TRY(lope_snapshot_put(snapshot, "training",
                               lope_training_portable_json(&context->training), error));
    LOPE_TRY(lope_snapshot_put(snapshot, "spaces", lope_agent_spaces_json(&context->agent), error));
    LOPE_TRY(lope_model_describe(&context->agent.policy, snapshot, error));
    json_t *progress = json_pack(
        "{sI sI sI sf sf}", "training_iteration", (json_int_t)counters->iterations,
        "pending_updates", (json_int_t)counters->pending_updates, "num_env_steps_sampled_lifetime",
        (json_int_t)counters->steps, "time_total_s", learner->seconds + learner->pending_seconds,
        "time_this_iter_s", learner->pending_seconds);
    return lope_snapshot_put(snapshot, "progress", progress, error);
}

// Why the episodes in the snapshot cannot go on, or NULL if they can.
static const char *reason_to_restart(const lope_context *context, const lope_snapshot *snapshot,
                                     bool same_env) {
    json_t *training = lope_snapshot_get(snapshot, "training");
    bool same_config =
        json_equal(json_object_get(json_object_get(training, "config"), "env_config"),
                   context->training.env_config);
    json_decref(training);
    if (!same_env || !same_config)
        return "the environment or its env_config has changed";
    if (context->agent.envs->why_not_restorable)
        return context->agent.envs->why_not_restorable;
    if (!lope_copies_fit(&context->agent.state, snapshot))
        return "the number of copies or the size of their state has changed";
    return NULL;
}

// `listener`, which may be NULL, is warned if the episodes start again.
static lope_status restore(lope_learner *learner, const lope_snapshot *snapshot,
                           const lope_listener *listener, lope_error *error) {
    lope_context *context = &learner->context;
    lope_agent *agent = &context->agent;
    bool same_env = false;
    LOPE_TRY(lope_agent_check_spaces(agent, snapshot, &same_env, error));
    const char *reason = reason_to_restart(context, snapshot, same_env);
    LOPE_TRY(lope_restore_state(agent->device, &agent->state, snapshot, !reason, "", error));
    if (reason) {
        LOPE_TRY(restart_envs(context, error));
        if (context->counters.updates > 0)
            lope_say(listener, LOPE_WARNING, "unfinished episodes start again, because %s", reason);
    } else if (agent->envs->kind->load) {
        agent->envs->kind->load(agent->envs);
    }

    json_t *progress = lope_snapshot_get(snapshot, "progress");
    learner->pending_seconds = json_number_value(json_object_get(progress, "time_this_iter_s"));
    learner->seconds =
        json_number_value(json_object_get(progress, "time_total_s")) - learner->pending_seconds;
    json_decref(progress);
    LOPE_TRY(learner->algorithm->start(learner->self, true, error));
    return tell_host(learner, LOPE_LEARNER_RESTORED, NULL, error);
}

lope_status lope_learner_restore(lope_learner *learner, const lope_snapshot *snapshot,
                                 lope_error *error) {
    return restore(learner, snapshot, &learner->listener, error);
}

// The caller releases `chosen` whatever the status.
static lope_status choose_weights(const lope_state *state, lope_state *chosen, lope_error *error) {
    for (size_t i = 0; i < state->count; i++) {
        const char *name = state->entries[i].name;
        if (lope_starts_with(name, LOPE_POLICY_NAME "/model/") ||
            lope_starts_with(name, LOPE_POLICY_NAME "/observation_filter/"))
            lope_state_add(chosen, state->entries[i], "%s", name);
    }
    return chosen->out_of_memory ? lope_out_of_memory(error) : LOPE_OK;
}

lope_status lope_learner_get_weights(lope_learner *learner, lope_snapshot *weights,
                                     lope_error *error) {
    const lope_agent *agent = &learner->context.agent;
    lope_state chosen = {0};
    lope_status status = choose_weights(&agent->state, &chosen, error);
    if (status == LOPE_OK)
        status = lope_capture_state(agent->device, &chosen, weights, error);
    lope_state_release(&chosen);
    return status;
}

lope_status lope_learner_set_weights(lope_learner *learner, const lope_snapshot *weights,
                                     lope_error *error) {
    const lope_agent *agent = &learner->context.agent;
    lope_state chosen = {0};
    lope_status status = choose_weights(&agent->state, &chosen, error);
    if (status == LOPE_OK)
        status = lope_restore_state(agent->device, &chosen, weights, false, "", error);
    lope_state_release(&chosen);
    return status == LOPE_OK ? learner->algorithm->start(learner->self, true, error) : status;
}

lope_status lope_learner_inherit(lope_learner *learner, const lope_snapshot *donor,
                                 const lope_snapshot *own, lope_error *error) {
    lope_snapshot heir = {0};
    lope_status status = lope_make_heir(&learner->context, donor, own, &heir, error);
    if (status == LOPE_OK)
        status = restore(learner, &heir, NULL, error);
    lope_snapshot_release(&heir);
    return status;
}
