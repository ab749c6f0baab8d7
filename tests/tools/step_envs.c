// Steps copies of a built-in environment on a device, as another program tells it to.
// Usage: step_envs ENV CONFIG DEVICE, where CONFIG is an experiment's `config`, as JSON.
//
// After the first reset and after each step it writes these arrays, a row a copy: variables
// (doubles), observations, final observations, rewards (floats) and endings (words). It reads:
//   'a', then a float for each copy     takes a step with these actions
//   'v', then every copy's variables    replaces them
#include "compute/choice.h"
#include "config/experiment.h"
#include "env/envs.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct rig {
    lope_experiment experiment;
    lope_device *device;
    lope_envs *envs;
    lope_state state;
    lope_program step;
    lope_address variables;
    size_t variable_words;
    word *buffer; // has room for any one array
} rig;

static lope_status assemble(rig *self, const lope_sources *sources, lope_error *error) {
    LOPE_TRY(lope_experiment_load(sources, NULL, &self->experiment, error));
    const lope_training *training = &self->experiment.training;
    word copies = (word)training->config.copies;
    LOPE_TRY(lope_envs_create(&(lope_envs_request){.training = training, .copies = copies},
                              &self->envs, error));
    LOPE_TRY(
        lope_device_open(&training->config.hardware, (lope_workload){0}, &self->device, error));
    lope_envs_attach(self->envs, self->device, &self->state);
    for (size_t i = 0; i < self->state.count; i++) {
        const lope_state_entry *entry = &self->state.entries[i];
        if (strcmp(entry->name, LOPE_COPY_PREFIX "variables") == 0) {
            self->variables = entry->address;
            self->variable_words = 2 * lope_shape_elements(entry->shape);
        }
    }
    if (self->variable_words == 0)
        return lope_fail(error, LOPE_INVALID, "%s has no variables", training->env);
    self->buffer = calloc(
        self->variable_words + (size_t)copies * self->envs->spaces.observation.words, sizeof(word));
    if (!self->buffer)
        return lope_out_of_memory(error);

    self->step.device = self->device;
    lope_program_pass(&self->step, copies);
    self->envs->kind->record_step(self->envs, &self->step);
    return self->envs->kind->reset(self->envs, (lope_key){1, 2}, error);
}

static lope_status show(const rig *self, lope_error *error) {
    const lope_env_port *port = &self->envs->port;
    size_t copies = self->envs->copies, size = self->envs->spaces.observation.words;
    const struct {
        lope_address address;
        size_t words;
    } arrays[] = {{self->variables, self->variable_words},
                  {port->observations, copies * size},
                  {port->final_observations, copies * size},
                  {port->rewards, copies},
                  {port->endings, copies}};
    for (size_t i = 0; i < LOPE_COUNT(arrays); i++) {
        LOPE_TRY(lope_device_read(self->device, arrays[i].address, self->buffer, arrays[i].words,
                                  error));
        fwrite(self->buffer, sizeof(word), arrays[i].words, stdout);
    }
    return fflush(stdout) == 0 ? LOPE_OK : lope_fail(error, LOPE_STORAGE, "cannot write");
}

static lope_status receive(const rig *self, lope_address address, size_t words, lope_error *error) {
    if (fread(self->buffer, sizeof(word), words, stdin) != words)
        return lope_fail(error, LOPE_INVALID, "the input ends within an array");
    return lope_device_write(self->device, address, self->buffer, words, error);
}

static lope_status serve(rig *self, lope_error *error) {
    LOPE_TRY(show(self, error));
    for (int request = getchar(); request != EOF; request = getchar()) {
        if (request == 'v') {
            LOPE_TRY(receive(self, self->variables, self->variable_words, error));
        } else if (request == 'a') {
            LOPE_TRY(receive(self, self->envs->port.actions, self->envs->copies, error));
            LOPE_TRY(lope_program_run(&self->step, 0, 1, error));
            LOPE_TRY(show(self, error));
        } else {
            return lope_fail(error, LOPE_INVALID, "unknown request %d", request);
        }
    }
    return LOPE_OK;
}

int main(int argc, char **argv) {
    if (argc != 4) {
        fputs("usage: step_envs ENV CONFIG DEVICE\n", stderr);
        return 2;
    }
    lope_sources sources = {.run = "PPO", .env = argv[1], .config = argv[2], .device = argv[3]};
    rig self = {0};
    lope_error error;
    lope_status status = assemble(&self, &sources, &error);
    if (status == LOPE_OK)
        status = serve(&self, &error);
    if (status != LOPE_OK)
        fprintf(stderr, "step_envs: %s\n", error.message);
    free(self.buffer);
    lope_program_release(&self.step);
    lope_state_release(&self.state);
    lope_envs_destroy(self.envs);
    lope_device_close(self.device);
    lope_experiment_release(&self.experiment);
    return status != LOPE_OK;
}
