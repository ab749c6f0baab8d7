// An ONNX ModelProto: the plan's ports and description, around the nodes of its steps.
#include "export/formats.h"

#include "export/onnx_graph.h"
#include "store/json_text.h"

#include <stdlib.h>

enum {
    OPSET = 17,
    IR_VERSION = 8 // the one that came with it
};

// Field numbers, from onnx.proto.
enum {
    MODEL_IR_VERSION = 1,
    MODEL_PRODUCER = 2,
    MODEL_PRODUCER_VERSION = 3,
    MODEL_GRAPH = 7,
    MODEL_OPSET = 8,
    MODEL_METADATA = 14,
    OPSET_DOMAIN = 1,
    OPSET_VERSION = 2,
    ENTRY_KEY = 1,
    ENTRY_VALUE = 2,
    GRAPH_NAME = 2,
    GRAPH_INPUT = 11,
    GRAPH_OUTPUT = 12,
    VALUE_NAME = 1,
    VALUE_TYPE = 2,
    VALUE_DESCRIPTION = 3,
    TYPE_TENSOR = 1,
    TENSOR_ELEMENT = 1,
    TENSOR_SHAPE = 2,
    SHAPE_AXIS = 1,
    AXIS_SIZE = 1,
    AXIS_NAME = 2
};

static void declare(lope_onnx_graph *graph, int field, const lope_port *port) {
    lope_buffer value = {0}, type = {0}, tensor = {0}, shape = {0};
    for (int i = -1; i < port->shape.rank; i++) {
        lope_buffer axis = {0};
        if (i < 0)
            lope_proto_text(&axis, AXIS_NAME, "batch");
        else
            lope_proto_integer(&axis, AXIS_SIZE, (int64_t)port->shape.sizes[i]);
        lope_proto_message(&shape, SHAPE_AXIS, &axis);
    }
    lope_proto_integer(&tensor, TENSOR_ELEMENT, port->type->in_onnx);
    lope_proto_message(&tensor, TENSOR_SHAPE, &shape);
    lope_proto_message(&type, TYPE_TENSOR, &tensor);
    lope_proto_text(&value, VALUE_NAME, port->name);
    lope_proto_message(&value, VALUE_TYPE, &type);
    if (port->role != LOPE_PORT_LEAF)
        lope_proto_text(
            &value, VALUE_DESCRIPTION,
            port->role == LOPE_PORT_STATE
                ? "state_in is zeros when an episode starts, and then the last state_out"
                : graph->plan->distribution);
    lope_proto_message(&graph->bytes, field, &value);
}

static void give_output(lope_onnx_graph *graph, const lope_port *port) {
    lope_onnx_tensor own = graph->tensors[port->value];
    lope_onnx_tensor given = lope_onnx_reshape(graph, own, port->shape);
    if (port->type->in_onnx != (own.is_int64 ? LOPE_ONNX_INT64 : LOPE_ONNX_FLOAT))
        given = lope_onnx_cast(graph, given, port->type->in_onnx);
    lope_onnx_input(graph, lope_onnx_with_start(graph, "Add", given, port).name);
    lope_onnx_node(graph, "Identity", port->name, port->shape);
}

static void write_graph(lope_onnx_graph *graph, const size_t *last_uses) {
    const lope_plan *plan = graph->plan;
    lope_proto_text(&graph->bytes, GRAPH_NAME, plan->policy);
    for (size_t i = 0; i < plan->count; i++)
        if (last_uses[i] && plan->steps[i].kind != LOPE_STEP_CONSTANT)
            graph->tensors[i] = lope_onnx_step(graph, &plan->steps[i]);
    for (size_t i = 0; i < plan->inputs.count; i++)
        declare(graph, GRAPH_INPUT, &plan->inputs.items[i]);
    for (size_t i = 0; i < plan->outputs.count; i++) {
        give_output(graph, &plan->outputs.items[i]);
        declare(graph, GRAPH_OUTPUT, &plan->outputs.items[i]);
    }
}

// The value is `text`, or if that is NULL, `json`.
static void add_metadata(lope_buffer *model, const char *key, const char *text,
                         const json_t *json) {
    lope_buffer entry = {0}, value = {0};
    if (text)
        lope_buffer_add_text(&value, text);
    else
        lope_buffer_add_json(&value, json, LOPE_JSON_EXACT);
    lope_proto_text(&entry, ENTRY_KEY, key);
    lope_proto_message(&entry, ENTRY_VALUE, &value);
    lope_proto_message(model, MODEL_METADATA, &entry);
}

lope_status lope_write_onnx(const lope_plan *plan, lope_buffer *bytes, lope_error *error) {
    lope_onnx_graph graph = {.plan = plan, .tensors = calloc(plan->count, sizeof *graph.tensors)};
    size_t *last_uses = lope_plan_last_uses(plan, LOPE_NO_VALUE);
    graph.bytes.failed = !graph.tensors || !last_uses;
    if (graph.tensors && last_uses)
        write_graph(&graph, last_uses);
    free(last_uses);
    free(graph.tensors);

    lope_proto_integer(bytes, MODEL_IR_VERSION, IR_VERSION);
    lope_proto_text(bytes, MODEL_PRODUCER, "lope");
    lope_proto_text(bytes, MODEL_PRODUCER_VERSION, LOPE_VERSION_TEXT);
    lope_proto_message(bytes, MODEL_GRAPH, &graph.bytes);
    lope_buffer opset = {0};
    lope_proto_text(&opset, OPSET_DOMAIN, "");
    lope_proto_integer(&opset, OPSET_VERSION, OPSET);
    lope_proto_message(bytes, MODEL_OPSET, &opset);
    add_metadata(bytes, "policy", plan->policy, NULL);
    add_metadata(bytes, "algorithm", plan->algorithm, NULL);
    add_metadata(bytes, "env", plan->env, NULL);
    add_metadata(bytes, "observation_space", NULL, plan->spaces->observation.space);
    add_metadata(bytes, "action_space", NULL, plan->spaces->action.space);
    if (bytes->failed)
        return lope_out_of_memory(error);
    if (bytes->size > INT32_MAX)
        return lope_fail(error, LOPE_INVALID, "the model takes %s, and an ONNX file holds 2 GiB",
                         lope_format_size((double)bytes->size).text);
    return LOPE_OK;
}
