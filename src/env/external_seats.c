// An external environment with several agents. The seats are a copy of the batch's arrays, since a
// runner that is lost leaves those half written, and its successor starts new episodes in them.
#include "env/external_parts.h"

#include <stdlib.h>
#include <string.h>

static word *flag_of(const lope_external_envs *envs, int array, word copy) {
    return (word *)envs->batch.arrays[array] + copy;
}

// Fetches a copy's rows, each of `width` words, from one of the batch's arrays.
static void fetch(const lope_external_envs *envs, int array, word copy, size_t width, void *to) {
    size_t words = width * envs->roster.seats.per_copy;
    memcpy((word *)to + copy * words, (word *)envs->batch.arrays[array] + copy * words,
           words * sizeof(word));
}

static void fetch_occupants(lope_external_envs *envs, word copy) {
    lope_seats *seats = &envs->roster.seats;
    fetch(envs, LOPE_BATCH_OCCUPANTS, copy, 1, seats->occupants);
    fetch(envs, LOPE_BATCH_DUE, copy, 1, seats->due);
    fetch(envs, LOPE_PORT_OBSERVATIONS, copy, seats->observation_words, seats->observations);
}

static void fetch_outcome(lope_external_envs *envs, word copy) {
    lope_seats *seats = &envs->roster.seats;
    seats->episode_endings[copy] = *flag_of(envs, LOPE_PORT_ENDINGS, copy);
    fetch(envs, LOPE_PORT_REWARDS, copy, 1, seats->rewards);
    fetch(envs, LOPE_BATCH_SEAT_ENDINGS, copy, 1, seats->endings);
    bool any_cut = false;
    for (word row = copy * seats->per_copy; row < (copy + 1) * seats->per_copy; row++)
        any_cut |= (seats->endings[row] & LOPE_TRUNCATED) != 0;
    if (any_cut)
        fetch(envs, LOPE_PORT_FINAL_OBSERVATIONS, copy, seats->observation_words,
              seats->final_observations);
}

// Each agent ends where it was last seen.
static void abandon(lope_seats *seats, word copy) {
    size_t words = (size_t)seats->per_copy * seats->observation_words;
    memcpy(seats->final_observations + copy * words, seats->observations + copy * words,
           words * sizeof(float));
    seats->episode_endings[copy] = LOPE_TRUNCATED | LOPE_ABANDONED;
    for (word row = copy * seats->per_copy; row < (copy + 1) * seats->per_copy; row++) {
        seats->rewards[row] = 0;
        seats->endings[row] = seats->occupants[row] ? LOPE_TRUNCATED : 0;
    }
}

static lope_status send(lope_envs *base, word part, lope_error *error) {
    lope_external_envs *envs = (lope_external_envs *)base;
    const lope_seats *seats = base->seats;
    size_t words = (size_t)seats->per_copy * seats->action_words;
    for (word copy = base->part_first[part]; copy < base->part_first[part + 1]; copy++) {
        *flag_of(envs, LOPE_PORT_RESTING, copy) = seats->resting[copy] || envs->is_lost[copy];
        if (seats->resting[copy])
            continue;
        LOPE_TRY(lope_roster_check_actions(&envs->roster, copy, error));
        *flag_of(envs, LOPE_BATCH_ELAPSED, copy) = envs->roster.elapsed[copy];
        memcpy((float *)envs->batch.arrays[LOPE_PORT_ACTIONS] + copy * words,
               seats->actions + copy * words, words * sizeof(float));
    }
    LOPE_TRY(lope_envs_pass_gate(base, error));
    return envs->source->send(envs->context, envs->batch.handle, part, error);
}

static lope_status receive(lope_envs *base, word part, lope_error *error) {
    lope_external_envs *envs = (lope_external_envs *)base;
    LOPE_TRY(envs->source->receive(envs->context, envs->batch.handle, part, error));
    for (word copy = base->part_first[part]; copy < base->part_first[part + 1]; copy++) {
        envs->is_lost[copy] |= (*flag_of(envs, LOPE_PORT_ENDINGS, copy) & LOPE_ABANDONED) != 0;
        if (base->seats->resting[copy])
            continue;
        if (envs->is_lost[copy])
            abandon(base->seats, copy);
        else
            fetch_outcome(envs, copy);
        envs->is_lost[copy] = false;
        fetch_occupants(envs, copy);
        LOPE_TRY(lope_roster_check_step(&envs->roster, copy, error));
    }
    return LOPE_OK;
}

static lope_status reset(lope_envs *base, lope_key key, lope_error *error) {
    lope_external_envs *envs = (lope_external_envs *)base;
    LOPE_TRY(lope_external_start(envs, key, error));
    for (word copy = 0; copy < base->copies; copy++) {
        envs->is_lost[copy] = false;
        fetch_occupants(envs, copy);
        LOPE_TRY(lope_roster_check_start(&envs->roster, copy, error));
    }
    return LOPE_OK;
}

static void attach(lope_envs *base, lope_state *state) {
    (void)base;
    (void)state;
}

static const lope_envs_kind seated_kind = {.destroy = lope_external_destroy,
                                           .attach = attach,
                                           .reset = reset,
                                           .send = send,
                                           .receive = receive,
                                           .settle = lope_external_settle,
                                           .dismiss = lope_external_dismiss};

lope_status lope_external_take_seats(lope_external_envs *envs, const lope_training *training,
                                     lope_error *error) {
    lope_envs *base = &envs->base;
    base->kind = &seated_kind;
    base->seats = &envs->roster.seats;
    LOPE_TRY(lope_roster_create(&envs->roster, training, base->name,
                                json_object_get(envs->batch.description, "roster"), base->copies,
                                error));
    envs->roster.names = envs->batch.arrays[LOPE_BATCH_NAMES];
    envs->is_lost = calloc(base->copies, sizeof *envs->is_lost);
    return envs->is_lost ? lope_roster_allocate(&envs->roster, error) : lope_out_of_memory(error);
}
