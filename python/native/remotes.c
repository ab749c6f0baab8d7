// Runners on other machines: the learner's table over a lope._ray.fleet.Fleet, and
// lope._native.Outpost, which is the runner there.
#include "trainer.h"

#include "algo/outpost.h"
#include "env/remote.h"

static lope_status finish(void *bridge, PyObject *result, PyGILState_STATE lock,
                          lope_error *error) {
    return lope_bridge_leave(bridge, result, lock, LOPE_ENVIRONMENT, error);
}

// say(is_warning, message), to the learner's listener, which in a trial passes it on to the tuner.
static PyObject *say(PyObject *capsule, PyObject *arguments) {
    int is_warning = 0;
    const char *message = NULL;
    if (!PyArg_ParseTuple(arguments, "ps", &is_warning, &message))
        return NULL;
    lope_say(PyCapsule_GetPointer(capsule, NULL), is_warning ? LOPE_WARNING : LOPE_NOTE, "%s",
             message);
    return Py_NewRef(Py_None);
}

static PyObject *voice_of(const lope_listener *listener) {
    static PyMethodDef method = {"say", say, METH_VARARGS, NULL};
    PyObject *capsule = PyCapsule_New((void *)listener, NULL, NULL);
    PyObject *function = capsule ? PyCFunction_New(&method, capsule) : NULL;
    Py_XDECREF(capsule);
    return function;
}

static lope_status open_fleet(void *context, const lope_envs_request *request, void **handle,
                              lope_error *error) {
    lope_bridge *bridge = context;
    const lope_training *training = request->training;
    json_t *portable = lope_training_portable_json(training);
    if (!portable)
        return lope_out_of_memory(error);
    PyGILState_STATE lock = PyGILState_Ensure();
    PyObject *fleet =
        lope_python_call("lope._envs.source", "open_fleet", "(ONNNz)", bridge->object,
                         voice_of(request->listener), lope_python_of_json(training->options),
                         lope_python_of_json(portable), lope_why_runners_stay(&training->config));
    json_decref(portable);
    if (fleet && fleet != Py_None)
        *handle = Py_NewRef(fleet);
    return finish(bridge, fleet, lock, error);
}

static lope_status describe(void *context, void *fleet, double seconds, json_t **description,
                            lope_error *error) {
    PyGILState_STATE lock = PyGILState_Ensure();
    PyObject *answer = PyObject_CallMethod(fleet, "describe", "(d)", seconds);
    *description = answer && answer != Py_None ? lope_json_of_python(answer) : NULL;
    return finish(context, answer, lock, error);
}

static lope_status brief(void *context, void *fleet, const json_t *graphs, lope_error *error) {
    PyGILState_STATE lock = PyGILState_Ensure();
    return finish(context, PyObject_CallMethod(fleet, "brief", "(N)", lope_python_of_json(graphs)),
                  lock, error);
}

static lope_status send_bytes(void *context, void *fleet, const char *method, word number,
                              const char *bytes, size_t size, lope_error *error) {
    PyGILState_STATE lock = PyGILState_Ensure();
    return finish(
        context,
        PyObject_CallMethod(fleet, method, "(Iy#)", number, size ? bytes : "", (Py_ssize_t)size),
        lock, error);
}

static lope_status publish(void *context, void *fleet, int kind, const void *bytes, size_t size,
                           lope_error *error) {
    return send_bytes(context, fleet, "publish", (word)kind, bytes, size, error);
}

static lope_status order(void *context, void *fleet, word runner, const void *bytes, size_t size,
                         lope_error *error) {
    return send_bytes(context, fleet, "order", runner, bytes, size, error);
}

// Python gives None, or (runner, waiting, the answer or None), and keeps the answer alive.
static lope_status receive(void *context, void *fleet, double seconds, lope_arrival *arrival,
                           lope_error *error) {
    PyGILState_STATE lock = PyGILState_Ensure();
    PyObject *news = PyObject_CallMethod(fleet, "receive", "(d)", seconds);
    const char *bytes = NULL;
    Py_ssize_t size = 0;
    if (news && news != Py_None &&
        PyArg_ParseTuple(news, "IIz#", &arrival->runner, &arrival->waiting, &bytes, &size))
        arrival->news = bytes ? LOPE_ANSWERED : LOPE_REPLACED;
    arrival->bytes = bytes;
    arrival->size = (size_t)size;
    return finish(context, news, lock, error);
}

static void close_fleet(void *context, void *fleet) {
    PyGILState_STATE lock = PyGILState_Ensure();
    lope_bridge_tell(context, fleet, "close");
    Py_DECREF((PyObject *)fleet);
    PyGILState_Release(lock);
}

const lope_remote_source lope_python_remotes = {open_fleet, describe, brief,      publish,
                                                order,      receive,  close_fleet};

typedef struct outpost {
    PyObject ob_base;
    lope_bridge bridge;
    lope_outpost core;
    bool is_ready; // it has been briefed, and has not failed since
} outpost;

static void destroy(PyObject *object) {
    outpost *self = (outpost *)object;
    PyTypeObject *type = Py_TYPE(object);
    lope_outpost_release(&self->core);
    lope_bridge_close(&self->bridge);
    PyObject_Free(object);
    Py_DECREF(type);
}

// Calls one of the outpost's functions that take JSON. False with an exception set.
static bool give_json(outpost *self, PyObject *given,
                      lope_status (*function)(lope_outpost *, const json_t *, lope_error *)) {
    json_t *value = lope_json_of_python(given);
    if (!value)
        return false;
    lope_error error;
    PyThreadState *thread = PyEval_SaveThread();
    lope_status status = function(&self->core, value, &error);
    PyEval_RestoreThread(thread);
    json_decref(value);
    return status == LOPE_OK || lope_bridge_raise(&self->bridge, &error);
}

// Outpost(host, training, number)
static PyObject *create(PyTypeObject *type, PyObject *arguments, PyObject *keywords) {
    (void)keywords;
    PyObject *host = NULL, *training = NULL;
    word number = 0;
    if (!PyArg_ParseTuple(arguments, "OOI", &host, &training, &number))
        return NULL;
    outpost *self = (outpost *)PyType_GenericAlloc(type, 0);
    if (!self)
        return NULL;
    if (lope_bridge_open(&self->bridge, host)) {
        self->core.runner.number = number;
        self->core.runner.listener = self->bridge.listener;
        if (give_json(self, training, lope_outpost_create))
            return (PyObject *)self;
    }
    Py_DECREF(self);
    return NULL;
}

static PyObject *take_brief(PyObject *object, PyObject *graphs) {
    outpost *self = (outpost *)object;
    if (self->core.runner.agent.players)
        return PyErr_Format(PyExc_RuntimeError, "the runner has its policies already");
    self->is_ready = give_json(self, graphs, lope_outpost_brief);
    return self->is_ready ? Py_NewRef(Py_None) : NULL;
}

// sample(order, *weights): of each kind, None to keep those that it has.
static PyObject *sample(PyObject *object, PyObject *arguments) {
    outpost *self = (outpost *)object;
    const char *given = NULL, *weights[LOPE_KINDS_OF_WEIGHTS];
    Py_ssize_t size = 0, sizes[LOPE_KINDS_OF_WEIGHTS];
    if (!PyArg_ParseTuple(arguments, "y#z#z#", &given, &size, &weights[0], &sizes[0], &weights[1],
                          &sizes[1]))
        return NULL;
    if (!self->is_ready)
        return PyErr_Format(PyExc_RuntimeError, "the runner has failed, or has no policies");
    lope_error error;
    lope_status status = LOPE_OK;
    PyThreadState *thread = PyEval_SaveThread();
    for (int kind = 0; status == LOPE_OK && kind < LOPE_KINDS_OF_WEIGHTS; kind++)
        if (weights[kind])
            status = lope_outpost_take_weights(&self->core, kind, weights[kind],
                                               (size_t)sizes[kind], &error);
    if (status == LOPE_OK)
        status = lope_outpost_sample(&self->core, given, (size_t)size, &error);
    PyEval_RestoreThread(thread);
    self->is_ready = status == LOPE_OK;
    const lope_parcel *answer = &self->core.answer;
    return self->is_ready ? PyBytes_FromStringAndSize((const char *)answer->words,
                                                      (Py_ssize_t)(answer->size * sizeof(word)))
                          : lope_bridge_raise(&self->bridge, &error);
}

int lope_native_add_outpost(PyObject *module) {
    static PyMethodDef methods[] = {{"brief", take_brief, METH_O, NULL},
                                    {"sample", sample, METH_VARARGS, NULL},
                                    {NULL, NULL, 0, NULL}};
    static PyType_Slot slots[] = {{Py_tp_new, (void *)create},
                                  {Py_tp_dealloc, (void *)destroy},
                                  {Py_tp_methods, methods},
                                  {0, NULL}};
    static PyType_Spec spec = {"lope._native.Outpost", sizeof(outpost), 0, Py_TPFLAGS_DEFAULT,
                               slots};
    return lope_native_add_type(module, &spec);
}
