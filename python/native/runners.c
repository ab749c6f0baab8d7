// The threads of asynchronous runners, as Python knows them.
#include "bridge.h"

#include "algo/runner_hook.h"

// It has one thread state for life: making one for each call is slow, and forgets threading.local.
typedef struct runner_thread {
    PyGILState_STATE lock;
    PyThreadState *state; // NULL on any other thread
    PyObject *exception;  // its latest, or NULL
    lope_status status;
} runner_thread;

static _Thread_local runner_thread this_thread;

bool lope_is_runner_thread(void) {
    return this_thread.state != NULL;
}

bool lope_runner_keeps(PyObject *exception, lope_status status) {
    if (!lope_is_runner_thread())
        return false;
    Py_XDECREF(this_thread.exception);
    this_thread.exception = Py_NewRef(exception);
    this_thread.status = status;
    return true;
}

static void *arrive(void *context) {
    this_thread.lock = PyGILState_Ensure();
    ((lope_bridge *)context)->runner_threads++;
    this_thread.state = PyEval_SaveThread();
    return &this_thread;
}

static void depart(void *context, void *thread) {
    runner_thread *self = thread;
    PyEval_RestoreThread(self->state);
    ((lope_bridge *)context)->runner_threads--;
    Py_CLEAR(self->exception);
    PyGILState_Release(self->lock);
}

static void own_failure(void *context, void *thread) {
    lope_bridge *bridge = context;
    runner_thread *failed = thread;
    if (!failed->exception)
        return;
    PyGILState_STATE lock = PyGILState_Ensure();
    Py_XDECREF(PyObject_CallMethod(bridge->object, "keep", "(Oi)", failed->exception,
                                   (int)failed->status));
    PyErr_Clear(); // the library's message is left to tell of it
    Py_CLEAR(failed->exception);
    PyGILState_Release(lock);
}

const lope_runner_hook lope_python_runners = {arrive, depart, own_failure};
