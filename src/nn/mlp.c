#include "nn/mlp.h"

#include "base/memory.h"

word lope_row_stride(word width) {
    word stride = (word)lope_round_up(width, 16);
    // Rows a large power of two apart would crowd into a few of the cache's sets.
    return stride > 0 && stride % 128 == 0 ? stride + 16 : stride;
}

static lope_layer lay_out(lope_parameters *parameters, word inputs, word outputs, size_t weights) {
    lope_layer layer = {inputs, outputs, lope_parameters_extend(parameters, weights), 0};
    layer.bias = lope_parameters_extend(parameters, outputs);
    return layer;
}

void lope_mlp_define(lope_mlp *mlp, lope_parameters *parameters, const char *name, word inputs,
                     const lope_model_config *model, const lope_head_part *parts, int part_count) {
    static const word activations[] = {[LOPE_ACTIVATION_TANH] = LOPE_TANH,
                                       [LOPE_ACTIVATION_RELU] = LOPE_RELU,
                                       [LOPE_ACTIVATION_GELU] = LOPE_GELU,
                                       [LOPE_ACTIVATION_LINEAR] = LOPE_LINEAR};
    mlp->activation = activations[model->fcnet_activation];
    mlp->depth = model->fcnet_hiddens.count;
    float gain = mlp->activation == LOPE_LINEAR ? 1.0f : 1.41421356f;
    for (int i = 0; i < mlp->depth; i++) {
        word outputs = (word)model->fcnet_hiddens.values[i];
        size_t stride = lope_row_stride(outputs);
        lope_layer layer = mlp->hidden[i] = lay_out(parameters, inputs, outputs, inputs * stride);
        char owner[48];
        lope_format(owner, sizeof owner, "%s.%d", name, i);
        lope_parameters_name_matrix(parameters, owner, layer.weights, outputs, inputs,
                                    (size_t[]){1, stride}, gain);
        lope_parameters_name_vector(parameters, owner, ".bias", layer.bias, outputs, 0);
        inputs = outputs;
    }

    word outputs = 0, stride = lope_row_stride(inputs);
    for (int i = 0; i < part_count; i++)
        outputs += parts[i].outputs;
    mlp->head = lay_out(parameters, inputs, outputs, (size_t)outputs * stride);
    for (word first = 0; first < outputs; first += parts->outputs, parts++) {
        lope_parameters_name_matrix(parameters, parts->name, mlp->head.weights + first * stride,
                                    parts->outputs, inputs, (size_t[]){stride, 1}, parts->gain);
        lope_parameters_name_vector(parameters, parts->name, ".bias", mlp->head.bias + first,
                                    parts->outputs, 0);
    }
}

static lope_linear_op linear_op(const lope_layer *layer, const lope_parameters *parameters,
                                lope_column x, lope_column y) {
    return (lope_linear_op){.x = x,
                            .y = y,
                            .x_stride = lope_row_stride(layer->inputs),
                            .y_stride = lope_row_stride(layer->outputs),
                            .inputs = layer->inputs,
                            .outputs = layer->outputs,
                            .weights = parameters->values + layer->weights,
                            .bias = parameters->values + layer->bias,
                            .activation = LOPE_LINEAR,
                            .kept = LOPE_NONE};
}

void lope_mlp_record_hidden(const lope_mlp *mlp, const lope_parameters *parameters,
                            lope_program *program, bool for_backward, lope_mlp_pass *pass) {
    pass->kept[0] = LOPE_NONE; // an observation needs no gradient
    for (int i = 0; i < mlp->depth; i++) {
        word stride = lope_row_stride(mlp->hidden[i].outputs);
        pass->x[i + 1] = lope_program_scratch(program, stride);
        lope_linear_op op = linear_op(&mlp->hidden[i], parameters, pass->x[i], pass->x[i + 1]);
        op.activation = mlp->activation;
        if (for_backward)
            op.kept = mlp->activation == LOPE_GELU ? lope_program_scratch(program, stride) : op.y;
        pass->kept[i + 1] = op.kept;
        LOPE_ADD_OP(program, LOPE_OP_DENSE, linear, op);
    }
}

lope_column lope_head_record(const lope_layer *head, const lope_parameters *parameters,
                             lope_program *program, lope_column x, word first, word outputs) {
    lope_linear_op op = linear_op(head, parameters, x, lope_program_scratch(program, outputs));
    op.outputs = outputs;
    op.weights += first * op.x_stride;
    op.bias += first;
    LOPE_ADD_OP(program, LOPE_OP_HEAD, linear, op);
    return op.y;
}

static void add_backward(lope_program *program, word kind, lope_linear_op op,
                         const lope_layer *layer, lope_address gradient) {
    op.weight_gradient = gradient + layer->weights;
    op.bias_gradient = gradient + layer->bias;
    LOPE_ADD_OP(program, kind, linear, op);
}

void lope_mlp_record_backward(const lope_mlp *mlp, const lope_parameters *parameters,
                              lope_program *program, const lope_mlp_pass *pass,
                              lope_column output_gradient, lope_address gradient) {
    for (int i = mlp->depth; i >= 0; i--) {
        bool is_head = i == mlp->depth;
        const lope_layer *layer = is_head ? &mlp->head : &mlp->hidden[i];
        lope_linear_op op =
            linear_op(layer, parameters, pass->x[i], is_head ? output_gradient : pass->x[i + 1]);
        op.activation = mlp->activation;
        op.kept = pass->kept[i];
        add_backward(program, is_head ? LOPE_OP_HEAD_BACKWARD : LOPE_OP_DENSE_BACKWARD, op, layer,
                     gradient);
    }
}

void lope_constant_record_backward(const lope_layer *head, const lope_parameters *parameters,
                                   lope_program *program, lope_column output_gradient,
                                   lope_address gradient) {
    add_backward(program, LOPE_OP_HEAD_BACKWARD, linear_op(head, parameters, 0, output_gradient),
                 head, gradient);
}
