#include "algo/sampler.h"

#include "algo/exploration.h"
#include "algo/rollout.h"
#include "algo/turns.h"

lope_status lope_sampler_create(const lope_agent *agent, lope_envs *envs, lope_sampling_plan plan,
                                lope_state *state, lope_sampler **made, lope_error *error) {
    lope_sampler base = {.plan = plan, .agent = agent, .envs = envs};
    return (envs->seats ? lope_turns_create : lope_rollout_create)(&base, state, made, error);
}

void lope_sampler_destroy(lope_sampler *sampler) {
    if (sampler)
        sampler->kind->destroy(sampler);
}

lope_sampling_plan lope_learning_plan(const lope_config *config, lope_episode_window *windows) {
    return (lope_sampling_plan){.steps = (word)config->steps_per_copy,
                                .whole_episodes = config->batch_mode == LOPE_COMPLETE_EPISODES,
                                .keeps_samples = true,
                                .explores = true,
                                .windows = windows};
}

word lope_window_count(const lope_agent *agent) {
    return agent->envs->seats ? agent->policy_count + 2 : 1;
}

lope_status lope_sampler_may_go_on(const lope_sampler *sampler, word steps,
                                   const lope_listener *listener, lope_error *error) {
    enum {
        LONG_EPISODE = 1000,
        LONGEST_EPISODE = 1000000 // with no time limit, after which it is taken to be endless
    };
    if (sampler->envs->time_limit == 0 && steps - sampler->plan.steps >= LONGEST_EPISODE)
        return lope_fail(error, LOPE_ENVIRONMENT,
                         "an episode of %s has not ended after %d steps, and %s needs it to: set "
                         "config.horizon, or max_episode_steps in the environment",
                         sampler->envs->name, LONGEST_EPISODE,
                         sampler->plan.keeps_samples ? "batch_mode: complete_episodes"
                                                     : "evaluation");
    if (!lope_is_interrupted(listener))
        return LOPE_OK;
    if (sampler->envs->time_limit != 0 || steps < LONG_EPISODE)
        return lope_fail(error, LOPE_INTERRUPTED, "interrupted");
    return lope_fail(error, LOPE_INTERRUPTED,
                     "interrupted, when an episode of %s had not ended after %u steps; "
                     "config.horizon sets a limit",
                     sampler->envs->name, (unsigned)steps);
}

void lope_record_choice(const lope_policy *policy, lope_program *program, lope_source source,
                        lope_address key, lope_address actions, const lope_batch *batch,
                        word rows_a_step, lope_address owners) {
    if (batch) {
        source.archive = batch->observations;
        source.state_archive = batch->states;
        source.copies = rows_a_step;
    }
    // A critic that remembers must see every step, too.
    bool with_critic = batch && (batch->has_values || policy->roles_with_state & LOPE_CRITIC);
    lope_forward forward;
    lope_policy_record(policy, program, LOPE_ACTOR | (with_critic ? LOPE_CRITIC : 0), source,
                       &forward);
    if (batch && batch->has_values)
        LOPE_ADD_OP(program, LOPE_OP_MOVE, move,
                    {.span = 1,
                     .width = 1,
                     .from = {.storage = LOPE_IN_COLUMNS, .start = forward.value},
                     .to = {LOPE_IN_MEMORY, batch->values, 0, 1, rows_a_step},
                     .activation = LOPE_LINEAR,
                     .kept = LOPE_NONE});
    lope_act_op op = {.distribution = forward.distribution,
                      .key = key,
                      .bounds = policy->action_bounds,
                      .env_actions = actions,
                      .behaviour = batch ? batch->behaviour
                                         : (lope_behaviour){LOPE_NONE, LOPE_NONE, LOPE_NONE},
                      .copies = rows_a_step};
    lope_record_act(policy, program, op, batch != NULL, owners);
}

float lope_sampler_reward_clip(const lope_sampler *sampler, word player) {
    double clip = sampler->agent->players[player].training.config.clip_rewards;
    if (isinf(clip))
        return sampler->envs->clips_rewards ? -1 : 0;
    return (float)clip;
}
