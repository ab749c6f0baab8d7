// Finding a metric in a result, by the library's own rule.
#include "bridge.h"

#include "config/metric.h"

// metric_value(row, name) -> float, which is NaN for a null. LookupError if the row has none.
static PyObject *metric_value(PyObject *module, PyObject *arguments) {
    (void)module;
    PyObject *given = NULL;
    const char *name = NULL;
    json_t *row =
        PyArg_ParseTuple(arguments, "Os", &given, &name) ? lope_json_of_python(given) : NULL;
    if (!row)
        return NULL;
    lope_metric metric;
    lope_error error;
    PyObject *value = lope_metric_resolve(row, name, &metric, &error) == LOPE_OK
                          ? PyFloat_FromDouble(lope_metric_value(&metric, row))
                          : PyErr_Format(PyExc_LookupError, "%s", error.message);
    json_decref(row);
    return value;
}

int lope_native_add_metrics(PyObject *module) {
    static PyMethodDef functions[] = {
        {"metric_value", metric_value, METH_VARARGS, "The number that a metric's name means."},
        {NULL, NULL, 0, NULL}};
    return PyModule_AddFunctions(module, functions);
}
