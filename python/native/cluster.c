// Trials on Ray. Where the experiment runs, the tuner's cluster is the host's `pool`: see
// lope._ray.pool. On a node, Worker is an ordinary executor: see lope._ray.post.
#include "trainer.h"

#include "tune/cluster.h"

// The fields of lope._ray.events.Event.
#define EVENT_BUILT "(iiNNNNyi)"
#define EVENT_PARSED "iiOpppyi"

// Calls a method of the pool, and takes over `arguments`, a tuple or NULL.
static PyObject *call(void *context, const char *method, PyObject *arguments) {
    PyObject *host = ((lope_bridge *)context)->object;
    return lope_python_call_on(arguments ? PyObject_GetAttrString(host, "pool") : NULL, method,
                               arguments);
}

static lope_status leave(void *context, PyObject *result, PyGILState_STATE lock,
                         lope_error *error) {
    bool by_signal = PyErr_Occurred() && PyErr_ExceptionMatches(PyExc_KeyboardInterrupt);
    return lope_bridge_leave(context, result, lock, by_signal ? LOPE_INTERRUPTED : LOPE_DEVICE,
                             error);
}

static lope_status open_pool(void *context, const lope_request *request, const lope_buffer *parcel,
                             double timeout_s, lope_grant *grant, lope_error *error) {
    PyGILState_STATE lock = PyGILState_Ensure();
    PyObject *result = lope_python_call(
        "lope._ray.pool", "open_for", "(OddddNy#d)", ((lope_bridge *)context)->object, request->cpu,
        request->spare_cpu, request->runner_cpu, request->gpu, PyBool_FromLong(request->waits),
        parcel->data, (Py_ssize_t)parcel->size, timeout_s);
    if (result)
        PyArg_ParseTuple(result, "dii", &grant->cpu, &grant->nodes, &grant->workers);
    return leave(context, result, lock, error);
}

static lope_status staff(void *context, int wanted, int *ready, lope_error *error) {
    PyGILState_STATE lock = PyGILState_Ensure();
    PyObject *result = call(context, "staff", Py_BuildValue("(i)", wanted));
    if (result)
        PyArg_Parse(result, "i", ready);
    return leave(context, result, lock, error);
}

// As the keywords of Worker.start.
static PyObject *python_of_job(const lope_job *job) {
    const lope_experiment *experiment = job->experiment;
    return Py_BuildValue(
        "{si sy sN sN sy sL sL si si si si sd sd ss sy sy}", "trial", job->trial, "folder",
        job->folder, "document", lope_python_of_json(experiment->document), "origins",
        lope_python_of_json(experiment->origins), "inheritance", job->inheritance, "inherits_at",
        (long long)job->inherits_at, "stops_at", (long long)job->stops_at, "needs_verdicts",
        job->needs_verdicts, "needs_saving", job->needs_saving, "checks_storage",
        job->checks_storage, "threads", job->threads, "cpu", job->cpu, "gpu", job->gpu, "device",
        job->device, "restore", job->restore, "plugin", job->plugin);
}

static lope_status start(void *context, const lope_job *job, lope_error *error) {
    PyGILState_STATE lock = PyGILState_Ensure();
    return leave(context, call(context, "start", Py_BuildValue("(N)", python_of_job(job))), lock,
                 error);
}

// These three only pass a word to the pool's thread. A second Ctrl-C is kept by the host.
static void tell(void *context, int trial, lope_verdict verdict) {
    PyGILState_STATE lock = PyGILState_Ensure();
    leave(context, call(context, "tell", Py_BuildValue("(ii)", trial, (int)verdict)), lock,
          &(lope_error){0});
}

static void interrupt(void *context) {
    PyGILState_STATE lock = PyGILState_Ensure();
    leave(context, call(context, "interrupt", PyTuple_New(0)), lock, &(lope_error){0});
}

static void close_pool(void *context) {
    PyGILState_STATE lock = PyGILState_Ensure();
    leave(context, call(context, "close", PyTuple_New(0)), lock, &(lope_error){0});
}

static lope_status wait_for_pool(void *context, double seconds, lope_event *event, json_t **row,
                                 lope_path *text, lope_error *error) {
    PyGILState_STATE lock = PyGILState_Ensure();
    PyObject *result = call(context, "wait", Py_BuildValue("(d)", seconds)), *given = NULL;
    int kind = 0, status = 0, awaits = 0, cannot_save = 0, is_repeated = 0;
    const char *words = NULL;
    if (result && result != Py_None &&
        PyArg_ParseTuple(result, EVENT_PARSED, &kind, &event->trial, &given, &awaits, &cannot_save,
                         &is_repeated, &words, &status)) {
        event->kind = (lope_event_kind)kind;
        event->awaits_verdict = awaits;
        event->cannot_save = cannot_save;
        event->is_repeated = is_repeated;
        event->status = (lope_status)status;
        lope_format(text->text, sizeof text->text, "%s", words);
        *row = given == Py_None ? NULL : lope_json_of_python(given);
    }
    return leave(context, result, lock, error);
}

const lope_cluster_source lope_python_cluster = {open_pool, staff,         start,     tell,
                                                 interrupt, wait_for_pool, close_pool};

typedef struct worker_object {
    PyObject_HEAD lope_bridge bridge;
    lope_executor *executor;
} worker_object;

static void free_worker(PyObject *object) {
    worker_object *self = (worker_object *)object;
    PyTypeObject *type = Py_TYPE(object);
    PyThreadState *thread = PyEval_SaveThread();
    lope_executor_destroy(self->executor);
    PyEval_RestoreThread(thread);
    lope_bridge_close(&self->bridge);
    PyObject_Free(object);
    Py_DECREF(type);
}

static lope_status set_up(worker_object *self, const char *bytes, size_t size, double timeout_s,
                          lope_error *error) {
    LOPE_TRY(lope_executor_create(self->bridge.host.worker, timeout_s, &self->executor, error));
    lope_buffer *parcel = lope_executor_parcel(self->executor);
    lope_buffer_add(parcel, bytes, size);
    return parcel->failed ? lope_out_of_memory(error) : LOPE_OK;
}

static PyObject *new_worker(PyTypeObject *type, PyObject *arguments, PyObject *keywords) {
    (void)keywords;
    PyObject *host = NULL;
    const char *bytes = NULL;
    Py_ssize_t size = 0;
    double timeout_s = 0;
    if (!PyArg_ParseTuple(arguments, "Oy#d", &host, &bytes, &size, &timeout_s))
        return NULL;
    worker_object *self = (worker_object *)PyType_GenericAlloc(type, 0);
    lope_error error;
    if (self && lope_bridge_open(&self->bridge, host)) {
        if (set_up(self, bytes, (size_t)size, timeout_s, &error) == LOPE_OK)
            return (PyObject *)self;
        lope_bridge_raise(&self->bridge, &error);
    }
    Py_XDECREF((PyObject *)self);
    return NULL;
}

// For "O&": bytes, or None for NULL.
static int optional_text(PyObject *value, void *text) {
    return value == Py_None || PyArg_Parse(value, "y", text);
}

static PyObject *start_job(PyObject *object, PyObject *arguments, PyObject *keywords) {
    static char *names[] = {
        "trial",          "folder",  "document",    "origins",  "inheritance",    "restore",
        "plugin",         "cards",   "inherits_at", "stops_at", "needs_verdicts", "needs_saving",
        "checks_storage", "threads", "cpu",         "gpu",      "device",         NULL};
    worker_object *self = (worker_object *)object;
    lope_experiment experiment = {0}; // only as much of one as the executor looks at
    lope_job job = {.experiment = &experiment};
    PyObject *document = NULL, *origins = NULL;
    long long inherits_at = 0, stops_at = 0;
    int needs_verdicts = 0, needs_saving = 0, checks_storage = 0;
    const char *device = NULL;
    if (!PyArg_ParseTupleAndKeywords(
            arguments, keywords, "iyOOO&O&O&O&LLpppidds", names, &job.trial, &job.folder, &document,
            &origins, optional_text, &job.inheritance, optional_text, &job.restore, optional_text,
            &job.plugin, optional_text, &job.cards, &inherits_at, &stops_at, &needs_verdicts,
            &needs_saving, &checks_storage, &job.threads, &job.cpu, &job.gpu, &device))
        return NULL;
    job.inherits_at = inherits_at;
    job.stops_at = stops_at;
    job.needs_verdicts = needs_verdicts;
    job.needs_saving = needs_saving;
    job.checks_storage = checks_storage;
    lope_format(job.device, sizeof job.device, "%s", device);
    experiment.document = lope_json_of_python(document);
    experiment.origins = experiment.document ? lope_json_of_python(origins) : NULL;
    experiment.tuning.trainable =
        json_string_value(json_object_get(experiment.document, "trainable"));
    lope_error error;
    if (experiment.origins && lope_executor_start(self->executor, &job, &error) != LOPE_OK)
        lope_bridge_raise(&self->bridge, &error);
    json_decref(experiment.document);
    json_decref(experiment.origins);
    return PyErr_Occurred() ? NULL : Py_NewRef(Py_None);
}

static PyObject *tell_worker(PyObject *object, PyObject *arguments) {
    int trial = 0, verdict = 0;
    if (!PyArg_ParseTuple(arguments, "ii", &trial, &verdict))
        return NULL;
    lope_executor_tell(((worker_object *)object)->executor, trial, (lope_verdict)verdict);
    return Py_NewRef(Py_None);
}

static PyObject *interrupt_worker(PyObject *object, PyObject *unused) {
    (void)unused;
    lope_executor_interrupt(((worker_object *)object)->executor);
    return Py_NewRef(Py_None);
}

static PyObject *wait_for_worker(PyObject *object, PyObject *arguments) {
    worker_object *self = (worker_object *)object;
    double seconds = 0;
    if (!PyArg_ParseTuple(arguments, "d", &seconds))
        return NULL;
    lope_event event;
    lope_error error;
    PyThreadState *thread = PyEval_SaveThread();
    lope_status status = lope_executor_wait(self->executor, seconds, &event, &error);
    PyEval_RestoreThread(thread);
    if (status != LOPE_OK)
        return lope_bridge_raise(&self->bridge, &error);
    if (event.kind == LOPE_EVENT_NONE)
        return Py_NewRef(Py_None);
    return Py_BuildValue(EVENT_BUILT, (int)event.kind, event.trial, lope_python_of_json(event.row),
                         PyBool_FromLong(event.awaits_verdict), PyBool_FromLong(event.cannot_save),
                         PyBool_FromLong(event.is_repeated), event.text ? event.text : "",
                         (int)event.status);
}

int lope_native_add_cluster(PyObject *module) {
    static PyMethodDef methods[] = {
        {"start", (PyCFunction)(void (*)(void))start_job, METH_VARARGS | METH_KEYWORDS,
         "Starts a job."},
        {"tell", tell_worker, METH_VARARGS, "Gives the trial its verdict."},
        {"interrupt", interrupt_worker, METH_NOARGS, "Asks the trial to save and end."},
        {"wait", wait_for_worker, METH_VARARGS, "The next event, or None."},
        {NULL, NULL, 0, NULL}};
    static PyType_Slot slots[] = {{Py_tp_new, (void *)new_worker},
                                  {Py_tp_dealloc, (void *)free_worker},
                                  {Py_tp_methods, methods},
                                  {0, NULL}};
    static PyType_Spec spec = {"lope._native.Worker", sizeof(worker_object), 0, Py_TPFLAGS_DEFAULT,
                               slots};
    return lope_native_add_type(module, &spec);
}
