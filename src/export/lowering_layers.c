// Lowering each type of layer in nn/graph.h.
#include "export/lowering_parts.h"

#include "config/show.h"

typedef lope_layer_outline outline;

static lope_value input_of(const lope_lowering *self, const outline *layer, size_t input) {
    return self->layers[lope_outline_input(self->graph, layer->number, input)];
}

static bool has(const outline *layer, const char *part) {
    return !json_is_false(json_object_get(layer->fields, part));
}

static lope_value parameter(lope_lowering *self, const char *name, const char *ending,
                            size_t elements) {
    const float *values = lope_lower_tensor(self, "model", name, ending, elements);
    return values ? lope_plan_constant(self->plan, values, elements) : 0;
}

// With the parameters `name`.weight`suffix` and `name`.bias`suffix`.
static lope_value linear(lope_lowering *self, const outline *layer, const char *name,
                         const char *suffix, lope_value input, word outputs) {
    size_t size = lope_plan_width(self->plan, input);
    char ending[32];
    lope_format(ending, sizeof ending, ".weight%s", suffix);
    const float *stored = lope_lower_tensor(self, "model", name, ending, size * outputs);
    lope_value inputs[] = {input, 0, LOPE_NO_VALUE};
    float *weights = lope_plan_reserve(self->plan, size * outputs, &inputs[1]);
    for (size_t i = 0; stored && weights && i < size * outputs; i++)
        weights[i] = stored[i % outputs * size + i / outputs];
    lope_format(ending, sizeof ending, ".bias%s", suffix);
    if (has(layer, "bias"))
        inputs[2] = parameter(self, name, ending, outputs);
    return lope_plan_add(self->plan, (lope_step){.kind = LOPE_STEP_DENSE, .width = outputs}, inputs,
                         3);
}

static lope_value dense(lope_lowering *self, const outline *layer) {
    return linear(self, layer, layer->name, "", input_of(self, layer, 0), layer->width);
}

static lope_value constant(lope_lowering *self, const outline *layer) {
    lope_value values = parameter(self, layer->name, "", layer->width);
    return lope_plan_add(self->plan, (lope_step){.kind = LOPE_STEP_REPEAT, .width = layer->width},
                         &values, 1);
}

static lope_value sum(lope_lowering *self, const outline *layer) {
    lope_value total = input_of(self, layer, 0);
    for (size_t i = 1; i < layer->input_count; i++)
        total = lope_plan_pair(self->plan, LOPE_STEP_ADD, total, input_of(self, layer, i));
    return total;
}

static lope_value slice(lope_lowering *self, const outline *layer) {
    return lope_plan_slice(self->plan, input_of(self, layer, 0), lope_whole_field(layer, "first"),
                           layer->width);
}

static lope_value concat(lope_lowering *self, const outline *layer) {
    lope_values parts = {0};
    for (size_t i = 0; i < layer->input_count; i++)
        lope_plan_gather(self->plan, &parts, input_of(self, layer, i));
    return lope_plan_join(self->plan, &parts);
}

static lope_value mean_of(lope_plan *plan, lope_value input) {
    return lope_plan_with(plan, LOPE_STEP_DIVIDE, lope_plan_sum(plan, input),
                          (float)lope_plan_width(plan, input));
}

static lope_value norm(lope_lowering *self, const outline *layer) {
    lope_plan *plan = self->plan;
    const json_t *epsilon = json_object_get(layer->fields, "epsilon");
    lope_value value = input_of(self, layer, 0);
    value = lope_plan_pair(plan, LOPE_STEP_SUBTRACT, value, mean_of(plan, value));
    lope_value variance = mean_of(plan, lope_plan_pair(plan, LOPE_STEP_MULTIPLY, value, value));
    variance = lope_plan_with(plan, LOPE_STEP_ADD, variance,
                              json_is_number(epsilon) ? (float)json_number_value(epsilon) : 1e-5f);
    value = lope_plan_pair(plan, LOPE_STEP_DIVIDE, value,
                           lope_plan_map(plan, LOPE_STEP_ROOT, variance));
    if (has(layer, "affine"))
        value = lope_plan_pair(plan, LOPE_STEP_MULTIPLY, value,
                               parameter(self, layer->name, ".weight", layer->width));
    if (has(layer, "affine") && has(layer, "bias"))
        value = lope_plan_pair(plan, LOPE_STEP_ADD, value,
                               parameter(self, layer->name, ".bias", layer->width));
    return value;
}

// What one side of a recurrent layer, "ih" or "hh", gives to all its gates.
static lope_value gates_of(lope_lowering *self, const outline *layer, const char *side,
                           lope_value input, word gates) {
    const char *module = json_string_value(json_object_get(layer->fields, "module"));
    const char *given = json_string_value(json_object_get(layer->fields, "suffix"));
    char suffix[32];
    lope_format(suffix, sizeof suffix, "_%s%s", side, given ? given : "_l0");
    return linear(self, layer, module ? module : layer->name, suffix, input, gates * layer->width);
}

static lope_value gate(lope_plan *plan, const outline *layer, lope_value gates, word number) {
    return lope_plan_slice(plan, gates, number * layer->width, layer->width);
}

// `input` times the sigmoid of one gate.
static lope_value gated(lope_plan *plan, const outline *layer, lope_value gates, word number,
                        lope_value input) {
    lope_value share = lope_plan_map(plan, LOPE_STEP_SIGMOID, gate(plan, layer, gates, number));
    return lope_plan_pair(plan, LOPE_STEP_MULTIPLY, share, input);
}

static lope_value lstm(lope_lowering *self, const outline *layer) {
    enum {
        INPUT,
        FORGET,
        FRESH,
        OUTPUT
    };
    lope_plan *plan = self->plan;
    lope_value hidden = lope_lower_recall(self, layer->width);
    lope_value cell = lope_lower_recall(self, layer->width);
    lope_value gates = gates_of(self, layer, "ih", input_of(self, layer, 0), LOPE_LSTM_GATES);
    gates = lope_plan_pair(plan, LOPE_STEP_ADD, gates,
                           gates_of(self, layer, "hh", hidden, LOPE_LSTM_GATES));
    lope_value fresh = lope_plan_map(plan, LOPE_STEP_TANH, gate(plan, layer, gates, FRESH));
    cell = gated(plan, layer, gates, FORGET, cell);
    cell = lope_plan_pair(plan, LOPE_STEP_ADD, cell, gated(plan, layer, gates, INPUT, fresh));
    hidden = gated(plan, layer, gates, OUTPUT, lope_plan_map(plan, LOPE_STEP_TANH, cell));
    lope_plan_gather(plan, &self->new_state, hidden);
    lope_plan_gather(plan, &self->new_state, cell);
    return hidden;
}

static lope_value gru(lope_lowering *self, const outline *layer) {
    enum {
        RESET,
        UPDATE,
        FRESH
    };
    lope_plan *plan = self->plan;
    lope_value hidden = lope_lower_recall(self, layer->width);
    lope_value seen = gates_of(self, layer, "ih", input_of(self, layer, 0), LOPE_GRU_GATES);
    lope_value echo = gates_of(self, layer, "hh", hidden, LOPE_GRU_GATES);
    lope_value gates = lope_plan_pair(plan, LOPE_STEP_ADD, seen, echo);
    lope_value fresh = gated(plan, layer, gates, RESET, gate(plan, layer, echo, FRESH));
    fresh = lope_plan_pair(plan, LOPE_STEP_ADD, gate(plan, layer, seen, FRESH), fresh);
    fresh = lope_plan_map(plan, LOPE_STEP_TANH, fresh);
    lope_value gap = lope_plan_pair(plan, LOPE_STEP_SUBTRACT, hidden, fresh);
    hidden = lope_plan_pair(plan, LOPE_STEP_ADD, fresh, gated(plan, layer, gates, UPDATE, gap));
    lope_plan_gather(plan, &self->new_state, hidden);
    return hidden;
}

static lope_value flatten(lope_lowering *self, const outline *layer) {
    outline image =
        lope_outline_layer(self->graph, lope_outline_input(self->graph, layer->number, 0));
    return lope_plan_transpose(self->plan, input_of(self, layer, 0),
                               lope_channels_are_last(layer) ? image.channels : 1);
}

static lope_value unflatten(lope_lowering *self, const outline *layer) {
    return lope_plan_transpose(self->plan, input_of(self, layer, 0),
                               lope_channels_are_last(layer) ? layer->width / layer->channels : 1);
}

static lope_value sweep(lope_lowering *self, const outline *layer, lope_step_kind kind) {
    lope_sweep over = layer->sweep;
    lope_value inputs[] = {input_of(self, layer, 0), LOPE_NO_VALUE, LOPE_NO_VALUE};
    size_t patch = (size_t)over.channels * over.down.taps * over.across.taps;
    if (kind == LOPE_STEP_CONV)
        inputs[1] = parameter(self, layer->name, ".weight", layer->channels * patch);
    if (kind == LOPE_STEP_CONV && has(layer, "bias"))
        inputs[2] = parameter(self, layer->name, ".bias", layer->channels);
    return lope_plan_add(self->plan,
                         (lope_step){.kind = kind, .width = layer->width, .sweep = over}, inputs,
                         kind == LOPE_STEP_CONV ? 3 : 1);
}

static lope_value conv(lope_lowering *self, const outline *layer) {
    return sweep(self, layer, LOPE_STEP_CONV);
}

static lope_value max_pool(lope_lowering *self, const outline *layer) {
    return sweep(self, layer, LOPE_STEP_MAX_POOL);
}

static lope_value mean_pool(lope_lowering *self, const outline *layer) {
    return sweep(self, layer, LOPE_STEP_MEAN_POOL);
}

// All but `action`, which only critics have. Each gives the output before the activation.
static const struct {
    const char *type;
    lope_value (*lower)(lope_lowering *self, const outline *layer);
} lowerings[] = {{"features", lope_lower_features},
                 {"image", lope_lower_image},
                 {"embedding", lope_lower_embedding},
                 {"dense", dense},
                 {"constant", constant},
                 {"activation", sum},
                 {"add", sum},
                 {"slice", slice},
                 {"concat", concat},
                 {"layer_norm", norm},
                 {"lstm", lstm},
                 {"gru", gru},
                 {"flatten", flatten},
                 {"unflatten", unflatten},
                 {"conv", conv},
                 {"max_pool", max_pool},
                 {"mean_pool", mean_pool}};

static lope_value gelu(lope_plan *plan, lope_value input) {
    lope_value below = lope_plan_with(plan, LOPE_STEP_MULTIPLY, input, sqrtf(0.5f));
    below = lope_plan_with(plan, LOPE_STEP_ADD, lope_plan_map(plan, LOPE_STEP_ERF, below), 1);
    return lope_plan_with(plan, LOPE_STEP_MULTIPLY,
                          lope_plan_pair(plan, LOPE_STEP_MULTIPLY, input, below), 0.5f);
}

static lope_value activate(lope_plan *plan, word activation, lope_value input) {
    _Static_assert(LOPE_LINEAR == 3, "each activation needs a case here");
    if (activation == LOPE_LINEAR)
        return input;
    if (activation == LOPE_GELU)
        return gelu(plan, input);
    return lope_plan_map(plan, activation == LOPE_TANH ? LOPE_STEP_TANH : LOPE_STEP_RELU, input);
}

void lope_lower_layers(lope_lowering *self, int roles) {
    lope_plan *plan = self->plan;
    for (size_t i = 0; i < self->graph->node_count && !self->error->status && !plan->out_of_memory;
         i++) {
        outline layer = lope_outline_layer(self->graph, i);
        if (!(layer.roles & roles))
            continue;
        size_t type = 0;
        while (type < LOPE_COUNT(lowerings) && strcmp(lowerings[type].type, layer.type) != 0)
            type++;
        if (type == LOPE_COUNT(lowerings)) {
            lope_set_error(self->error, LOPE_INVALID,
                           "the layer '%s' is of the type %s, which cannot be exported",
                           lope_show_text(layer.name).text, layer.type);
            return;
        }
        plan->origin = layer.type;
        self->layers[i] = activate(plan, layer.activation, lowerings[type].lower(self, &layer));
    }
}

lope_value lope_lower_outputs(lope_lowering *self, int role) {
    lope_values parts = {0};
    self->plan->origin = "the model's outputs";
    for (size_t i = 0; i < self->graph->output_count; i++) {
        int own = 0;
        size_t layer = lope_outline_output(self->graph, i, &own);
        if (own == role)
            lope_plan_gather(self->plan, &parts, self->layers[layer]);
    }
    return lope_plan_join(self->plan, &parts);
}
