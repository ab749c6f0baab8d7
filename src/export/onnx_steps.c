// Each kind of step as ONNX nodes. A tensor keeps the shape that made it until another is needed.
#include "export/onnx_graph.h"

#include <stdlib.h>

typedef lope_onnx_tensor tensor;

static lope_shape vector(size_t width) {
    return (lope_shape){1, {width}};
}

static const lope_step *source_of(const lope_onnx_graph *graph, const lope_step *step,
                                  size_t input) {
    return &graph->plan->steps[step->inputs[input]];
}

static tensor shaped(lope_onnx_graph *graph, const lope_step *step, size_t input,
                     lope_shape shape) {
    const lope_step *source = source_of(graph, step, input);
    if (source->kind == LOPE_STEP_CONSTANT)
        return lope_onnx_constant(graph, LOPE_ONNX_FLOAT, shape, source->values);
    tensor *own = &graph->tensors[step->inputs[input]];
    if (own->is_int64)
        *own = lope_onnx_cast(graph, *own, LOPE_ONNX_FLOAT);
    return lope_onnx_reshape(graph, *own, shape);
}

static tensor flat(lope_onnx_graph *graph, const lope_step *step, size_t input) {
    return shaped(graph, step, input, vector(source_of(graph, step, input)->width));
}

static tensor grouped(lope_onnx_graph *graph, const lope_step *step) {
    word size = source_of(graph, step, 0)->width / step->groups;
    return shaped(graph, step, 0, (lope_shape){2, {step->groups, size}});
}

static void give_list(lope_onnx_graph *graph, int64_t only) {
    lope_onnx_input(graph, lope_onnx_list(graph, &only, 1).name);
}

static tensor take_input(lope_onnx_graph *graph, const lope_step *step) {
    const lope_port *port = &graph->plan->inputs.items[step->first];
    tensor given = {.shape = port->shape};
    lope_format(given.name, sizeof given.name, "%s", port->name);
    given = lope_onnx_with_start(graph, "Sub", given, port);
    return port->type->in_onnx == LOPE_ONNX_FLOAT ? given
                                                  : lope_onnx_cast(graph, given, LOPE_ONNX_FLOAT);
}

static tensor repeat(lope_onnx_graph *graph, const lope_step *step) {
    lope_onnx_input(graph, graph->plan->inputs.items->name);
    lope_onnx_integer(graph, "end", 1);
    tensor batch = lope_onnx_node(graph, "Shape", NULL, vector(1));
    lope_onnx_input(graph, batch.name);
    give_list(graph, step->width);
    lope_onnx_integer(graph, "axis", 0);
    tensor sizes = lope_onnx_node(graph, "Concat", NULL, vector(2));
    lope_onnx_input(graph, flat(graph, step, 0).name);
    lope_onnx_input(graph, sizes.name);
    return lope_onnx_node(graph, "Expand", NULL, vector(step->width));
}

static tensor slice(lope_onnx_graph *graph, const lope_step *step) {
    lope_onnx_input(graph, flat(graph, step, 0).name);
    give_list(graph, step->first);
    give_list(graph, (int64_t)step->first + step->width);
    give_list(graph, 1);
    return lope_onnx_node(graph, "Slice", NULL, vector(step->width));
}

static tensor join(lope_onnx_graph *graph, const lope_step *step) {
    tensor *parts = calloc(step->input_count, sizeof *parts);
    graph->bytes.failed |= !parts;
    for (size_t i = 0; parts && i < step->input_count; i++)
        parts[i] = flat(graph, step, i);
    for (size_t i = 0; parts && i < step->input_count; i++)
        lope_onnx_input(graph, parts[i].name);
    free(parts);
    lope_onnx_integer(graph, "axis", 1);
    return lope_onnx_node(graph, "Concat", NULL, vector(step->width));
}

static tensor transpose(lope_onnx_graph *graph, const lope_step *step) {
    lope_onnx_input(graph, grouped(graph, step).name);
    lope_onnx_integers(graph, "perm", (int64_t[]){0, 2, 1}, 3);
    return lope_onnx_node(graph, "Transpose", NULL,
                          (lope_shape){2, {step->width / step->groups, step->groups}});
}

static tensor reduce(lope_onnx_graph *graph, const lope_step *step) {
    bool is_one = step->groups == 1;
    lope_onnx_input(graph, (is_one ? flat(graph, step, 0) : grouped(graph, step)).name);
    lope_onnx_integer(graph, "keepdims", is_one && step->kind == LOPE_STEP_SUM);
    if (step->kind == LOPE_STEP_SUM) {
        give_list(graph, is_one ? 1 : 2);
        return lope_onnx_node(graph, "ReduceSum", NULL, vector(step->width));
    }
    lope_onnx_integer(graph, "axis", is_one ? 1 : 2);
    tensor best = lope_onnx_node(graph, "ArgMax", NULL, (lope_shape){!is_one, {step->width}});
    best.is_int64 = true;
    return best;
}

static tensor one_hot(lope_onnx_graph *graph, const lope_step *step) {
    word size = step->width / step->groups;
    lope_onnx_input(graph, grouped(graph, step).name);
    float *options = calloc(size, sizeof *options);
    graph->bytes.failed |= !options;
    for (word i = 0; options && i < size; i++)
        options[i] = (float)i;
    if (options)
        lope_onnx_input(graph,
                        lope_onnx_constant(graph, LOPE_ONNX_FLOAT, vector(size), options).name);
    free(options);
    return lope_onnx_cast(
        graph, lope_onnx_node(graph, "Equal", NULL, (lope_shape){2, {step->groups, size}}),
        LOPE_ONNX_FLOAT);
}

static tensor look_up(lope_onnx_graph *graph, const lope_step *step) {
    word size = step->width / step->groups, rows = source_of(graph, step, 1)->width / size;
    tensor numbers = lope_onnx_cast(graph, flat(graph, step, 0), LOPE_ONNX_INT64);
    lope_onnx_input(graph, shaped(graph, step, 1, (lope_shape){2, {rows, size}}).name);
    lope_onnx_input(graph, numbers.name);
    return lope_onnx_node(graph, "Gather", NULL, (lope_shape){2, {step->groups, size}});
}

static void give_parameters(lope_onnx_graph *graph, const lope_step *step, lope_shape weights) {
    lope_onnx_input(graph, shaped(graph, step, 1, weights).name);
    if (step->input_count > 2)
        lope_onnx_input(graph, flat(graph, step, 2).name);
}

static tensor dense(lope_onnx_graph *graph, const lope_step *step) {
    lope_onnx_input(graph, flat(graph, step, 0).name);
    give_parameters(graph, step, (lope_shape){2, {source_of(graph, step, 0)->width, step->width}});
    return lope_onnx_node(graph, "Gemm", NULL, vector(step->width));
}

static int64_t padding_after(lope_axis axis) {
    int64_t reach = (int64_t)(axis.outputs - 1) * axis.stride + axis.taps - axis.before;
    return reach > axis.size ? reach - axis.size : 0;
}

static tensor sweep(lope_onnx_graph *graph, const lope_step *step, const char *operation) {
    lope_axis down = step->sweep.down, across = step->sweep.across;
    word channels = step->sweep.channels, planes = step->width / (down.outputs * across.outputs);
    lope_onnx_input(
        graph, shaped(graph, step, 0, (lope_shape){3, {channels, down.size, across.size}}).name);
    if (step->kind == LOPE_STEP_CONV)
        give_parameters(graph, step, (lope_shape){4, {planes, channels, down.taps, across.taps}});
    if (step->kind == LOPE_STEP_MEAN_POOL)
        lope_onnx_integer(graph, "count_include_pad", 1);
    lope_onnx_integers(graph, "kernel_shape", (int64_t[]){down.taps, across.taps}, 2);
    lope_onnx_integers(graph, "strides", (int64_t[]){down.stride, across.stride}, 2);
    lope_onnx_integers(
        graph, "pads",
        (int64_t[]){down.before, across.before, padding_after(down), padding_after(across)}, 4);
    return lope_onnx_node(graph, operation, NULL,
                          (lope_shape){3, {planes, down.outputs, across.outputs}});
}

// A message that follows another adds to its lists.
static tensor splice_module(lope_onnx_graph *graph, const lope_step *step) {
    lope_onnx_input(graph, flat(graph, step, 0).name);
    lope_onnx_node(graph, "Identity", "module/input", vector(0));
    lope_buffer_add(&graph->bytes, graph->plan->module, graph->plan->module_size);
    return (tensor){.name = "module/output", .shape = vector(step->width)};
}

// In its first input's shape, unless a number of each observation's own is to be repeated.
static tensor on_each(lope_onnx_graph *graph, const lope_step *step, const char *operation) {
    lope_shape shape = graph->tensors[step->inputs[0]].shape;
    for (size_t i = 0; i < step->input_count; i++) {
        const lope_step *source = source_of(graph, step, i);
        if (shape.rank == 0 || (source->width != step->width && source->kind != LOPE_STEP_CONSTANT))
            shape = vector(step->width);
    }
    tensor inputs[3];
    for (size_t i = 0; i < step->input_count; i++) {
        bool is_repeated = source_of(graph, step, i)->width != step->width;
        inputs[i] = shaped(graph, step, i, is_repeated ? vector(1) : shape);
        if (i == 0 && step->kind == LOPE_STEP_SELECT)
            inputs[i] = lope_onnx_cast(graph, inputs[i], LOPE_ONNX_BOOL);
    }
    for (size_t i = 0; i < step->input_count; i++)
        lope_onnx_input(graph, inputs[i].name);
    tensor result = lope_onnx_node(graph, operation, NULL, shape);
    return step->kind == LOPE_STEP_EXCEEDS ? lope_onnx_cast(graph, result, LOPE_ONNX_FLOAT)
                                           : result;
}

static const struct {
    tensor (*write)(lope_onnx_graph *graph, const lope_step *step);
    const char *operation; // in its place
} kinds[LOPE_STEP_KINDS] = {[LOPE_STEP_INPUT] = {take_input, NULL},
                            [LOPE_STEP_REPEAT] = {repeat, NULL},
                            [LOPE_STEP_SLICE] = {slice, NULL},
                            [LOPE_STEP_JOIN] = {join, NULL},
                            [LOPE_STEP_TRANSPOSE] = {transpose, NULL},
                            [LOPE_STEP_SUM] = {reduce, NULL},
                            [LOPE_STEP_BEST] = {reduce, NULL},
                            [LOPE_STEP_ONE_HOT] = {one_hot, NULL},
                            [LOPE_STEP_LOOK_UP] = {look_up, NULL},
                            [LOPE_STEP_DENSE] = {dense, NULL},
                            [LOPE_STEP_CONV] = {NULL, "Conv"},
                            [LOPE_STEP_MAX_POOL] = {NULL, "MaxPool"},
                            [LOPE_STEP_MEAN_POOL] = {NULL, "AveragePool"},
                            [LOPE_STEP_MODULE] = {splice_module, NULL},
                            [LOPE_STEP_ADD] = {NULL, "Add"},
                            [LOPE_STEP_SUBTRACT] = {NULL, "Sub"},
                            [LOPE_STEP_MULTIPLY] = {NULL, "Mul"},
                            [LOPE_STEP_DIVIDE] = {NULL, "Div"},
                            [LOPE_STEP_AT_LEAST] = {NULL, "Max"},
                            [LOPE_STEP_AT_MOST] = {NULL, "Min"},
                            [LOPE_STEP_EXCEEDS] = {NULL, "Greater"},
                            [LOPE_STEP_SELECT] = {NULL, "Where"},
                            [LOPE_STEP_TANH] = {NULL, "Tanh"},
                            [LOPE_STEP_SIGMOID] = {NULL, "Sigmoid"},
                            [LOPE_STEP_RELU] = {NULL, "Relu"},
                            [LOPE_STEP_ERF] = {NULL, "Erf"},
                            [LOPE_STEP_ROOT] = {NULL, "Sqrt"},
                            [LOPE_STEP_ROUND] = {NULL, "Round"}};

lope_onnx_tensor lope_onnx_step(lope_onnx_graph *graph, const lope_step *step) {
    if (kinds[step->kind].write)
        return kinds[step->kind].write(graph, step);
    return (step->kind < LOPE_STEP_ADD ? sweep : on_each)(graph, step, kinds[step->kind].operation);
}
