// lope._native.Trainer: a session, which one call at a time may use.
#include "trainer.h"

#include "algo/actor.h"
#include "api/session.h"
#include "base/path.h"

#include <string.h>

typedef struct trainer {
    PyObject ob_base;
    lope_bridge own;
    lope_bridge *bridge; // `own`, unless it is lent
    lope_session session;
    int64_t iterations; // as of the last call, so that it can be read during the next
    bool is_busy;
    bool is_lent;         // its learner is another's, for the length of a callback
    unsigned long thread; // that it is lent to
} trainer;

int lope_path_of_python(PyObject *value, void *path) {
    PyObject *bytes = NULL;
    if (!PyUnicode_FSConverter(value, (void *)&bytes))
        return 0;
    lope_error error;
    bool fits = lope_path_set(path, PyBytes_AsString(bytes), &error) == LOPE_OK;
    Py_DECREF(bytes);
    if (!fits)
        PyErr_Format(PyExc_ValueError, "%s", error.message);
    return fits;
}

PyObject *lope_native_answer(lope_bridge *bridge, lope_status status, json_t *value,
                             const lope_error *error) {
    PyObject *answer =
        status == LOPE_OK ? lope_python_of_json(value) : lope_bridge_raise(bridge, error);
    json_decref(value);
    return answer;
}

static const char busy[] = "the algorithm is busy: it serves one call at a time, so another "
                           "thread or its own environment cannot use it while it works";

// Why it cannot be used now, or NULL. `as_owner`: for what a callback may not do.
static const char *refusal(const trainer *self, bool as_owner) {
    if (self->is_busy || (self->is_lent && self->thread != PyThread_get_thread_ident()))
        return busy;
    return self->is_lent && as_owner ? "a callback cannot train, restore or stop its algorithm"
                                     : NULL;
}

// Claims the trainer and gives up the GIL, until `leave`. NULL with an exception set.
static PyThreadState *enter(trainer *self, bool as_owner) {
    const char *reason = refusal(self, as_owner);
    if (!reason && !self->session.learner)
        reason = self->is_lent ? "a trial's algorithm can be used only during a callback"
                               : "the algorithm has been stopped";
    if (reason) {
        PyErr_SetString(PyExc_RuntimeError, reason);
        return NULL;
    }
    self->is_busy = true;
    return PyEval_SaveThread();
}

static void leave(trainer *self, PyThreadState *thread) {
    PyEval_RestoreThread(thread);
    self->is_busy = false;
    if (self->session.learner)
        self->iterations = lope_learner_progress(self->session.learner).iterations;
}

// Leaves, and answers with `value`, which it takes over.
static PyObject *finish(trainer *self, PyThreadState *thread, lope_status status, json_t *value,
                        const lope_error *error) {
    leave(self, thread);
    return lope_native_answer(self->bridge, status, value, error);
}

static void release(trainer *self) {
    self->is_busy = true;
    PyThreadState *thread = PyEval_SaveThread();
    lope_session_release(&self->session);
    leave(self, thread);
}

static int dispose(void *object) {
    trainer *self = object;
    PyTypeObject *type = Py_TYPE((PyObject *)object);
    PyObject *kind = NULL, *exception = NULL, *traceback = NULL;
    PyErr_Fetch(&kind, &exception, &traceback); // closing environments runs Python code
    release(self);
    lope_bridge_close(&self->own);
    PyErr_Restore(kind, exception, traceback);
    PyObject_Free(object);
    Py_DECREF(type);
    return 0;
}

// The collector of cycles may run on a runner's thread, which cannot wait for its own end.
static void destroy(PyObject *object) {
    if (lope_is_runner_thread())
        Py_AddPendingCall(dispose, object);
    else
        dispose(object);
}

// Trainer(host), which holds nothing until `create` or `open`: their callbacks may need it.
static PyObject *allocate(PyTypeObject *type, PyObject *arguments, PyObject *keywords) {
    (void)keywords;
    PyObject *host = NULL;
    if (!PyArg_ParseTuple(arguments, "O", &host))
        return NULL;
    trainer *self = (trainer *)PyType_GenericAlloc(type, 0);
    if (!self)
        return NULL;
    self->bridge = &self->own;
    if (!lope_bridge_open(self->bridge, host)) {
        Py_DECREF(self);
        return NULL;
    }
    self->session.listener = self->own.listener;
    return (PyObject *)self;
}

// From the checkpoint at `path`, or afresh if that is NULL. Answers with its settings.
static PyObject *start(trainer *self, const char *path, const lope_sources *sources, bool trust) {
    if (refusal(self, true) || self->session.learner)
        return PyErr_Format(PyExc_RuntimeError, "%s", busy);
    lope_session *session = &self->session;
    lope_error error;
    self->is_busy = true;
    PyThreadState *thread = PyEval_SaveThread();
    lope_status status = path ? lope_session_open(session, path, sources, trust, &error)
                              : lope_session_create(session, sources, &error);
    if (status == LOPE_OK)
        lope_say(&session->listener, LOPE_NOTE, "%s", lope_learner_summary(session->learner));
    else
        lope_session_release(session);
    json_t *training = json_incref(session->experiment.training.document);
    return finish(self, thread, status, training, &error);
}

static PyObject *create(PyObject *object, PyObject *arguments) {
    lope_sources sources = {0};
    PyObject *given = NULL;
    if (!PyArg_ParseTuple(arguments, "sO", &sources.file, &given))
        return NULL;
    json_t *document = lope_json_of_python(given);
    sources.json = document;
    PyObject *answer = document ? start((trainer *)object, NULL, &sources, false) : NULL;
    json_decref(document);
    return answer;
}

static PyObject *open_checkpoint(PyObject *object, PyObject *arguments) {
    lope_sources amendments = {0};
    lope_path path;
    int trust = 0;
    if (!PyArg_ParseTuple(arguments, "O&zsp", lope_path_of_python, &path, &amendments.env,
                          &amendments.config, &trust))
        return NULL;
    return start((trainer *)object, path.text, &amendments, trust);
}

static PyObject *close_session(PyObject *object, PyObject *unused) {
    (void)unused;
    const char *reason = refusal((trainer *)object, true);
    if (reason)
        return PyErr_Format(PyExc_RuntimeError, "%s", reason);
    release((trainer *)object);
    return Py_NewRef(Py_None);
}

static PyObject *train(PyObject *object, PyObject *unused) {
    (void)unused;
    trainer *self = (trainer *)object;
    PyThreadState *thread = enter(self, true);
    if (!thread)
        return NULL;
    json_t *row = NULL;
    lope_error error;
    lope_status status = lope_session_train(&self->session, &row, &error);
    return finish(self, thread, status, row, &error);
}

static PyObject *evaluate(PyObject *object, PyObject *arguments) {
    trainer *self = (trainer *)object;
    int episodes = 0, explore = 0;
    unsigned long long seed = 0;
    if (!PyArg_ParseTuple(arguments, "iKp", &episodes, &seed, &explore))
        return NULL;
    PyThreadState *thread = enter(self, false);
    if (!thread)
        return NULL;
    json_t *result = NULL;
    lope_error error;
    lope_evaluation_request request = {episodes, seed, explore};
    lope_status status = lope_session_evaluate(&self->session, request, &result, &error);
    return finish(self, thread, status, result, &error);
}

typedef lope_status path_function(lope_session *session, const char *path, lope_error *error);

static PyObject *call_with_path(trainer *self, path_function *function, PyObject *given,
                                bool as_owner) {
    lope_path path;
    PyThreadState *thread = lope_path_of_python(given, &path) ? enter(self, as_owner) : NULL;
    lope_error error;
    return thread ? finish(self, thread, function(&self->session, path.text, &error), NULL, &error)
                  : NULL;
}

static PyObject *save(PyObject *object, PyObject *folder) {
    return call_with_path((trainer *)object, lope_session_save, folder, false);
}

static PyObject *restore(PyObject *object, PyObject *path) {
    return call_with_path((trainer *)object, lope_session_restore, path, true);
}

static PyObject *iterations(PyObject *object, PyObject *unused) {
    (void)unused;
    return PyLong_FromLongLong(((trainer *)object)->iterations);
}

static lope_status read_weights(const trainer *self, lope_snapshot *weights, lope_error *error) {
    LOPE_TRY(lope_session_check(&self->session, error));
    return lope_learner_get_weights(self->session.learner, weights, error);
}

static PyObject *get_weights(PyObject *object, PyObject *unused) {
    (void)unused;
    trainer *self = (trainer *)object;
    PyThreadState *thread = enter(self, false);
    if (!thread)
        return NULL;
    lope_snapshot weights = {0};
    lope_error error;
    lope_status status = read_weights(self, &weights, &error);
    leave(self, thread);
    PyObject *tensors = status == LOPE_OK ? lope_python_of_tensors(&weights)
                                          : lope_bridge_raise(self->bridge, &error);
    lope_snapshot_release(&weights);
    return tensors;
}

static lope_status write_weights(const trainer *self, lope_snapshot *weights, const char *bytes,
                                 size_t size, lope_error *error) {
    LOPE_TRY(read_weights(self, weights, error));
    size_t used = 0;
    for (size_t i = 0; i < weights->count; i++) {
        const lope_tensor *tensor = &weights->tensors[i];
        size_t needed = lope_shape_elements(tensor->shape) * lope_dtype_size(tensor->dtype);
        if (used + needed <= size)
            memcpy(tensor->data, bytes + used, needed);
        used += needed;
    }
    return used == size ? lope_learner_set_weights(self->session.learner, weights, error)
                        : lope_fail(error, LOPE_INVALID, "these weights do not fit the model");
}

// Takes the bytes of all the tensors that get_weights gives, in its order.
static PyObject *set_weights(PyObject *object, PyObject *given) {
    trainer *self = (trainer *)object;
    char *bytes = NULL;
    Py_ssize_t size = 0;
    PyThreadState *thread =
        PyBytes_AsStringAndSize(given, &bytes, &size) == 0 ? enter(self, false) : NULL;
    if (!thread)
        return NULL;
    lope_snapshot weights = {0};
    lope_error error;
    lope_status status = write_weights(self, &weights, bytes, (size_t)size, &error);
    lope_snapshot_release(&weights);
    return finish(self, thread, status, NULL, &error);
}

static lope_status find_actor(const trainer *self, const char *policy, lope_actor **actor,
                              lope_error *error) {
    LOPE_TRY(lope_session_check(&self->session, error));
    return lope_learner_actor(self->session.learner, policy, actor, error);
}

static PyObject *spaces(PyObject *object, PyObject *name) {
    trainer *self = (trainer *)object;
    const char *policy = PyUnicode_AsUTF8AndSize(name, NULL);
    PyThreadState *thread = policy ? enter(self, false) : NULL;
    if (!thread)
        return NULL;
    lope_actor *actor = NULL;
    lope_error error;
    lope_status status = find_actor(self, policy, &actor, &error);
    leave(self, thread);
    return status == LOPE_OK ? lope_python_of_spaces(actor)
                             : lope_bridge_raise(self->bridge, &error);
}

// act(policy, the arguments of an Actor's)
static PyObject *act(PyObject *object, PyObject *arguments) {
    trainer *self = (trainer *)object;
    lope_acting_call call;
    const char *policy = NULL;
    PyObject *rest = NULL;
    if (!PyArg_ParseTuple(arguments, "sO!", &policy, &PyTuple_Type, &rest) ||
        !lope_acting_parse(rest, &call))
        return NULL;
    PyObject *answer = NULL;
    PyThreadState *thread = enter(self, false);
    if (thread) {
        lope_actor *actor = NULL;
        lope_error error;
        lope_status status = find_actor(self, policy, &actor, &error);
        if (status == LOPE_OK)
            status = lope_acting_run(actor, &call, &error);
        answer = finish(self, thread, status, NULL, &error);
    }
    lope_acting_release(&call);
    return answer;
}

PyObject *lope_trainer_lend(lope_bridge *bridge, lope_learner *learner) {
    PyObject *object = lope_python_call("lope._native", "Trainer", "(O)", bridge->object);
    trainer *self = (trainer *)object;
    if (self) {
        lope_bridge_close(&self->own);
        self->bridge = bridge;
        self->session.listener = bridge->listener;
        self->session.learner = learner;
        self->iterations = lope_learner_progress(learner).iterations;
        self->is_lent = true;
        self->thread = PyThread_get_thread_ident();
    }
    return object;
}

void lope_trainer_take_back(PyObject *lent) {
    if (lent)
        ((trainer *)lent)->session.learner = NULL;
    Py_XDECREF(lent);
}

int lope_native_add_type(PyObject *module, PyType_Spec *spec) {
    PyObject *type = PyType_FromSpec(spec);
    int failed = type ? PyModule_AddType(module, (PyTypeObject *)type) : -1;
    Py_XDECREF(type);
    return failed;
}

int lope_native_add_trainer(PyObject *module) {
    static PyMethodDef methods[] = {{"create", create, METH_VARARGS, NULL},
                                    {"open", open_checkpoint, METH_VARARGS, NULL},
                                    {"close", close_session, METH_NOARGS, NULL},
                                    {"train", train, METH_NOARGS, NULL},
                                    {"evaluate", evaluate, METH_VARARGS, NULL},
                                    {"save", save, METH_O, NULL},
                                    {"restore", restore, METH_O, NULL},
                                    {"iterations", iterations, METH_NOARGS, NULL},
                                    {"get_weights", get_weights, METH_NOARGS, NULL},
                                    {"set_weights", set_weights, METH_O, NULL},
                                    {"spaces", spaces, METH_O, NULL},
                                    {"act", act, METH_VARARGS, NULL},
                                    {NULL, NULL, 0, NULL}};
    static PyType_Slot slots[] = {{Py_tp_new, (void *)allocate},
                                  {Py_tp_dealloc, (void *)destroy},
                                  {Py_tp_methods, methods},
                                  {0, NULL}};
    static PyType_Spec spec = {"lope._native.Trainer", sizeof(trainer), 0, Py_TPFLAGS_DEFAULT,
                               slots};
    bool failed = lope_native_add_type(module, &spec) || lope_native_add_options(module) ||
                  lope_native_add_checkpoints(module) || lope_native_add_actor(module);
    return failed ? -1 : 0;
}
