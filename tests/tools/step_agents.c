// Steps one copy of a multi-agent environment, as another program tells it to.
// Usage: step_agents ENV CONFIG, where CONFIG is an experiment's `config`, as JSON.
//
// After the reset and after each step it writes these arrays of env/seats.h: observations,
// final_observations, rewards, endings, due and episode_endings. It then reads the actions.
#include "config/experiment.h"
#include "env/envs.h"

#include <stdio.h>

static bool exchange(const lope_seats *seats) {
    size_t count = seats->per_copy, actions = count * seats->action_words;
    fwrite(seats->observations, sizeof(word), count * seats->observation_words, stdout);
    fwrite(seats->final_observations, sizeof(word), count * seats->observation_words, stdout);
    fwrite(seats->rewards, sizeof(word), count, stdout);
    fwrite(seats->endings, sizeof(word), count, stdout);
    fwrite(seats->due, sizeof(word), count, stdout);
    fwrite(seats->episode_endings, sizeof(word), 1, stdout);
    return fflush(stdout) == 0 && fread(seats->actions, sizeof(word), actions, stdin) == actions;
}

static lope_status serve(lope_envs *envs, lope_error *error) {
    LOPE_TRY(envs->kind->reset(envs, (lope_key){1, 2}, error));
    while (exchange(envs->seats)) {
        LOPE_TRY(envs->kind->send(envs, 0, error));
        LOPE_TRY(envs->kind->receive(envs, 0, error));
    }
    return LOPE_OK;
}

int main(int count, char **arguments) {
    if (count != 3)
        return 2;
    lope_sources sources = {.run = "PPO", .env = arguments[1], .config = arguments[2]};
    lope_experiment experiment;
    lope_envs *envs = NULL;
    lope_error error;
    lope_status status = lope_experiment_load(&sources, NULL, &experiment, &error);
    lope_envs_request request = {.training = &experiment.training, .copies = 1};
    if (status == LOPE_OK)
        status = lope_envs_create(&request, &envs, &error);
    if (status == LOPE_OK)
        status = serve(envs, &error);
    if (status != LOPE_OK)
        fprintf(stderr, "%s\n", error.message);
    lope_envs_destroy(envs);
    lope_experiment_release(&experiment);
    return status != LOPE_OK;
}
