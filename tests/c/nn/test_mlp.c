// Networks, their gradients and Adam, against a network in double precision that knows only the
// named tensors.
#include "support.h"

#include "config/config.h"
#include "nn/graph.h"
#include "nn/optimiser.h"

enum {
    ROWS = 21,
    INPUTS = 5,
    OUTPUTS = 3,
    WIDEST = 18,
    MOST_PARAMETERS = 512
};

static const int hidden_widths[] = {WIDEST, 3, 7};
static const word kinds[] = {[LOPE_ACTIVATION_TANH] = LOPE_TANH,
                             [LOPE_ACTIVATION_RELU] = LOPE_RELU,
                             [LOPE_ACTIVATION_GELU] = LOPE_GELU,
                             [LOPE_ACTIVATION_LINEAR] = LOPE_LINEAR};

// Learns to fit `targets`. The loss is the mean over the rows of the summed squared errors.
typedef struct model {
    lope_program *program;
    word activation;
    int depth;
    lope_parameters parameters;
    lope_graph graph;
    lope_optimiser optimiser;
    lope_address kept_outputs, first_target;
    float inputs[ROWS][INPUTS], targets[OUTPUTS][ROWS];
    size_t count;                   // of parameters
    double values[MOST_PARAMETERS]; // each layer's [outputs][inputs] weights, and then its bias
} model;

// Moves a block between the device and the order of `values`.
static size_t move_block(const model *self, lope_address block, double *values, bool writes) {
    lope_state state = {0};
    lope_parameters_register(&self->parameters, block, "", &state);
    size_t count = 0;
    for (size_t i = 0; i < state.count; i++) {
        const lope_state_entry *entry = &state.entries[i];
        size_t size = lope_shape_elements(entry->shape);
        float tensor[MOST_PARAMETERS];
        for (size_t j = 0; writes && j < size; j++)
            tensor[j] = (float)values[count + j];
        if (writes)
            SUCCEEDS(lope_state_write(self->program->device, entry, tensor, &error));
        SUCCEEDS(lope_state_read(self->program->device, entry, tensor, &error));
        for (size_t j = 0; j < size; j++)
            values[count++] = tensor[j];
    }
    lope_state_release(&state);
    return count;
}

// Returns how near any hidden unit's input came to zero.
static double predict(const model *self, const float *inputs, double *x) {
    const double *weights = self->values;
    double nearest = INFINITY;
    int width = INPUTS;
    for (int i = 0; i < width; i++)
        x[i] = inputs[i];
    for (int layer = 0; layer <= self->depth; layer++) {
        bool is_hidden = layer < self->depth;
        int outputs = is_hidden ? hidden_widths[layer] : OUTPUTS;
        double y[WIDEST];
        for (int output = 0; output < outputs; output++) {
            double sum = weights[outputs * width + output];
            for (int input = 0; input < width; input++)
                sum += weights[output * width + input] * x[input];
            nearest = is_hidden ? fmin(nearest, fabs(sum)) : nearest;
            y[output] = is_hidden ? true_activation(self->activation, sum) : sum;
        }
        weights += outputs * (width + 1);
        width = outputs;
        memcpy(x, y, (size_t)width * sizeof *x);
    }
    return nearest;
}

static double loss_of(const model *self) {
    double loss = 0, outputs[WIDEST];
    for (int row = 0; row < ROWS; row++) {
        predict(self, self->inputs[row], outputs);
        for (int i = 0; i < OUTPUTS; i++)
            loss += pow(outputs[i] - self->targets[i][row], 2) / ROWS;
    }
    return loss;
}

// By central differences. Returns its norm.
static double differentiate(model *self, double *gradient) {
    const double nudge = 1e-6;
    double squares = 0;
    for (size_t i = 0; i < self->count; i++) {
        double value = self->values[i];
        self->values[i] = value + nudge;
        double above = loss_of(self);
        self->values[i] = value - nudge;
        gradient[i] = (above - loss_of(self)) / (2 * nudge);
        self->values[i] = value;
        squares += gradient[i] * gradient[i];
    }
    return sqrt(squares);
}

static void draw_problem(model *self) {
    uint64_t seed = 1 + 4 * (uint64_t)self->depth + self->activation;
    for (size_t i = 0; i < MOST_PARAMETERS; i++)
        self->values[i] = uniform(&seed, -0.7, 0.7);
    self->count = move_block(self, self->parameters.values, self->values, true);
    for (int row = 0; row < ROWS; row++) {
        double outputs[WIDEST];
        do { // away from ReLU's kink
            for (int i = 0; i < INPUTS; i++)
                self->inputs[row][i] = (float)uniform(&seed, -2, 2);
        } while (predict(self, self->inputs[row], outputs) < 1e-3);
        for (int i = 0; i < OUTPUTS; i++)
            self->targets[i][row] = (float)uniform(&seed, -1, 1);
    }
}

static void record_learning(model *self, const lope_graph *graph) {
    lope_program *program = self->program;
    lope_program_clear(program);
    lope_program_pass(program, ROWS);
    lope_source source = lope_plain_source(
        put(program->device, self->inputs, sizeof self->inputs / sizeof(word)), LOPE_NONE);
    lope_outputs gradients;
    lope_column outputs =
        lope_graph_record(graph, program, LOPE_ACTOR | LOPE_CRITIC, source, &gradients).policy;
    self->kept_outputs = record_kept(program, outputs, OUTPUTS, ROWS);

    lope_column samples = lope_program_scratch(program, 1);
    lope_column gradient = gradients.policy;
    LOPE_ADD_OP(program, LOPE_OP_PICK, pick,
                {.from = {LOPE_NONE, ROWS}, .key = LOPE_NONE, .samples = samples});
    self->first_target = put(program->device, self->targets, sizeof self->targets / sizeof(word));
    for (word i = 0; i < OUTPUTS; i++)
        LOPE_ADD_OP(program, LOPE_OP_VALUE_LOSS, value_loss,
                    {.values = outputs + i,
                     .gradient = gradient + i,
                     .samples = samples,
                     .targets = self->first_target + i * ROWS,
                     .cap = INFINITY,
                     .row_weight = 1.0f / ROWS,
                     .tally.first_step = UINT32_MAX});
    const lope_adam_op *adam = &self->optimiser.op;
    lope_program_differentiates(program, adam->gradient, adam->size);
    lope_graph_record_backward(graph, program, LOPE_ACTOR | LOPE_CRITIC, adam->gradient);
    lope_program_optimise(program, adam);
}

// The critic, which every graph has, is one of the inputs and learns nothing.
static json_t *describe(lope_activation activation, int depth) {
    static const char *const activations[] = {"tanh", "relu", "gelu", "linear"};
    static const char *const names[] = {"0", "1", "2", "3", "4"};
    json_t *layers =
        json_pack("[{ss ss} {ss ss s[s] si si}]", "name", names[0], "type", "features", "name",
                  "value", "type", "slice", "inputs", names[0], "first", 0, "size", 1);
    for (int i = 0; i <= depth; i++)
        json_array_append_new(
            layers, json_pack("{ss ss s[s] si ss}", "name", names[i + 1], "type", "dense", "inputs",
                              names[i], "units", i < depth ? hidden_widths[i] : OUTPUTS,
                              "activation", i < depth ? activations[activation] : "linear"));
    return json_pack("{so s[s] ss}", "layers", layers, "policy", names[depth + 1], "value",
                     "value");
}

static void release(model *self) {
    lope_graph_release(&self->graph);
    lope_parameters_release(&self->parameters);
}

static void build(model *self, lope_program *program, lope_activation activation, int depth,
                  double max_norm, double epsilon) {
    *self = (model){.program = program, .activation = kinds[activation], .depth = depth};
    static lope_leaf leaf = {.kind = LOPE_NUMBERS, .elements = INPUTS};
    static const lope_row_layout layout = {
        .leaves = &leaf, .leaf_count = 1, .words = INPUTS, .numbers = INPUTS};
    json_t *description = describe(activation, depth);
    SUCCEEDS(lope_graph_define(&self->graph, description, &layout, &self->parameters, &error));
    json_decref(description);
    self->parameters.values = lope_device_reserve(program->device, self->parameters.size);
    lope_state unused = {0};
    lope_optimiser_create(&self->optimiser, program->device, &self->parameters, max_norm, epsilon,
                          "adam", &unused);
    lope_state_release(&unused);
    draw_problem(self);
    record_learning(self, &self->graph);
}

static float learn(model *self, double learning_rate, word steps) {
    float norm = 0;
    SUCCEEDS(lope_optimiser_run(&self->optimiser, self->program, learning_rate, steps, &error));
    SUCCEEDS(lope_device_read(self->program->device, self->optimiser.op.norm, &norm, 1, &error));
    return norm;
}

static void assert_block(const model *self, lope_address block, const double *expected,
                         double tolerance) {
    double found[MOST_PARAMETERS] = {0};
    assert_int_equal(move_block(self, block, found, false), self->count);
    for (size_t i = 0; i < self->count; i++)
        assert_near(found[i], expected[i], tolerance);
}

static void check_gradient(lope_program *program, lope_activation activation, int depth) {
    model self;
    build(&self, program, activation, depth, INFINITY, 1e-8);
    double gradient[MOST_PARAMETERS], norm = differentiate(&self, gradient);
    assert_true(norm > 0.1);
    assert_near(learn(&self, 0.001, 1), norm, 3e-6 * norm);
    assert_block(&self, self.optimiser.op.gradient, gradient, 2e-6 * norm);

    float outputs[OUTPUTS][ROWS];
    SUCCEEDS(lope_device_read(program->device, self.kept_outputs, outputs,
                              sizeof outputs / sizeof(word), &error));
    for (int row = 0; row < ROWS; row++) {
        double expected[WIDEST];
        predict(&self, self.inputs[row], expected);
        for (int i = 0; i < OUTPUTS; i++)
            assert_near(outputs[i][row], expected[i], 5e-6);
    }
    release(&self);
}

static void check_gradients(lope_program *program) {
    for (size_t activation = 0; activation < LOPE_COUNT(kinds); activation++)
        for (size_t depth = 0; depth <= LOPE_COUNT(hidden_widths); depth++)
            check_gradient(program, (lope_activation)activation, (int)depth);
}

static void outputs_and_gradients_are_right_at_every_depth(void **state) {
    (void)state;
    on_each_instruction_set(check_gradients);
}

// Algorithm 1 of Kingma and Ba, after the gradient is cut to length.
static void check_adam_with(lope_program *program, double max_norm) {
    const double rate = 0.01, epsilon = 1e-3;
    model self;
    build(&self, program, LOPE_ACTIVATION_TANH, 2, max_norm, epsilon);
    double gradient[MOST_PARAMETERS], first[MOST_PARAMETERS] = {0}, second[MOST_PARAMETERS] = {0};
    for (int step = 1; step <= 6; step++) {
        double norm = differentiate(&self, gradient), cut = fmin(1, max_norm / norm);
        assert_true((cut < 1) == (max_norm < 1));
        for (size_t i = 0; i < self.count; i++) {
            first[i] += 0.1 * (cut * gradient[i] - first[i]);
            second[i] += 0.001 * (pow(cut * gradient[i], 2) - second[i]);
            self.values[i] -= rate * first[i] / (1 - pow(0.9, step)) /
                              (sqrt(second[i] / (1 - pow(0.999, step))) + epsilon);
        }
        if (step % 3 != 0)
            continue;
        assert_near(learn(&self, rate, 3), norm, 1e-5 * norm);
        assert_block(&self, self.parameters.values, self.values, 3e-6);
    }
    release(&self);
}

static void check_adam(lope_program *program) {
    check_adam_with(program, INFINITY);
    check_adam_with(program, 100);
    check_adam_with(program, 0.1);
}

static void adam_takes_the_published_steps(void **state) {
    (void)state;
    on_each_instruction_set(check_adam);
}

static void check_zero_epsilon(lope_program *program) {
    model self;
    build(&self, program, LOPE_ACTIVATION_RELU, 3, INFINITY, 0);
    assert_true(isfinite(learn(&self, 0.01, 5)));
    release(&self);
}

static void padding_and_dead_units_need_no_epsilon(void **state) {
    (void)state;
    on_each_instruction_set(check_zero_epsilon);
}

static void check_divergence_at(lope_program *program, float target, double max_norm) {
    model self;
    build(&self, program, LOPE_ACTIVATION_TANH, 2, max_norm, 1e-8);
    assert_true(isfinite(learn(&self, 0.01, 2)));
    const lope_adam_op *adam = &self.optimiser.op;
    const lope_address blocks[] = {adam->parameters, adam->first_moment, adam->second_moment};
    double before[LOPE_COUNT(blocks)][MOST_PARAMETERS] = {{0}};
    for (size_t i = 0; i < LOPE_COUNT(blocks); i++)
        move_block(&self, blocks[i], before[i], false);

    const float targets[] = {target, 0}; // the cause then goes away
    for (size_t turn = 0; turn < LOPE_COUNT(targets); turn++) {
        SUCCEEDS(
            lope_device_fill(program->device, self.first_target + 7, targets[turn], 1, &error));
        assert_false(isfinite(learn(&self, 0.01, 2)));
        for (size_t i = 0; i < LOPE_COUNT(blocks); i++)
            assert_block(&self, blocks[i], before[i], 0);
    }
    release(&self);
}

static void check_divergence(lope_program *program) {
    const float targets[] = {NAN, INFINITY, -1e30f}; // the last overflows only when squared
    for (size_t i = 0; i < LOPE_COUNT(targets); i++) {
        check_divergence_at(program, targets[i], INFINITY);
        check_divergence_at(program, targets[i], 0.5);
    }
}

static void a_gradient_that_is_not_finite_changes_nothing_and_stays_in_the_norm(void **state) {
    (void)state;
    on_each_instruction_set(check_divergence);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(outputs_and_gradients_are_right_at_every_depth),
        cmocka_unit_test(adam_takes_the_published_steps),
        cmocka_unit_test(padding_and_dead_units_need_no_epsilon),
        cmocka_unit_test(a_gradient_that_is_not_finite_changes_nothing_and_stays_in_the_norm),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
