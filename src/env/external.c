#include "env/external_parts.h"

#include "config/show.h"
#include "env/builtin.h"
#include "env/catalog.h"
#include "env/rows.h"
#include "formula/random.h"

#include <stdlib.h>

static void *row_of(const lope_external_envs *envs, int array, word copy) {
    size_t width = array < LOPE_PORT_ARRAYS ? envs->port.arrays[array].width : 1;
    return (word *)envs->batch.arrays[array] + copy * width;
}

// Moves the rows of one of the port's arrays between the host and the device.
static lope_status download(const lope_external_envs *envs, int array, word first, word end,
                            void *to, lope_error *error) {
    word width = envs->port.arrays[array].width;
    return lope_device_read(envs->base.device, envs->port.arrays[array].address + first * width, to,
                            (size_t)(end - first) * width, error);
}

static lope_status upload(const lope_external_envs *envs, int array, word first, word end,
                          lope_error *error) {
    word width = envs->port.arrays[array].width;
    return lope_device_write(envs->base.device, envs->port.arrays[array].address + first * width,
                             row_of(envs, array, first), (size_t)(end - first) * width, error);
}

static lope_status blame_step(const lope_external_envs *envs, word copy, lope_error *error) {
    return lope_prefix_error(error, "%s, copy %u, step %u of its episode: ", envs->base.name, copy,
                             *(word *)row_of(envs, LOPE_BATCH_ELAPSED, copy) + 1);
}

static lope_status check_start(const lope_external_envs *envs, word copy, lope_error *error) {
    *(word *)row_of(envs, LOPE_BATCH_ELAPSED, copy) = 0;
    if (lope_observation_check(&envs->base.spaces, row_of(envs, LOPE_PORT_OBSERVATIONS, copy),
                               "the observation", error) == LOPE_OK)
        return LOPE_OK;
    return lope_prefix_error(error, "%s, copy %u, reset: ", envs->base.name, copy);
}

static lope_status check_step(const lope_external_envs *envs, word copy, lope_error *error) {
    word ending = *(word *)row_of(envs, LOPE_PORT_ENDINGS, copy) & ~(word)LOPE_LIFE_LOST;
    if (*(word *)row_of(envs, LOPE_PORT_RESTING, copy) || ending & LOPE_ABANDONED)
        return check_start(envs, copy, error);
    float reward = *(float *)row_of(envs, LOPE_PORT_REWARDS, copy);
    const lope_spaces *spaces = &envs->base.spaces;
    lope_status status =
        ending
            ? lope_row_check(&spaces->observation, row_of(envs, LOPE_PORT_FINAL_OBSERVATIONS, copy),
                             "the observation", error)
            : lope_observation_check(spaces, row_of(envs, LOPE_PORT_OBSERVATIONS, copy),
                                     "the observation", error);
    if (status == LOPE_OK && !isfinite(reward))
        status =
            lope_fail(error, LOPE_DIVERGED, "the reward is %s", isnan(reward) ? "NaN" : "infinite");
    if (status != LOPE_OK)
        return blame_step(envs, copy, error);
    ++*(word *)row_of(envs, LOPE_BATCH_ELAPSED, copy);
    return ending ? check_start(envs, copy, error) : LOPE_OK;
}

static lope_status send(lope_envs *base, word part, lope_error *error) {
    lope_external_envs *envs = (lope_external_envs *)base;
    word first = base->part_first[part], end = base->part_first[part + 1];
    LOPE_TRY(download(envs, LOPE_PORT_ACTIONS, first, end, row_of(envs, LOPE_PORT_ACTIONS, first),
                      error));
    if (envs->rests)
        LOPE_TRY(download(envs, LOPE_PORT_RESTING, first, end,
                          row_of(envs, LOPE_PORT_RESTING, first), error));
    for (word copy = first; copy < end; copy++)
        if (lope_row_check(&base->spaces.action, row_of(envs, LOPE_PORT_ACTIONS, copy),
                           "the policy's action", error) != LOPE_OK)
            return blame_step(envs, copy, error);
    LOPE_TRY(lope_envs_pass_gate(base, error));
    return envs->source->send(envs->context, envs->batch.handle, part, error);
}

static lope_status receive(lope_envs *base, word part, lope_error *error) {
    lope_external_envs *envs = (lope_external_envs *)base;
    word first = base->part_first[part], end = base->part_first[part + 1];
    LOPE_TRY(envs->source->receive(envs->context, envs->batch.handle, part, error));
    word first_cut = end, last_cut = first; // only a truncated episode's last observation is used
    for (word copy = first; copy < end; copy++) {
        LOPE_TRY(check_step(envs, copy, error));
        word ending = *(word *)row_of(envs, LOPE_PORT_ENDINGS, copy);
        if (!(ending & LOPE_TRUNCATED))
            continue;
        first_cut = first_cut < copy ? first_cut : copy;
        last_cut = copy;
        if (ending & LOPE_ABANDONED) // it ends where it was last seen
            LOPE_TRY(download(envs, LOPE_PORT_OBSERVATIONS, copy, copy + 1,
                              row_of(envs, LOPE_PORT_FINAL_OBSERVATIONS, copy), error));
    }
    if (first_cut < end)
        LOPE_TRY(upload(envs, LOPE_PORT_FINAL_OBSERVATIONS, first_cut, last_cut + 1, error));
    LOPE_TRY(upload(envs, LOPE_PORT_OBSERVATIONS, first, end, error));
    LOPE_TRY(upload(envs, LOPE_PORT_REWARDS, first, end, error));
    return upload(envs, LOPE_PORT_ENDINGS, first, end, error);
}

// A copy is seeded once, and its later episodes go on with its own generator: seeding costs as much
// as several cheap steps, and a vector environment that resets itself cannot be seeded again. Seeds
// are consecutive, as a vector environment makes them, and fit the int32 of some simulators.
lope_status lope_external_start(lope_external_envs *envs, lope_key key, lope_error *error) {
    word seed = random_key(key, 0, 0).low >> 2;
    return envs->source->reset(envs->context, envs->batch.handle, seed, error);
}

static lope_status reset(lope_envs *base, lope_key key, lope_error *error) {
    lope_external_envs *envs = (lope_external_envs *)base;
    LOPE_TRY(lope_external_start(envs, key, error));
    for (word copy = 0; copy < base->copies; copy++)
        LOPE_TRY(check_start(envs, copy, error));
    return upload(envs, LOPE_PORT_OBSERVATIONS, 0, base->copies, error);
}

static void attach(lope_envs *base, lope_state *state) {
    (void)state;
    ((lope_external_envs *)base)->port = lope_envs_host_call(base, NULL);
}

lope_status lope_external_settle(lope_envs *base, lope_error *error) {
    lope_external_envs *envs = (lope_external_envs *)base;
    return envs->source->settle(envs->context, envs->batch.handle, error);
}

void lope_external_dismiss(lope_envs *base) {
    lope_external_envs *envs = (lope_external_envs *)base;
    envs->source->dismiss(envs->context, envs->batch.handle);
}

void lope_external_destroy(lope_envs *base) {
    lope_external_envs *envs = (lope_external_envs *)base;
    if (envs->batch.handle)
        envs->source->close(envs->context, envs->batch.handle);
    lope_roster_release(&envs->roster);
    free(envs->is_lost);
    json_decref(envs->batch.description);
    free(envs);
}

static const lope_envs_kind external_kind = {.destroy = lope_external_destroy,
                                             .attach = attach,
                                             .reset = reset,
                                             .send = send,
                                             .receive = receive,
                                             .settle = lope_external_settle,
                                             .dismiss = lope_external_dismiss};

static lope_status adopt_description(lope_external_envs *envs, const lope_training *training,
                                     lope_error *error) {
    lope_envs *base = &envs->base;
    const json_t *description = envs->batch.description;
    const json_t *parts = json_object_get(description, "parts"),
                 *threshold = json_object_get(description, "reward_threshold");
    base->parts = (word)json_array_size(parts);
    if (base->parts < 1 || base->parts > LOPE_MAX_PARTS)
        return lope_fail(error, LOPE_INVALID, "the host made %u parts of %s. Allowed: 1 to %d",
                         base->parts, base->name, LOPE_MAX_PARTS);
    for (word part = 0; part < base->parts; part++)
        base->part_first[part] = (word)json_integer_value(json_array_get(parts, part));
    base->part_first[base->parts] = base->copies;
    base->time_limit = lope_time_limit(
        training, (word)json_integer_value(json_object_get(description, "time_limit")));
    base->reward_threshold = json_is_number(threshold) ? json_number_value(threshold) : NAN;
    base->clips_rewards = json_is_true(json_object_get(description, "clips_rewards"));
    base->stacked_frames = (word)json_integer_value(json_object_get(description, "stacked_frames"));
    base->idles = json_is_true(json_object_get(description, "idles"));
    if (json_object_get(description, "roster"))
        return lope_external_take_seats(envs, training, error);
    return lope_spaces_parse(json_object_get(description, "spaces"), &base->spaces, error);
}

lope_status lope_env_is_external(const lope_training *training, const lope_listener *listener,
                                 bool *is_external, lope_error *error) {
    const lope_host *host = lope_host_of(listener);
    *is_external = false;
    if (!host->envs || lope_env_is_plugin(training->env))
        return LOPE_OK;
    if (lope_builtin_named(training->env))
        return host->envs->claims(host->context, training, is_external, error);
    *is_external = true;
    return LOPE_OK;
}

// Without a description, it opens a batch.
static lope_status create(const lope_envs_request *request, json_t *description,
                          lope_envs **created, lope_error *error) {
    lope_external_envs *envs = calloc(1, sizeof *envs);
    if (!envs)
        return lope_out_of_memory(error);
    const lope_host *host = lope_host_of(request->listener);
    const lope_config *config = &request->training->config;
    lope_envs_request own = *request;
    // Evaluation has no runners, and one process holds no more copies than in training.
    if (own.evaluates && own.copies > (word)config->num_envs_per_env_runner)
        own.copies = (word)config->num_envs_per_env_runner;
    envs->base = (lope_envs){.kind = &external_kind,
                             .copies = own.copies,
                             .truncates_itself = true,
                             .why_not_restorable =
                                 "a Python environment cannot be saved, and had to be reset",
                             .on_host = true};
    lope_format(envs->base.name, sizeof envs->base.name, "%s",
                lope_show_text(request->training->env).text);
    envs->source = host->envs;
    envs->context = host->context;
    envs->rests = own.evaluates || config->batch_mode == LOPE_COMPLETE_EPISODES;
    envs->batch.description = json_incref(description);
    lope_status status =
        description ? LOPE_OK : envs->source->open(envs->context, &own, &envs->batch, error);
    if (status == LOPE_OK)
        status = adopt_description(envs, request->training, error);
    if (status == LOPE_OK)
        *created = &envs->base;
    else
        lope_envs_destroy(&envs->base);
    return status;
}

lope_status lope_external_envs_create(const lope_envs_request *request, lope_envs **created,
                                      lope_error *error) {
    return create(request, NULL, created, error);
}

lope_status lope_described_envs_create(const lope_envs_request *request, json_t *description,
                                       lope_envs **created, lope_error *error) {
    lope_status status = create(request, description, created, error);
    json_decref(description);
    return status;
}
