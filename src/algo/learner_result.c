// An iteration's result.
#include "algo/learner_parts.h"

#include "algo/intake.h"
#include "algo/measurements.h"

#define POLICY_RETURNS "module_episode_returns_mean"

// Takes over `value`. Gives up on `*object` if either is NULL.
static void put(json_t **object, const char *key, json_t *value) {
    if (json_object_set_new(*object, key, value) != 0) {
        json_decref(*object);
        *object = NULL;
    }
}

static json_t *episodes_json(lope_episode_summary episodes, const char *count_name, int64_t count) {
    const lope_named_value values[] = {{"episode_return_mean", episodes.return_mean},
                                       {"episode_return_min", episodes.return_min},
                                       {"episode_return_max", episodes.return_max},
                                       {"episode_len_mean", episodes.length_mean}};
    json_t *object = lope_measurements(values, LOPE_COUNT(values));
    put(&object, count_name, json_integer(count));
    return object;
}

static lope_episode_summary summary_of(const lope_episode_window *window) {
    return lope_summarise_episodes(window->returns, window->lengths, window->op.capacity);
}

static json_t *sampling_json(const lope_learner *learner) {
    const lope_agent *agent = &learner->agent;
    json_t *object = episodes_json(summary_of(learner->windows), "num_episodes_lifetime",
                                   learner->windows->lifetime);
    if (!agent->envs->seats)
        return object;
    lope_named_value returns[LOPE_MAX_POLICIES + 1];
    word count = agent->policy_count + (agent->pool_size > 0);
    for (word i = 0; i < count; i++)
        returns[i] = (lope_named_value){i < agent->policy_count ? agent->players[i].policy.name
                                                                : LOPE_PAST_NAME,
                                        summary_of(&learner->windows[1 + i]).return_mean};
    put(&object, POLICY_RETURNS, lope_measurements(returns, count));
    return object;
}

json_t *lope_policy_returns_json(const lope_evaluation *evaluation) {
    lope_named_value returns[LOPE_MAX_POLICIES];
    for (int i = 0; i < evaluation->policy_count; i++)
        returns[i] =
            (lope_named_value){evaluation->policies[i].name, evaluation->policies[i].return_mean};
    return lope_measurements(returns, (size_t)evaluation->policy_count);
}

static json_t *evaluation_json(const lope_evaluation *evaluation) {
    lope_episode_summary summary = {.return_mean = evaluation->return_mean,
                                    .return_min = evaluation->return_min,
                                    .return_max = evaluation->return_max,
                                    .length_mean = evaluation->length_mean};
    json_t *episodes = episodes_json(summary, "num_episodes", evaluation->episodes);
    if (evaluation->policy_count > 0)
        put(&episodes, POLICY_RETURNS, lope_policy_returns_json(evaluation));
    return json_pack("{so}", "env_runners", episodes);
}

static json_t *timers_json(const lope_learner *learner) {
    const lope_named_value values[] = {{LOPE_SAMPLING_TIMER, learner->timers.sampling},
                                       {LOPE_LEARNING_TIMER, learner->timers.learning},
                                       {LOPE_EVALUATION_TIMER, learner->timers.evaluating}};
    bool evaluates = learner->training.config.evaluation_interval > 0;
    return lope_measurements(values, LOPE_COUNT(values) - !evaluates);
}

lope_status lope_learner_describe(const lope_learner *learner, const lope_evaluation *evaluation,
                                  json_t **result, lope_error *error) {
    const lope_counters *counters = &learner->counters;
    json_t *learners = json_object();
    for (word i = 0; i < learner->agent.policy_count; i++) {
        const lope_pupil *pupil = &learner->pupils[i];
        json_t *statistics = NULL;
        if (pupil->heard) {
            put(&learners, pupil->context.policy->name, json_deep_copy(pupil->heard));
            continue;
        }
        if (pupil->self && learner->algorithm->report(pupil->self, &statistics, error) != LOPE_OK) {
            json_decref(learners);
            return error->status;
        }
        void *at =
            pupil->learned_in == counters->iterations + 1 ? NULL : json_object_iter(statistics);
        for (; at; at = json_object_iter_next(statistics, at)) // they are an earlier iteration's
            json_object_iter_set(statistics, at, json_null());
        if (pupil->self)
            put(&learners, pupil->context.policy->name, statistics);
    }
    double seconds = learner->pending_seconds;
    *result = json_pack("{sI sf sf sI sf ss so so}", "training_iteration",
                        (json_int_t)counters->iterations + 1, "time_total_s",
                        learner->seconds + seconds, "time_this_iter_s", seconds,
                        "num_env_steps_sampled_lifetime", (json_int_t)counters->steps,
                        "env_steps_per_s", (double)counters->pending_steps / fmax(seconds, 1e-9),
                        "device", lope_device_name(learner->agent.device), "env_runners",
                        sampling_json(learner), "learners", learners);
    if (learner->training.config.is_asynchronous &&
        !lope_intake_report(learner->sampler, *result)) {
        json_decref(*result);
        *result = NULL;
    }
    put(result, LOPE_TIMERS, timers_json(learner));
    if (evaluation)
        put(result, "evaluation", evaluation_json(evaluation));
    return *result ? LOPE_OK : lope_out_of_memory(error);
}

lope_status lope_learner_result_keys(const lope_learner *learner, json_t **keys,
                                     lope_error *error) {
    lope_evaluation evaluation;
    lope_evaluation_begin(&evaluation, &learner->agent);
    bool evaluates = learner->training.config.evaluation_interval > 0;
    return lope_learner_describe(learner, evaluates ? &evaluation : NULL, keys, error);
}
