#include "env/hosted.h"

#include "base/memory.h"
#include "formula/random.h"

#include <stdlib.h>

enum {
    LARGEST_SPACE = 1 << 24
};

// Only the thread that steps a copy writes to it.
typedef struct copy_slot {
    void *env;
    lope_status status; // once it has failed, it is not stepped again
    word steps_since_check;
    char failure[240];
} copy_slot;

typedef struct hosted_envs {
    lope_envs base;
    const lope_env_plugin *plugin;
    lope_library *library;
    copy_slot *slots;
    word created;
    word (*counters)[LOPE_COPY_COUNTERS];
    size_t state_size;     // rounded up, so that every copy's is aligned
    unsigned char *states; // [copies][state_size]
} hosted_envs;

static bool is_sound(copy_slot *slot, const char *function, const char *complaint) {
    if (!complaint)
        return true;
    slot->status = LOPE_ENVIRONMENT;
    lope_format(slot->failure, sizeof slot->failure, "%s failed: %s", function, complaint);
    return false;
}

static bool is_finite(copy_slot *slot, const char *what, const float *values, size_t count) {
    size_t index = lope_first_non_finite(values, count);
    if (index == count)
        return true;
    const char *value = isnan(values[index]) ? "NaN" : "infinite";
    slot->status = LOPE_DIVERGED;
    if (count > 1)
        lope_format(slot->failure, sizeof slot->failure, "element %zu of %s is %s", index, what,
                    value);
    else
        lope_format(slot->failure, sizeof slot->failure, "%s is %s", what, value);
    return false;
}

static bool reset_copy(hosted_envs *envs, size_t copy, float *observation) {
    copy_slot *slot = &envs->slots[copy];
    word *counters = envs->counters[copy];
    lope_key seed =
        random_key(load_key(counters + LOPE_COPY_KEY), counters[LOPE_COPY_EPISODE]++, 0);
    counters[LOPE_COPY_ELAPSED] = 0;
    const char *complaint =
        envs->plugin->reset(slot->env, (uint64_t)seed.high << 32 | seed.low, observation);
    return is_sound(slot, "reset", complaint) &&
           is_finite(slot, "the observation from reset", observation,
                     envs->base.spaces.observation.words);
}

static bool step_copy(hosted_envs *envs, size_t copy, void *const *arrays) {
    copy_slot *slot = &envs->slots[copy];
    size_t size = envs->base.spaces.observation.words, width = envs->base.spaces.action.words;
    const float *action = (float *)arrays[LOPE_PORT_ACTIONS] + copy * width;
    float *observation = (float *)arrays[LOPE_PORT_OBSERVATIONS] + copy * size;
    lope_env_outcome outcome = {0};
    slot->steps_since_check++;
    if (!is_finite(slot, "the policy's action", action, width) ||
        !is_sound(slot, "step", envs->plugin->step(slot->env, action, observation, &outcome)) ||
        !is_finite(slot, "the observation", observation, size) ||
        !is_finite(slot, "the reward", &outcome.reward, 1))
        return false;

    word elapsed = ++envs->counters[copy][LOPE_COPY_ELAPSED], limit = envs->base.time_limit;
    bool truncated = outcome.truncated || (limit > 0 && elapsed >= limit);
    word ending = (outcome.terminated ? LOPE_TERMINATED : 0) | (truncated ? LOPE_TRUNCATED : 0);
    ((float *)arrays[LOPE_PORT_REWARDS])[copy] = outcome.reward;
    ((word *)arrays[LOPE_PORT_ENDINGS])[copy] = ending;
    if (!ending)
        return true;
    memcpy((float *)arrays[LOPE_PORT_FINAL_OBSERVATIONS] + copy * size, observation,
           size * sizeof(float));
    return reset_copy(envs, copy, observation);
}

static void step_copies(void *context, void *const *arrays, size_t first, size_t rows) {
    hosted_envs *envs = context;
    size_t size = envs->base.spaces.observation.words;
    for (size_t copy = first; copy < first + rows; copy++) {
        if (((word *)arrays[LOPE_PORT_RESTING])[copy])
            continue;
        if (envs->slots[copy].status == LOPE_OK && step_copy(envs, copy, arrays))
            continue;
        // Harmless values let the rollout run out, and then `check` reports the failure.
        memset((float *)arrays[LOPE_PORT_OBSERVATIONS] + copy * size, 0, size * sizeof(float));
        ((float *)arrays[LOPE_PORT_REWARDS])[copy] = 0;
        ((word *)arrays[LOPE_PORT_ENDINGS])[copy] = LOPE_TERMINATED;
    }
}

static void record_step(lope_envs *base, lope_program *program) {
    lope_host_call call = lope_envs_host_call(base, step_copies);
    lope_program_call_host(program, &call);
}

static lope_status check(lope_envs *base, lope_error *error) {
    copy_slot *slots = ((hosted_envs *)base)->slots, *earliest = NULL;
    for (copy_slot *slot = slots; slot < slots + base->copies; slot++) {
        if (slot->status == LOPE_OK)
            slot->steps_since_check = 0;
        else if (!earliest || slot->steps_since_check < earliest->steps_since_check)
            earliest = slot;
    }
    if (!earliest)
        return LOPE_OK;
    return lope_fail(error, earliest->status, "%s, copy %d, step %u of its episode: %s", base->name,
                     (int)(earliest - slots),
                     ((hosted_envs *)base)->counters[earliest - slots][LOPE_COPY_ELAPSED] + 1,
                     earliest->failure);
}

static lope_status reset(lope_envs *base, lope_key key, lope_error *error) {
    hosted_envs *envs = (hosted_envs *)base;
    size_t size = base->spaces.observation.words;
    float *observations = calloc(base->copies * size, sizeof(float));
    if (!observations)
        return lope_out_of_memory(error);
    for (word copy = 0; copy < base->copies; copy++) {
        lope_start_counters(envs->counters[copy], key, copy);
        reset_copy(envs, copy, observations + copy * size);
    }
    lope_status status = check(base, error);
    if (status == LOPE_OK)
        status = lope_device_write(base->device, base->port.observations, observations,
                                   base->copies * size, error);
    free(observations);
    return status;
}

static void attach(lope_envs *base, lope_state *state) {
    hosted_envs *envs = (hosted_envs *)base;
    lope_envs_register(base, state, "counters", LOPE_U32, LOPE_COPY_COUNTERS, 0, envs->counters);
    if (envs->states)
        lope_envs_register(base, state, "plugin_state", LOPE_U8, envs->state_size, 0, envs->states);
}

static void save(lope_envs *base) {
    hosted_envs *envs = (hosted_envs *)base;
    for (size_t copy = 0; envs->states && copy < base->copies; copy++)
        envs->plugin->save(envs->slots[copy].env, envs->states + copy * envs->state_size);
}

static void load(lope_envs *base) {
    hosted_envs *envs = (hosted_envs *)base;
    for (size_t copy = 0; envs->states && copy < base->copies; copy++)
        envs->plugin->load(envs->slots[copy].env, envs->states + copy * envs->state_size);
}

static void destroy(lope_envs *base) {
    hosted_envs *envs = (hosted_envs *)base;
    for (word copy = 0; copy < envs->created; copy++)
        envs->plugin->destroy(envs->slots[copy].env);
    lope_library_close(envs->library);
    free(envs->slots);
    free(envs->counters);
    free(envs->states);
    free(envs);
}

static const lope_envs_kind hosted_kind = {.destroy = destroy,
                                           .attach = attach,
                                           .reset = reset,
                                           .record_step = record_step,
                                           .check = check,
                                           .save = save,
                                           .load = load};

static lope_status adopt_spec(hosted_envs *envs, const lope_env_spec *spec, lope_error *error) {
    bool discrete = spec->discrete_actions != 0;
    int actions = discrete ? spec->discrete_actions : spec->continuous_actions;
    if (spec->observation_size < 1 || spec->observation_size > LARGEST_SPACE)
        return lope_fail(error, LOPE_INVALID, "observation_size is %d. Allowed: 1 to %d",
                         spec->observation_size, LARGEST_SPACE);
    if (actions < 1 || actions > LARGEST_SPACE || (discrete && spec->continuous_actions != 0))
        return lope_fail(error, LOPE_INVALID,
                         "discrete_actions is %d and continuous_actions is %d. One must be 0, and "
                         "the other 1 to %d",
                         spec->discrete_actions, spec->continuous_actions, LARGEST_SPACE);
    if (spec->max_episode_steps < 0)
        return lope_fail(error, LOPE_INVALID, "max_episode_steps is %d. Allowed: 0 or more",
                         spec->max_episode_steps);
    for (int i = 0; !discrete && i < actions; i++) {
        float low = spec->action_low ? spec->action_low[i] : -INFINITY;
        float high = spec->action_high ? spec->action_high[i] : INFINITY;
        if (!(low <= high) || low == INFINITY || high == -INFINITY)
            return lope_fail(error, LOPE_INVALID, "action %d has the empty range %g to %g", i, low,
                             high);
    }
    LOPE_TRY(lope_spaces_make_flat((word)spec->observation_size, (word)spec->discrete_actions,
                                   (word)actions, spec->action_low, spec->action_high,
                                   &envs->base.spaces, error));
    envs->base.time_limit = (word)spec->max_episode_steps;
    envs->base.reward_threshold = spec->reward_threshold;
    if (!envs->plugin->save)
        return LOPE_OK;
    if (spec->state_size < 1 || spec->state_size > INT32_MAX)
        return lope_fail(error, LOPE_INVALID, "it has save and load, so state_size must be set");
    envs->state_size = lope_round_up(spec->state_size, 16);
    envs->states = calloc(envs->base.copies, envs->state_size);
    return envs->states ? LOPE_OK : lope_out_of_memory(error);
}

static lope_status create_copies(hosted_envs *envs, const char *config, lope_error *error) {
    envs->slots = calloc(envs->base.copies, sizeof *envs->slots);
    envs->counters = calloc(envs->base.copies, sizeof *envs->counters);
    if (!envs->slots || !envs->counters)
        return lope_out_of_memory(error);
    lope_env_spec first = {0};
    while (envs->created < envs->base.copies) {
        lope_env_spec spec = {.reward_threshold = NAN};
        const char *complaint =
            envs->plugin->create(config, &envs->slots[envs->created].env, &spec);
        if (complaint)
            return lope_fail(error, LOPE_INVALID, "create failed: %.500s", complaint);
        if (envs->created++ == 0)
            first = spec;
        if (spec.observation_size != first.observation_size ||
            spec.discrete_actions != first.discrete_actions ||
            spec.continuous_actions != first.continuous_actions ||
            spec.state_size != first.state_size)
            return lope_fail(error, LOPE_INVALID, "copy %u has other sizes than copy 0",
                             envs->created - 1);
    }
    return adopt_spec(envs, &first, error);
}

lope_status lope_hosted_envs_create(const lope_env_plugin *plugin, lope_library *library,
                                    const char *config, word copies, lope_envs **created,
                                    lope_error *error) {
    hosted_envs *envs = calloc(1, sizeof *envs);
    if (!envs) {
        lope_library_close(library);
        return lope_out_of_memory(error);
    }
    envs->base =
        (lope_envs){.kind = &hosted_kind,
                    .copies = copies,
                    .truncates_itself = true,
                    .why_not_restorable = plugin->save ? NULL : "the plugin has no save and load",
                    .on_host = true};
    lope_format(envs->base.name, sizeof envs->base.name, "%s", plugin->name);
    for (char *letter = envs->base.name; *letter; letter++) // it goes into JSON and terminals
        if (*letter < ' ' || *letter > '~')
            *letter = '?';
    envs->plugin = plugin;
    envs->library = library;
    lope_status status = create_copies(envs, config, error);
    if (status == LOPE_OK)
        *created = &envs->base;
    else
        lope_envs_destroy(&envs->base);
    return status;
}
