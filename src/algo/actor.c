#include "algo/actor_parts.h"

#include "algo/agent.h"
#include "algo/exploration.h"
#include "algo/model.h"
#include "algo/streams.h"
#include "compute/choice.h"
#include "env/rows.h"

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
    lope_address observations, states, new_states, key, actions, values;
    float *joint_rows; // NULL unless its critic sees other agents
    lope_behaviour behaviour;
    uint64_t seed;
    int64_t runs;

    // Unless it borrows
    lope_player own_player;
    lope_spaces own_spaces;
    lope_device *own_device;
};

static lope_status attach(lope_actor *actor, const lope_policy *policy, lope_device *device,
                          uint64_t seed, lope_error *error) {
    const lope_spaces *spaces = policy->spaces;
    size_t rows = 1 + MOST_WORDS / spaces->observation.words;
    rows = rows < MOST_ROWS ? rows : MOST_ROWS;
    actor->policy = policy;
    actor->program.device = device;
    actor->seed = seed;
    actor->capacity = (word)rows;
    actor->observations = lope_device_reserve(device, rows * spaces->observation.words);
    actor->states = lope_device_reserve(device, rows * policy->state_words);
    actor->new_states = lope_device_reserve(device, rows * policy->state_words);
    actor->key = lope_device_reserve(device, 2);
    actor->actions = lope_device_reserve(device, rows * spaces->action.words);
    actor->values = lope_device_reserve(device, rows);
    actor->behaviour.actions = lope_device_reserve(device, rows * spaces->action.words);
    actor->behaviour.log_probs = lope_device_reserve(device, rows);
    actor->behaviour.distributions =
        lope_device_reserve(device, rows * lope_distribution_width(spaces));
    if (spaces == policy->own_spaces)
        return LOPE_OK;
    actor->joint_rows = calloc(rows, spaces->observation.words * sizeof(float));
    return actor->joint_rows ? LOPE_OK : lope_out_of_memory(error);
}

static lope_status hand_over(lope_actor *actor, lope_status status, lope_actor **made) {
    if (status == LOPE_OK)
        *made = actor;
    else
        lope_actor_close(actor);
    return status;
}

lope_status lope_actor_borrow(const lope_policy *policy, lope_device *device, uint64_t seed,
                              lope_actor **made, lope_error *error) {
    lope_actor *actor = calloc(1, sizeof *actor);
    return hand_over(actor,
                     actor ? attach(actor, policy, device, seed, error) : lope_out_of_memory(error),
                     made);
}

// `stored` is the snapshot's spaces.
static lope_status define_own(lope_actor *actor, lope_player_request request, const json_t *stored,
                              lope_error *error) {
    const json_t *spaces = NULL;
    LOPE_TRY(lope_find_policy_spaces(stored, &request.name, &spaces, error));
    LOPE_TRY(lope_spaces_parse(spaces, &actor->own_spaces, error));
    request.spaces = &actor->own_spaces;
    request.joint = json_object_get(spaces, "joint_observation");
    return lope_player_create(&actor->own_player, &request, error);
}

static lope_status load(lope_actor *actor, lope_player_request request, uint64_t seed,
                        lope_error *error) {
    json_t *spaces = lope_snapshot_get(request.stored, "spaces");
    lope_status status = define_own(actor, request, spaces, error);
    json_decref(spaces);
    LOPE_TRY(status);
    lope_policy *policy = &actor->own_player.policy;
    lope_hardware hardware = request.training->config.hardware;
    hardware.kind = hardware.kind == LOPE_DEVICE_AUTO ? LOPE_DEVICE_CPU : hardware.kind;
    LOPE_TRY(lope_device_open(&hardware, (lope_workload){0}, &actor->own_device, error));
    lope_state state = {0};
    lope_policy_attach(policy, actor->own_device, &state);
    status = attach(actor, policy, actor->own_device, seed, error);
    if (status == LOPE_OK)
        status = lope_model_load(policy, actor->own_device, &state, request.stored, error);
    lope_state_release(&state);
    return status;
}

lope_status lope_actor_open(const lope_training *training, const lope_snapshot *snapshot,
                            const char *policy, uint64_t seed, const lope_listener *listener,
                            lope_actor **opened, lope_error *error) {
    lope_actor *actor = calloc(1, sizeof *actor);
    lope_player_request request = {
        .training = training, .name = policy, .past = -1, .stored = snapshot, .listener = listener};
    return hand_over(actor, actor ? load(actor, request, seed, error) : lope_out_of_memory(error),
                     opened);
}

void lope_actor_close(lope_actor *actor) {
    if (!actor)
        return;
    lope_program_release(&actor->program);
    lope_player_release(&actor->own_player);
    free(actor->joint_rows);
    lope_spaces_release(&actor->own_spaces);
    lope_device_close(actor->own_device);
    free(actor);
}

const lope_spaces *lope_actor_spaces(const lope_actor *actor) {
    return actor->policy->own_spaces;
}

size_t lope_actor_state_words(const lope_actor *actor) {
    return actor->policy->state_words;
}

static void record(lope_actor *actor, request_shape shape) {
    lope_program *program = &actor->program;
    lope_forward forward;
    lope_source source = lope_plain_source(actor->observations, actor->states);
    source.new_states = actor->new_states;
    actor->recorded = shape;
    lope_program_clear(program);
    lope_program_pass(program, shape.rows);
    lope_policy_record(actor->policy, program, (int)shape.roles, source, &forward);
    lope_act_op op = {.distribution = forward.distribution,
                      .key = shape.explores ? actor->key : LOPE_NONE,
                      .bounds = actor->policy->action_bounds,
                      .env_actions = actor->actions,
                      .behaviour = actor->behaviour};
    lope_record_act(actor->policy, program, op, false, LOPE_NONE);
    if (shape.roles & LOPE_CRITIC && actor->policy->form == LOPE_STOCHASTIC)
        LOPE_ADD_OP(program, LOPE_OP_KEEP, keep, {forward.value, LOPE_NONE, actor->values});
}

// A critic that sees other agents is shown none.
static lope_status send_observations(lope_actor *actor, const float *observations, size_t rows,
                                     lope_error *error) {
    const lope_row_layout *own = &actor->policy->own_spaces->observation,
                          *all = &actor->policy->spaces->observation;
    for (size_t row = 0; actor->joint_rows && row < rows; row++)
        lope_place_observation(own, observations + row * own->words, all, 0,
                               actor->joint_rows + row * all->words);
    return lope_device_write(actor->program.device, actor->observations,
                             actor->joint_rows ? actor->joint_rows : observations,
                             rows * all->words, error);
}

static void leave_unknown(float *array, size_t first, word rows) {
    for (word row = 0; array && row < rows; row++)
        array[first + row] = NAN;
}

static lope_status act_on(lope_actor *actor, const lope_acting *acting, size_t first, word rows,
                          lope_error *error) {
    lope_device *device = actor->program.device;
    size_t words = actor->policy->own_spaces->observation.words;
    size_t width = actor->policy->spaces->action.words;
    request_shape shape = {rows, acting->explore,
                           LOPE_ACTOR | (word)actor->policy->roles_with_state |
                               (acting->values ? LOPE_CRITIC : 0)};
    if (memcmp(&shape, &actor->recorded, sizeof shape) != 0)
        record(actor, shape);
    if (acting->explore) {
        lope_key key = lope_stream(actor->seed, LOPE_FOR_ACTING, actor->runs++);
        LOPE_TRY(lope_device_write(device, actor->key, &key, 2, error));
    }
    LOPE_TRY(send_observations(actor, acting->observations + first * words, rows, error));
    size_t state_words = actor->policy->state_words;
    if (state_words)
        LOPE_TRY(lope_device_write(device, actor->states, acting->states + first * state_words,
                                   rows * state_words, error));
    LOPE_TRY(lope_program_run(&actor->program, 0, 1, error));
    if (state_words)
        LOPE_TRY(lope_device_read(device, actor->new_states, acting->states + first * state_words,
                                  rows * state_words, error));
    float *actions = acting->actions + first * width;
    LOPE_TRY(lope_device_read(device, actor->actions, actions, rows * width, error));
    if (!lope_all_finite(actions, rows * width))
        return lope_fail(error, LOPE_DIVERGED,
                         "a NaN or an infinity appeared in the policy's action");
    if (actor->policy->form != LOPE_STOCHASTIC) {
        leave_unknown(acting->log_probs, first, rows);
        leave_unknown(acting->values, first, rows);
        return LOPE_OK;
    }
    if (acting->log_probs)
        LOPE_TRY(lope_device_read(device, actor->behaviour.log_probs, acting->log_probs + first,
                                  rows, error));
    return acting->values
               ? lope_device_read(device, actor->values, acting->values + first, rows, error)
               : LOPE_OK;
}

lope_status lope_actor_act(lope_actor *actor, const lope_acting *acting, lope_error *error) {
    const lope_spaces *spaces = actor->policy->own_spaces;
    if (actor->policy->state_words && !acting->states)
        return lope_fail(error, LOPE_INVALID, "this policy remembers, so it needs its state");
    for (size_t row = 0; row < acting->rows; row++) {
        if (lope_observation_check(spaces, acting->observations + row * spaces->observation.words,
                                   "the observation", error) == LOPE_OK)
            continue;
        error->status = LOPE_INVALID;
        return acting->rows == 1 ? LOPE_INVALID : lope_prefix_error(error, "row %zu: ", row);
    }
    for (size_t first = 0; first < acting->rows; first += actor->capacity) {
        size_t left = acting->rows - first;
        LOPE_TRY(act_on(actor, acting, first, left < actor->capacity ? (word)left : actor->capacity,
                        error));
    }
    return LOPE_OK;
}
