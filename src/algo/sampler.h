// Running a run's policies in its environments, and keeping what happened.
#ifndef LOPE_ALGO_SAMPLER_H
#define LOPE_ALGO_SAMPLER_H

#include "algo/agent.h"
#include "algo/batch.h"
#include "algo/episodes.h"

typedef struct lope_sampling_plan {
    word steps;          // of each copy
    bool whole_episodes; // each copy then goes on to the end of its episode
    bool keeps_samples;  // or only enough to score each copy's episode
    bool explores;
    // If it keeps samples, its episodes go to this window. With several agents, one for each policy
    // follows, and then one for their past versions together.
    lope_episode_window *windows;
} lope_sampling_plan;

typedef struct lope_sampler lope_sampler;

typedef struct lope_sampler_kind {
    void (*destroy)(lope_sampler *sampler);
    // Starts a new episode in every copy.
    lope_status (*restart)(lope_sampler *sampler, lope_key key, lope_error *error);
    // Steps the first `copies` copies; fewer than all needs `whole_episodes`. `key` draws the
    // actions. With a listener, a long episode may end in LOPE_INTERRUPTED, and it must then
    // restart.
    lope_status (*collect)(lope_sampler *sampler, word copies, lope_key key,
                           const lope_listener *listener, lope_error *error);
    // If it keeps samples: brings the windows up to date.
    lope_status (*take_episodes)(lope_sampler *sampler, lope_error *error);
    // If it does not: the episode that each of the first `copies` copies played. With several
    // agents, it also adds each policy's return to `policy_returns`.
    lope_status (*score)(lope_sampler *sampler, word copies, float *returns, word *lengths,
                         double *policy_returns, lope_error *error);

    // These two are NULL unless runners sample with weights of their own.
    // Has each runner wait before its next step, until the next `collect`, if it can. It does not
    // wait for them.
    void (*hold)(lope_sampler *sampler);
    // The learner's weights have been replaced: holds, and forgets all that the old ones sampled.
    void (*renew)(lope_sampler *sampler);
} lope_sampler_kind;

// Each kind's own type begins with this.
struct lope_sampler {
    const lope_sampler_kind *kind;
    lope_sampling_plan plan;
    const lope_agent *agent;
    lope_envs *envs;
    lope_batch *batches; // one for each of the agent's policies
    word steps;          // of the environments, in the latest rollout
    word pool_filled;    // for self-play: the past versions that there are so far
};

// `envs` is attached to the agent's device, and need not be the agent's own. Registers what it
// keeps of unfinished episodes. `*made` is to be destroyed whatever the status, unless it is NULL.
lope_status lope_sampler_create(const lope_agent *agent, lope_envs *envs, lope_sampling_plan plan,
                                lope_state *state, lope_sampler **made, lope_error *error);
void lope_sampler_destroy(lope_sampler *sampler); // accepts NULL

// For sampling what is to be learned from, into `windows`, of which there are so many.
lope_sampling_plan lope_learning_plan(const lope_config *config, lope_episode_window *windows);
word lope_window_count(const lope_agent *agent);

// For kinds, while episodes go on past the plan's steps: fails if they seem endless, or if the
// listener asks to stop.
lope_status lope_sampler_may_go_on(const lope_sampler *sampler, word steps,
                                   const lope_listener *listener, lope_error *error);

// For kinds: adds to the open pass what chooses each row's action. `key` is NONE for the likeliest.
// With a batch, each step's rows go to `rows_a_step` samples of their own. `owners` is as in
// lope_explore_op.
void lope_record_choice(const lope_policy *policy, lope_program *program, lope_source source,
                        lope_address key, lope_address actions, const lope_batch *batch,
                        word rows_a_step, lope_address owners);

// The `clip` of clip_reward, for one of the agent's players.
float lope_sampler_reward_clip(const lope_sampler *sampler, word player);

#endif
