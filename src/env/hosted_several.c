// A hosted environment with several agents. Each has a seat of its own, and writes straight to it.
#include "env/hosted_parts.h"

#include "config/show.h"

#include <stdlib.h>

// Takes up who is present and who acts, and clears the seats of the others.
static void seat_agents(lope_hosted *envs, word copy) {
    lope_seats *seats = &envs->roster.seats;
    for (word agent = 0, row = copy * seats->per_copy; agent < seats->per_copy; agent++, row++) {
        const lope_env_turn *turn = &envs->turns[row];
        seats->due[row] = turn->acts;
        if (!turn->present && !turn->acts)
            seats->occupants[row] = 0;
        else if (!seats->occupants[row])
            seats->occupants[row] = 1 + envs->roster.agent_policies[agent];
    }
}

static lope_env_turn *prepare_turns(lope_hosted *envs, word copy) {
    const lope_seats *seats = &envs->roster.seats;
    size_t first = (size_t)copy * seats->per_copy;
    for (size_t row = first; row < first + seats->per_copy; row++)
        envs->turns[row] = (lope_env_turn){
            .action = seats->due[row] ? seats->actions + row * seats->action_words : NULL,
            .observation = seats->observations + row * seats->observation_words,
            .present = seats->occupants[row] != 0};
    return envs->turns + first;
}

static lope_status reset_copy(lope_hosted *envs, word copy, lope_error *error) {
    lope_seats *seats = &envs->roster.seats;
    size_t count = seats->per_copy, first = copy * count, words = seats->observation_words;
    memset(seats->occupants + first, 0, count * sizeof(word));
    memset(seats->due + first, 0, count * sizeof(word));
    memset(seats->observations + first * words, 0, count * words * sizeof(float));
    const char *complaint = envs->plugin->reset_agents(
        envs->slots[copy].env, lope_hosted_next_seed(envs, copy), prepare_turns(envs, copy));
    if (lope_hosted_heed("reset_agents", complaint, error) != LOPE_OK)
        return lope_prefix_error(error, "%s, copy %u: ", envs->base.name, copy);
    seat_agents(envs, copy);
    return LOPE_OK;
}

static lope_status file_outcome(lope_hosted *envs, size_t row, float shared_reward,
                                word episode_ending, lope_error *error) {
    lope_seats *seats = &envs->roster.seats;
    lope_env_turn *turn = &envs->turns[row];
    word ending = (turn->outcome.terminated ? LOPE_TERMINATED : 0) |
                  (turn->outcome.truncated ? LOPE_TRUNCATED : 0);
    bool was_present = seats->occupants[row] != 0;
    const char *problem = NULL;
    if (!was_present && turn->outcome.reward != 0)
        problem = "it has a reward, but was not in the episode before this step";
    if (was_present && !turn->present && !turn->acts && !ending && !episode_ending)
        problem = "it is no longer present, but was neither terminated nor truncated";
    if (problem)
        return lope_fail(
            error, LOPE_ENVIRONMENT, "agent %s: %s",
            lope_show_text(lope_roster_agent_name(&envs->roster, (word)(row % seats->per_copy)))
                .text,
            problem);
    seats->rewards[row] = was_present ? turn->outcome.reward + shared_reward : 0;
    seats->endings[row] = was_present ? (ending ? ending : episode_ending) : 0;
    if (ending)
        turn->present = turn->acts = false;
    if (!seats->endings[row])
        return LOPE_OK;
    size_t words = seats->observation_words;
    memcpy(seats->final_observations + row * words, seats->observations + row * words,
           words * sizeof(float));
    memset(seats->observations + row * words, 0, words * sizeof(float));
    return LOPE_OK;
}

static lope_status advance(lope_hosted *envs, word copy, lope_error *error) {
    lope_seats *seats = &envs->roster.seats;
    lope_env_outcome episode = {0};
    const char *complaint =
        envs->plugin->step_agents(envs->slots[copy].env, prepare_turns(envs, copy), &episode);
    LOPE_TRY(lope_hosted_heed("step_agents", complaint, error));
    word ending = seats->episode_endings[copy] = lope_hosted_count_step(envs, copy, episode);
    for (word row = copy * seats->per_copy; row < (copy + 1) * seats->per_copy; row++)
        LOPE_TRY(file_outcome(envs, row, episode.reward, ending, error));
    seat_agents(envs, copy);
    return LOPE_OK;
}

static lope_status step_copy(lope_hosted *envs, word copy, lope_error *error) {
    LOPE_TRY(lope_envs_pass_gate(&envs->base, error));
    LOPE_TRY(lope_roster_check_actions(&envs->roster, copy, error));
    if (advance(envs, copy, error) != LOPE_OK)
        return lope_roster_blame_step(&envs->roster, copy, error);
    if (envs->roster.seats.episode_endings[copy])
        LOPE_TRY(reset_copy(envs, copy, error));
    return lope_roster_check_step(&envs->roster, copy, error);
}

static void step_copies(void *context, void *const *arrays, size_t first, size_t rows) {
    (void)arrays;
    lope_hosted *envs = context;
    lope_error error;
    for (word copy = (word)first; copy < first + rows; copy++)
        if (!envs->roster.seats.resting[copy] && step_copy(envs, copy, &error) != LOPE_OK)
            lope_hosted_keep_failure(&envs->slots[copy], &error);
}

static lope_status send(lope_envs *base, word part, lope_error *error) {
    (void)part;
    lope_hosted *envs = (lope_hosted *)base;
    if (envs->library)
        return lope_program_run(&envs->step, 0, 1, error);
    step_copies(envs, NULL, 0, base->copies); // a built-in's step is quicker than waking a thread
    return LOPE_OK;
}

static lope_status receive(lope_envs *base, word part, lope_error *error) {
    (void)part;
    const lope_hosted_copy *slots = ((lope_hosted *)base)->slots;
    for (const lope_hosted_copy *slot = slots; slot < slots + base->copies; slot++)
        if (slot->status != LOPE_OK)
            return lope_fail(error, slot->status, "%s", slot->failure);
    return LOPE_OK;
}

static lope_status reset(lope_envs *base, lope_key key, lope_error *error) {
    lope_hosted *envs = (lope_hosted *)base;
    for (word copy = 0; copy < base->copies; copy++) {
        lope_start_counters(envs->counters[copy], key, copy);
        LOPE_TRY(reset_copy(envs, copy, error));
        LOPE_TRY(lope_roster_check_start(&envs->roster, copy, error));
    }
    return LOPE_OK;
}

static void attach(lope_envs *base, lope_state *state) {
    lope_hosted *envs = (lope_hosted *)base;
    const lope_seats *seats = base->seats;
    size_t count = seats->per_copy;
    lope_hosted_attach(base, state);
    lope_envs_register(base, state, "observations", LOPE_U32, count * seats->observation_words, 0,
                       seats->observations);
    lope_envs_register(base, state, "occupants", LOPE_U32, count, 0, seats->occupants);
    lope_envs_register(base, state, "due", LOPE_U32, count, 0, seats->due);
    envs->step.device = base->device;
    lope_program_pass(&envs->step, base->copies);
    lope_program_call_host(&envs->step, &(lope_host_call){.call = step_copies, .context = envs});
}

static void load(lope_envs *base) {
    lope_hosted *envs = (lope_hosted *)base;
    lope_hosted_load(base);
    for (word copy = 0; copy < base->copies; copy++)
        envs->roster.elapsed[copy] = envs->counters[copy][LOPE_COPY_ELAPSED];
}

static void destroy(lope_envs *base) {
    lope_hosted *envs = (lope_hosted *)base;
    lope_program_release(&envs->step);
    lope_roster_release(&envs->roster);
    free(envs->turns);
    lope_hosted_destroy(base);
}

const lope_envs_kind lope_several_agents_kind = {.destroy = destroy,
                                                 .attach = attach,
                                                 .reset = reset,
                                                 .send = send,
                                                 .receive = receive,
                                                 .save = lope_hosted_save,
                                                 .load = load};
