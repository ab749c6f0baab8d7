// The messages for keys and values that cannot be used.
#include "config/draft.h"
#include "config/scalar.h"

#include <float.h>
#include <limits.h>
#include <math.h>
#include <string.h>

// Keys of features that lope lacks. Null is accepted, and so is a value that asks for nothing.
// Keys that share a reason, and harmless values, have spaces between.
static const struct {
    const char *path, *harmless, *reason;
} unavailable[] = {
    {"scheduler.stop_last_trials", "true", "ASHA always ends a trial at max_t"},
    {"scheduler.hard_stop", "true", "median stopping never pauses a trial"},
    {"scheduler.min_time_slice", "0", "median stopping never pauses a trial"},
    {"scheduler.require_attrs", "true", "a metric that is never reported is always an error"},
    {"scheduler.log_config", "true", "PBT always records each trial's lineage"},
    {"reuse_actors", "true", "lope always reuses its worker processes"},
    {"defaults", NULL, "this version of lope has only its own defaults"},
    {"local_dir", NULL, "the output folder is chosen with --out"},
    {"config.model.use_attention", "false", "this version of lope has no attention models"},
    {"config.count_steps_by config.multiagent.count_steps_by", "\"env_steps\"",
     "lope counts only env_steps"},
    {"config.multiagent.replay_mode", "\"independent\"", "each policy learns from its own samples"},
    {"config.use_gae", "true", "lope always uses GAE; config.lambda: 1 gives plain returns"},
    {"config.use_critic", "true", "lope's PPO always has a critic"},
    {"config.explore", "true", "training always explores; see config.evaluation_config.explore"},
    {"config.clip_actions", "true false", "lope always clips actions to their bounds"},
    {"config.grad_clip_by", "\"global_norm\"", "lope clips gradients only by global_norm"},
    {"config.shuffle_sequences", "true", "lope shuffles the batch in every epoch"},
    {"config.shuffle_batch_per_epoch", "true", "lope shuffles the batch in every epoch"},
    {"config.horizon", NULL, "an episode's time limit is the environment's own"},
    {"config.evaluation_duration_unit", "\"episodes\"", "lope evaluates only whole episodes"},
    {"config.evaluation_config.env_config", "{}", "evaluation uses config.env_config"},
    {"config.custom_evaluation_function config.custom_eval_function", NULL,
     "lope has only its own evaluation; add to it in a callback"},
    {"config.env_to_module_connector config.module_to_env_connector config.learner_connector", NULL,
     "lope has no connectors: wrap the environment, or see config.observation_filter"},
    {"config.add_default_connectors_to_env_to_module_pipeline "
     "config.add_default_connectors_to_module_to_env_pipeline "
     "config.add_default_connectors_to_learner_pipeline",
     "true", "lope always prepares observations, actions and batches itself"},
    {"config.use_worker_filter_stats config.update_worker_filter_stats", "true",
     "lope has one observation filter, which learns from every copy"},
    {"config.preprocessor_pref config.model.custom_preprocessor", "\"deepmind\"",
     "lope has no preprocessors: wrap the environment"},
    {"config.rl_module_spec", NULL, "lope has no RLModules; see config.model.custom_model"},
    {"config.env_runner_cls config.learner_class config.sample_collector config.fake_sampler",
     "false", "lope samples and learns with its own engine"},
    {"config.learner_config_dict config.optimizer config._torch_lr_scheduler_classes "
     "config._torch_grad_scaler_class config.torch_skip_nan_gradients",
     "{} false", "lope has only its own Adam; see config.lr and config.adam_epsilon"},
    {"config.exploration_config", "{\"type\": \"StochasticSampling\"}",
     "the policy explores only by sampling its actions"},
    {"config.env_task_fn", NULL, "lope has no task API: change the environment in a callback"},
    {"config.extra_python_environs_for_driver config.extra_python_environs_for_worker", "{}",
     "lope's processes inherit the script's variables: set them in os.environ"},
    {"config.observation_fn config.multiagent.observation_fn", NULL,
     "an agent sees what its environment gives it; see config.centralized_critic"},
    {"config.algorithm_config_overrides_per_module", "{}",
     "a policy's own options go under config.policies.NAME.config"},
    {"config.input config.input_ config.input_config config.output config.output_config "
     "config.off_policy_estimation_methods config.offline_evaluation_interval",
     "{} \"sampler\"", "lope neither reads nor writes offline data"},
    {"config.no_done_at_end config.soft_horizon", "false",
     "the environment says whether an episode was terminated or truncated"},
    {"config.model.no_final_linear config.model.encoder_latent_dim", "false",
     "lope's heads always end in a linear layer; see config.model.layers"},
    {"config.model.fcnet_kernel_initializer config.model.fcnet_weights_initializer "
     "config.model.fcnet_bias_initializer config.model.head_fcnet_kernel_initializer "
     "config.model.head_fcnet_bias_initializer",
     NULL, "lope's own model starts from orthogonal weights; see config.model.custom_model"},
    {"config.model.custom_action_dist", NULL, "the action space decides the distribution"},
    {"config.model.lstm_use_prev_action config.model.lstm_use_prev_reward", "false",
     "lope's models see only observations: add it to those in a wrapper"},
    {"verbose", NULL, "how much lope prints is chosen with --quiet"},
    {"storage_path", NULL, "the output folder is chosen with --out"},
};

// Not accepted, but familiar from other libraries and far from lope's key in spelling.
static const char *const synonyms[][2] = {
    {"algorithm", "run"},
    {"environment", "env"},
    {"param_space", "config"},
    {"search_alg", "search"},
    {"num_trials", "num_samples"},
    {"config.model_config", "config.model"},
    {"config.learning_rate", "config.lr"},
    {"config.batch_size", "config.train_batch_size"},
    {"config.gae_lambda", "config.lambda"},
    {"config.max_grad_norm", "config.grad_clip"},
    {"config.num_envs", "config.num_envs_per_env_runner"},
};

// True if `test` holds for the value or for anything inside it.
static bool contains(const json_t *value, bool (*test)(const json_t *)) {
    const char *key = NULL;
    json_t *member = NULL;
    json_object_foreach((json_t *)value, key, member) {
        if (contains(member, test))
            return true;
    }
    for (size_t index = 0; index < json_array_size(value); index++)
        if (contains(json_array_get(value, index), test))
            return true;
    return test(value);
}

// Such as {uniform: 0.1} or {uniform: [0, 1], step: 2}.
static bool is_misshapen_space(const json_t *value) {
    const char *key = NULL;
    json_t *member = NULL;
    json_object_foreach((json_t *)value, key, member) {
        if (json_object_size(value) <= 2 && !lope_space_keyword(value) &&
            (lope_is_one_of(key, "grid_search choice uniform loguniform quniform randint repeat") ||
             json_is_array(member)))
            return true;
    }
    return false;
}

static bool is_beyond_float(const json_t *value) {
    double number = 0;
    return lope_as_number(value, &number) && number != 0 &&
           (fabs(number) < FLT_MIN || fabs(number) > FLT_MAX);
}

static bool is_garbled_number(const json_t *value) {
    const char *text = json_string_value(value);
    return text && strpbrk(text, "0123456789") && !text[strspn(text, "0123456789+-.,eE' ")] &&
           !lope_as_number(value, &(double){0});
}

lope_status lope_refuse_search(const lope_given *given, lope_error *error) {
    if (!lope_holds_space(given->node.value))
        return LOPE_OK;
    return lope_given_fail(given, error,
                           "%s holds a search space, %s, but only env, seed and the options under "
                           "config can be tuned, and none about hardware: give one value",
                           lope_show_text(given->key).text, lope_node_show(given->node).text);
}

lope_status lope_refuse_value(const lope_given *given, const char *allowed, lope_error *error) {
    const char *advice = "";
    if (strcmp(given->key, "executor") == 0)
        advice = "; this version of lope runs trials only on this machine";
    else if (contains(given->node.value, is_misshapen_space))
        advice =
            "; a search space is one of {grid_search: [...]}, {choice: [...]}, {uniform: "
            "[low, high]}, {loguniform: [low, high]}, {quniform: [low, high, step]}, {randint: "
            "[low, high]} and {repeat: {count: COUNT, of: VALUE}}";
    else if (contains(given->node.value, is_beyond_float))
        advice = "; a number must also fit a 32-bit float";
    else if (contains(given->node.value, is_garbled_number))
        advice = "; write numbers like 0.25 or 1000, with no commas, spaces or leading zeros";
    return lope_given_fail(given, error, "%s is %s, but must be %s%s",
                           lope_show_text(given->key).text, lope_node_show(given->node).text,
                           allowed, advice);
}

lope_status lope_refuse_repeat(const lope_given *given, const lope_given *earlier,
                               lope_error *error) {
    char line[32] = "";
    if (earlier->layer->document.is_file && earlier->node.line > 0)
        lope_format(line, sizeof line, " on line %d", earlier->node.line);
    return lope_given_fail(given, error, "%s and %s%s are the same setting: give only one",
                           lope_show_text(given->key).text, lope_show_text(earlier->key).text,
                           line);
}

// The known key that an unknown one most resembles.
typedef struct nearest {
    const char *unknown;
    int score;
    bool is_misplaced; // the same word at another level
    char path[96];
} nearest;

static size_t parent_length(const char *path) {
    const char *dot = strrchr(path, '.');
    return dot ? (size_t)(dot - path) + 1 : 0;
}

static void consider(nearest *best, const char *spelling, const char *path) {
    size_t parent = parent_length(spelling), unknown_parent = parent_length(best->unknown);
    const char *word = spelling + parent, *unknown = best->unknown + unknown_parent;
    bool same_level = parent == unknown_parent && strncmp(spelling, best->unknown, parent) == 0;
    int distance = lope_edit_distance(unknown, word);
    // A part of a name, such as batch_size, is nearer than its count of edits says.
    if (distance > 2 && strlen(unknown) > 3 && strstr(word, unknown))
        distance = 2;
    int score = 2 * distance + !same_level;
    if (score >= best->score)
        return;
    best->score = score;
    best->is_misplaced = !same_level && strcmp(unknown, word) == 0;
    lope_format(best->path, sizeof best->path, "%s", path);
}

static void consider_option(nearest *best, const lope_option *option) {
    consider(best, option->path, option->path);
    for (const char *dot = strchr(option->path, '.'); dot; dot = strchr(dot + 1, '.')) {
        char section[sizeof best->path];
        lope_format(section, sizeof section, "%.*s", (int)(dot - option->path), option->path);
        consider(best, section, section);
    }
    for (int alias = 0; alias < LOPE_MAX_ALIASES && option->aliases[alias]; alias++)
        consider(best, option->aliases[alias], option->path);
}

static lope_status refuse_unknown(const lope_given *given, int algorithm, lope_error *error) {
    lope_shown key = lope_show_text(given->key);
    if (json_is_null(given->node.value) && strpbrk(given->key, ":="))
        return lope_given_fail(
            given, error, "unknown key %s; put a colon and a space between a key and its value",
            key.text);
    if (strstr(given->key, "\xC2\xA0"))
        return lope_given_fail(given, error,
                               "the key %s has a no-break space; type an ordinary one", key.text);
    nearest best = {.unknown = given->key, .score = INT_MAX};
    lope_option option;
    for (int index = 0; lope_option_at(algorithm, index, &option); index++)
        consider_option(&best, &option);
    for (size_t index = 0; index < LOPE_COUNT(unavailable); index++)
        if (lope_edit_distance(given->key, unavailable[index].path) <= 2)
            consider(&best, unavailable[index].path, unavailable[index].path);
    for (size_t index = 0; index < LOPE_COUNT(synonyms); index++)
        consider(&best, synonyms[index][0], synonyms[index][1]);
    if (!best.is_misplaced)
        return lope_given_fail(given, error, "unknown key %s; the nearest known one is %s",
                               key.text, best.path);
    size_t parent = parent_length(best.path);
    if (parent == 0)
        return lope_given_fail(given, error, "%s is at the wrong level: %s belongs at the top",
                               key.text, best.path);
    return lope_given_fail(given, error, "%s is at the wrong level: it belongs under %.*s, as %s",
                           key.text, (int)parent - 1, best.path, best.path);
}

lope_status lope_refuse_key(const lope_given *given, int algorithm, lope_error *error) {
    if (algorithm == LOPE_PROGRAM && (!strcmp(given->key, "run") || !strcmp(given->key, "env")))
        return lope_given_fail(given, error,
                               "%s is %s, but command takes the place of run and env: give one or "
                               "the other",
                               given->key, lope_node_show(given->node).text);
    for (size_t index = 0; index < LOPE_COUNT(unavailable); index++) {
        if (!lope_is_one_of(given->key, unavailable[index].path))
            continue;
        const char *harmless = unavailable[index].harmless;
        lope_shown value = lope_show_value(given->node.value);
        if (json_is_null(given->node.value) ||
            (harmless && (!strcmp(value.text, harmless) || lope_is_one_of(value.text, harmless))))
            return LOPE_OK;
        return lope_given_fail(given, error, "%s is %s, but %s", given->key,
                               lope_node_show(given->node).text, unavailable[index].reason);
    }
    return refuse_unknown(given, algorithm, error);
}
