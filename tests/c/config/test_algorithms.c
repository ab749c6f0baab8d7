// What sets the algorithms' settings apart. No test depends on a default's value.
#include "support.h"

#include "config/policies.h"

#include <math.h>

#define RUN(name, ...) LOAD(.run = (name), .env = "e", __VA_ARGS__)
#define CONFIG_OF(name, given) (&RUN(name, .text = "config: {" given "}")->training.config)
#define REFUSED(name, given) REFUSAL(.run = (name), .env = "e", .text = "config: {" given "}")

static void the_asynchronous_options_reach_their_fields(void **state) {
    (void)state;
    const lope_config *c = CONFIG_OF(
        "APPO", "vtrace: false, vtrace_clip_rho_threshold: 2, vtrace_clip_pg_rho_threshold: null, "
                "target_worker_clipping: 3, learner_queue_size: 4, broadcast_interval: 5, "
                "target_network_update_freq: 6, tau: 0.7, normalize_advantages: true");
    assert_true(c->form == LOPE_STOCHASTIC && c->is_asynchronous && !c->vtrace);
    assert_true(c->vtrace_clip_rho_threshold == 2 && isinf(c->vtrace_clip_pg_rho_threshold));
    assert_true(c->target_worker_clipping == 3 && c->learner_queue_size == 4);
    assert_true(c->broadcast_interval == 5 && c->target_network_update_freq == 6);
    assert_true(c->tau == 0.7 && c->normalize_advantages);
}

static void the_replay_options_reach_their_fields(void **state) {
    (void)state;
    const lope_config *c = CONFIG_OF(
        "SAC", "replay_buffer_config: {type: PrioritizedEpisodeReplayBuffer, capacity: 1e3, "
               "alpha: 0.1, beta: 0.2, prioritized_replay_eps: 0.3}, n_step: [2, 4], "
               "num_steps_sampled_before_learning_starts: 5, training_intensity: 6, "
               "td_error_loss_fn: huber, twin_q: false, lr: 0.7, actor_lr: 0.8, initial_alpha: 9, "
               "target_entropy: -1.5, exploration_config: {random_timesteps: 11, ou_theta: 0.12}");
    assert_true(c->form == LOPE_SQUASHED && !c->is_asynchronous && c->replay.prioritised);
    assert_true(c->replay.capacity == 1000 && c->replay.alpha == 0.1 && c->replay.beta == 0.2);
    assert_true(c->replay.least_priority == 0.3 && c->replay.learning_starts == 5);
    assert_true(c->replay.n_step[0] == 2 && c->replay.n_step[1] == 4);
    assert_true(c->replay.training_intensity == 6 && c->td_error_loss_fn == LOPE_HUBER);
    assert_true(c->actor_lr.values[0] == 0.8 && lope_schedule_value(&c->critic_lr, 0) == 0.7);
    assert_true(lope_schedule_value(&c->alpha_lr, 0) == 0.7 && !c->twin_q);
    assert_true(c->initial_alpha == 9 && c->target_entropy == -1.5);
    assert_true(c->exploration.random_timesteps == 11 && c->exploration.ou_theta == 0.12);
    assert_true(CONFIG_OF("SAC", "target_entropy: auto")->target_entropy == INFINITY);

    c = CONFIG_OF("DDPG",
                  "policy_delay: 3, smooth_target_policy: true, target_noise: 0.4, n_step: 7, "
                  "target_noise_clip: 0.6, exploration_config: {stddev: [[0, 1], [8, 0]]}");
    assert_true(c->form == LOPE_DETERMINISTIC && c->policy_delay == 3 && c->smooth_target_policy);
    assert_true(c->target_noise == 0.4 && c->target_noise_clip == 0.6);
    assert_true(lope_schedule_value(&c->exploration.stddev, 2) == 0.75);
    assert_true(c->replay.n_step[0] == 7 && c->replay.n_step[1] == 7);
}

static void a_field_without_an_option_describes_the_algorithm(void **state) {
    (void)state;
    assert_true(CONFIG_OF("PPO", "")->normalize_advantages);
    const lope_config *c = CONFIG_OF("IMPALA", "vtrace: true");
    assert_true(c->vtrace && !c->use_kl_loss && isinf(c->target_worker_clipping));
    c = CONFIG_OF("A2C", "");
    assert_true(c->num_epochs == 1 && isinf(c->vf_clip_param) && !c->is_asynchronous);
    c = CONFIG_OF("DQN", "normalize_rewards: false, model: {custom_model: mine}");
    assert_true(c->form == LOPE_GREEDY && !c->normalize_rewards && !c->model.has_own_widths);
    assert_true(c->exploration.ou_theta == 1 && c->policy_delay == 1);
    c = CONFIG_OF("TD3", "");
    assert_true(lope_schedule_value(&c->exploration.epsilon, 0) == 0 && !c->model.has_own_widths);
    assert_true(CONFIG_OF("TD3", "model: {fcnet_hiddens: [256, 256]}")->model.has_own_widths);
}

static void older_spellings_give_the_same_document(void **state) {
    (void)state;
    const lope_experiment *old =
        RUN("SAC", .text = "config: {buffer_size: 7, prioritized_replay: yes, learning_starts: 3, "
                           "prioritized_replay_alpha: 0.1, use_huber: true, optimization: "
                           "{actor_learning_rate: 0.2, entropy_learning_rate: 0.3}}");
    const lope_experiment *now =
        RUN("SAC",
            .text = "config: {replay_buffer_config: {capacity: 7, alpha: 0.1, type: "
                    "MultiAgentPrioritizedReplayBuffer}, td_error_loss_fn: huber, alpha_lr: 0.3, "
                    "num_steps_sampled_before_learning_starts: 3, actor_lr: 0.2}");
    assert_true(json_equal(old->document, now->document));
    assert_setting(old, "config.replay_buffer_config.type", "\"PrioritizedEpisodeReplayBuffer\"");
    assert_int_equal(CONFIG_OF("DQN", "hiddens: [9]")->model.post_fcnet_hiddens.values[0], 9);
}

static void the_older_epsilon_is_a_line_that_a_later_schedule_replaces(void **state) {
    (void)state;
    const lope_experiment *first = RUN(
        "DQN", .text = "config: {epsilon: [[0, 0.75], [5, 0.1], [100, 0.5]], exploration_config: "
                       "{type: EpsilonGreedy, final_epsilon: 0.25}}");
    const lope_experiment *shorter =
        RESUME(first, SETTINGS("config.exploration_config.epsilon_timesteps=20"));
    const lope_experiment *level = RESUME(shorter, SETTINGS("config.epsilon=0.125"));
    assert_true(lope_schedule_value(&first->training.config.exploration.epsilon, 50) == 0.5);
    assert_true(lope_schedule_value(&shorter->training.config.exploration.epsilon, 10) == 0.5);
    assert_true(lope_schedule_value(&level->training.config.exploration.epsilon, 50) == 0.125);
}

static void rllibs_noise_keeps_its_size_and_its_fading(void **state) {
    (void)state;
    const lope_experiment *first =
        RUN("DDPG", .text = "config: {exploration_config: {type: OrnsteinUhlenbeckNoise, "
                            "random_timesteps: 100, ou_base_scale: 0.5, ou_sigma: 0.3, "
                            "initial_scale: 2, final_scale: 0.5, scale_timesteps: 30}}");
    double variance = 0; // of RLlib's state, on actions that span 2
    for (int step = 0; step < 1000; step++)
        variance = 0.85 * 0.85 * variance + 0.3 * 0.3;
    const lope_experiment *runs[] = {
        first, RESUME(first, SETTINGS("config.gamma=0.5")),
        RESUME(first, SETTINGS("config.exploration_config.stddev=0.25"))};
    for (size_t i = 0; i < LOPE_COUNT(runs); i++) {
        const lope_exploration_config *noise = &runs[i]->training.config.exploration;
        double size = i < 2 ? sqrt(variance) * 0.5 * 2 : 0.25;
        assert_true(noise->ou_theta == 0.15);
        assert_true(fabs(lope_schedule_value(&noise->stddev, 110) - 1.5 * size) < 1e-9);
        assert_true(fabs(lope_schedule_value(&noise->stddev, 999) - 0.5 * size) < 1e-9);
    }
    assert_true(
        CONFIG_OF("TD3", "exploration_config: {type: GaussianNoise}")->exploration.ou_theta == 1);
    assert_contains(
        REFUSED("TD3", "exploration_config: {stddev: [[0, 1], [9, 0]], final_scale: 0}"),
        "final_scale is 0, but must be 1 while");
}

static void the_actors_and_the_critics_layers_are_the_models_if_they_agree(void **state) {
    (void)state;
    const lope_config *agreed[] = {
        CONFIG_OF("DDPG", "actor_hiddens: [7, 5], critic_hiddens: [7, 5], l2_reg: 0.0, "
                          "critic_hidden_activation: tanh"),
        CONFIG_OF("SAC", "q_model_config: {fcnet_hiddens: [7, 5], custom_model: null}, "
                         "policy_model_config: {fcnet_hiddens: [7, 5], fcnet_activation: tanh}")};
    for (size_t i = 0; i < LOPE_COUNT(agreed); i++)
        assert_true(agreed[i]->model.fcnet_hiddens.values[1] == 5 &&
                    agreed[i]->model.fcnet_activation == LOPE_ACTIVATION_TANH);
    assert_non_null(CONFIG_OF("TD3", "actor_hiddens: [7], critic_hiddens: [8]")->model.layers);
    assert_contains(REFUSED("TD3", "model: {fcnet_hiddens: [7]}, critic_hiddens: [8]"),
                    "config.critic_hiddens is [8] and config.model.fcnet_hiddens is [7], but");
    assert_contains(REFUSED("SAC", "Q_model: {custom_model: mine}"), "built from config.model");
    assert_contains(REFUSED("SAC", "Q_model: {fcnet_hiddens: [0]}"),
                    "config.Q_model.fcnet_hiddens");
    RUN("IMPALA",
        .text = "config: {replay_proportion: 0.0, minibatch_buffer_size: 1, decay: 0.99}");
}

static void sizes_follow_each_kind_of_algorithm(void **state) {
    (void)state;
#define COPIES "num_env_runners: 3, num_envs_per_env_runner: 2, "
    const struct {
        const lope_config *config;
        int steps, minibatch;
    } cases[] = {
        {CONFIG_OF("A2C", COPIES "train_batch_size: 25"), 5, 30},
        {CONFIG_OF("A2C", COPIES "rollout_fragment_length: 700"), 700, 4200},
        {CONFIG_OF("A3C", COPIES "rollout_fragment_length: 7, train_batch_size: 99"), 7, 14},
        {CONFIG_OF("IMPALA", COPIES "rollout_fragment_length: 7, train_batch_size: 99"), 7, 112},
        {CONFIG_OF("APPO", COPIES "rollout_fragment_length: auto, train_batch_size: 25"), 5, 30},
        {CONFIG_OF("APPO", COPIES "rollout_fragment_length: 7, minibatch_size: 9"), 7, 9},
        {CONFIG_OF("DQN", COPIES "rollout_fragment_length: 2, train_batch_size: 99"), 2, 99},
        {CONFIG_OF("SAC", COPIES "rollout_fragment_length: auto, n_step: 3, train_batch_size: 9"),
         3, 9},
    };
    for (size_t i = 0; i < LOPE_COUNT(cases); i++) {
        assert_int_equal(cases[i].config->copies, 6);
        assert_int_equal(cases[i].config->steps_per_copy, cases[i].steps);
        assert_int_equal(cases[i].config->minibatch_size, cases[i].minibatch);
    }
    assert_contains(REFUSED("IMPALA", COPIES "rollout_fragment_length: 7, train_batch_size: 14, "
                                             "minibatch_size: 15"),
                    "must be at most the batch's 14 steps");

    const lope_experiment *first =
        RUN("DQN", .text = "config: {" COPIES "rollout_fragment_length: 2, train_batch_size: 30}");
    const lope_experiment *later = RESUME(first, SETTINGS("config.train_batch_size=60"));
    assert_true(first->training.config.replay.training_intensity == 2.5);
    assert_true(later->training.config.replay.training_intensity == 5);
}

static void what_an_algorithm_lacks_is_refused_with_the_reason(void **state) {
    (void)state;
    assert_contains(REFUSED("DQN", "clip_param: 0.1"),
                    "a.yaml:1: DQN has no option config.clip_param; it is for PPO and APPO");
    assert_contains(REFUSED("A2C", "hiddens: [3]"), "config.hiddens; it is for DQN");
    assert_contains(REFUSED("PPO", "replay_buffer_config: {capacity: 1}"),
                    "config.replay_buffer_config; it is for DQN, SAC, TD3 and DDPG");
    assert_contains(REFUSED("SAC", "policies: {a: {config: {dueling: true}}}"),
                    "it is for DQN (in config.policies.a)");
    assert_contains(REFUSED("IMPALA", "vtrace: false"), "IMPALA always uses V-trace");
    assert_contains(REFUSED("TD3", "normalize_rewards: true"), "must keep one scale");
    assert_contains(REFUSED("SAC", "model: {vf_share_layers: true}"), "separate networks");
    assert_contains(REFUSED("DQN", "noisy: true"), "no noisy layers");
    assert_contains(REFUSED("DQN", "n_step: [3, 2]"), "or [fewest, most]");
    assert_contains(REFUSED("DQN", "duelling: true"), "the nearest known one is config.dueling");
    RUN("DQN", .text = "config: {noisy: false, num_atoms: 1, entropy_coeff_schedule: null}");
    assert_string_equal(warnings(), "");
}

static void a_policy_has_its_own_buffer_and_rates(void **state) {
    (void)state;
    const lope_experiment *experiment = RUN(
        "TD3", .text = "config: {lr: 0.5, policies: {a: {config: {lr: 0.25, buffer_size: 7}}}}");
    lope_training own;
    assert_int_equal(lope_training_of_policy(&experiment->training, "a", &own, &(lope_error){0}),
                     LOPE_OK);
    assert_true(own.config.replay.capacity == 7 && own.config.critic_lr.values[0] == 0.25);
    lope_training_release(&own);
    experiment = RUN("DQN", .text = "config: {exploration_config: {final_epsilon: 0.5}, "
                                    "policies: {a: {config: {epsilon: 0}}}}");
    assert_int_equal(lope_training_of_policy(&experiment->training, "a", &own, &(lope_error){0}),
                     LOPE_OK);
    assert_true(lope_schedule_value(&own.config.exploration.epsilon, 1e9) == 0);
    lope_training_release(&own);
    assert_contains(REFUSED("APPO", "policies: {a: {config: {learner_queue_size: 2}}}"),
                    "is the same for every policy");
}

static void the_weights_keep_their_algorithm_and_their_networks(void **state) {
    (void)state;
    const json_t *trained = RUN("TD3", SETTINGS("config.twin_q=true"))->training.document;
    const lope_experiment *other = RUN("DDPG", SETTINGS("config.twin_q=true"));
    const lope_experiment *single = RUN("TD3", SETTINGS("config.twin_q=false"));
    lope_error error;
    assert_int_equal(lope_experiment_fit_weights(other, trained, &error), LOPE_INVALID);
    assert_contains(error.message, "cannot change from TD3 to DDPG");
    assert_contains(REFUSAL(.json = trained, .stored = true, SETTINGS("run=DQN")),
                    "run cannot change on resume, since the stored state is TD3's");
    assert_int_equal(lope_experiment_fit_weights(single, trained, &error), LOPE_INVALID);
    assert_contains(error.message, "config.twin_q: cannot change");
    assert_int_equal(
        lope_experiment_fit_weights(RUN("TD3", SETTINGS("config.twin_q=true", "config.n_step=9")),
                                    trained, &error),
        LOPE_OK);
}

static void the_new_options_can_be_tuned_and_mutated(void **state) {
    (void)state;
    const lope_experiment *experiment =
        RUN("DQN", .text = "num_samples: 2\nscheduler: pbt\nconfig: {n_step: {randint: [1, 5]}, "
                           "rollout_fragment_length: auto, dueling: {choice: [true, false]}, "
                           "exploration_config: {epsilon_timesteps: {choice: [10, 20]}}}");
    assert_json(experiment->tuning.scheduler.mutations,
                "{\"config\": {\"n_step\": {\"randint\": [1, 5]}, \"exploration_config\": "
                "{\"epsilon_timesteps\": {\"choice\": [10, 20]}}}}");
    const lope_config *c =
        &trial_of(experiment, 0,
                  "{\"config\": {\"n_step\": 3, \"dueling\": false, \"exploration_config\": "
                  "{\"epsilon_timesteps\": 20}}}",
                  NULL, 0)
             ->training.config;
    assert_true(c->steps_per_copy == 3 && !c->dueling && c->exploration.epsilon.steps[1] == 20);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(the_asynchronous_options_reach_their_fields),
        TEST(the_replay_options_reach_their_fields),
        TEST(a_field_without_an_option_describes_the_algorithm),
        TEST(older_spellings_give_the_same_document),
        TEST(the_older_epsilon_is_a_line_that_a_later_schedule_replaces),
        TEST(rllibs_noise_keeps_its_size_and_its_fading),
        TEST(the_actors_and_the_critics_layers_are_the_models_if_they_agree),
        TEST(sizes_follow_each_kind_of_algorithm),
        TEST(what_an_algorithm_lacks_is_refused_with_the_reason),
        TEST(a_policy_has_its_own_buffer_and_rates),
        TEST(the_weights_keep_their_algorithm_and_their_networks),
        TEST(the_new_options_can_be_tuned_and_mutated),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
