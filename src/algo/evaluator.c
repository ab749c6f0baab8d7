#include "algo/evaluator.h"

#include "algo/confidence.h"
#include "algo/model.h"
#include "algo/streams.h"
#include "config/show.h"
#include "env/camera.h"
#include "env/catalog.h"
#include "env/external.h"

#include <stdlib.h>

word lope_evaluation_copies(const lope_training *training, int episodes) {
    // A user's environment may be costly to create, so it has no more copies than in training.
    int most = lope_env_is_plugin(training->env) ? training->config.copies : 256;
    return (word)(episodes < most ? episodes : most);
}

void lope_evaluation_begin(lope_evaluation *evaluation, const lope_agent *agent) {
    *evaluation =
        (lope_evaluation){.policy_count = agent->envs->seats ? (int)agent->policy_count : 0};
    lope_format(evaluation->device, sizeof evaluation->device, "%s",
                lope_device_name(agent->device));
    for (int i = 0; i < evaluation->policy_count; i++)
        lope_format(evaluation->policies[i].name, sizeof evaluation->policies[i].name, "%s",
                    agent->players[i].policy.name);
}

static lope_status play_rounds(lope_sampler *sampler, const lope_evaluation_request *request,
                               const lope_listener *listener, float *returns, word *lengths,
                               double *policy_returns, lope_error *error) {
    word episodes = (word)request->episodes, copies = sampler->envs->copies;
    for (word done = 0; done < episodes; done += copies) {
        word count = episodes - done < copies ? episodes - done : copies;
        LOPE_TRY(sampler->kind->restart(
            sampler, lope_stream(request->seed, LOPE_FOR_EVALUATION_ENVS, done), error));
        LOPE_TRY(sampler->kind->collect(
            sampler, count, lope_stream(request->seed, LOPE_FOR_EVALUATION_ACTIONS, done), listener,
            error));
        LOPE_TRY(sampler->kind->score(sampler, count, returns + done, lengths + done,
                                      policy_returns, error));
    }
    if (!lope_all_finite(returns, episodes))
        return lope_fail(error, LOPE_DIVERGED,
                         "a NaN or an infinity appeared in an evaluation episode's return");
    return LOPE_OK;
}

static lope_status prepare_sampler(const lope_agent *agent, lope_envs *envs, bool explores,
                                   lope_sampler **sampler, lope_error *error) {
    lope_state unsaved = {0};
    lope_sampling_plan plan = {.steps = 1, .whole_episodes = true, .explores = explores};
    lope_status status = lope_sampler_create(agent, envs, plan, &unsaved, sampler, error);
    lope_state_release(&unsaved);
    if (status != LOPE_OK) {
        lope_sampler_destroy(*sampler);
        *sampler = NULL;
    }
    return status;
}

lope_status lope_evaluator_play(lope_evaluator *evaluator, const lope_agent *agent,
                                const lope_evaluation_request *request,
                                const lope_listener *listener, lope_evaluation *evaluation,
                                lope_error *error) {
    lope_sampler **sampler = &evaluator->samplers[request->explore];
    if (!*sampler)
        LOPE_TRY(prepare_sampler(agent, evaluator->envs, request->explore, sampler, error));
    size_t episodes = (size_t)request->episodes;
    float *returns = calloc(episodes, sizeof *returns);
    word *lengths = calloc(episodes, sizeof *lengths);
    double policy_returns[LOPE_MAX_POLICIES] = {0};
    lope_status status = returns && lengths ? play_rounds(*sampler, request, listener, returns,
                                                          lengths, policy_returns, error)
                                            : lope_out_of_memory(error);
    if (status == LOPE_OK) {
        lope_episode_summary summary = lope_summarise_episodes(returns, lengths, episodes);
        lope_evaluation_begin(evaluation, agent);
        evaluation->episodes = request->episodes;
        evaluation->return_mean = summary.return_mean;
        evaluation->return_std = summary.return_std;
        evaluation->return_min = summary.return_min;
        evaluation->return_max = summary.return_max;
        double margin = lope_margin_of_mean(summary.return_std, request->episodes);
        evaluation->return_low = summary.return_mean - margin;
        evaluation->return_high = summary.return_mean + margin;
        evaluation->length_mean = summary.length_mean;
        for (int i = 0; i < evaluation->policy_count; i++)
            evaluation->policies[i].return_mean = policy_returns[i] / request->episodes;
    }
    free(returns);
    free(lengths);
    return status;
}

void lope_evaluator_release(lope_evaluator *evaluator) {
    lope_sampler_destroy(evaluator->samplers[0]);
    lope_sampler_destroy(evaluator->samplers[1]);
}

static lope_status load_agent(lope_agent *agent, const lope_training *training,
                              const lope_snapshot *snapshot, word copies,
                              const lope_listener *listener, lope_error *error) {
    LOPE_TRY(lope_agent_create(agent, training, copies, snapshot, listener, error));
    for (word i = 0; i < agent->policy_count; i++)
        LOPE_TRY(lope_model_load(&agent->players[i].policy, agent->device, &agent->state, snapshot,
                                 error));
    return LOPE_OK;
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
        status = lope_evaluator_play(&evaluator, &agent, request, listener, evaluation, error);
    lope_evaluator_release(&evaluator);
    lope_agent_release(&agent);
    return status;
}

lope_status lope_watch_snapshot(const lope_training *training, const lope_snapshot *snapshot,
                                const lope_evaluation_request *request, lope_viewer viewer,
                                const lope_listener *listener, lope_error *error) {
    if (lope_env_is_plugin(training->env))
        return lope_fail(error, LOPE_INVALID,
                         "%s cannot be filmed: a C plugin has no way to render",
                         lope_show_text(training->env).text);
    bool is_external = false;
    LOPE_TRY(lope_env_is_external(training, listener, &is_external, error));
    lope_host host = *lope_host_of(listener);
    lope_env_source source;
    if (is_external) {
        source = *host.envs;
        source.open = source.open_filmed;
        host.envs = &source;
    }
    // The evaluation itself says what there is to say.
    lope_listener silent = listener ? *listener : (lope_listener){0};
    silent.say = NULL;
    silent.host = &host;

    lope_agent agent = {0};
    lope_camera camera = {0};
    lope_status status = load_agent(&agent, training, snapshot, 1, &silent, error);
    if (status == LOPE_OK)
        status = lope_camera_mount(&camera, agent.envs, is_external, viewer, error);
    lope_evaluator evaluator = {.envs = agent.envs};
    lope_evaluation_request one = {1, request->seed, request->explore};
    lope_evaluation unused;
    if (status == LOPE_OK)
        status = lope_evaluator_play(&evaluator, &agent, &one, &silent, &unused, error);
    lope_evaluator_release(&evaluator);
    lope_camera_unmount(&camera);
    lope_agent_release(&agent);
    return camera.is_done ? LOPE_OK : status;
}
