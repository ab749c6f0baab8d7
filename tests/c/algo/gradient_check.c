#include "gradient_check.h"

#include "../assertions.h"
#include "compute/cpu/cpu.h"
#include "env/spaces.h"
#include "formula/random.h"
#include "nn/graph.h"
#include "nn/optimiser.h"

#include <stdlib.h>

enum {
    ROWS = 120,
    SEQUENCE = 5,
    MOST_OUTPUTS = 16
};

// The loss is the sum of the squared distances of all outputs from their targets.
typedef struct subject {
    lope_spaces spaces;
    lope_parameters parameters;
    lope_graph graph;
    lope_optimiser optimiser;
    lope_program program;
    lope_address targets, outputs; // [MOST_OUTPUTS][ROWS]
    word output_count, draws;
} subject;

static float draw(subject *self) {
    return random_normal((lope_key){7, 0}, 0, self->draws++);
}

static json_t *parse(const char *quoted) {
    char *text = lope_copy_text(quoted);
    for (char *letter = strchr(text, '\''); letter; letter = strchr(letter, '\''))
        *letter = '"';
    json_t *value = json_loads(text, 0, NULL);
    free(text);
    assert_non_null(value);
    return value;
}

static lope_address draw_observations(subject *self) {
    const lope_row_layout *layout = &self->spaces.observation;
    lope_device *device = self->program.device;
    lope_address table = lope_device_reserve(device, (size_t)ROWS * layout->words);
    for (word at = 0; at < ROWS * layout->words; at++) {
        word i = at % layout->words, bits = random_key((lope_key){3, 0}, at, 0).low;
        float value = draw(self);
        if (i >= layout->numbers + layout->choices)
            memcpy(&value, &bits, sizeof bits);
        else if (i >= layout->numbers)
            value = (float)(bits % layout->options[i - layout->numbers]);
        SUCCEEDS(lope_device_write(device, table + at, &value, 1, &error));
    }
    return table;
}

// Stored states, and sequences that some episodes end in.
static lope_source draw_source(subject *self) {
    lope_device *device = self->program.device;
    word words = ROWS * self->graph.state_words;
    lope_address observations = draw_observations(self);
    lope_source source = lope_plain_source(observations, lope_device_reserve(device, words));
    source.sequence = SEQUENCE;
    source.next = lope_device_reserve(device, ROWS);
    for (word at = 0; at < words; at++)
        SUCCEEDS(lope_device_fill(device, source.states + at, draw(self) / 2, 1, &error));
    for (word row = 0; row < ROWS; row++) {
        word next = row % 7 == 3 ? LOPE_NEXT_NOTHING + row % 2 : LOPE_NEXT_SAMPLE;
        SUCCEEDS(lope_device_write(device, source.next + row, &next, 1, &error));
    }
    return source;
}

static void record_losses(subject *self, lope_column samples, lope_column outputs,
                          lope_column gradients, word count) {
    for (word i = 0; outputs != LOPE_NONE && i < count; i++) {
        word offset = ROWS * self->output_count++;
        assert_true(self->output_count <= MOST_OUTPUTS);
        LOPE_ADD_OP(&self->program, LOPE_OP_KEEP, keep,
                    {outputs + i, samples, self->outputs + offset});
        LOPE_ADD_OP(&self->program, LOPE_OP_VALUE_LOSS, value_loss,
                    {outputs + i, gradients + i, samples, self->targets + offset, INFINITY, 1,
                     .tally.first_step = UINT32_MAX});
    }
}

static void record(subject *self) {
    lope_program *program = &self->program;
    const lope_graph *graph = &self->graph;
    lope_source source = draw_source(self);
    lope_address gradient = self->optimiser.op.gradient;
    for (const lope_network *network = graph->networks;
         network < graph->networks + graph->network_count; network++) {
        lope_program_pass(program, ROWS);
        lope_column samples = lope_program_scratch(program, 1);
        LOPE_ADD_OP(program, LOPE_OP_PICK, pick,
                    {.from = {LOPE_NONE, ROWS}, .key = LOPE_NONE, .samples = samples});
        source.samples = samples;
        lope_outputs gradients,
            outputs = lope_graph_record(graph, program, network->roles, source, &gradients);
        record_losses(self, samples, outputs.policy, gradients.policy, graph->policy_width);
        record_losses(self, samples, outputs.log_std, gradients.log_std, graph->log_std_width);
        record_losses(self, samples, outputs.value, gradients.value, 1);
        lope_graph_record_backward(graph, program, network->roles, gradient);
        lope_program_differentiates(program, gradient + network->begin,
                                    network->end - network->begin);
    }
    lope_program_optimise(program, &self->optimiser.op);
}

// Leaves the gradient on the device too.
static double loss_of(subject *self) {
    static float outputs[MOST_OUTPUTS * ROWS], targets[MOST_OUTPUTS * ROWS];
    size_t count = (size_t)self->output_count * ROWS;
    SUCCEEDS(lope_optimiser_run(&self->optimiser, &self->program, 0, 1, &error));
    SUCCEEDS(lope_device_read(self->program.device, self->outputs, outputs, count, &error));
    SUCCEEDS(lope_device_read(self->program.device, self->targets, targets, count, &error));
    double loss = 0;
    for (size_t i = 0; i < count; i++)
        loss += pow((double)outputs[i] - targets[i], 2);
    return loss;
}

static void nudge(subject *self, const lope_state_entry *entry, const float *direction, float by) {
    size_t count = lope_shape_elements(entry->shape);
    float *values = calloc(count, sizeof *values);
    SUCCEEDS(lope_state_read(self->program.device, entry, values, &error));
    for (size_t i = 0; i < count; i++)
        values[i] += by * (direction ? direction[i] : draw(self));
    SUCCEEDS(lope_state_write(self->program.device, entry, values, &error));
    free(values);
}

// Along its own gradient, and along a random direction. Returns the gradient's sum of squares.
static double check_tensor(subject *self, const lope_state_entry *values,
                           const lope_state_entry *gradients) {
    const float step = 0.004f;
    size_t count = lope_shape_elements(values->shape);
    float *gradient = calloc(2 * count, sizeof *gradient), *direction = gradient + count;
    loss_of(self);
    SUCCEEDS(lope_state_read(self->program.device, gradients, gradient, &error));
    double squares = 0;
    for (size_t i = 0; i < count; i++)
        squares += (double)gradient[i] * gradient[i];
    assert_true(squares > 1e-2);
    for (int turn = 0; turn < 2; turn++) {
        double slope = 0;
        for (size_t i = 0; i < count; i++) {
            direction[i] =
                turn ? draw(self) / sqrtf((float)count) : gradient[i] / (float)sqrt(squares);
            slope += (double)direction[i] * gradient[i];
        }
        nudge(self, values, direction, step);
        double above = loss_of(self);
        nudge(self, values, direction, -2 * step);
        double measured = (above - loss_of(self)) / (2 * step);
        nudge(self, values, direction, step);
        if (!(fabs(measured - slope) <=
              2e-3 * sqrt(squares) / (turn ? sqrt((double)count) : 1) + 0.02))
            fail_msg("%s on %s: the slope is %g, and the gradient says %g", values->name,
                     lope_device_description(self->program.device), measured, slope);
    }
    free(gradient);
    return squares;
}

static void check_on(subject *self, lope_device *device) {
    lope_parameters *parameters = &self->parameters;
    lope_state values = {0}, gradients = {0}, unused = {0};
    self->program = (lope_program){.device = device};
    self->output_count = self->draws = 0;
    parameters->values = lope_device_reserve(device, parameters->size);
    lope_graph_attach(&self->graph, device, LOPE_NONE);
    lope_optimiser_create(&self->optimiser, device, parameters, INFINITY, 1e-8, "", &unused);
    self->targets = lope_device_reserve(device, (size_t)MOST_OUTPUTS * ROWS);
    self->outputs = lope_device_reserve(device, (size_t)MOST_OUTPUTS * ROWS);
    lope_parameters_register(parameters, parameters->values, "", &values);
    lope_parameters_register(parameters, self->optimiser.op.gradient, "", &gradients);
    SUCCEEDS(lope_graph_initialise(&self->graph, device, &error));
    SUCCEEDS(lope_parameters_initialise(parameters, device, (lope_key){1, 2}, &error));
    nudge(
        self,
        &(lope_state_entry){.shape = {1, {(size_t)MOST_OUTPUTS * ROWS}}, .address = self->targets},
        NULL, 1);
    for (size_t i = 0; i < values.count; i++)
        nudge(self, &values.entries[i], NULL, 0.05f);
    record(self);

    double squares = 0;
    for (size_t i = 0; i < values.count; i++)
        squares += check_tensor(self, &values.entries[i], &gradients.entries[i]);
    float norm = 0; // so nothing has a gradient but the named tensors
    loss_of(self);
    SUCCEEDS(lope_device_read(device, self->optimiser.op.norm, &norm, 1, &error));
    assert_near(norm, sqrt(squares), 1e-4 * norm);
    lope_state_release(&values);
    lope_state_release(&gradients);
    lope_state_release(&unused);
    lope_program_release(&self->program);
}

int check_graph_gradient(const char *space, const char *graph) {
    subject self = {0};
    json_t *both = json_pack("{so s{ss si}}", "observation", parse(space), "action", "type",
                             "Discrete", "n", 2);
    json_t *description = parse(graph);
    SUCCEEDS(lope_spaces_parse(both, &self.spaces, &error));
    SUCCEEDS(lope_graph_define(&self.graph, description, &self.spaces.observation, &self.parameters,
                               &error));
    for (int index = 0; lope_cpu_instruction_set(index); index++) {
        for (int threads = 1; threads <= 3; threads += 2) {
            lope_device *device = NULL;
            SUCCEEDS(lope_cpu_open(lope_cpu_instruction_set(index), threads, &device, &error));
            check_on(&self, device);
            lope_device_close(device);
        }
    }
    int networks = self.graph.network_count;
    json_decref(both);
    json_decref(description);
    lope_graph_release(&self.graph);
    lope_parameters_release(&self.parameters);
    lope_spaces_release(&self.spaces);
    return networks;
}
