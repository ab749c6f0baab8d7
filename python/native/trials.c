// Python's part in trials. Where the experiment runs, it is lope._tuning.hooks. In a worker, it is
// the host's own methods: see lope._tuning.worker_host.
#include "bridge.h"

#include "tune/hosting.h"

#include <string.h>

#define HOOKS "lope._tuning.hooks"

static PyObject *host_of(void *context) {
    return ((lope_bridge *)context)->object;
}

static PyObject *path_of(const char *path) {
    return path ? PyUnicode_DecodeFSDefault(path) : Py_NewRef(Py_None);
}

static lope_status terms(void *context, lope_terms *asked, lope_error *error) {
    PyGILState_STATE lock = PyGILState_Ensure();
    PyObject *result = lope_python_call(HOOKS, "terms", "(O)", host_of(context));
    int observes = 0, answers = 0, leaves_failed = 0;
    if (result)
        PyArg_ParseTuple(result, "iippp", &asked->cores, &asked->gpus, &observes, &answers,
                         &leaves_failed);
    asked->observes = observes;
    asked->answers = answers;
    asked->leaves_failed = leaves_failed;
    return lope_bridge_leave(context, result, lock, LOPE_INVALID, error);
}

static lope_status pack(void *context, const json_t *document, lope_buffer *parcel,
                        lope_error *error) {
    PyGILState_STATE lock = PyGILState_Ensure();
    PyObject *result =
        lope_python_call(HOOKS, "pack", "(ON)", host_of(context), lope_python_of_json(document));
    return lope_bridge_leave_bytes(context, result, lock, parcel, error);
}

static lope_status compute(void *context, const json_t *document, const json_t *parameters,
                           bool explores, json_t **computed, lope_error *error) {
    PyGILState_STATE lock = PyGILState_Ensure();
    PyObject *result = lope_python_call("lope._tuning.computed", "compute", "(ONNN)",
                                        host_of(context), lope_python_of_json(document),
                                        lope_python_of_json(parameters), PyBool_FromLong(explores));
    *computed = result ? lope_json_of_python(result) : NULL;
    return lope_bridge_leave(context, result, lock, LOPE_INVALID, error);
}

// The hook keeps an observer's exception for later, so only a second Ctrl-C can end up here.
static lope_answer hear(void *context, const lope_news *news) {
    PyGILState_STATE lock = PyGILState_Ensure();
    PyObject *result = lope_python_call(HOOKS, "hear", "(OsNNNy)", host_of(context), news->kind,
                                        path_of(news->folder), lope_python_of_json(news->config),
                                        lope_python_of_json(news->row), news->failure);
    lope_answer answer = result ? (lope_answer)PyLong_AsLong(result) : LOPE_GO_ON;
    lope_bridge_leave(context, result, lock, LOPE_INTERRUPTED, &(lope_error){0});
    return answer;
}

static bool is_impatient(void *context) {
    PyGILState_STATE lock = PyGILState_Ensure();
    PyErr_CheckSignals();
    return lope_bridge_leave(context, NULL, lock, LOPE_INTERRUPTED, &(lope_error){0}) != LOPE_OK;
}

// Whatever a trainable raises fails that trial alone, so it must not pass for a full disk or a
// signal. A mistake in how it uses lope is not tried again.
static lope_status leave_trial(void *context, PyObject *result, PyGILState_STATE lock,
                               lope_error *error) {
    lope_status status = lope_bridge_leave(context, result, lock, LOPE_ENVIRONMENT, error);
    if (status != LOPE_OK && status != LOPE_INVALID)
        status = error->status = LOPE_ENVIRONMENT;
    return status;
}

static lope_status unpack(void *context, const char *parcel, size_t size, lope_error *error) {
    PyGILState_STATE lock = PyGILState_Ensure();
    PyObject *result =
        PyObject_CallMethod(host_of(context), "unpack", "(y#)", parcel, (Py_ssize_t)size);
    return leave_trial(context, result, lock, error);
}

static lope_status enter(void *context, const lope_job *job, lope_error *error) {
    PyGILState_STATE lock = PyGILState_Ensure();
    const char *index = strchr(job->device, ':');
    PyObject *result =
        PyObject_CallMethod(host_of(context), "enter", "(NNdds)", path_of(job->folder),
                            lope_python_of_json(job->experiment->document), job->cpu, job->gpu,
                            job->cards ? job->cards
                            : index    ? index + 1
                                       : "");
    return leave_trial(context, result, lock, error);
}

static lope_status open_trial(void *context, const char *restore, const json_t *row,
                              lope_saving *saving, lope_error *error) {
    PyGILState_STATE lock = PyGILState_Ensure();
    PyObject *result = PyObject_CallMethod(host_of(context), "open_trial", "(NN)", path_of(restore),
                                           lope_python_of_json(row));
    if (result)
        *saving = (lope_saving)PyLong_AsLong(result);
    return leave_trial(context, result, lock, error);
}

static lope_status step(void *context, lope_step *taken, lope_error *error) {
    PyGILState_STATE lock = PyGILState_Ensure();
    PyObject *result = PyObject_CallMethod(host_of(context), "step", NULL), *report = NULL;
    int has_checkpoint = 0, has_ended = 0;
    if (result && PyArg_ParseTuple(result, "Opp", &report, &has_checkpoint, &has_ended))
        *taken = (lope_step){report == Py_None ? NULL : lope_json_of_python(report), has_checkpoint,
                             has_ended};
    return leave_trial(context, result, lock, error);
}

static lope_status save(void *context, const char *folder, lope_error *error) {
    PyGILState_STATE lock = PyGILState_Ensure();
    PyObject *result = PyObject_CallMethod(host_of(context), "save", "(N)", path_of(folder));
    return leave_trial(context, result, lock, error);
}

static lope_status close_trial(void *context, lope_error *error) {
    PyGILState_STATE lock = PyGILState_Ensure();
    PyObject *result = PyObject_CallMethod(host_of(context), "close_trial", NULL);
    return leave_trial(context, result, lock, error);
}

const lope_trial_source lope_python_trials = {
    terms, pack, compute, hear, is_impatient, unpack, enter, open_trial, step, save, close_trial};
