// The half of roster.h that checks what an environment wrote.
#include "env/roster.h"

#include "config/show.h"
#include "env/rows.h"

lope_status lope_roster_blame_step(const lope_roster *roster, word copy, lope_error *error) {
    return lope_prefix_error(error, "%s, copy %u, step %u of its episode: ", roster->env, copy,
                             roster->elapsed[copy] + 1);
}

static lope_status blame_agent(const lope_roster *roster, word row, lope_error *error) {
    word seat = row % roster->seats.per_copy;
    word agent = roster->has_fixed_seats ? seat : roster->agents ? roster->agents[row] : LOPE_NONE;
    const char *name = lope_roster_agent_name(roster, agent);
    if (!name && roster->names)
        name = roster->names + (size_t)row * LOPE_SEAT_NAME_BYTES;
    return name ? lope_prefix_error(error, "agent %s: ", lope_show_text(name).text)
                : lope_prefix_error(error, "the agent in seat %u: ", seat);
}

static const lope_spaces *spaces_of(const lope_seats *seats, word occupant) {
    return &seats->policies[occupant - 1].spaces;
}

// What the step brought the agent that held the seat before it.
static lope_status check_outcome(const lope_roster *roster, word row, word episode_ending,
                                 lope_error *error) {
    const lope_seats *seats = &roster->seats;
    word before = roster->sitting[row], ending = seats->endings[row];
    if (!before)
        return LOPE_OK;
    LOPE_TRY(lope_reward_check(seats->rewards[row], error));
    if (!ending && (episode_ending || seats->occupants[row] != before))
        return lope_fail(error, LOPE_ENVIRONMENT,
                         "it has gone, but was neither terminated nor truncated");
    if (!ending || ending & LOPE_TERMINATED)
        return LOPE_OK;
    return lope_row_check(&spaces_of(seats, before)->observation,
                          seats->final_observations + (size_t)row * seats->observation_words,
                          "the observation", error);
}

// One that waits may have a mask that allows nothing, but a critic may see its observation.
static lope_status check_occupant(const lope_seats *seats, word row, lope_error *error) {
    word occupant = seats->occupants[row];
    const float *observation = seats->observations + (size_t)row * seats->observation_words;
    if (occupant > seats->policy_count || (!occupant && seats->due[row]))
        return lope_fail(error, LOPE_ENVIRONMENT, "it has no policy");
    if (!occupant)
        return LOPE_OK;
    const lope_spaces *spaces = spaces_of(seats, occupant);
    return seats->due[row]
               ? lope_observation_check(spaces, observation, "the observation", error)
               : lope_row_check(&spaces->observation, observation, "the observation", error);
}

static lope_status check_occupants(lope_roster *roster, word copy, lope_error *error) {
    const lope_seats *seats = &roster->seats;
    roster->waits[copy]++;
    for (word row = copy * seats->per_copy; row < (copy + 1) * seats->per_copy; row++) {
        if (check_occupant(seats, row, error) != LOPE_OK)
            return blame_agent(roster, row, error);
        if (seats->due[row])
            roster->waits[copy] = 0;
    }
    if (roster->waits[copy] <= LOPE_LONGEST_WAIT)
        return LOPE_OK;
    return lope_fail(error, LOPE_ENVIRONMENT,
                     "no agent has been asked to act for %d steps; give one an observation, or end "
                     "the episode",
                     LOPE_LONGEST_WAIT);
}

lope_status lope_roster_check_start(lope_roster *roster, word copy, lope_error *error) {
    roster->elapsed[copy] = 0;
    if (check_occupants(roster, copy, error) == LOPE_OK)
        return LOPE_OK;
    return lope_prefix_error(error, "%s, copy %u, reset: ", roster->env, copy);
}

lope_status lope_roster_check_actions(lope_roster *roster, word copy, lope_error *error) {
    const lope_seats *seats = &roster->seats;
    for (word row = copy * seats->per_copy; row < (copy + 1) * seats->per_copy; row++) {
        word occupant = roster->sitting[row] = seats->occupants[row];
        if (occupant > seats->policy_count) // only a checkpoint can have put it there
            lope_set_error(error, LOPE_INVALID, "it has no policy");
        else if (!occupant || !seats->due[row] ||
                 lope_row_check(&spaces_of(seats, occupant)->action,
                                seats->actions + (size_t)row * seats->action_words,
                                "the policy's action", error) == LOPE_OK)
            continue;
        blame_agent(roster, row, error);
        return lope_roster_blame_step(roster, copy, error);
    }
    return LOPE_OK;
}

lope_status lope_roster_check_step(lope_roster *roster, word copy, lope_error *error) {
    const lope_seats *seats = &roster->seats;
    word ending = seats->episode_endings[copy];
    for (word row = copy * seats->per_copy; row < (copy + 1) * seats->per_copy; row++) {
        if (check_outcome(roster, row, ending, error) == LOPE_OK)
            continue;
        blame_agent(roster, row, error);
        return lope_roster_blame_step(roster, copy, error);
    }
    if (ending)
        return lope_roster_check_start(roster, copy, error);
    if (check_occupants(roster, copy, error) != LOPE_OK)
        return lope_roster_blame_step(roster, copy, error);
    roster->elapsed[copy]++;
    return LOPE_OK;
}
