// Custom models: the host's table over lope._torch.model.Model.
#include "bridge.h"

#include "nn/custom.h"

#include <stdio.h>
#include <stdlib.h>

typedef struct python_model {
    lope_custom_model base;
    lope_bridge *bridge;
    PyObject *object; // owns the tensors' names, values and gradients
    lope_custom_tensor *tensors;
    json_t *graph;
    size_t features;
    size_t rows; // of the last forward pass
} python_model;

// Lets go of the GIL, after a call into Python that left an exception if it failed.
static lope_status leave(lope_bridge *bridge, PyGILState_STATE lock, lope_error *error) {
    return lope_bridge_leave(bridge, NULL, lock, LOPE_INVALID, error);
}

static Py_ssize_t output_bytes(const python_model *model, size_t state_words) {
    size_t width = model->base.outputs + model->base.has_value + state_words;
    return (Py_ssize_t)(model->rows * width * sizeof(float));
}

// Python gets copies, since a model or a traceback may keep what it is given.
static lope_status forward(lope_custom_model *base, const float *features, size_t rows,
                           size_t sequence, bool learns, bool changed, uint64_t seed,
                           float *outputs, lope_error *error) {
    python_model *model = (python_model *)base;
    model->rows = rows;
    size_t width =
        model->features + (base->state_words ? base->state_words + LOPE_NEXT_FEATURES : 0);
    PyGILState_STATE lock = PyGILState_Ensure();
    // Generators are global, so they cannot be seeded and put back while other threads draw.
    PyObject *own_seed =
        model->bridge->runner_threads ? Py_NewRef(Py_None) : PyLong_FromUnsignedLongLong(seed);
    PyObject *result =
        PyObject_CallMethod(model->object, "forward", "(y#nNNN)", (const char *)features,
                            (Py_ssize_t)(rows * width * sizeof(float)), (Py_ssize_t)sequence,
                            PyBool_FromLong(learns), PyBool_FromLong(changed), own_seed);
    Py_buffer view;
    if (result && PyObject_GetBuffer(result, &view, PyBUF_FULL_RO) == 0) {
        PyBuffer_ToContiguous(outputs, &view, output_bytes(model, base->state_words), 'C');
        PyBuffer_Release(&view);
    }
    Py_XDECREF(result);
    return leave(model->bridge, lock, error);
}

static lope_status backward(lope_custom_model *base, const float *output_gradient,
                            lope_error *error) {
    python_model *model = (python_model *)base;
    PyGILState_STATE lock = PyGILState_Ensure();
    Py_XDECREF(PyObject_CallMethod(model->object, "backward", "(y#)", (const char *)output_gradient,
                                   output_bytes(model, 0)));
    return leave(model->bridge, lock, error);
}

static lope_status write_onnx(lope_custom_model *base, bool with_value, char **bytes, size_t *size,
                              lope_error *error) {
    python_model *model = (python_model *)base;
    return lope_python_model_onnx(model->bridge, model->object, with_value, bytes, size, error);
}

static void destroy(lope_custom_model *base) {
    python_model *model = (python_model *)base;
    PyGILState_STATE lock = PyGILState_Ensure();
    Py_XDECREF(model->object);
    PyGILState_Release(lock);
    json_decref(model->graph);
    free(model->tensors);
    free(model);
}

// From (name, dtype, shape, the address of the values, that of the gradient or 0).
static bool read_tensor(PyObject *description, lope_custom_tensor *tensor) {
    int dtype = 0;
    PyObject *shape = NULL, *values = NULL, *gradient = NULL;
    if (!PyArg_ParseTuple(description, "siOOO", &tensor->name, &dtype, &shape, &values, &gradient))
        return false;
    tensor->dtype = (lope_dtype)dtype;
    tensor->shape.rank = (int)PyTuple_Size(shape);
    for (int axis = 0; axis < tensor->shape.rank && axis < LOPE_MAX_RANK; axis++)
        tensor->shape.sizes[axis] = PyLong_AsSize_t(PyTuple_GetItem(shape, axis));
    tensor->values = PyLong_AsVoidPtr(values);
    tensor->gradient = PyLong_AsVoidPtr(gradient);
    return !PyErr_Occurred();
}

// From (tensors, outputs, has a value, state words, graph, note).
static bool read_description(PyObject *description, python_model *model, char note[400]) {
    PyObject *tensors = NULL, *graph = NULL;
    Py_ssize_t outputs = 0, state_words = 0;
    int has_value = 0;
    const char *text = NULL;
    if (!PyArg_ParseTuple(description, "O!npnOs", &PyList_Type, &tensors, &outputs, &has_value,
                          &state_words, &graph, &text))
        return false;
    snprintf(note, 400, "%s", text);
    size_t count = (size_t)PyList_Size(tensors);
    model->tensors = calloc(count + 1, sizeof *model->tensors);
    if (!model->tensors) {
        PyErr_NoMemory();
        return false;
    }
    for (size_t i = 0; i < count; i++)
        if (!read_tensor(PyList_GetItem(tensors, (Py_ssize_t)i), &model->tensors[i]))
            return false;
    model->graph = graph == Py_None ? NULL : lope_json_of_python(graph);
    model->base = (lope_custom_model){.tensors = model->tensors,
                                      .tensor_count = count,
                                      .outputs = (size_t)outputs,
                                      .has_value = has_value,
                                      .state_words = (size_t)state_words,
                                      .graph = model->graph,
                                      .forward = forward,
                                      .backward = backward,
                                      .write_onnx = write_onnx,
                                      .destroy = destroy};
    return !PyErr_Occurred();
}

static lope_status create(void *context, const lope_model_request *request,
                          lope_custom_model **created, char note[400], lope_error *error) {
    python_model *model = calloc(1, sizeof *model);
    if (!model)
        return lope_out_of_memory(error);
    lope_bridge *bridge = context;
    *model = (python_model){.bridge = bridge, .features = request->features};
    PyGILState_STATE lock = PyGILState_Ensure();
    PyObject *options = lope_python_of_json(request->options);
    PyObject *spaces = options ? lope_python_of_json(request->spaces) : NULL;
    if (spaces)
        model->object =
            lope_python_call("lope._torch", "create", "(OOOnnNKz)", bridge->object, options, spaces,
                             (Py_ssize_t)request->outputs, (Py_ssize_t)request->numbers,
                             PyBool_FromLong(request->needs_value),
                             (unsigned long long)request->seed, request->device);
    PyObject *description =
        model->object ? PyObject_CallMethod(model->object, "describe", NULL) : NULL;
    bool is_whole = description && read_description(description, model, note);
    Py_XDECREF(description);
    Py_XDECREF(spaces);
    Py_XDECREF(options);
    lope_status status = leave(bridge, lock, error);
    if (is_whole)
        *created = &model->base;
    else
        destroy(&model->base);
    return status;
}

const lope_model_source lope_python_models = {create};
