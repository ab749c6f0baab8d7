// Acting for Python, and lope._native.Actor: a checkpoint's policy, with no environment.
#include "trainer.h"

#include "algo/actor.h"
#include "tune/stored.h"

bool lope_acting_parse(PyObject *arguments, lope_acting_call *call) {
    int explore = 0;
    if (!PyArg_ParseTuple(arguments, "y*pw*w*w*w*", &call->observations, &explore, &call->actions,
                          &call->log_probs, &call->values, &call->states))
        return false;
    call->explore = explore;
    return true;
}

lope_status lope_acting_run(lope_actor *actor, const lope_acting_call *call, lope_error *error) {
    const lope_spaces *spaces = lope_actor_spaces(actor);
    size_t column = (size_t)call->observations.len / spaces->observation.words;
    lope_acting acting = {.observations = call->observations.buf,
                          .rows = column / sizeof(float),
                          .explore = call->explore,
                          .actions = call->actions.buf,
                          .log_probs = call->log_probs.len ? call->log_probs.buf : NULL,
                          .values = call->values.len ? call->values.buf : NULL,
                          .states = call->states.buf};
    if ((size_t)call->actions.len != column * spaces->action.words ||
        (size_t)call->states.len != column * lope_actor_state_words(actor) ||
        (acting.log_probs && (size_t)call->log_probs.len != column) ||
        (acting.values && (size_t)call->values.len != column))
        return lope_fail(error, LOPE_INVALID, "the arrays do not fit the policy's spaces");
    return acting.rows ? lope_actor_act(actor, &acting, error) : LOPE_OK;
}

void lope_acting_release(lope_acting_call *call) {
    PyBuffer_Release(&call->observations);
    PyBuffer_Release(&call->actions);
    PyBuffer_Release(&call->log_probs);
    PyBuffer_Release(&call->values);
    PyBuffer_Release(&call->states);
}

PyObject *lope_python_of_spaces(const lope_actor *actor) {
    json_t *both = lope_spaces_json(lope_actor_spaces(actor));
    json_t *words = json_integer((json_int_t)lope_actor_state_words(actor));
    PyObject *converted = json_object_set_new(both, "state_words", words) == 0
                              ? lope_python_of_json(both)
                              : PyErr_NoMemory();
    json_decref(both);
    return converted;
}

// lope.policy lets one call at a time use it.
typedef struct actor_object {
    PyObject ob_base;
    lope_bridge bridge;
    lope_training training;
    lope_actor *actor;
} actor_object;

static void destroy(PyObject *object) {
    actor_object *self = (actor_object *)object;
    PyTypeObject *type = Py_TYPE(object);
    PyObject *kind = NULL, *exception = NULL, *traceback = NULL;
    PyErr_Fetch(&kind, &exception, &traceback); // a model of the host's runs Python code
    lope_actor_close(self->actor);
    lope_training_release(&self->training);
    lope_bridge_close(&self->bridge);
    PyErr_Restore(kind, exception, traceback);
    PyObject_Free(object);
    Py_DECREF(type);
}

static lope_status load(actor_object *self, const char *path, const json_t *training,
                        const char *policy, uint64_t seed, lope_error *error) {
    lope_snapshot snapshot = {0};
    lope_path file;
    LOPE_TRY(lope_training_from_json(training, path, &self->training, error));
    lope_status status = lope_stored_load(path, &self->bridge.listener, &snapshot, &file, error);
    if (status == LOPE_OK)
        status = lope_actor_open(&self->training, &snapshot, policy, seed, &self->bridge.listener,
                                 &self->actor, error);
    lope_snapshot_release(&snapshot);
    return status;
}

// Actor(host, path, training, policy, seed)
static PyObject *create(PyTypeObject *type, PyObject *arguments, PyObject *keywords) {
    (void)keywords;
    PyObject *host = NULL, *given = NULL;
    lope_path path;
    unsigned long long seed = 0;
    const char *policy = NULL;
    if (!PyArg_ParseTuple(arguments, "OO&OsK", &host, lope_path_of_python, &path, &given, &policy,
                          &seed))
        return NULL;
    actor_object *self = (actor_object *)PyType_GenericAlloc(type, 0);
    json_t *training =
        self && lope_bridge_open(&self->bridge, host) ? lope_json_of_python(given) : NULL;
    if (training) {
        lope_error error;
        PyThreadState *thread = PyEval_SaveThread();
        lope_status status = load(self, path.text, training, policy, seed, &error);
        PyEval_RestoreThread(thread);
        json_decref(training);
        if (status == LOPE_OK)
            return (PyObject *)self;
        lope_bridge_raise(&self->bridge, &error);
    }
    Py_XDECREF((PyObject *)self);
    return NULL;
}

static PyObject *spaces(PyObject *object, PyObject *unused) {
    (void)unused;
    return lope_python_of_spaces(((actor_object *)object)->actor);
}

static PyObject *act(PyObject *object, PyObject *arguments) {
    actor_object *self = (actor_object *)object;
    lope_acting_call call;
    if (!lope_acting_parse(arguments, &call))
        return NULL;
    lope_error error;
    PyThreadState *thread = PyEval_SaveThread();
    lope_status status = lope_acting_run(self->actor, &call, &error);
    PyEval_RestoreThread(thread);
    lope_acting_release(&call);
    return lope_native_answer(&self->bridge, status, NULL, &error);
}

int lope_native_add_actor(PyObject *module) {
    static PyMethodDef methods[] = {{"spaces", spaces, METH_NOARGS, NULL},
                                    {"act", act, METH_VARARGS, NULL},
                                    {NULL, NULL, 0, NULL}};
    static PyType_Slot slots[] = {{Py_tp_new, (void *)create},
                                  {Py_tp_dealloc, (void *)destroy},
                                  {Py_tp_methods, methods},
                                  {0, NULL}};
    static PyType_Spec spec = {"lope._native.Actor", sizeof(actor_object), 0, Py_TPFLAGS_DEFAULT,
                               slots};
    return lope_native_add_type(module, &spec);
}
