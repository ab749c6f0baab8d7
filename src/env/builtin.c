#include "env/builtin.h"

#include <stdlib.h>

typedef struct builtin_envs {
    lope_envs base;
    lope_builtin_op op;
    lope_program reset;
} builtin_envs;

static void destroy(lope_envs *base) {
    builtin_envs *envs = (builtin_envs *)base;
    lope_program_release(&envs->reset);
    free(envs);
}

static void attach(lope_envs *base, lope_state *state) {
    builtin_envs *envs = (builtin_envs *)base;
    lope_builtin_op *op = &envs->op;
    size_t copies = base->copies;
    op->port = base->port;
    op->variables = lope_device_reserve(base->device, copies * 2 * LOPE_BUILTIN_VARIABLES);
    op->counters = lope_device_reserve(base->device, copies * LOPE_COPY_COUNTERS);
    lope_envs_register(base, state, "variables", LOPE_F64, LOPE_BUILTIN_VARIABLES, op->variables,
                       NULL);
    lope_envs_register(base, state, "counters", LOPE_U32, LOPE_COPY_COUNTERS, op->counters, NULL);

    envs->reset.device = base->device;
    lope_program_pass(&envs->reset, base->copies);
    LOPE_ADD_OP(&envs->reset, LOPE_OP_RESET_BUILTIN, builtin, *op);
}

static lope_status reset(lope_envs *base, lope_key key, lope_error *error) {
    builtin_envs *envs = (builtin_envs *)base;
    word(*counters)[LOPE_COPY_COUNTERS] = calloc(base->copies, sizeof *counters);
    if (!counters)
        return lope_out_of_memory(error);
    for (word copy = 0; copy < base->copies; copy++)
        lope_start_counters(counters[copy], key, copy);
    lope_status status = lope_device_write(base->device, envs->op.counters, counters,
                                           (size_t)base->copies * LOPE_COPY_COUNTERS, error);
    free(counters);
    return status == LOPE_OK ? lope_program_run(&envs->reset, 0, 1, error) : status;
}

static void record_step(lope_envs *base, lope_program *program) {
    LOPE_ADD_OP(program, LOPE_OP_STEP_BUILTIN, builtin, ((builtin_envs *)base)->op);
}

static const lope_envs_kind builtin_kind = {
    .destroy = destroy, .attach = attach, .reset = reset, .record_step = record_step};

static lope_status read_option(const lope_builtin *builtin, const json_t *config, double *option,
                               lope_error *error) {
    *option = builtin->option_default;
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach((json_t *)config, key, value) {
        if (!builtin->option || strcmp(key, builtin->option) != 0)
            return lope_fail(error, LOPE_INVALID,
                             "config.env_config.%.100s is not an option of %s. Allowed: %s", key,
                             builtin->entry.id, builtin->option ? builtin->option : "none");
        if (builtin->option_is_flag ? !json_is_boolean(value) : !json_is_number(value))
            return lope_fail(error, LOPE_INVALID, "config.env_config.%s must be %s", key,
                             builtin->option_is_flag ? "true or false" : "a number");
        *option = builtin->option_is_flag ? json_is_true(value) : json_number_value(value);
    }
    return LOPE_OK;
}

lope_status lope_builtin_envs_create(const lope_builtin *builtin, const json_t *config, word copies,
                                     lope_envs **created, lope_error *error) {
    double option = 0;
    LOPE_TRY(read_option(builtin, config, &option, error));
    builtin_envs *envs = calloc(1, sizeof *envs);
    if (!envs)
        return lope_out_of_memory(error);
    const lope_catalog_entry *entry = &builtin->entry;
    envs->base = (lope_envs){
        .kind = &builtin_kind,
        .spaces = {(word)entry->observations, entry->discrete, (word)entry->actions,
                   &builtin->action_bounds[0], &builtin->action_bounds[1]},
        .copies = copies,
        .time_limit = (word)entry->max_episode_steps,
        .restorable = true,
        .reward_threshold = entry->reward_threshold,
    };
    lope_format(envs->base.name, sizeof envs->base.name, "%s", entry->id);
    uint64_t bits = 0;
    memcpy(&bits, &option, sizeof bits);
    envs->op = (lope_builtin_op){.kind = builtin->kind,
                                 .observation_size = (word)entry->observations,
                                 .time_limit = (word)entry->max_episode_steps,
                                 .option_bits = {(word)bits, (word)(bits >> 32)}};
    *created = &envs->base;
    return LOPE_OK;
}
