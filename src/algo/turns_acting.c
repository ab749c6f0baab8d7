// Choosing the actions of the agents that are due, a player at a time.
#include "algo/turns_parts.h"

#include "algo/exploration.h"
#include "formula/random.h"

#include <stdlib.h>

lope_trail *lope_trail_of(const lope_turns *turns, word player) {
    bool keeps = turns->base.plan.keeps_samples && turns->base.agent->players[player].trains;
    return keeps ? &turns->trails[player] : NULL;
}

// Its usual spaces', or NULL if the seat is empty or holds an agent with others.
static const float *seen_in(const lope_turns *turns, word seat, bool is_final) {
    const lope_seats *seats = turns->seats;
    const lope_policy *usual =
        &turns->base.agent->players[seats->usual_policies[seat % seats->per_copy]].policy;
    word player = turns->seat_records[seat].player, ending = is_final ? seats->endings[seat] : 0;
    if (!player || ending & LOPE_TERMINATED)
        return NULL;
    const lope_spaces *spaces = turns->base.agent->players[player - 1].policy.own_spaces;
    if (spaces != usual->own_spaces &&
        !json_equal(spaces->observation.space, usual->own_spaces->observation.space))
        return NULL;
    return (ending ? seats->final_observations : seats->observations) +
           (size_t)seat * seats->observation_words;
}

void lope_observe_seat(const lope_turns *turns, const lope_policy *policy, word seat, bool is_final,
                       float *row) {
    const lope_seats *seats = turns->seats;
    const lope_row_layout *own = &policy->own_spaces->observation,
                          *all = &policy->spaces->observation;
    const float *observation = (is_final ? seats->final_observations : seats->observations) +
                               (size_t)seat * seats->observation_words;
    if (own == all) {
        memcpy(row, observation, own->words * sizeof *row);
        return;
    }
    memset(row, 0, all->words * sizeof *row);
    lope_place_observation(own, observation, all, 0, row);
    size_t leaf = own->leaf_count;
    for (word number = 0; number < seats->per_copy; number++) {
        const lope_row_layout *layout =
            &seats->policies[seats->usual_policies[number]].spaces.observation;
        const float *seen = seen_in(turns, seat - seat % seats->per_copy + number, is_final);
        if (seen)
            lope_place_observation(layout, seen, all, leaf, row);
        leaf += layout->leaf_count;
    }
}

lope_status lope_stages_create(lope_turns *turns, lope_error *error) {
    lope_device *device = turns->base.envs->device;
    size_t rows = (size_t)turns->base.envs->copies * turns->seats->per_copy, widest = 1;
    turns->key = lope_device_reserve(device, (size_t)2 * turns->player_count);
    for (word i = 0; i < turns->player_count; i++) {
        const lope_policy *policy = &turns->base.agent->players[i].policy;
        size_t words = policy->spaces->observation.words, actions = policy->spaces->action.words;
        lope_stage *stage = &turns->stages[i];
        stage->program.device = device;
        stage->observations = lope_device_reserve(device, rows * words);
        stage->states = lope_device_reserve(device, rows * policy->state_words);
        stage->new_states = lope_device_reserve(device, rows * policy->state_words);
        stage->actions = lope_device_reserve(device, rows * actions);
        stage->seats = lope_device_reserve(device, policy->form == LOPE_STOCHASTIC ? 0 : rows);
        size_t width = words + actions + policy->state_words;
        widest = width > widest ? width : widest;
    }
    turns->due_seats = calloc(rows, sizeof(word));
    turns->staging = calloc(rows, widest * sizeof(float));
    return turns->due_seats && turns->staging ? LOPE_OK : lope_out_of_memory(error);
}

// Between the stage's array and each due seat's row of a host's.
static lope_status exchange(lope_turns *turns, word rows, lope_address address, size_t width,
                            float *by_seat, size_t stride, bool to_device, lope_error *error) {
    lope_device *device = turns->base.envs->device;
    if (width == 0)
        return LOPE_OK;
    if (!to_device)
        LOPE_TRY(lope_device_read(device, address, turns->staging, rows * width, error));
    for (word row = 0; row < rows; row++) {
        float *staged = turns->staging + row * width,
              *own = by_seat + turns->due_seats[row] * stride;
        memcpy(to_device ? staged : own, to_device ? own : staged, width * sizeof(float));
    }
    return to_device ? lope_device_write(device, address, turns->staging, rows * width, error)
                     : LOPE_OK;
}

// A run's step is its first sample, so its rows follow those of the run before.
static void fit_program(lope_turns *turns, word player, word rows, const lope_batch *batch) {
    lope_stage *stage = &turns->stages[player];
    if (stage->rows == rows && (!batch || stage->moves == batch->moves))
        return;
    stage->rows = rows;
    stage->moves = batch ? batch->moves : 0;
    lope_source source = lope_plain_source(stage->observations, stage->states);
    source.new_states = stage->new_states;
    lope_program_clear(&stage->program);
    lope_program_pass(&stage->program, rows);
    lope_record_choice(&turns->base.agent->players[player].policy, &stage->program, source,
                       turns->base.plan.explores ? turns->key + 2 * player : LOPE_NONE,
                       stage->actions, batch, 1, stage->seats);
}

void lope_close_sample(lope_turns *turns, lope_seat_record *seat) {
    lope_footstep *step = &turns->trails[seat->player - 1].steps[seat->open];
    float gamma = (float)turns->base.agent->players[seat->player - 1].training.config.gamma;
    step->discounted_return = seat->discounted_return =
        seat->discounted_return * gamma + step->reward;
}

static lope_status choose_for(lope_turns *turns, word player, word rows, word step, lope_key key,
                              lope_error *error) {
    const lope_policy *policy = &turns->base.agent->players[player].policy;
    lope_device *device = turns->base.envs->device;
    lope_stage *stage = &turns->stages[player];
    lope_trail *trail = lope_trail_of(turns, player);
    size_t words = policy->spaces->observation.words;
    if (trail)
        LOPE_TRY(lope_trail_make_room(trail, rows, error));
    fit_program(turns, player, rows, trail ? trail->batch : NULL);
    if (stage->cursor == 0) {
        key = random_key(key, player, 0);
        LOPE_TRY(lope_device_write(device, turns->key + 2 * player, &key, 2, error));
    }
    for (word row = 0; row < rows; row++)
        lope_observe_seat(turns, policy, turns->due_seats[row], false,
                          turns->staging + row * words);
    LOPE_TRY(lope_device_write(device, stage->observations, turns->staging, rows * words, error));
    LOPE_TRY(exchange(turns, rows, stage->states, policy->state_words, turns->states,
                      turns->state_words, true, error));
    if (trail)
        LOPE_TRY(lope_order_noise(
            policy, device,
            (lope_noise_order){step - trail->count, turns->due_seats, rows, stage->seats}, error));
    LOPE_TRY(lope_program_run(&stage->program, trail ? trail->count : stage->cursor, 1, error));
    stage->cursor++;
    for (word row = 0; trail && row < rows; row++) {
        lope_seat_record *seat = &turns->seat_records[turns->due_seats[row]];
        if (seat->open != LOPE_NONE)
            lope_close_sample(turns, seat);
        seat->open = lope_trail_open(trail, turns->due_seats[row], seat->open);
    }
    LOPE_TRY(exchange(turns, rows, stage->new_states, policy->state_words, turns->states,
                      turns->state_words, false, error));
    return exchange(turns, rows, stage->actions, policy->spaces->action.words,
                    turns->seats->actions, turns->seats->action_words, false, error);
}

lope_status lope_choose_actions(lope_turns *turns, word first_copy, word end_copy, word step,
                                lope_key key, lope_error *error) {
    const lope_seats *seats = turns->seats;
    for (word player = 0; player < turns->player_count; player++) {
        word rows = 0;
        for (word copy = first_copy; copy < end_copy; copy++) {
            word seat = copy * seats->per_copy, end = seat + seats->per_copy;
            for (; !seats->resting[copy] && seat < end; seat++)
                if (seats->due[seat] && turns->seat_records[seat].player == 1 + player)
                    turns->due_seats[rows++] = seat;
        }
        if (rows > 0)
            LOPE_TRY(choose_for(turns, player, rows, step, key, error));
    }
    return LOPE_OK;
}
