// The messages for keys and values that cannot be used.
#include "config/declarations.h"
#include "config/draft.h"
#include "config/listing.h"
#include "config/lookalikes.h"
#include "config/scalar.h"
#include "config/unavailable.h"

#include <float.h>
#include <limits.h>
#include <math.h>
#include <string.h>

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
    {"config.ent_coef", "config.entropy_coeff"},
    {"config.train_freq", "config.rollout_fragment_length"},
    {"config.gradient_steps", "config.training_intensity"},
    {"config.target_update_interval", "config.target_network_update_freq"},
    {"config.num_envs", "config.num_envs_per_env_runner"},
    {"config.n_envs", "config.num_envs_per_env_runner"},
    {"config.n_steps", "config.rollout_fragment_length"},
    {"config.n_epochs", "config.num_epochs"},
    {"config.clip_range", "config.clip_param"},
    {"config.vf_coef", "config.vf_loss_coeff"},
    {"config.policy_kwargs", "config.model"},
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
    if (contains(given->node.value, is_misshapen_space))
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

static bool is_known(int algorithm, const char *path) {
    lope_option option;
    return (lope_option_find(algorithm, path, &option) >= 0 &&
            option.type != LOPE_OPTION_IGNORED) ||
           lope_is_section(algorithm, path);
}

static lope_status refuse_foreign(const lope_given *given, int algorithm, lope_error *error) {
    lope_algorithm_info info;
    lope_algorithm_info_at(algorithm, &info);
    (void)lope_given_fail(given, error, "%s has no option %s; it is for", info.name, given->key);
    const char *separator = " ", *held = NULL;
    for (int other = 0; lope_algorithm_info_at(other, &info); other++) {
        if (!is_known(other, given->key))
            continue;
        if (held) {
            lope_extend_error(error, "%s%s", separator, held);
            separator = ", ";
        }
        held = info.name;
    }
    return lope_extend_error(error, "%s%s", *separator == ',' ? " and " : " ", held);
}

static lope_status refuse_unknown(const lope_given *given, int algorithm, lope_error *error) {
    lope_shown key = lope_show_text(given->key);
    if (json_is_null(given->node.value) && strpbrk(given->key, ":="))
        return lope_given_fail(
            given, error, "unknown key %s; put a colon and a space between a key and its value",
            key.text);
    const char *lookalike = lope_find_lookalike(given->key);
    if (lookalike)
        return lope_given_fail(given, error, "the key %s has %s", key.text, lookalike);
    nearest best = {.unknown = given->key, .score = INT_MAX};
    lope_option option;
    for (int index = 0; lope_option_at(algorithm, index, &option); index++)
        consider_option(&best, &option);
    const lope_unavailable *lacked = NULL;
    for (size_t index = 0; (lacked = lope_unavailable_at(index)) != NULL; index++)
        if (lope_is_among(algorithm, lacked->of) &&
            lope_edit_distance(given->key, lacked->path) <= 2)
            consider(&best, lacked->path, lacked->path);
    for (size_t index = 0; index < LOPE_COUNT(synonyms); index++)
        if (is_known(algorithm, synonyms[index][1]))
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
    const lope_unavailable *lacked = NULL;
    for (size_t index = 0; (lacked = lope_unavailable_at(index)) != NULL; index++) {
        if (!lope_is_among(algorithm, lacked->of) || !lope_is_one_of(given->key, lacked->path))
            continue;
        const char *harmless = lacked->harmless;
        lope_shown value = lope_show_value(given->node.value);
        double number = 0;
        if (lope_as_number(given->node.value, &number)) // so that 1.0 is 1
            lope_format(value.text, sizeof value.text, "%.15g", number);
        bool is_on = false;
        if (json_is_string(given->node.value) && lope_as_boolean(given->node.value, &is_on))
            value = lope_show_text(is_on ? "true" : "false");
        if (json_is_null(given->node.value) || strcmp(value.text, "{}") == 0 ||
            (harmless && (!strcmp(value.text, harmless) || lope_is_one_of(value.text, harmless))))
            return LOPE_OK;
        return lope_given_fail(given, error, "%s is %s, but %s", given->key,
                               lope_node_show(given->node).text, lacked->reason);
    }
    if (lope_starts_with(given->key, "config.evaluation_config.") &&
        lope_edit_distance(given->key, "config.evaluation_config.explore") > 2)
        return lope_given_fail(given, error,
                               "%s is %s, but evaluation has the settings of training, apart from "
                               "config.evaluation_config.explore",
                               lope_show_text(given->key).text, lope_node_show(given->node).text);
    if (algorithm == LOPE_PROGRAM || !is_known(LOPE_ANY_ALGORITHM, given->key))
        return refuse_unknown(given, algorithm, error);
    return json_is_null(given->node.value) ? LOPE_OK : refuse_foreign(given, algorithm, error);
}
