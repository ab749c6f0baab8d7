// Building an ONNX GraphProto. Running out of memory is remembered in its buffer.
#ifndef LOPE_EXPORT_ONNX_GRAPH_H
#define LOPE_EXPORT_ONNX_GRAPH_H

#include "export/plan.h"
#include "export/protobuf.h"

// TensorProto.DataType
enum {
    LOPE_ONNX_FLOAT = 1,
    LOPE_ONNX_INT64 = 7,
    LOPE_ONNX_BOOL = 9
};

typedef struct lope_onnx_tensor {
    char name[sizeof((lope_port){0}.name)];
    lope_shape shape; // after the batch's axis, which constants lack
    bool is_int64;    // a step's choices, which become floats only if another step reads them
} lope_onnx_tensor;

// Starts as {0}, but for the plan.
typedef struct lope_onnx_graph {
    const lope_plan *plan;
    lope_buffer bytes;
    lope_buffer node;          // what the next node has been given so far
    size_t names;              // that have been made up
    lope_onnx_tensor *tensors; // for each step but constants, which are written for each use
} lope_onnx_graph;

// These three give the next node an input or an attribute.
void lope_onnx_input(lope_onnx_graph *graph, const char *name);
void lope_onnx_integer(lope_onnx_graph *graph, const char *attribute, int64_t value);
void lope_onnx_integers(lope_onnx_graph *graph, const char *attribute, const int64_t *values,
                        size_t count);

// Ends the node. `output` is NULL for a name that is made up.
lope_onnx_tensor lope_onnx_node(lope_onnx_graph *graph, const char *operation, const char *output,
                                lope_shape shape);

// Initializers. `type` is float or int64.
lope_onnx_tensor lope_onnx_constant(lope_onnx_graph *graph, int type, lope_shape shape,
                                    const void *values);
lope_onnx_tensor lope_onnx_list(lope_onnx_graph *graph, const int64_t *values, size_t count);

// These are whole nodes, so no other may have been begun.
lope_onnx_tensor lope_onnx_reshape(lope_onnx_graph *graph, lope_onnx_tensor input,
                                   lope_shape shape);
lope_onnx_tensor lope_onnx_cast(lope_onnx_graph *graph, lope_onnx_tensor input, int type);

// `operation` is Add or Sub, and `input` has the port's shape and type.
lope_onnx_tensor lope_onnx_with_start(lope_onnx_graph *graph, const char *operation,
                                      lope_onnx_tensor input, const lope_port *port);

// Adds the nodes of one step of the plan.
lope_onnx_tensor lope_onnx_step(lope_onnx_graph *graph, const lope_step *step);

#endif
