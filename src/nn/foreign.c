#include "nn/foreign.h"

#include "base/memory.h"
#include "formula/random.h"

#include <stdlib.h>

enum {
    ROWS_A_CALL = 4096 // unless it learns from them
};

// What an interlude is told.
enum {
    ROWS_AT,
    GRADIENT_AT,
    MANNER = GRADIENT_AT, // twice the length of a sequence, and 1 more if it learns
    PARAMETERS_AT
};

struct lope_foreign {
    lope_custom_model *model;
    lope_parameters *parameters;
    lope_parameters none; // the features have no parameters
    lope_graph features;
    word feature_count; // with the state and `next` that follow them, if it has a state
    word state_at, state_words;
    word outputs, log_stds; // the model's, with its value; and lope's own
    word log_std_offset;
    lope_key key;
    bool has_others; // the model was last given parameters that are not its own

    // On the device, a row is: features, outputs, log standard deviations, sample.
    lope_address rows;
    word row_capacity;
    float *block;   // as the parameters are laid out: their values, and then their gradient
    float *staging; // rows as on the device, then their features and their outputs alone
    size_t staging_capacity;
};

static word row_words(const lope_foreign *self) {
    return self->feature_count + self->outputs + self->log_stds + 1;
}

lope_status lope_foreign_create(lope_custom_model *model, const lope_row_layout *observation,
                                word log_stds, float initial_log_std, lope_parameters *parameters,
                                lope_foreign **made, lope_error *error) {
    lope_foreign *self = *made = calloc(1, sizeof *self);
    if (!self)
        return lope_out_of_memory(error);
    self->model = model;
    self->parameters = parameters;
    self->state_at = lope_row_features(observation);
    self->state_words = (word)model->state_words;
    self->feature_count =
        self->state_at + (self->state_words ? self->state_words + LOPE_NEXT_FEATURES : 0);
    self->outputs = (word)model->outputs + model->has_value;
    self->log_stds = log_stds;
    for (size_t i = 0; i < model->tensor_count; i++) {
        const lope_custom_tensor *tensor = &model->tensors[i];
        if (tensor->gradient)
            lope_parameters_name_tensor(
                parameters, tensor->name,
                lope_parameters_extend(parameters, lope_shape_elements(tensor->shape)),
                tensor->shape);
    }
    self->log_std_offset = lope_parameters_extend(parameters, log_stds);
    if (log_stds)
        lope_parameters_name_vector(parameters, "log_std", "", self->log_std_offset, log_stds,
                                    initial_log_std, log_stds);
    self->block = calloc(2 * parameters->size + 1, sizeof(float));
    json_t *description =
        json_pack("{s[{ss ss} {ss ss s[s] si si}] s[s] ss}", "layers", "name", "all", "type",
                  "features", "name", "one", "type", "slice", "inputs", "all", "first", 0, "size",
                  1, "policy", "all", "value", "one");
    lope_status status =
        description && self->block && !parameters->out_of_memory
            ? lope_graph_define(&self->features, description, observation, &self->none, error)
            : lope_out_of_memory(error);
    json_decref(description);
    self->features.state_words = self->state_words; // so that it archives them
    return status;
}

void lope_foreign_destroy(lope_foreign *foreign) {
    if (!foreign)
        return;
    lope_graph_release(&foreign->features);
    free(foreign->block);
    free(foreign->staging);
    free(foreign);
}

lope_graph *lope_foreign_features(lope_foreign *foreign) {
    return &foreign->features;
}

void lope_foreign_seed(lope_foreign *foreign, lope_key key) {
    foreign->key = key;
}

// Between each learned tensor's own array and its place in a block.
static void move_tensors(const lope_foreign *self, float *block, bool are_gradients) {
    const lope_parameter *place = self->parameters->tensors;
    for (size_t i = 0; i < self->model->tensor_count; i++) {
        const lope_custom_tensor *tensor = &self->model->tensors[i];
        size_t bytes = lope_shape_elements(tensor->shape) * sizeof(float);
        if (!tensor->gradient)
            continue;
        float *part = block + place++->view.address;
        if (bytes > 0)
            memcpy(are_gradients ? part : tensor->values, are_gradients ? tensor->gradient : part,
                   bytes);
    }
}

static void copy_rows(float *to, size_t to_stride, const float *from, size_t from_stride,
                      size_t width, size_t rows) {
    for (size_t row = 0; row < rows; row++)
        memcpy(to + row * to_stride, from + row * from_stride, width * sizeof(float));
}

static lope_status fetch_rows(lope_foreign *self, lope_device *device, lope_address from,
                              size_t rows, lope_error *error) {
    size_t words = rows * row_words(self);
    if (!lope_make_room(&self->staging, &self->staging_capacity,
                        2 * words + rows * self->state_words, sizeof(float)))
        return lope_out_of_memory(error);
    return lope_device_read(device, from, self->staging, words, error);
}

static lope_status forward_rows(const lope_interlude *call, lope_device *device, lope_address at,
                                size_t rows, lope_key key, lope_error *error) {
    lope_foreign *self = call->context;
    lope_parameters *parameters = self->parameters;
    word manner = call->words[MANNER], others = call->words[PARAMETERS_AT];
    bool changed = parameters->changed || self->has_others || others != LOPE_NONE;
    if (changed) {
        self->has_others = others != LOPE_NONE;
        LOPE_TRY(lope_device_read(device, self->has_others ? others : parameters->values,
                                  self->block, parameters->size, error));
        move_tensors(self, self->block, false);
        parameters->changed = false;
    }
    LOPE_TRY(fetch_rows(self, device, at, rows, error));
    size_t stride = row_words(self), count = self->feature_count;
    float *features = self->staging + rows * stride, *outputs = features + rows * count;
    copy_rows(features, count, self->staging, stride, count, rows);
    LOPE_TRY(self->model->forward(self->model, features, rows, manner / 2, manner % 2, changed,
                                  ((uint64_t)key.high << 32 | key.low) >> 1, outputs, error));
    size_t given = self->outputs + self->state_words;
    copy_rows(self->staging + count, stride, outputs, given, self->outputs, rows);
    copy_rows(self->staging + self->state_at, stride, outputs + self->outputs, given,
              self->state_words, rows);
    copy_rows(self->staging + count + self->outputs, stride, self->block + self->log_std_offset, 0,
              self->log_stds, rows);
    return lope_device_write(device, at, self->staging, rows * stride, error);
}

static lope_status go_forward(const lope_interlude *call, lope_device *device, word step,
                              lope_error *error) {
    lope_foreign *self = call->context;
    word manner = call->words[MANNER], learns = manner % 2;
    word most = learns || manner / 2 > 1 ? call->rows : ROWS_A_CALL,
         end = call->first_row + call->rows;
    for (word first = call->first_row; first < end; first += most)
        LOPE_TRY(forward_rows(call, device, call->words[ROWS_AT] + first * row_words(self),
                              end - first < most ? end - first : most,
                              random_key(self->key, step, 2 * first + learns), error));
    return LOPE_OK;
}

static lope_status go_backward(const lope_interlude *call, lope_device *device, word step,
                               lope_error *error) {
    (void)step;
    lope_foreign *self = call->context;
    size_t rows = call->rows, stride = row_words(self), size = self->parameters->size;
    LOPE_TRY(fetch_rows(self, device, call->words[ROWS_AT], rows, error));
    const float *first = self->staging + self->feature_count;
    float *outputs = self->staging + rows * stride, *gradient = self->block + size;
    copy_rows(outputs, self->outputs, first, stride, self->outputs, rows);
    LOPE_TRY(self->model->backward(self->model, outputs, error));
    move_tensors(self, gradient, true);
    for (size_t i = 0; i < self->log_stds; i++) {
        double sum = 0;
        for (size_t row = 0; row < rows; row++)
            sum += first[row * stride + self->outputs + i];
        gradient[self->log_std_offset + i] = (float)sum;
    }
    self->parameters->changed = true; // the optimiser's step follows
    return lope_device_write(device, call->words[GRADIENT_AT], gradient, size, error);
}

// Between columns and part of each row on the device.
static void move_columns(const lope_foreign *self, lope_program *program, lope_column columns,
                         word offset, word width, bool to_memory) {
    lope_location places[] = {{.storage = LOPE_IN_COLUMNS, .start = columns},
                              {LOPE_IN_MEMORY, self->rows, offset, row_words(self), 0}};
    LOPE_ADD_OP(program, LOPE_OP_MOVE, move,
                {.span = width,
                 .width = width,
                 .from = places[!to_memory],
                 .to = places[to_memory],
                 .activation = LOPE_LINEAR,
                 .kept = LOPE_NONE});
}

// From an array by sample to part of each row on the device.
static void gather(const lope_foreign *self, lope_program *program, lope_address from,
                   lope_leaf_kind kind, lope_column samples, word offset, word width) {
    LOPE_ADD_OP(program, LOPE_OP_ENCODE, encode,
                {.span = width,
                 .width = width,
                 .to = {LOPE_IN_MEMORY, self->rows, offset, row_words(self), 0},
                 .kind = kind,
                 .observations = from,
                 .row_words = kind == LOPE_BYTES ? width / 4 : width,
                 .samples = samples,
                 .moments = LOPE_NONE});
}

static void give_state(const lope_foreign *self, lope_program *program, lope_source source) {
    if (self->state_words == 0)
        return;
    gather(self, program, source.states, LOPE_NUMBERS, source.samples, self->state_at,
           self->state_words);
    if (source.sequence > 1)
        gather(self, program, source.next, LOPE_BYTES, source.samples,
               self->state_at + self->state_words, LOPE_NEXT_FEATURES);
}

// The new state has replaced the old in each row.
static void take_state(const lope_foreign *self, lope_program *program, lope_address to) {
    word words = self->state_words;
    if (words > 0 && to != LOPE_NONE)
        LOPE_ADD_OP(program, LOPE_OP_MOVE, move,
                    {.span = words,
                     .width = words,
                     .from = {LOPE_IN_MEMORY, self->rows, self->state_at, row_words(self), 0},
                     .to = {LOPE_IN_MEMORY, to, 0, words, 0},
                     .activation = LOPE_LINEAR,
                     .kept = LOPE_NONE});
}

static lope_outputs reserve_outputs(const lope_foreign *self, lope_program *program) {
    lope_column first = lope_program_scratch(program, self->outputs + self->log_stds);
    return (lope_outputs){first, self->log_stds ? first + self->outputs : LOPE_NONE,
                          self->model->has_value ? first + self->outputs - 1 : LOPE_NONE};
}

lope_outputs lope_foreign_record(lope_foreign *foreign, lope_program *program, lope_source source,
                                 lope_outputs *gradients) {
    word end = lope_program_rows_end(program), last = row_words(foreign) - 1;
    if (end > foreign->row_capacity) { // programs that are recorded already keep the old rows
        foreign->row_capacity = end + end / 2;
        foreign->rows = lope_device_reserve(program->device,
                                            (size_t)foreign->row_capacity * row_words(foreign));
    }
    lope_outputs features =
        lope_graph_record(&foreign->features, program, LOPE_ACTOR, source, NULL);
    move_columns(foreign, program, features.policy, 0, foreign->state_at, true);
    give_state(foreign, program, source);
    if (source.samples != LOPE_NONE)
        move_columns(foreign, program, source.samples, last, 1, true);
    word manner = 2 * (foreign->state_words ? source.sequence : 1) + (gradients != NULL);
    lope_program_interlude(
        program,
        (lope_interlude){go_forward, foreign, .words = {foreign->rows, manner, source.parameters}});
    take_state(foreign, program, source.new_states);
    if (source.samples != LOPE_NONE)
        move_columns(foreign, program, source.samples, last, 1, false);
    lope_outputs outputs = reserve_outputs(foreign, program);
    move_columns(foreign, program, outputs.policy, foreign->feature_count,
                 foreign->outputs + foreign->log_stds, false);
    if (gradients)
        *gradients = reserve_outputs(foreign, program);
    return outputs;
}

void lope_foreign_record_backward(lope_foreign *foreign, lope_program *program,
                                  lope_outputs gradients, lope_address gradient) {
    move_columns(foreign, program, gradients.policy, foreign->feature_count,
                 foreign->outputs + foreign->log_stds, true);
    lope_program_interlude(
        program, (lope_interlude){go_backward, foreign, .words = {foreign->rows, gradient}});
}
