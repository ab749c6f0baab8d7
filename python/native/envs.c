// Python's environments as the library's source of them, and the loop that steps them.
#include "bridge.h"

#include "env/external.h"
#include "env/roster.h"

#include <stdlib.h>
#include <string.h>

static const char package[] = "lope._envs.source";

// A lope._envs.batch.Batch.
typedef struct python_batch {
    PyObject *object, *send, *receive; // `send` is None if there is nothing to do before `receive`
    Py_buffer views[LOPE_BATCH_ARRAYS];
    Py_buffer picture; // the one that is lent, if it is filmed
} python_batch;

// Ends a host function: takes over what Python returned, and gives up the GIL.
static lope_status finish(lope_bridge *bridge, PyObject *result, PyGILState_STATE lock,
                          lope_error *error) {
    return lope_bridge_leave(bridge, result, lock, LOPE_ENVIRONMENT, error);
}

static lope_status claims(void *context, const lope_training *training, bool *claimed,
                          lope_error *error) {
    lope_bridge *bridge = context;
    PyGILState_STATE lock = PyGILState_Ensure();
    PyObject *answer = lope_python_call(package, "claims", "(OsN)", bridge->object, training->env,
                                        lope_python_of_json(training->options));
    *claimed = answer == Py_True;
    return finish(bridge, answer, lock, error);
}

static lope_status check(void *context, const char *env, lope_error *error) {
    lope_bridge *bridge = context;
    PyGILState_STATE lock = PyGILState_Ensure();
    return finish(bridge, lope_python_call(package, "check", "(Os)", bridge->object, env), lock,
                  error);
}

static lope_status map_agents(void *context, const lope_training *training, const json_t *agents,
                              json_t **policies, lope_error *error) {
    lope_bridge *bridge = context;
    PyGILState_STATE lock = PyGILState_Ensure();
    PyObject *answer =
        lope_python_call(package, "map_agents", "(OsN)", bridge->object,
                         lope_mapping_function(training), lope_python_of_json(agents));
    *policies = answer ? lope_json_of_python(answer) : NULL;
    if (!*policies)
        Py_CLEAR(answer);
    return finish(bridge, answer, lock, error);
}

// Sets an exception if it fails.
static void take_up(python_batch *self, lope_env_batch *batch) {
    self->send = PyObject_GetAttrString(self->object, "send");
    self->receive = self->send ? PyObject_GetAttrString(self->object, "receive") : NULL;
    PyObject *arrays = self->receive ? PyObject_GetAttrString(self->object, "arrays") : NULL;
    bool whole = arrays != NULL;
    for (int i = 0; whole && i < LOPE_BATCH_ARRAYS; i++) {
        PyObject *array = PyTuple_GetItem(arrays, i);
        whole = array && PyObject_GetBuffer(array, &self->views[i], PyBUF_WRITABLE) == 0;
        batch->arrays[i] = self->views[i].buf;
    }
    PyObject *description = whole ? PyObject_GetAttrString(self->object, "description") : NULL;
    batch->description = description ? lope_json_of_python(description) : NULL;
    Py_XDECREF(description);
    Py_XDECREF(arrays);
}

static lope_status open_with(const char *function, lope_bridge *bridge,
                             const lope_envs_request *request, lope_env_batch *batch,
                             lope_error *error) {
    python_batch *self = calloc(1, sizeof *self);
    if (!self)
        return lope_out_of_memory(error);
    batch->handle = self;
    PyGILState_STATE lock = PyGILState_Ensure();
    const lope_training *training = request->training;
    self->object = lope_python_call(package, function, "(OsNIOI)", bridge->object, training->env,
                                    lope_python_of_json(training->options), request->copies,
                                    request->evaluates ? Py_True : Py_False, request->runner);
    if (self->object)
        take_up(self, batch);
    return finish(bridge, NULL, lock, error);
}

static lope_status open_batch(void *context, const lope_envs_request *request,
                              lope_env_batch *batch, lope_error *error) {
    return open_with("open_batch", context, request, batch, error);
}

static lope_status open_filmed(void *context, const lope_envs_request *request,
                               lope_env_batch *batch, lope_error *error) {
    return open_with("open_filmed", context, request, batch, error);
}

// Python has checked that it is a contiguous array of [height][width][3] bytes.
static lope_status lend_picture(void *context, void *handle, lope_picture *picture,
                                double *step_seconds, lope_error *error) {
    python_batch *self = handle;
    Py_buffer *view = &self->picture;
    PyGILState_STATE lock = PyGILState_Ensure();
    PyBuffer_Release(view);
    PyObject *answer = PyObject_CallMethod(self->object, "picture", NULL), *array = NULL;
    if (answer && PyArg_ParseTuple(answer, "Od", &array, step_seconds) &&
        PyObject_GetBuffer(array, view, PyBUF_C_CONTIGUOUS) == 0)
        *picture = (lope_picture){(int)view->shape[1], (int)view->shape[0], view->buf};
    return finish(context, answer, lock, error);
}

static lope_status reset(void *context, void *handle, word seed, lope_error *error) {
    python_batch *self = handle;
    PyGILState_STATE lock = PyGILState_Ensure();
    return finish(context, PyObject_CallMethod(self->object, "reset", "(I)", seed), lock, error);
}

static lope_status call_part(void *context, PyObject *method, word part, lope_error *error) {
    if (method == Py_None)
        return LOPE_OK;
    PyGILState_STATE lock = PyGILState_Ensure();
    return finish(context, PyObject_CallFunction(method, "I", part), lock, error);
}

static lope_status send_part(void *context, void *handle, word part, lope_error *error) {
    return call_part(context, ((python_batch *)handle)->send, part, error);
}

static lope_status receive_part(void *context, void *handle, word part, lope_error *error) {
    return call_part(context, ((python_batch *)handle)->receive, part, error);
}

static lope_status settle(void *context, void *handle, lope_error *error) {
    python_batch *self = handle;
    PyGILState_STATE lock = PyGILState_Ensure();
    return finish(context, PyObject_CallMethod(self->object, "settle", NULL), lock, error);
}

static void dismiss(void *context, void *handle) {
    PyGILState_STATE lock = PyGILState_Ensure();
    lope_bridge_tell(context, ((python_batch *)handle)->object, "dismiss");
    PyGILState_Release(lock);
}

static void close_batch(void *context, void *handle) {
    python_batch *self = handle;
    PyGILState_STATE lock = PyGILState_Ensure();
    for (int i = 0; i < LOPE_BATCH_ARRAYS; i++)
        PyBuffer_Release(&self->views[i]);
    PyBuffer_Release(&self->picture);
    lope_bridge_tell(context, self->object, "close");
    Py_XDECREF(self->send);
    Py_XDECREF(self->receive);
    Py_XDECREF(self->object);
    PyGILState_Release(lock);
    free(self);
}

const lope_env_source lope_python_envs = {.claims = claims,
                                          .check = check,
                                          .map_agents = map_agents,
                                          .open = open_batch,
                                          .open_filmed = open_filmed,
                                          .picture = lend_picture,
                                          .reset = reset,
                                          .send = send_part,
                                          .receive = receive_part,
                                          .settle = settle,
                                          .dismiss = dismiss,
                                          .close = close_batch};

// Takes over `value`, which is NULL if memory ran out. A refusal is a ConfigError.
static PyObject *answer_with(lope_status status, json_t *value, const lope_error *error) {
    PyObject *result = value ? lope_python_of_json(value) : NULL;
    if (status == LOPE_INVALID) {
        PyObject *refusal = lope_python_call("lope.errors", "ConfigError", "(s)", error->message);
        if (refusal)
            PyErr_SetObject((PyObject *)Py_TYPE(refusal), refusal);
        Py_XDECREF(refusal);
    } else if (!value) {
        PyErr_NoMemory();
    }
    json_decref(value);
    return result;
}

// The rows' layout, and as "spaces" the spaces as the library keeps them.
static PyObject *spaces_layout(PyObject *module, PyObject *both) {
    (void)module;
    json_t *json = lope_json_of_python(both);
    if (!json)
        return NULL;
    lope_spaces spaces = {0};
    lope_error error;
    lope_status status = lope_spaces_parse(json, &spaces, &error);
    json_t *layout = status == LOPE_OK ? lope_spaces_layout_json(&spaces) : NULL;
    if (layout && json_object_set_new(layout, "spaces", lope_spaces_json(&spaces)) != 0) {
        json_decref(layout);
        layout = NULL;
    }
    lope_spaces_release(&spaces);
    json_decref(json);
    return answer_with(status, layout, &error);
}

// seating(options, env, description) gives lope_roster_json.
static PyObject *seating(PyObject *module, PyObject *arguments) {
    (void)module;
    PyObject *given_options = NULL, *given = NULL, *result = NULL;
    const char *env = NULL;
    if (!PyArg_ParseTuple(arguments, "OsO", &given_options, &env, &given))
        return NULL;
    json_t *options = lope_json_of_python(given_options);
    json_t *description = options ? lope_json_of_python(given) : NULL;
    if (description) {
        lope_training training = {.options = options};
        training.config.max_agents =
            (int)json_integer_value(json_object_get(options, "max_agents"));
        lope_roster roster = {0};
        lope_error error;
        lope_status status = lope_roster_create(&roster, &training, env, description, 1, &error);
        result = answer_with(status, status == LOPE_OK ? lope_roster_json(&roster) : NULL, &error);
        lope_roster_release(&roster);
    }
    json_decref(description);
    json_decref(options);
    return result;
}

// policy_of_agent(options, agent)
static PyObject *policy_of_agent(PyObject *module, PyObject *arguments) {
    (void)module;
    PyObject *given = NULL;
    const char *agent = NULL, *policy = NULL;
    json_t *options =
        PyArg_ParseTuple(arguments, "Os", &given, &agent) ? lope_json_of_python(given) : NULL;
    if (!options)
        return NULL;
    lope_error error;
    lope_status status =
        lope_policy_of_agent(&(lope_training){.options = options}, agent, &policy, &error);
    json_t *name = status == LOPE_OK ? json_string(policy) : NULL;
    json_decref(options);
    return answer_with(status, name, &error);
}

// Copies an array of floats or doubles into a row of `rows`, if it has that row's shape.
static bool copy_observation(PyObject *observation, const Py_buffer *rows, Py_ssize_t row) {
    Py_buffer view;
    if (PyObject_GetBuffer(observation, &view, PyBUF_C_CONTIGUOUS | PyBUF_FORMAT) != 0)
        return false;
    bool fits = view.ndim == rows->ndim - 1;
    for (int axis = 0; fits && axis < view.ndim; axis++)
        fits = view.shape[axis] == rows->shape[axis + 1];
    float *to = (float *)((char *)rows->buf + row * rows->strides[0]);
    if (fits && strcmp(view.format, "f") == 0)
        memcpy(to, view.buf, (size_t)view.len);
    else if (fits && strcmp(view.format, "d") == 0)
        for (size_t i = 0; i < (size_t)view.len / sizeof(double); i++)
            to[i] = (float)((const double *)view.buf)[i];
    else
        fits = false;
    PyBuffer_Release(&view);
    return fits;
}

// Files the usual result of a step: one array, a number, and an episode that goes on.
static bool file_result(PyObject *result, const Py_buffer *observations, Py_ssize_t row,
                        float *reward) {
    if (!observations->obj || !PyTuple_Check(result) || PyTuple_Size(result) != 5)
        return false;
    PyObject *info = PyTuple_GetItem(result, 4);
    if (PyDict_Check(info) && PyDict_Size(info) > 0 && PyDict_GetItemString(info, "action_mask"))
        return false;
    *reward = (float)PyFloat_AsDouble(PyTuple_GetItem(result, 1));
    bool filed = !PyErr_Occurred() && PyObject_IsTrue(PyTuple_GetItem(result, 2)) == 0 &&
                 PyObject_IsTrue(PyTuple_GetItem(result, 3)) == 0 &&
                 copy_observation(PyTuple_GetItem(result, 0), observations, row);
    PyErr_Clear(); // the general path says what is wrong
    return filed;
}

// `actions` has each copy's. Or `choices` is not empty, and has each copy's place in it.
static PyObject *step_copies(PyObject *module, PyObject *arguments) {
    (void)module;
    PyObject *steps = NULL, *actions = NULL, *shown = NULL, *file = NULL, *blame = NULL;
    Py_buffer choices, resting, rewards, endings, observations = {0};
    if (!PyArg_ParseTuple(arguments, "O!O!y*Oy*w*w*OO", &PyList_Type, &steps, &PyList_Type,
                          &actions, &choices, &shown, &resting, &rewards, &endings, &file, &blame))
        return NULL;
    bool failed = shown != Py_None &&
                  PyObject_GetBuffer(shown, &observations, PyBUF_C_CONTIGUOUS | PyBUF_WRITABLE);
    for (Py_ssize_t row = 0; !failed && row < PyList_Size(steps); row++) {
        ((word *)endings.buf)[row] = 0;
        if (((const word *)resting.buf)[row])
            continue;
        PyObject *action = PyList_GetItem(
            actions, choices.len ? (Py_ssize_t)((const float *)choices.buf)[row] : row);
        PyObject *result =
            action ? PyObject_CallFunctionObjArgs(PyList_GetItem(steps, row), action, NULL) : NULL;
        if (!result) {
            PyObject *type = NULL, *exception = NULL, *traceback = NULL;
            PyErr_Fetch(&type, &exception, &traceback);
            PyErr_NormalizeException(&type, &exception, &traceback);
            Py_XDECREF(PyObject_CallFunction(blame, "On", exception, row));
            PyErr_Restore(type, exception, traceback);
        } else if (!file_result(result, &observations, row, (float *)rewards.buf + row)) {
            Py_XDECREF(PyObject_CallFunction(file, "nO", row, result));
        }
        Py_XDECREF(result);
        failed = PyErr_Occurred() != NULL;
    }
    PyBuffer_Release(&observations);
    PyBuffer_Release(&endings);
    PyBuffer_Release(&rewards);
    PyBuffer_Release(&resting);
    PyBuffer_Release(&choices);
    return failed ? NULL : Py_NewRef(Py_None);
}

int lope_native_add_envs(PyObject *module) {
    static PyMethodDef functions[] = {{"spaces_layout", spaces_layout, METH_O, NULL},
                                      {"seating", seating, METH_VARARGS, NULL},
                                      {"policy_of_agent", policy_of_agent, METH_VARARGS, NULL},
                                      {"step_copies", step_copies, METH_VARARGS, NULL},
                                      {NULL, NULL, 0, NULL}};
    return PyModule_AddFunctions(module, functions);
}
