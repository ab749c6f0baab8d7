#include "config/idle.h"

#include "base/text.h"
#include "config/declarations.h"
#include "config/scalar.h"

#include <string.h>

// Under `config`, with spaces between.
static const char *const idle_keys[] = {
    // Frameworks and API stacks
    "enable_rl_module_and_learner enable_env_runner_and_connector_v2 enable_connectors "
    "eager_max_retraces tf_session_args local_tf_session_args enable_tf1_exec_eagerly "
    "torch_compile_learner torch_compile_learner_what_to_compile "
    "torch_compile_learner_dynamo_mode torch_compile_learner_dynamo_backend torch_compile_worker "
    "torch_compile_worker_dynamo_mode torch_compile_worker_dynamo_backend torch_ddp_kwargs "
    "model.always_check_shapes simple_optimizer _validate_config _enable_new_api_stack "
    "_enable_rl_module_api _enable_learner_api _disable_preprocessor_api "
    "_disable_action_flattening _disable_initialize_loss_from_dummy_batch "
    "_disable_execution_plan_api model._use_default_native_models model._disable_preprocessor_api "
    "model._disable_action_flattening model._time_major eager",
    // Placing Ray's actors, and the traffic between them
    "num_cpus_per_learner num_cpus_for_main_process "
    "num_cpus_for_local_worker num_cpus_for_driver custom_resources_per_env_runner "
    "custom_resources_per_worker placement_strategy local_gpu_idx "
    "num_aggregator_actors_per_learner max_requests_in_flight_per_aggregator_actor "
    "max_requests_in_flight_per_learner max_requests_in_flight_per_env_runner "
    "create_local_env_runner create_env_on_local_worker create_env_on_driver "
    "gym_env_vectorize_mode remote_worker_envs remote_env_batch_wait_ms compress_observations "
    "episodes_to_numpy episode_lookback_horizon merge_env_runner_states "
    "broadcast_env_runner_states synchronize_filters policy_map_capacity "
    "policy_states_are_swappable multiagent.policy_map_capacity multiagent.policy_map_cache",
    "sample_async microbatch_size timeout_s_sampler_manager timeout_s_aggregator_manager "
    "num_gpu_loader_threads num_multi_gpu_tower_stacks num_aggregation_workers "
    "learner_queue_timeout simple_queue_size worker_side_prioritization "
    "replay_buffer_config.worker_side_prioritization "
    "replay_buffer_config._enable_replay_buffer_api num_data_loader_buffers "
    "max_sample_requests_in_flight_per_worker max_requests_in_flight_per_sampler_worker "
    "max_requests_in_flight_per_aggregator_worker vtrace_drop_last_ts "
    "_tf_policy_handles_more_than_one_loss",
    // Settings of features that are refused unless they are off
    "v_min v_max sigma0 _lr_vf input_evaluation actions_in_input_normalized postprocess_inputs "
    "shuffle_buffer_size output_compress_columns output_max_file_size",
    // Watching over them
    "validate_env_runners_after_construction validate_workers_after_construction "
    "ignore_env_runner_failures ignore_worker_failures delay_between_env_runner_restarts_s "
    "restart_failed_sub_environments num_consecutive_env_runner_failures_tolerance "
    "env_runner_health_probe_timeout_s env_runner_restore_timeout_s disable_env_checking",
    // The environment tells lope these
    "observation_space action_space is_atari",
    // Evaluation takes turns with training, on the same threads
    "evaluation_num_env_runners evaluation_num_workers evaluation_parallel_to_training "
    "evaluation_sample_timeout_s evaluation_force_reset_envs_before_iteration "
    "always_attach_evaluation_results evaluation_config.render_env evaluation_config.record_env "
    "evaluation_config.num_envs_per_worker evaluation_config.num_envs_per_env_runner",
    // Logs and files
    "log_level log_sys_usage log_gradients logger_creator logger_config render_env monitor "
    "record_env "
    "min_time_s_per_reporting min_train_timesteps_per_reporting "
    "min_time_s_per_iteration min_iter_time_s min_train_timesteps_per_iteration "
    "metrics_episode_collection_timeout_s collect_metrics_timeout sampler_perf_stats_ema_coef "
    "keep_per_episode_custom_metrics export_native_model_files "
    "checkpoint_trainable_policies_only _use_msgpack_checkpoints",
};

// Whole paths, with reasons of their own. Unless `only` is NULL, just that value is idle.
static const struct {
    const char *paths, *only, *reason;
    unsigned of;
} explained[] = {
    {"pass_criteria frameworks", NULL, "Only RLlib's own test runner reads that.", EVERY},
    {"export_formats", NULL, "Use lope export on the results.", EVERY},
    {"sync_config upload_dir sync_to_driver sync_on_checkpoint", NULL,
     "Results stay in the experiment's folder.", EVERY},
    {"trial_name_creator trial_dirname_creator", NULL, "Trials are t0000, t0001 and so on.", EVERY},
    {"verbose log_to_file loggers", NULL, "lope always writes its logs, and --quiet prints less.",
     EVERY},
    {"config.clip_actions", "false", "lope always clips actions to their bounds.", EVERY},
    {"config.normalize_actions", "false", "Actions always span the space's bounds.", REPLAY},
    {"config.model.grayscale config.model.zero_mean", NULL,
     "Atari's screens are always grey, and no other image is changed.", EVERY},
    {"config.final_prioritized_replay_beta config.prioritized_replay_beta_annealing_timesteps",
     NULL, "Beta stays the same throughout, as it did in RLlib 1.9.", REPLAY},
    {"config.minibatch_buffer_size", NULL,
     "A batch's num_epochs passes follow each other, with no other batch's in between.", VTRACE},
    {"config.l2_reg", "1e-06", "lope's Adam has no weight decay, and RLlib's default is slight.",
     DETERMINISTIC},
};

// Whether `value` is what `text` spells: a truth value or a number.
static bool spells(const char *text, const json_t *value) {
    double number = 0, wanted = 0;
    bool is_on = false;
    if (lope_parse_number(text, &wanted))
        return lope_as_number(value, &number) && number == wanted;
    return lope_as_boolean(value, &is_on) && is_on == (strcmp(text, "true") == 0);
}

const char *lope_idle_reason(int algorithm, const char *path, const json_t *value) {
    static const char section[] = "config.";
    for (size_t i = 0; i < LOPE_COUNT(explained); i++)
        if (lope_is_among(algorithm, explained[i].of) && lope_is_one_of(path, explained[i].paths) &&
            (!explained[i].only || spells(explained[i].only, value)))
            return explained[i].reason;
    for (size_t i = 0; lope_starts_with(path, section) && i < LOPE_COUNT(idle_keys); i++)
        if (lope_is_one_of(path + strlen(section), idle_keys[i]))
            return LOPE_NO_MACHINERY;
    return NULL;
}
