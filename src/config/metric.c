#include "config/metric.h"

#include "config/show.h"

#include <limits.h>
#include <math.h>
#include <string.h>

// Older spellings of one part of a path. A part that is now "" is left out.
static const struct {
    const char *old, *now;
} spellings[] = {
    {"episode_reward_mean", "episode_return_mean"},
    {"episode_reward_min", "episode_return_min"},
    {"episode_reward_max", "episode_return_max"},
    {"policy_reward_mean", "module_episode_returns_mean"},
    {"timesteps_total", "num_env_steps_sampled_lifetime"},
    {"num_env_steps_sampled", "num_env_steps_sampled_lifetime"},
    {"episodes_total", "num_episodes_lifetime"},
    {"sampler_results", "env_runners"},
    {"env_runner_results", "env_runners"},
    {"learner", "learners"},
    {"learner_stats", ""},
    {"info", ""},
};

bool lope_metric_spelling_at(size_t index, const char **old, const char **now) {
    if (index >= LOPE_COUNT(spellings))
        return false;
    *old = spellings[index].old;
    *now = spellings[index].now;
    return true;
}

// False if the path no longer fits.
static bool extend(lope_metric *metric, const char *part, size_t length) {
    size_t used = strlen(metric->path);
    return lope_format(metric->path + used, sizeof metric->path - used, "%s%.*s",
                       used && length ? "/" : "", (int)length, part);
}

static const char *next_part(const char *path) {
    size_t length = strcspn(path, "/");
    return path + length + (path[length] == '/');
}

static const char *last_part(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

static bool same_part(const char *first, const char *second) {
    size_t length = strcspn(first, "/");
    return length == strcspn(second, "/") && strncmp(first, second, length) == 0;
}

// The part env_runners can be dropped too: RLlib repeats counts there that lope has at the top.
static lope_metric modernise(const char *name, bool keep_sampling) {
    lope_metric metric = {""};
    for (; *name; name = next_part(name)) {
        const char *part = name;
        for (size_t index = 0; index < LOPE_COUNT(spellings); index++)
            if (same_part(name, spellings[index].old))
                part = spellings[index].now;
        if (keep_sampling || !same_part(part, "env_runners"))
            extend(&metric, part, strcspn(part, "/"));
    }
    return metric;
}

bool lope_metric_names_match(const char *first, const char *second) {
    return strcmp(modernise(first, false).path, modernise(second, false).path) == 0;
}

// True if `name` is `path` with any parts but the last left out.
static bool abbreviates(const char *name, const char *path) {
    if (strcmp(last_part(name), last_part(path)) != 0)
        return false;
    for (; *path && *name; path = next_part(path))
        if (same_part(name, path))
            name = next_part(name);
    return !*name;
}

typedef struct search {
    const char *name;
    int depth; // of the best match, or INT_MAX
    const json_t *value;
    lope_metric match, tie;
    int distance; // from the name to `nearest`
    lope_metric nearest;
} search;

static bool is_numeric(const json_t *value) {
    return json_is_number(value) || json_is_null(value);
}

static void consider_spelling(search *state, const char *spelling, const lope_metric *at) {
    int distance = lope_edit_distance(last_part(state->name), spelling);
    if (distance > 2 && strlen(state->name) > 3 && strstr(spelling, last_part(state->name)))
        distance = 2;
    // Of equals, one that starts as the name does; then the mean return; then
    // the shortest path.
    distance = 2 * distance + !same_part(state->name, at->path);
    distance = 2 * distance + (strcmp(last_part(at->path), "episode_return_mean") != 0);
    distance = distance * (int)sizeof at->path + (int)strlen(at->path);
    if (distance < state->distance) {
        state->distance = distance;
        state->nearest = *at;
    }
}

static void consider(search *state, const json_t *value, const lope_metric *at, int depth) {
    if (abbreviates(state->name, at->path) && depth <= state->depth) {
        state->tie = depth == state->depth ? state->match : (lope_metric){""};
        state->match = *at;
        state->depth = depth;
        state->value = value;
    }
    if (!is_numeric(value))
        return;
    consider_spelling(state, last_part(at->path), at);
    for (size_t index = 0; index < LOPE_COUNT(spellings); index++)
        if (strcmp(spellings[index].now, last_part(at->path)) == 0)
            consider_spelling(state, spellings[index].old, at);
}

static void walk(search *state, const json_t *branch, const lope_metric *at, int depth) {
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach((json_t *)branch, key, value) {
        lope_metric inner = *at;
        if (!*key || !extend(&inner, key, strlen(key)))
            continue;
        if (json_is_object(value))
            walk(state, value, &inner, depth + 1);
        else
            consider(state, value, &inner, depth);
    }
}

static search find(const json_t *result, const char *name) {
    search state = {.name = name, .depth = INT_MAX, .distance = INT_MAX};
    walk(&state, result, &(lope_metric){""}, 0);
    return state;
}

lope_status lope_metric_resolve(const json_t *result, const char *name, lope_metric *metric,
                                lope_error *error) {
    lope_shown shown = lope_show_text(name);
    search found = find(result, name);
    lope_metric nearest = found.nearest;
    for (int attempt = 0; attempt < 2 && !found.value; attempt++) {
        lope_metric current = modernise(name, attempt == 0);
        found = find(result, current.path);
    }
    if (!found.value && lope_starts_with(name, "evaluation/") &&
        !json_object_get(result, "evaluation"))
        return lope_fail(error, LOPE_INVALID,
                         "the metric %s is reported only if config.evaluation_interval is set",
                         shown.text);
    if (!found.value)
        return lope_fail(error, LOPE_INVALID, "unknown metric %s%s%s", shown.text,
                         *nearest.path ? "; the nearest known one is " : "",
                         lope_show_text(nearest.path).text);
    if (*found.tie.path)
        return lope_fail(
            error, LOPE_INVALID, "the metric %s could be %s or %s; give its whole path", shown.text,
            lope_show_text(found.tie.path).text, lope_show_text(found.match.path).text);
    if (!is_numeric(found.value))
        return lope_fail(error, LOPE_INVALID, "%s cannot serve as a metric: it is not a number",
                         shown.text);
    *metric = found.match;
    return LOPE_OK;
}

// A key may itself hold a slash.
static const json_t *follow(const json_t *branch, const char *path) {
    const json_t *found = json_object_get(branch, path);
    for (const char *end = strchr(path, '/'); end && !found; end = strchr(end + 1, '/')) {
        lope_metric head = {""};
        extend(&head, path, (size_t)(end - path));
        const json_t *inner = json_object_get(branch, head.path);
        found = inner ? follow(inner, end + 1) : NULL;
    }
    return found;
}

double lope_metric_value(const lope_metric *metric, const json_t *result) {
    const json_t *value = follow(result, metric->path);
    return json_is_number(value) ? json_number_value(value) : NAN;
}

bool lope_metric_is_present(const lope_metric *metric, const json_t *result) {
    return follow(result, metric->path) != NULL;
}
