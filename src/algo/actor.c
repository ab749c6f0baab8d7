#include "algo/actor_parts.h"

#include "algo/agent.h"
#include "algo/exploration.h"
#include "algo/model.h"
#include "algo/streams.h"
#include "compute/choice.h"
#include "compute/cpu/cpu.h"
#include "env/rows.h"

#include <stdlib.h>

enum {
    MOST_ROWS = 256, // in one run
    MOST_WORDS = 1 << 20
};

// A program is recorded again when any of this changes.
typedef struct request_shape {
    word rows, roles, keeps_behaviour;
} request_shape;

typedef struct addresses {
    lope_address observations, states, new_states, key, actions, values;
    lope_behaviour behaviour;
} addresses;

struct lope_actor {
    const lope_policy *policy;
    lope_device *device;
    lope_program programs[2]; // by whether it explores
    request_shape recorded[2];
    bool is_twin;  // it never records, since that writes to the policy's graph
    word capacity; // rows
    addresses at;
    float *joint_rows; // NULL unless its critic sees other agents
    uint64_t seed;
    int64_t runs;

    // Unless it borrows
    lope_player own_player;
    lope_spaces own_spaces;
    lope_device *own_device;
};

static lope_status make_joint_rows(lope_actor *actor, lope_error *error) {
    const lope_spaces *spaces = actor->policy->spaces;
    if (spaces == actor->policy->own_spaces)
        return LOPE_OK;
    actor->joint_rows = calloc(actor->capacity, spaces->observation.words * sizeof(float));
    return actor->joint_rows ? LOPE_OK : lope_out_of_memory(error);
}

static lope_status attach(lope_actor *actor, const lope_policy *policy, lope_device *device,
                          uint64_t seed, lope_error *error) {
    const lope_spaces *spaces = policy->spaces;
    size_t rows = 1 + MOST_WORDS / spaces->observation.words;
    rows = rows < MOST_ROWS ? rows : MOST_ROWS;
    actor->policy = policy;
    actor->device = actor->programs[0].device = actor->programs[1].device = device;
    actor->seed = seed;
    actor->capacity = (word)rows;
    actor->at.observations = lope_device_reserve(device, rows * spaces->observation.words);
    actor->at.states = lope_device_reserve(device, rows * policy->state_words);
    actor->at.new_states = lope_device_reserve(device, rows * policy->state_words);
    actor->at.key = lope_device_reserve(device, 2);
    actor->at.actions = lope_device_reserve(device, rows * spaces->action.words);
    actor->at.values = lope_device_reserve(device, rows);
    actor->at.behaviour.actions = lope_device_reserve(device, rows * spaces->action.words);
    actor->at.behaviour.log_probs = lope_device_reserve(device, rows);
    actor->at.behaviour.distributions =
        lope_device_reserve(device, rows * lope_distribution_width(spaces));
    return make_joint_rows(actor, error);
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
    json_t *spaces = NULL;
    LOPE_TRY(lope_snapshot_read(request.stored, "spaces", &spaces, error));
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
    lope_program_release(&actor->programs[0]);
    lope_program_release(&actor->programs[1]);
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

static void record(lope_actor *actor, bool explores, request_shape shape) {
    static const lope_behaviour unkept = {LOPE_NONE, LOPE_NONE, LOPE_NONE};
    lope_program *program = &actor->programs[explores];
    lope_forward forward;
    lope_source source = lope_plain_source(actor->at.observations, actor->at.states);
    source.new_states = actor->at.new_states;
    actor->recorded[explores] = shape;
    lope_program_clear(program);
    lope_program_pass(program, shape.rows);
    lope_policy_record(actor->policy, program, (int)shape.roles, source, &forward);
    lope_act_op op = {.distribution = forward.distribution,
                      .key = explores ? actor->at.key : LOPE_NONE,
                      .bounds = actor->policy->action_bounds,
                      .env_actions = actor->at.actions,
                      .behaviour = shape.keeps_behaviour ? actor->at.behaviour : unkept};
    lope_record_act(actor->policy, program, op, false, LOPE_NONE);
    if (shape.roles & LOPE_CRITIC && actor->policy->form == LOPE_STOCHASTIC)
        LOPE_ADD_OP(program, LOPE_OP_KEEP, keep, {forward.value, LOPE_NONE, actor->at.values});
}

// A critic that sees other agents is shown none.
static lope_status send_observations(lope_actor *actor, const float *observations, size_t rows,
                                     lope_error *error) {
    const lope_row_layout *own = &actor->policy->own_spaces->observation,
                          *all = &actor->policy->spaces->observation;
    for (size_t row = 0; actor->joint_rows && row < rows; row++)
        lope_place_observation(own, observations + row * own->words, all, 0,
                               actor->joint_rows + row * all->words);
    return lope_device_write(actor->device, actor->at.observations,
                             actor->joint_rows ? actor->joint_rows : observations,
                             rows * all->words, error);
}

static void leave_unknown(float *array, size_t first, word rows) {
    for (word row = 0; array && row < rows; row++)
        array[first + row] = NAN;
}

static request_shape shape_of(const lope_actor *actor, const lope_acting *acting, word rows) {
    word roles = LOPE_ACTOR | (word)actor->policy->roles_with_state;
    return (request_shape){rows, acting->values ? roles | LOPE_CRITIC : roles,
                           acting->log_probs != NULL};
}

static lope_program *program_for(lope_actor *actor, const lope_acting *acting, word rows) {
    lope_program *program = &actor->programs[acting->explore];
    request_shape shape = shape_of(actor, acting, rows);
    if (actor->is_twin)
        lope_cpu_take_rows(program, rows);
    else if (memcmp(&shape, &actor->recorded[acting->explore], sizeof shape) != 0)
        record(actor, acting->explore, shape);
    return program;
}

static lope_status act_on(lope_actor *actor, const lope_acting *acting, size_t first, word rows,
                          lope_error *error) {
    lope_device *device = actor->device;
    size_t words = actor->policy->own_spaces->observation.words;
    size_t width = actor->policy->spaces->action.words, state_words = actor->policy->state_words;
    lope_program *program = program_for(actor, acting, rows);
    if (acting->explore) {
        lope_key key = lope_stream(actor->seed, LOPE_FOR_ACTING, actor->runs++);
        LOPE_TRY(lope_device_write(device, actor->at.key, &key, 2, error));
    }
    LOPE_TRY(send_observations(actor, acting->observations + first * words, rows, error));
    if (state_words)
        LOPE_TRY(lope_device_write(device, actor->at.states, acting->states + first * state_words,
                                   rows * state_words, error));
    LOPE_TRY(lope_program_run(program, 0, 1, error));
    float *actions = acting->actions + first * width;
    LOPE_TRY(lope_device_read(device, actor->at.actions, actions, rows * width, error));
    if (!lope_all_finite(actions, rows * width))
        return lope_fail(error, LOPE_DIVERGED,
                         "a NaN or an infinity appeared in the policy's action%s",
                         state_words ? "; did its state start as zeros?" : "");
    if (state_words)
        LOPE_TRY(lope_device_read(device, actor->at.new_states,
                                  acting->states + first * state_words, rows * state_words, error));
    if (actor->policy->form != LOPE_STOCHASTIC) {
        leave_unknown(acting->log_probs, first, rows);
        leave_unknown(acting->values, first, rows);
        return LOPE_OK;
    }
    if (acting->log_probs)
        LOPE_TRY(lope_device_read(device, actor->at.behaviour.log_probs, acting->log_probs + first,
                                  rows, error));
    return acting->values
               ? lope_device_read(device, actor->at.values, acting->values + first, rows, error)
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

void lope_actor_reseed(lope_actor *actor, uint64_t seed) {
    actor->seed = seed;
    actor->runs = 0;
}

lope_status lope_actor_freeze(lope_actor *actor, lope_error *error) {
    for (int explores = 0; explores < 2; explores++)
        record(actor, explores, shape_of(actor, &(lope_acting){0}, actor->capacity));
    return lope_cpu_freeze(actor->device, actor->at.observations, error); // the policy's come first
}

static lope_status mirror(lope_actor *twin, const lope_actor *frozen, lope_error *error) {
    *twin = (lope_actor){
        .policy = frozen->policy, .is_twin = true, .capacity = frozen->capacity, .at = frozen->at};
    LOPE_TRY(lope_cpu_twin(frozen->device, &twin->own_device, error));
    twin->device = twin->own_device;
    for (int explores = 0; explores < 2; explores++) {
        twin->programs[explores].device = twin->device;
        lope_program_copy(&twin->programs[explores], &frozen->programs[explores]);
        LOPE_TRY(lope_program_prepare(&twin->programs[explores], error));
    }
    return make_joint_rows(twin, error);
}

lope_status lope_actor_twin(const lope_actor *frozen, lope_actor **made, lope_error *error) {
    lope_actor *twin = calloc(1, sizeof *twin);
    return hand_over(twin, twin ? mirror(twin, frozen, error) : lope_out_of_memory(error), made);
}
