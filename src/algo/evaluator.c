#include "algo/evaluator.h"

#include "algo/agent.h"
#include "algo/episodes.h"
#include "algo/model.h"
#include "algo/streams.h"
#include "env/catalog.h"

#include <stdlib.h>

word lope_evaluation_copies(const lope_training *training, int episodes) {
    // A user's environment may be costly to create, so it has no more copies than in training.
    int most = lope_env_is_plugin(training->env) ? training->config.copies : 256;
    return (word)(episodes < most ? episodes : most);
}

static lope_status play_rounds(lope_rollout *rollout, const lope_evaluation_request *request,
                               const lope_listener *listener, float *returns, word *lengths,
                               lope_error *error) {
    lope_device *device = rollout->envs->device;
    word episodes = (word)request->episodes, copies = rollout->envs->copies;
    for (word done = 0; done < episodes; done += copies) {
        word count = episodes - done < copies ? episodes - done : copies;
        LOPE_TRY(lope_rollout_restart(
            rollout, lope_stream(request->seed, LOPE_FOR_EVALUATION_ENVS, done), error));
        LOPE_TRY(lope_rollout_collect(rollout, count,
                                      lope_stream(request->seed, LOPE_FOR_EVALUATION_ACTIONS, done),
                                      listener, error));
        const lope_record_op *record = &rollout->record;
        LOPE_TRY(lope_device_read(device, record->episode_returns, returns + done, count, error));
        LOPE_TRY(lope_device_read(device, record->episode_lengths, lengths + done, count, error));
    }
    if (!lope_all_finite(returns, episodes))
        return lope_fail(error, LOPE_DIVERGED,
                         "a NaN or an infinity appeared in an evaluation episode's return");
    return LOPE_OK;
}

static lope_status prepare_rollout(lope_rollout *rollout, lope_envs *envs,
                                   const lope_policy *policy, bool explores, lope_error *error) {
    lope_state unsaved = {0};
    lope_rollout_plan plan = {.steps = 1, .whole_episodes = true, .explores = explores};
    lope_status status = lope_rollout_create(rollout, plan, envs, policy, &unsaved, error);
    lope_state_release(&unsaved);
    if (status != LOPE_OK)
        lope_rollout_release(rollout);
    return status;
}

lope_status lope_evaluator_play(lope_evaluator *evaluator, const lope_policy *policy,
                                const lope_evaluation_request *request,
                                const lope_listener *listener, lope_evaluation *evaluation,
                                lope_error *error) {
    lope_rollout *rollout = &evaluator->rollouts[request->explore];
    if (!rollout->envs)
        LOPE_TRY(prepare_rollout(rollout, evaluator->envs, policy, request->explore, error));
    size_t episodes = (size_t)request->episodes;
    float *returns = calloc(episodes, sizeof *returns);
    word *lengths = calloc(episodes, sizeof *lengths);
    lope_status status = returns && lengths
                             ? play_rounds(rollout, request, listener, returns, lengths, error)
                             : lope_out_of_memory(error);
    if (status == LOPE_OK) {
        lope_episode_summary summary = lope_summarise_episodes(returns, lengths, episodes);
        *evaluation = (lope_evaluation){.episodes = request->episodes,
                                        .return_mean = summary.return_mean,
                                        .return_std = summary.return_std,
                                        .return_min = summary.return_min,
                                        .return_max = summary.return_max,
                                        .length_mean = summary.length_mean};
        lope_format(evaluation->device, sizeof evaluation->device, "%s",
                    lope_device_name(evaluator->envs->device));
    }
    free(returns);
    free(lengths);
    return status;
}

void lope_evaluator_release(lope_evaluator *evaluator) {
    lope_rollout_release(&evaluator->rollouts[0]);
    lope_rollout_release(&evaluator->rollouts[1]);
}

static lope_status load_agent(lope_agent *agent, const lope_training *training,
                              const lope_snapshot *snapshot, word copies,
                              const lope_listener *listener, lope_error *error) {
    LOPE_TRY(lope_agent_create(agent, training, copies, snapshot, listener, error));
    return lope_model_load(&agent->policy, agent->device, &agent->state, snapshot, error);
}

lope_status lope_evaluate_snapshot(const lope_training *training, const lope_snapshot *snapshot,
                                   const lope_evaluation_request *request,
                                   const lope_listener *listener, lope_evaluation *evaluation,
                                   lope_error *error) {
    lope_agent agent = {0};
    lope_status status =
        load_agent(&agent, training, snapshot, lope_evaluation_copies(training, request->episodes),
                   listener, error);
    lope_evaluator evaluator = {.envs = agent.envs};
    if (status == LOPE_OK)
        status =
            lope_evaluator_play(&evaluator, &agent.policy, request, listener, evaluation, error);
    lope_evaluator_release(&evaluator);
    lope_agent_release(&agent);
    return status;
}
