// A checkpoint's contents for Python.
#include "trainer.h"

#include "store/safetensors.h"
#include "tune/stored.h"

static PyObject *tensor_of(const lope_tensor *tensor) {
    PyObject *shape = PyTuple_New(tensor->shape.rank);
    for (int axis = 0; shape && axis < tensor->shape.rank; axis++) {
        PyObject *size = PyLong_FromSize_t(tensor->shape.sizes[axis]);
        if (!size || PyTuple_SetItem(shape, axis, size) != 0)
            Py_CLEAR(shape);
    }
    size_t bytes = lope_shape_elements(tensor->shape) * lope_dtype_size(tensor->dtype);
    PyObject *described =
        shape ? Py_BuildValue("(ssOy#)", tensor->name, lope_dtype_name(tensor->dtype), shape,
                              (const char *)tensor->data, (Py_ssize_t)bytes)
              : NULL;
    Py_XDECREF(shape);
    return described;
}

PyObject *lope_python_of_tensors(const lope_snapshot *snapshot) {
    PyObject *list = PyList_New((Py_ssize_t)snapshot->count);
    for (size_t i = 0; list && i < snapshot->count; i++) {
        PyObject *tensor = tensor_of(&snapshot->tensors[i]);
        if (!tensor || PyList_SetItem(list, (Py_ssize_t)i, tensor) != 0)
            Py_CLEAR(list);
    }
    return list;
}

// read_checkpoint(host, path) -> (file, metadata, tensors)
static PyObject *read_checkpoint(PyObject *module, PyObject *arguments) {
    (void)module;
    PyObject *host = NULL, *answer = NULL;
    lope_path path, file;
    if (!PyArg_ParseTuple(arguments, "OO&", &host, lope_path_of_python, &path))
        return NULL;
    lope_bridge bridge;
    if (lope_bridge_open(&bridge, host)) {
        lope_snapshot snapshot = {0};
        lope_error error;
        PyThreadState *thread = PyEval_SaveThread();
        lope_status status =
            lope_stored_load(path.text, &bridge.listener, &snapshot, &file, &error);
        PyEval_RestoreThread(thread);
        PyObject *metadata =
            lope_native_answer(&bridge, status, json_incref(snapshot.metadata), &error);
        PyObject *tensors = metadata ? lope_python_of_tensors(&snapshot) : NULL;
        answer = tensors ? Py_BuildValue("(yOO)", file.text, metadata, tensors) : NULL;
        Py_XDECREF(metadata);
        Py_XDECREF(tensors);
        lope_snapshot_release(&snapshot);
    }
    lope_bridge_close(&bridge);
    return answer;
}

int lope_native_add_checkpoints(PyObject *module) {
    static PyMethodDef functions[] = {{"read_checkpoint", read_checkpoint, METH_VARARGS, NULL},
                                      {NULL, NULL, 0, NULL}};
    return PyModule_AddFunctions(module, functions);
}
