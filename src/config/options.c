#include "config/options.h"

#include "config/declarations.h"
#include "config/scalar.h"

#include <string.h>

static const lope_option_group *const groups[] = {
    &lope_algorithm_subject, &lope_experiment_options,  &lope_checkpoint_options,
    &lope_tuning_options,    &lope_scheduler_options,   &lope_sampling_options,
    &lope_learning_options,  &lope_gradient_options,    &lope_value_options,
    &lope_replay_options,    &lope_exploration_options, &lope_model_options,
    &lope_agent_options,     &lope_hardware_options,    &lope_reporting_options,
    &lope_ignored_options,
};

enum {
    PROGRAM_GROUPS = 5 // a program has the first few, with a subject of its own
};

// NULL past the last.
static const lope_option_group *group_at(int algorithm, size_t number) {
    if (number >= (algorithm == LOPE_PROGRAM ? PROGRAM_GROUPS : LOPE_COUNT(groups)))
        return NULL;
    return algorithm == LOPE_PROGRAM && number == 0 ? &lope_program_subject : groups[number];
}

bool lope_option_at(int algorithm, int index, lope_option *option) {
    const lope_option_group *in = NULL;
    for (size_t number = 0; (in = group_at(algorithm, number)) != NULL; number++) {
        for (size_t member = 0; member < in->count; member++) {
            if (!lope_is_among(algorithm, in->options[member].of) || index-- != 0)
                continue;
            *option = in->options[member];
            option->group = in->name;
            option->scope = in->scope;
            const char *own = lope_own_default(algorithm, option->path);
            option->fallback = own ? own : option->fallback;
            return true;
        }
    }
    return false;
}

// The number of the first option that passes `test`, or -1.
static int find(int algorithm, bool (*test)(const lope_option *, const char *), const char *path) {
    int index = 0;
    const lope_option_group *in = NULL;
    for (size_t number = 0; (in = group_at(algorithm, number)) != NULL; number++) {
        for (size_t member = 0; member < in->count; member++) {
            if (!lope_is_among(algorithm, in->options[member].of))
                continue;
            if (test(&in->options[member], path))
                return index;
            index++;
        }
    }
    return -1;
}

static bool is_spelled(const lope_option *option, const char *path) {
    for (int alias = 0; alias < LOPE_MAX_ALIASES && option->aliases[alias]; alias++)
        if (strcmp(option->aliases[alias], path) == 0)
            return true;
    return strcmp(option->path, path) == 0;
}

int lope_option_find(int algorithm, const char *path, lope_option *option) {
    int index = find(algorithm, is_spelled, path);
    return index >= 0 && lope_option_at(algorithm, index, option) ? index : -1;
}

static bool lies_under(const char *path, const char *section) {
    size_t length = strlen(section);
    return strncmp(path, section, length) == 0 && path[length] == '.';
}

bool lope_option_is_under(const lope_option *option, const char *section) {
    return lies_under(option->path, section);
}

static bool is_spelled_under(const lope_option *option, const char *section) {
    for (int alias = 0; alias < LOPE_MAX_ALIASES && option->aliases[alias]; alias++)
        if (lies_under(option->aliases[alias], section))
            return true;
    return lope_option_is_under(option, section);
}

bool lope_is_section(int algorithm, const char *path) {
    return find(algorithm, is_spelled_under, path) >= 0;
}

bool lope_is_older_section(int algorithm, const char *path) {
    return lope_is_section(algorithm, path) && find(algorithm, lope_option_is_under, path) < 0;
}

bool lope_option_is_hardware(const lope_option *option) {
    return option->scope == LOPE_OF_MACHINE;
}

bool lope_option_is_tuning(const lope_option *option) {
    return option->scope == LOPE_OF_TUNER;
}

bool lope_option_is_per_policy(const lope_option *option) {
    return option->scope == LOPE_OF_POLICY ||
           lope_is_one_of(option->path, "config.observation_filter config.normalize_rewards "
                                        "config.normalize_actions config.centralized_critic");
}

bool lope_option_is_tunable(const lope_option *option) {
    return (lope_option_is_under(option, "config") && !lope_option_is_hardware(option)) ||
           strcmp(option->path, "config") == 0 || strcmp(option->path, "env") == 0 ||
           strcmp(option->path, "seed") == 0;
}
