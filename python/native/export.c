// Exporting a policy for Python, and a PyTorch module's part in that.
#include "trainer.h"

#include "export/export.h"

#include <stdlib.h>
#include <string.h>

lope_status lope_python_model_onnx(lope_bridge *bridge, PyObject *model, bool with_value,
                                   char **bytes, size_t *size, lope_error *error) {
    PyGILState_STATE lock = PyGILState_Ensure();
    PyObject *graph = PyObject_CallMethod(model, "to_onnx", "(N)", PyBool_FromLong(with_value));
    char *data = NULL;
    Py_ssize_t length = 0;
    if (graph && PyBytes_AsStringAndSize(graph, &data, &length) == 0) {
        *size = (size_t)length;
        *bytes = malloc(*size);
        if (*bytes)
            memcpy(*bytes, data, *size);
        else
            PyErr_NoMemory();
    }
    return lope_bridge_leave(bridge, graph, lock, LOPE_INVALID, error);
}

// From (name, lope_dtype, shape, bytes). False with an exception set.
static bool add_tensor(lope_bridge *bridge, lope_snapshot *snapshot, PyObject *tensor) {
    const char *name = NULL, *bytes = NULL;
    int dtype = 0;
    PyObject *sizes = NULL;
    Py_ssize_t size = 0;
    if (!PyArg_ParseTuple(tensor, "siO!y#", &name, &dtype, &PyTuple_Type, &sizes, &bytes, &size))
        return false;
    lope_shape shape = {0};
    for (; shape.rank < PyTuple_Size(sizes) && shape.rank < LOPE_MAX_RANK; shape.rank++)
        shape.sizes[shape.rank] = PyLong_AsSize_t(PyTuple_GetItem(sizes, shape.rank));
    if (PyErr_Occurred())
        return false;
    void *data = NULL;
    lope_error error;
    lope_status status =
        (size_t)size == lope_shape_elements(shape) * lope_dtype_size((lope_dtype)dtype)
            ? lope_snapshot_add(snapshot, name, (lope_dtype)dtype, shape, &data, &error)
            : lope_fail(&error, LOPE_INVALID, "a tensor's bytes do not fit its shape");
    if (status != LOPE_OK)
        lope_bridge_raise(bridge, &error);
    else if (size > 0)
        memcpy(data, bytes, (size_t)size);
    return status == LOPE_OK;
}

static lope_status write_onnx(lope_export_request request, const json_t *settings, json_t **summary,
                              lope_error *error) {
    lope_training training;
    LOPE_TRY(lope_training_from_json(settings, "the policy's settings", &training, error));
    request.training = &training;
    lope_status status = lope_export(&request, summary, error);
    lope_training_release(&training);
    return status;
}

// export_onnx(host, training, metadata, tensors, policy, file)
static PyObject *export_onnx(PyObject *module, PyObject *arguments) {
    (void)module;
    PyObject *host = NULL, *training = NULL, *metadata = NULL, *tensors = NULL, *answer = NULL;
    lope_path file;
    lope_snapshot snapshot = {0};
    lope_bridge bridge;
    lope_export_request request = {.snapshot = &snapshot,
                                   .format = LOPE_EXPORT_ONNX,
                                   .file = file.text,
                                   .listener = &bridge.listener};
    if (!PyArg_ParseTuple(arguments, "OOO!O!sO&", &host, &training, &PyDict_Type, &metadata,
                          &PyList_Type, &tensors, &request.policy, lope_path_of_python, &file))
        return NULL;
    json_t *settings = lope_bridge_open(&bridge, host) ? lope_json_of_python(training) : NULL;
    snapshot.metadata = settings ? lope_json_of_python(metadata) : NULL;
    bool is_whole = snapshot.metadata != NULL;
    for (Py_ssize_t i = 0; is_whole && i < PyList_Size(tensors); i++)
        is_whole = add_tensor(&bridge, &snapshot, PyList_GetItem(tensors, i));
    if (is_whole) {
        json_t *summary = NULL;
        lope_error error;
        PyThreadState *thread = PyEval_SaveThread();
        lope_status status = write_onnx(request, settings, &summary, &error);
        PyEval_RestoreThread(thread);
        answer = lope_native_answer(&bridge, status, summary, &error);
    }
    json_decref(settings);
    lope_snapshot_release(&snapshot);
    lope_bridge_close(&bridge);
    return answer;
}

int lope_native_add_export(PyObject *module) {
    static PyMethodDef functions[] = {{"export_onnx", export_onnx, METH_VARARGS, NULL},
                                      {NULL, NULL, 0, NULL}};
    return PyModule_AddFunctions(module, functions);
}
