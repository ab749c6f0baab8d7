#include "algo/actor_parts.h"

#include "algo/model.h"
#include "algo/streams.h"
#include "compute/choice.h"

#include <stdlib.h>

enum {
    MOST_ROWS = 256, // in one run
    MOST_WORDS = 1 << 20
};

// The program is recorded again when any of this changes.
typedef struct request_shape {
    word rows, explores, roles;
} request_shape;

struct lope_actor {
    const lope_policy *policy;
    lope_program program;
    request_shape recorded;
    word capacity; // rows
    lope_address observations, key, actions, values;
    lope_behaviour behaviour;
    uint64_t seed;
    int64_t runs;

    // Unless it borrows
    lope_policy own_policy;
    lope_spaces own_spaces;
    lope_device *own_device;
};

static void attach(lope_actor *actor, const lope_policy *policy, lope_device *device,
                   uint64_t seed) {
    const lope_spaces *spaces = policy->spaces;
    size_t rows = 1 + MOST_WORDS / spaces->observation.words;
    rows = rows < MOST_ROWS ? rows : MOST_ROWS;
    actor->policy = policy;
    actor->program.device = device;
    actor->seed = seed;
    actor->capacity = (word)rows;
    actor->observations = lope_device_reserve(device, rows * spaces->observation.words);
    actor->key = lope_device_reserve(device, 2);
    actor->actions = lope_device_reserve(device, rows * spaces->action.words);
    actor->values = lope_device_reserve(device, rows);
    actor->behaviour.actions = lope_device_reserve(device, rows * spaces->action.words);
    actor->behaviour.log_probs = lope_device_reserve(device, rows);
    actor->behaviour.distributions =
        lope_device_reserve(device, rows * lope_distribution_width(spaces));
}

lope_status lope_actor_borrow(const lope_policy *policy, lope_device *device, uint64_t seed,
                              lope_actor **made, lope_error *error) {
    *made = calloc(1, sizeof **made);
    if (!*made)
        return lope_out_of_memory(error);
    attach(*made, policy, device, seed);
    return LOPE_OK;
}

static lope_status load(lope_actor *actor, const lope_training *training,
                        const lope_snapshot *snapshot, uint64_t seed, const lope_listener *listener,
                        lope_error *error) {
    json_t *spaces = lope_snapshot_get(snapshot, "spaces");
    lope_status status = lope_spaces_parse(spaces, &actor->own_spaces, error);
    json_decref(spaces);
    LOPE_TRY(status);
    lope_policy *policy = &actor->own_policy;
    LOPE_TRY(lope_model_create(policy, &actor->own_spaces, training, snapshot, listener, error));
    lope_hardware hardware = training->config.hardware;
    hardware.kind = hardware.kind == LOPE_DEVICE_AUTO ? LOPE_DEVICE_CPU : hardware.kind;
    LOPE_TRY(lope_device_open(&hardware, (lope_workload){0}, &actor->own_device, error));
    lope_state state = {0};
    lope_policy_attach(policy, actor->own_device, &state);
    attach(actor, policy, actor->own_device, seed);
    status = lope_model_load(policy, actor->own_device, &state, snapshot, error);
    lope_state_release(&state);
    return status;
}

lope_status lope_actor_open(const lope_training *training, const lope_snapshot *snapshot,
                            uint64_t seed, const lope_listener *listener, lope_actor **opened,
                            lope_error *error) {
    lope_actor *actor = calloc(1, sizeof *actor);
    if (!actor)
        return lope_out_of_memory(error);
    lope_status status = load(actor, training, snapshot, seed, listener, error);
    if (status == LOPE_OK)
        *opened = actor;
    else
        lope_actor_close(actor);
    return status;
}

void lope_actor_close(lope_actor *actor) {
    if (!actor)
        return;
    lope_program_release(&actor->program);
    lope_model_release(&actor->own_policy);
    lope_spaces_release(&actor->own_spaces);
    lope_device_close(actor->own_device);
    free(actor);
}

const lope_spaces *lope_actor_spaces(const lope_actor *actor) {
    return actor->policy->spaces;
}

static void record(lope_actor *actor, request_shape shape) {
    lope_program *program = &actor->program;
    lope_forward forward;
    actor->recorded = shape;
    lope_program_clear(program);
    lope_program_pass(program, shape.rows);
    lope_policy_record(actor->policy, program, (int)shape.roles,
                       (lope_source){actor->observations, LOPE_NONE, LOPE_NONE, 0}, &forward);
    LOPE_ADD_OP(program, LOPE_OP_ACT, act,
                {.distribution = forward.distribution,
                 .key = shape.explores ? actor->key : LOPE_NONE,
                 .bounds = actor->policy->action_bounds,
                 .env_actions = actor->actions,
                 .behaviour = actor->behaviour});
    if (shape.roles & LOPE_CRITIC)
        LOPE_ADD_OP(program, LOPE_OP_KEEP, keep, {forward.value, LOPE_NONE, actor->values});
}

static lope_status check_observation(const lope_row_layout *layout, const float *row, size_t number,
                                     lope_error *error) {
    for (size_t i = 0; i < layout->leaf_count; i++) {
        const lope_leaf *leaf = &layout->leaves[i];
        for (word element = 0; leaf->kind != LOPE_BYTES && element < leaf->elements; element++) {
            float value = row[leaf->offset + element];
            if (leaf->kind == LOPE_NUMBERS
                    ? isfinite(value)
                    : value >= 0 && value < (float)lope_leaf_options(layout, leaf)[element] &&
                          value == floorf(value))
                continue;
            return lope_fail(error, LOPE_INVALID, "element %u of %s%sobservation %zu is %s",
                             element, leaf->path, *leaf->path ? " in " : "", number,
                             isnan(value)   ? "NaN"
                             : isinf(value) ? "infinite"
                                            : "outside its space");
        }
    }
    return LOPE_OK;
}

static lope_status act_on(lope_actor *actor, const lope_acting *acting, size_t first, word rows,
                          lope_error *error) {
    lope_device *device = actor->program.device;
    size_t words = actor->policy->spaces->observation.words;
    size_t width = actor->policy->spaces->action.words;
    request_shape shape = {rows, acting->explore, LOPE_ACTOR | (acting->values ? LOPE_CRITIC : 0)};
    if (memcmp(&shape, &actor->recorded, sizeof shape) != 0)
        record(actor, shape);
    if (acting->explore) {
        lope_key key = lope_stream(actor->seed, LOPE_FOR_ACTING, actor->runs++);
        LOPE_TRY(lope_device_write(device, actor->key, &key, 2, error));
    }
    LOPE_TRY(lope_device_write(device, actor->observations, acting->observations + first * words,
                               rows * words, error));
    LOPE_TRY(lope_program_run(&actor->program, 0, 1, error));
    float *actions = acting->actions + first * width;
    LOPE_TRY(lope_device_read(device, actor->actions, actions, rows * width, error));
    if (!lope_all_finite(actions, rows * width))
        return lope_fail(error, LOPE_DIVERGED,
                         "a NaN or an infinity appeared in the policy's action");
    if (acting->log_probs)
        LOPE_TRY(lope_device_read(device, actor->behaviour.log_probs, acting->log_probs + first,
                                  rows, error));
    return acting->values
               ? lope_device_read(device, actor->values, acting->values + first, rows, error)
               : LOPE_OK;
}

lope_status lope_actor_act(lope_actor *actor, const lope_acting *acting, lope_error *error) {
    const lope_row_layout *layout = &actor->policy->spaces->observation;
    for (size_t row = 0; row < acting->rows; row++)
        LOPE_TRY(check_observation(layout, acting->observations + row * layout->words, row, error));
    for (size_t first = 0; first < acting->rows; first += actor->capacity) {
        size_t left = acting->rows - first;
        LOPE_TRY(act_on(actor, acting, first, left < actor->capacity ? (word)left : actor->capacity,
                        error));
    }
    return LOPE_OK;
}
