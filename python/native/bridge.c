#include "bridge.h"

static void say(void *context, lope_level level, const char *message) {
    lope_bridge *bridge = context;
    PyGILState_STATE lock = PyGILState_Ensure();
    PyObject *done = PyObject_CallMethod(bridge->object, "say", "(Ny)",
                                         PyBool_FromLong(level == LOPE_WARNING), message);
    if (!done)
        PyErr_WriteUnraisable(bridge->object);
    Py_XDECREF(done);
    PyGILState_Release(lock);
}

// Python's signal handlers run here. One that raises is a request to stop, too.
static bool is_interrupted(void *context) {
    lope_bridge *bridge = context;
    PyGILState_STATE lock = PyGILState_Ensure();
    PyObject *answer =
        PyErr_CheckSignals() ? NULL : PyObject_CallMethod(bridge->object, "is_interrupted", NULL);
    bool interrupted = answer != Py_False;
    if (!answer)
        lope_bridge_fail(bridge, LOPE_INTERRUPTED, &(lope_error){0});
    Py_XDECREF(answer);
    PyGILState_Release(lock);
    return interrupted;
}

bool lope_bridge_open(lope_bridge *bridge, PyObject *host) {
    *bridge = (lope_bridge){.object = Py_NewRef(host),
                            .host = {.context = bridge, .worker = bridge->worker_words},
                            .listener = {bridge, say, is_interrupted, &bridge->host}};
    bridge->host.envs = &lope_python_envs;
    bridge->host.models = &lope_python_models;
    bridge->host.results = &lope_python_results;
    bridge->host.runners = &lope_python_runners;
    bridge->host.remotes = &lope_python_remotes;
    bridge->host.learners = &lope_python_learners;
    bridge->host.trials = &lope_python_trials;
    bridge->host.searchers = &lope_python_searchers;
    bridge->host.cluster = &lope_python_cluster;
    bridge->worker = PyObject_CallMethod(host, "worker_command", NULL);
    Py_ssize_t count = bridge->worker ? PyTuple_Size(bridge->worker) : 0;
    for (Py_ssize_t i = 0; i < count && (size_t)i + 1 < LOPE_COUNT(bridge->worker_words); i++)
        bridge->worker_words[i] = PyBytes_AsString(PyTuple_GetItem(bridge->worker, i));
    return !PyErr_Occurred();
}

void lope_bridge_close(lope_bridge *bridge) {
    Py_CLEAR(bridge->object);
    Py_CLEAR(bridge->worker);
}

PyObject *lope_python_call_on(PyObject *owner, const char *name, PyObject *arguments) {
    PyObject *callable = owner ? PyObject_GetAttrString(owner, name) : NULL;
    PyObject *result = callable ? PyObject_CallObject(callable, arguments) : NULL;
    Py_XDECREF(callable);
    Py_XDECREF(owner);
    Py_XDECREF(arguments);
    return result;
}

PyObject *lope_python_call(const char *module, const char *function, const char *format, ...) {
    va_list values;
    va_start(values, format);
    PyObject *arguments = Py_VaBuildValue(format, values);
    va_end(values);
    return lope_python_call_on(arguments ? PyImport_ImportModule(module) : NULL, function,
                               arguments);
}

lope_status lope_bridge_fail(lope_bridge *bridge, lope_status status, lope_error *error) {
    PyObject *type = NULL, *exception = NULL, *traceback = NULL;
    PyErr_Fetch(&type, &exception, &traceback);
    PyErr_NormalizeException(&type, &exception, &traceback);
    if (traceback)
        PyException_SetTraceback(exception, traceback);
    const char *method = lope_runner_keeps(exception, status) ? "describe" : "keep";
    PyObject *kept = PyObject_CallMethod(bridge->object, method, "(Oi)", exception, (int)status);
    int number = 0;
    const char *message = NULL;
    if (kept && PyArg_ParseTuple(kept, "iy", &number, &message))
        lope_set_error(error, (lope_status)number, "%s", message);
    else
        lope_set_error(error, status, "Python raised an exception that could not be described");
    PyErr_Clear();
    Py_XDECREF(kept);
    Py_XDECREF(type);
    Py_XDECREF(exception);
    Py_XDECREF(traceback);
    return error->status;
}

lope_status lope_bridge_leave(lope_bridge *bridge, PyObject *result, PyGILState_STATE lock,
                              lope_status status, lope_error *error) {
    status = PyErr_Occurred() ? lope_bridge_fail(bridge, status, error) : LOPE_OK;
    Py_XDECREF(result);
    PyGILState_Release(lock);
    return status;
}

lope_status lope_bridge_leave_bytes(lope_bridge *bridge, PyObject *result, PyGILState_STATE lock,
                                    lope_buffer *buffer, lope_error *error) {
    char *bytes = NULL;
    Py_ssize_t size = 0;
    if (result && PyBytes_AsStringAndSize(result, &bytes, &size) == 0)
        lope_buffer_add(buffer, bytes, (size_t)size);
    return lope_bridge_leave(bridge, result, lock, LOPE_INVALID, error);
}

void lope_bridge_tell(lope_bridge *bridge, PyObject *object, const char *method) {
    PyObject *type = NULL, *exception = NULL, *traceback = NULL;
    PyErr_Fetch(&type, &exception, &traceback);
    Py_XDECREF(object ? PyObject_CallMethod(object, method, NULL) : NULL);
    if (PyErr_Occurred())
        PyErr_WriteUnraisable(bridge->object);
    PyErr_Restore(type, exception, traceback);
}

PyObject *lope_bridge_raise(lope_bridge *bridge, const lope_error *error) {
    PyObject *exception =
        PyObject_CallMethod(bridge->object, "exception_for", "(iy)", error->status, error->message);
    if (exception)
        PyErr_SetObject((PyObject *)Py_TYPE(exception), exception);
    Py_XDECREF(exception);
    return NULL;
}
