#include "env/builtin.h"

#include "config/scalar.h"
#include "config/show.h"
#include "env/hosted.h"
#include "formula/builtin_envs.h"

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

enum {
    VARIABLES = LOPE_PORT_ARRAYS,
    COUNTERS,
    HOST_ARRAYS
};

// Runs a formula on the host's copy of its arrays, as if that were the device's memory.
static void run_on_host(const builtin_envs *envs, word kind, void *const *arrays, size_t first,
                        size_t rows) {
    lope_block block = {.memory = arrays[0], .first = (word)first, .rows = (word)rows};
    for (int i = 1; i < HOST_ARRAYS; i++)
        block.memory = (float *)arrays[i] < block.memory ? arrays[i] : block.memory;
    lope_address at[HOST_ARRAYS];
    for (int i = 0; i < HOST_ARRAYS; i++)
        at[i] = (lope_address)((float *)arrays[i] - block.memory);
    lope_builtin_op op = envs->op;
    op.port = (lope_env_port){at[LOPE_PORT_ACTIONS],      at[LOPE_PORT_RESTING],
                              at[LOPE_PORT_OBSERVATIONS], at[LOPE_PORT_FINAL_OBSERVATIONS],
                              at[LOPE_PORT_REWARDS],      at[LOPE_PORT_ENDINGS]};
    op.variables = at[VARIABLES];
    op.counters = at[COUNTERS];
    for (word row = 0; row < rows; row++) {
        if (kind == LOPE_OP_RESET_BUILTIN)
            reset_builtin(&block, &op, row);
        else
            step_builtin(&block, &op, row);
    }
}

static void reset_on_host(void *envs, void *const *arrays, size_t first, size_t rows) {
    run_on_host(envs, LOPE_OP_RESET_BUILTIN, arrays, first, rows);
}

static void step_on_host(void *envs, void *const *arrays, size_t first, size_t rows) {
    run_on_host(envs, LOPE_OP_STEP_BUILTIN, arrays, first, rows);
}

// Many Intel and Arm GPUs have no double precision. The state stays on the device all the same.
static void record_operation(builtin_envs *envs, lope_program *program, word kind) {
    if (lope_device_has_doubles(program->device)) {
        LOPE_ADD_OP(program, kind, builtin, envs->op);
        return;
    }
    lope_host_call call = lope_envs_host_call(
        &envs->base, kind == LOPE_OP_RESET_BUILTIN ? reset_on_host : step_on_host);
    call.arrays[VARIABLES] =
        (lope_host_array){envs->op.variables, 2 * LOPE_BUILTIN_VARIABLES, true};
    call.arrays[COUNTERS] = (lope_host_array){envs->op.counters, LOPE_COPY_COUNTERS, true};
    call.array_count = HOST_ARRAYS;
    lope_program_call_host(program, &call);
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
    record_operation(envs, &envs->reset, LOPE_OP_RESET_BUILTIN);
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
    record_operation((builtin_envs *)base, program, LOPE_OP_STEP_BUILTIN);
}

static const lope_envs_kind builtin_kind = {
    .destroy = destroy, .attach = attach, .reset = reset, .record_step = record_step};

static lope_status refuse_key(const lope_builtin *builtin, const char *key, lope_error *error) {
    lope_set_error(error, LOPE_INVALID, "%s is not an option of %s. Allowed: %s",
                   lope_show_text(key).text, builtin->entry.id,
                   builtin->option ? builtin->option : "none");
    if (!builtin->plugin)
        lope_extend_error(error, ". Gymnasium's own version, which may take more, is gymnasium:%s",
                          builtin->entry.id);
    return LOPE_INVALID;
}

static lope_status read_count(const char *key, const json_t *value, double *count,
                              lope_error *error) {
    if (lope_as_number(value, count) && *count == floor(*count) && *count >= 1 &&
        *count <= LOPE_MAX_AGENTS)
        return LOPE_OK;
    return lope_fail(error, LOPE_INVALID, "%s is %s. Allowed: an integer from 1 to %d", key,
                     lope_show_value(value).text, LOPE_MAX_AGENTS);
}

lope_status lope_builtin_option(const lope_builtin *builtin, const json_t *config, double *option,
                                lope_error *error) {
    *option = builtin->option_default;
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach((json_t *)config, key, value) {
        if (!builtin->option || strcmp(key, builtin->option) != 0)
            return refuse_key(builtin, key, error);
        if (builtin->plugin) {
            LOPE_TRY(read_count(key, value, option, error));
            continue;
        }
        bool flag = false;
        if (builtin->option_is_flag ? !lope_as_boolean(value, &flag)
                                    : !lope_as_number(value, option))
            return lope_fail(error, LOPE_INVALID, "%s is %s. Allowed: %s", key,
                             lope_show_value(value).text,
                             builtin->option_is_flag ? "true or false" : "a number");
        *option = builtin->option_is_flag ? flag : *option;
    }
    return LOPE_OK;
}

lope_status lope_builtin_envs_create(const lope_builtin *builtin, const lope_envs_request *request,
                                     lope_envs **created, lope_error *error) {
    double option = 0;
    LOPE_TRY(lope_builtin_option(builtin, request->training->env_config, &option, error));
    if (builtin->plugin) {
        char count[16];
        lope_format(count, sizeof count, "%.0f", option);
        return lope_hosted_envs_create(builtin->plugin, NULL, count, request, created, error);
    }
    builtin_envs *envs = calloc(1, sizeof *envs);
    if (!envs)
        return lope_out_of_memory(error);
    const lope_catalog_entry *entry = &builtin->entry;
    envs->base = (lope_envs){
        .kind = &builtin_kind,
        .copies = request->copies,
        .time_limit = lope_time_limit(request->training, (word)entry->max_episode_steps),
        .reward_threshold = entry->reward_threshold,
    };
    lope_format(envs->base.name, sizeof envs->base.name, "%s", entry->id);
    uint64_t bits = 0;
    memcpy(&bits, &option, sizeof bits);
    envs->op = (lope_builtin_op){.kind = builtin->kind,
                                 .observation_size = (word)entry->observations,
                                 .time_limit = envs->base.time_limit,
                                 .option_bits = {(word)bits, (word)(bits >> 32)}};
    word actions = (word)entry->actions;
    lope_status status = lope_spaces_make_flat(
        (word)entry->observations, entry->discrete ? actions : 0, actions,
        &builtin->action_bounds[0], &builtin->action_bounds[1], &envs->base.spaces, error);
    if (status == LOPE_OK)
        *created = &envs->base;
    else
        lope_envs_destroy(&envs->base);
    return status;
}
