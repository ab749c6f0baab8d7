// RLlib's exploration_config, in terms of the schedules that lope explores by.
#include "config/draft.h"

#include <math.h>

#define SECTION "config.exploration_config."

static const double usual_sigma = 0.2;

// Older keys that take the place of a schedule, unless it comes from a later source.
static const struct {
    const char *schedule, *parts[3];
} spellings[] = {
    {"config.epsilon",
     {SECTION "initial_epsilon", SECTION "final_epsilon", SECTION "epsilon_timesteps"}},
    {SECTION "stddev", {SECTION "ou_sigma", SECTION "ou_base_scale"}},
};

void lope_draft_forget_exploration(lope_draft *draft) {
    for (size_t i = 0; i < LOPE_COUNT(spellings); i++) {
        const lope_given *whole = lope_draft_given(draft, spellings[i].schedule);
        const char *const *parts = spellings[i].parts;
        for (size_t j = 0; whole->layer && j < LOPE_COUNT(spellings[i].parts) && parts[j]; j++)
            if (lope_given_is_older(lope_draft_given(draft, parts[j]), whole))
                *lope_draft_given(draft, parts[j]) = (lope_given){0};
    }
}

void lope_yield_exploration(json_t *document, const json_t *own) {
    json_t *section = lope_tree_get(document, "config.exploration_config");
    for (size_t i = 0; i < LOPE_COUNT(spellings); i++) {
        const char *const *parts = spellings[i].parts;
        for (size_t j = 0; j < LOPE_COUNT(spellings[i].parts) && parts[j]; j++)
            if (lope_tree_get(own, spellings[i].schedule))
                json_object_del(section, parts[j] + sizeof SECTION - 1);
    }
}

// Leaves `value` alone, and is false, unless the option has a number.
static bool take(const lope_experiment *experiment, const char *path, double *value) {
    const json_t *given = lope_tree_get(experiment->document, path);
    if (json_is_number(given))
        *value = json_number_value(given);
    return json_is_number(given);
}

static void derive_epsilon(const lope_experiment *experiment, lope_schedule *epsilon) {
    int last = epsilon->count - 1;
    double parts[] = {epsilon->values[0], epsilon->values[last], fmax(1, epsilon->steps[last])};
    bool is_line = false;
    for (size_t i = 0; i < LOPE_COUNT(parts); i++)
        is_line |= take(experiment, spellings[0].parts[i], &parts[i]);
    if (is_line)
        *epsilon = (lope_schedule){2, {0, parts[2]}, {parts[0], parts[1]}};
}

// RLlib adds ou_sigma x a normal draw at each step, and multiplies the sum by ou_base_scale x the
// width of the actions, which is 2 here. stddev is the deviation at which that settles.
static void derive_process(const lope_experiment *experiment, lope_exploration_config *config) {
    const char *type = json_string_value(lope_tree_get(experiment->document, SECTION "type"));
    double sigma = usual_sigma, base_scale = 0.1;
    bool is_sized = take(experiment, SECTION "ou_sigma", &sigma);
    is_sized |= take(experiment, SECTION "ou_base_scale", &base_scale);
    if (config->ou_theta == 0) // null
        config->ou_theta = is_sized || (type && lope_starts_with(type, "Ornstein")) ? 0.15 : 1;
    double theta = config->ou_theta;
    if (is_sized)
        config->stddev =
            (lope_schedule){1, {0}, {2 * base_scale * sigma / sqrt(theta * (2 - theta))}};
}

// RLlib's process has a size of its own, unless the noise is sized in some other way.
static lope_status size_as_rllib(lope_draft *draft, lope_experiment *experiment,
                                 lope_error *error) {
    const char *type = json_string_value(lope_tree_get(experiment->document, SECTION "type"));
    if (!draft->takes_rllib_defaults || !type || !lope_starts_with(type, "Ornstein") ||
        lope_draft_given(draft, SECTION "stddev")->layer ||
        lope_draft_given(draft, SECTION "ou_sigma")->layer)
        return LOPE_OK;
    return lope_tree_put(experiment->document, SECTION "ou_sigma", json_real(usual_sigma), error);
}

static lope_status derive_scale(lope_draft *draft, const lope_experiment *experiment,
                                lope_exploration_config *config, lope_error *error) {
    double first = 1, last = 1, steps = 1;
    take(experiment, SECTION "initial_scale", &first);
    take(experiment, SECTION "final_scale", &last);
    take(experiment, SECTION "scale_timesteps", &steps);
    if (first == 1 && last == 1)
        return LOPE_OK;
    const lope_given *cause =
        lope_draft_given(draft, last == 1 ? SECTION "initial_scale" : SECTION "final_scale");
    if (config->stddev.count > 1)
        return lope_refuse_value(cause, "1 while " SECTION "stddev is a schedule", error);
    double size = config->stddev.values[0], start = config->random_timesteps;
    config->stddev = (lope_schedule){2, {start, start + steps}, {first * size, last * size}};
    return LOPE_OK;
}

lope_status lope_draft_derive_exploration(lope_draft *draft, lope_experiment *experiment,
                                          lope_error *error) {
    lope_exploration_config *config = &experiment->training.config.exploration;
    derive_epsilon(experiment, &config->epsilon);
    LOPE_TRY(size_as_rllib(draft, experiment, error));
    derive_process(experiment, config);
    return derive_scale(draft, experiment, config, error);
}
