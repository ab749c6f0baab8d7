// Times the Atari network's minibatch: 256 of 1,024 observations, forward, backward and Adam.
// Usage: atari_update THREADS MINIBATCHES. Prints {"flop_per_s"}, counting only matrix products.
#include "base/clock.h"
#include "compute/cpu/cpu.h"
#include "env/spaces.h"
#include "formula/random.h"
#include "nn/graph.h"
#include "nn/optimiser.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    SAMPLE_BITS = 10,
    SAMPLES = 1 << SAMPLE_BITS,
    MINIBATCH = 256,
    ACTIONS = 6
};

// Multiplications in a row's forward pass. Backward there are twice as many, but that the first
// layer passes no gradient on.
static const double first_layer = 20 * 20 * 32 * 8 * 8 * 4;
static const double other_layers =
    9 * 9 * 64 * 4 * 4 * 32 + 7 * 7 * 64 * 3 * 3 * 64 + 3136 * 512 + 512 * (ACTIONS + 1);

typedef struct trial {
    lope_spaces spaces;
    lope_parameters parameters;
    lope_graph graph;
    lope_optimiser optimiser;
    lope_program program;
    lope_state state;
} trial;

static json_t *conv(const char *name, const char *input, int filters, int kernel, int stride) {
    return json_pack("{ss ss s[s] si si si ss}", "name", name, "type", "conv", "inputs", input,
                     "filters", filters, "kernel", kernel, "stride", stride, "activation", "relu");
}

static json_t *dense(const char *name, const char *input, int units, const char *activation) {
    return json_pack("{ss ss s[s] si ss}", "name", name, "type", "dense", "inputs", input, "units",
                     units, "activation", activation);
}

static lope_status define(trial *self, lope_error *error) {
    json_t *spaces =
        json_pack("{s{ss s[iii] ss} s{ss si}}", "observation", "type", "Box", "shape", 4, 84, 84,
                  "dtype", "uint8", "action", "type", "Discrete", "n", ACTIONS);
    json_t *graph = json_pack(
        "{s[{ss ss si sf} ooo {ss ss s[s]} ooo] s[s] ss}", "layers", "name", "screens", "type",
        "image", "leaf", 0, "byte_scale", 1.0 / 255, conv("first", "screens", 32, 8, 4),
        conv("second", "first", 64, 4, 2), conv("third", "second", 64, 3, 1), "name", "flat",
        "type", "flatten", "inputs", "third", dense("hidden", "flat", 512, "relu"),
        dense("logits", "hidden", ACTIONS, "linear"), dense("value", "hidden", 1, "linear"),
        "policy", "logits", "value", "value");
    lope_status status = lope_spaces_parse(spaces, &self->spaces, error);
    if (status == LOPE_OK)
        status = lope_graph_define(&self->graph, graph, &self->spaces.observation,
                                   &self->parameters, error);
    json_decref(spaces);
    json_decref(graph);
    return status;
}

// Every output is drawn towards zero.
static void record(trial *self, lope_address observations) {
    lope_program *program = &self->program;
    lope_address zeros = lope_device_reserve(program->device, SAMPLES);
    lope_address gradient = self->optimiser.op.gradient;
    lope_source source = lope_plain_source(observations, LOPE_NONE);
    lope_program_pass(program, MINIBATCH);
    source.samples = lope_program_scratch(program, 1);
    LOPE_ADD_OP(program, LOPE_OP_PICK, pick,
                {.from = {LOPE_NONE, SAMPLES},
                 .key = zeros,
                 .bits = SAMPLE_BITS,
                 .minibatch = MINIBATCH,
                 .samples = source.samples});
    int roles = LOPE_ACTOR | LOPE_CRITIC;
    lope_outputs gradients,
        outputs = lope_graph_record(&self->graph, program, roles, source, &gradients);
    for (word i = 0; i <= ACTIONS; i++)
        LOPE_ADD_OP(program, LOPE_OP_VALUE_LOSS, value_loss,
                    {i < ACTIONS ? outputs.policy + i : outputs.value,
                     i < ACTIONS ? gradients.policy + i : gradients.value, source.samples, zeros,
                     INFINITY, 1.0f / MINIBATCH, .tally.first_step = UINT32_MAX});
    lope_graph_record_backward(&self->graph, program, roles, gradient);
    lope_program_differentiates(program, gradient, (word)self->parameters.size);
    lope_program_optimise(program, &self->optimiser.op);
}

static lope_status measure(trial *self, int threads, word minibatches, lope_error *error) {
    const double learning_rate = 2.5e-4;
    LOPE_TRY(define(self, error));
    LOPE_TRY(lope_cpu_open(NULL, threads, &self->program.device, error));
    lope_device *device = self->program.device;
    self->parameters.values = lope_device_reserve(device, self->parameters.size);
    lope_graph_attach(&self->graph, device, LOPE_NONE);
    lope_optimiser_create(&self->optimiser, device, &self->parameters, 0.5, 1e-5, "", &self->state);
    word words = SAMPLES * self->spaces.observation.words;
    lope_address observations = lope_device_reserve(device, words);
    record(self, observations);
    LOPE_TRY(lope_parameters_initialise(&self->parameters, device, (lope_key){1, 0}, error));
    for (word at = 0; at < words; at += 2) {
        lope_key bytes = random_key((lope_key){2, 0}, at, 0);
        LOPE_TRY(lope_device_write(device, observations + at, &bytes, 2, error));
    }
    LOPE_TRY(lope_optimiser_run(&self->optimiser, &self->program, learning_rate, 1, error));
    double start = lope_seconds();
    LOPE_TRY(
        lope_optimiser_run(&self->optimiser, &self->program, learning_rate, minibatches, error));
    double flop = 2.0 * MINIBATCH * minibatches * (2 * first_layer + 3 * other_layers);
    printf("{\"flop_per_s\": %.0f}\n", flop / (lope_seconds() - start));
    return LOPE_OK;
}

int main(int count, char **arguments) {
    long threads = count == 3 ? strtol(arguments[1], NULL, 10) : 0;
    long minibatches = count == 3 ? strtol(arguments[2], NULL, 10) : 0;
    if (threads < 1 || threads > MINIBATCH || minibatches < 1 || minibatches > INT32_MAX) {
        fprintf(stderr, "usage: atari_update THREADS MINIBATCHES\n");
        return 2;
    }
    static trial self;
    lope_error error;
    if (measure(&self, (int)threads, (word)minibatches, &error) == LOPE_OK)
        return 0;
    fprintf(stderr, "%s\n", error.message);
    return 1;
}
