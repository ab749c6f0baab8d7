#include "export/onnx_graph.h"

#include <stdlib.h>
#include <string.h>

// Field numbers, from onnx.proto.
enum {
    GRAPH_NODE = 1,
    GRAPH_INITIALIZER = 5,
    NODE_INPUT = 1,
    NODE_OUTPUT = 2,
    NODE_OPERATION = 4,
    NODE_ATTRIBUTE = 5,
    ATTRIBUTE_NAME = 1,
    ATTRIBUTE_INTEGER = 3,
    ATTRIBUTE_INTEGERS = 8,
    ATTRIBUTE_TYPE = 20,
    TENSOR_SIZES = 1,
    TENSOR_TYPE = 2,
    TENSOR_NAME = 8,
    TENSOR_BYTES = 9 // little-endian, as lope's machines are
};

// AttributeProto.AttributeType
enum {
    INTEGER = 2,
    INTEGERS = 7
};

void lope_onnx_input(lope_onnx_graph *graph, const char *name) {
    lope_proto_text(&graph->node, NODE_INPUT, name);
}

static void add_attribute(lope_onnx_graph *graph, const char *name, int type, const int64_t *values,
                          size_t count) {
    lope_buffer attribute = {0};
    lope_proto_text(&attribute, ATTRIBUTE_NAME, name);
    for (size_t i = 0; i < count; i++)
        lope_proto_integer(&attribute, type == INTEGER ? ATTRIBUTE_INTEGER : ATTRIBUTE_INTEGERS,
                           values[i]);
    lope_proto_integer(&attribute, ATTRIBUTE_TYPE, type);
    lope_proto_message(&graph->node, NODE_ATTRIBUTE, &attribute);
}

void lope_onnx_integer(lope_onnx_graph *graph, const char *attribute, int64_t value) {
    add_attribute(graph, attribute, INTEGER, &value, 1);
}

void lope_onnx_integers(lope_onnx_graph *graph, const char *attribute, const int64_t *values,
                        size_t count) {
    add_attribute(graph, attribute, INTEGERS, values, count);
}

// No port's name starts so.
static lope_onnx_tensor make_up(lope_onnx_graph *graph, const char *kind, lope_shape shape) {
    lope_onnx_tensor tensor = {.shape = shape};
    lope_format(tensor.name, sizeof tensor.name, "%s_%zu", kind, graph->names++);
    return tensor;
}

lope_onnx_tensor lope_onnx_node(lope_onnx_graph *graph, const char *operation, const char *output,
                                lope_shape shape) {
    lope_onnx_tensor tensor = make_up(graph, operation, shape);
    if (output)
        lope_format(tensor.name, sizeof tensor.name, "%s", output);
    lope_proto_text(&graph->node, NODE_OUTPUT, tensor.name);
    lope_proto_text(&graph->node, NODE_OPERATION, operation);
    lope_proto_message(&graph->bytes, GRAPH_NODE, &graph->node);
    graph->node = (lope_buffer){0};
    return tensor;
}

lope_onnx_tensor lope_onnx_constant(lope_onnx_graph *graph, int type, lope_shape shape,
                                    const void *values) {
    lope_onnx_tensor tensor = make_up(graph, "Constant", shape);
    lope_buffer message = {0};
    for (int axis = 0; axis < shape.rank; axis++)
        lope_proto_integer(&message, TENSOR_SIZES, (int64_t)shape.sizes[axis]);
    lope_proto_integer(&message, TENSOR_TYPE, type);
    lope_proto_text(&message, TENSOR_NAME, tensor.name);
    size_t size = type == LOPE_ONNX_FLOAT ? sizeof(float) : sizeof(int64_t);
    lope_proto_bytes(&message, TENSOR_BYTES, values, lope_shape_elements(shape) * size);
    lope_proto_message(&graph->bytes, GRAPH_INITIALIZER, &message);
    return tensor;
}

lope_onnx_tensor lope_onnx_list(lope_onnx_graph *graph, const int64_t *values, size_t count) {
    return lope_onnx_constant(graph, LOPE_ONNX_INT64, (lope_shape){1, {count}}, values);
}

lope_onnx_tensor lope_onnx_reshape(lope_onnx_graph *graph, lope_onnx_tensor input,
                                   lope_shape shape) {
    if (shape.rank == input.shape.rank &&
        memcmp(shape.sizes, input.shape.sizes, (size_t)shape.rank * sizeof(size_t)) == 0)
        return input;
    int64_t sizes[1 + LOPE_MAX_RANK] = {0}; // which keeps the batch's size
    for (int axis = 0; axis < shape.rank; axis++)
        sizes[1 + axis] = (int64_t)shape.sizes[axis];
    lope_onnx_input(graph, input.name);
    lope_onnx_input(graph, lope_onnx_list(graph, sizes, 1 + (size_t)shape.rank).name);
    return lope_onnx_node(graph, "Reshape", NULL, shape);
}

lope_onnx_tensor lope_onnx_cast(lope_onnx_graph *graph, lope_onnx_tensor input, int type) {
    lope_onnx_input(graph, input.name);
    lope_onnx_integer(graph, "to", type);
    return lope_onnx_node(graph, "Cast", NULL, input.shape);
}

lope_onnx_tensor lope_onnx_with_start(lope_onnx_graph *graph, const char *operation,
                                      lope_onnx_tensor input, const lope_port *port) {
    if (!port->start)
        return input;
    int64_t *starts = calloc(port->elements, sizeof *starts);
    graph->bytes.failed |= !starts;
    if (!starts)
        return input;
    for (word i = 0; i < port->elements; i++)
        starts[i] = lope_port_start(port, i);
    lope_onnx_input(graph, input.name);
    lope_onnx_input(graph, lope_onnx_constant(graph, LOPE_ONNX_INT64, port->shape, starts).name);
    free(starts);
    return lope_onnx_node(graph, operation, NULL, port->shape);
}
