// Starting, resuming and reading experiments, for lope._tuning.driver.
#include "bridge.h"

#include "cli/command.h"
#include "cli/standing.h"
#include "store/results.h"
#include "store/shelf.h"
#include "tune/folder.h"

// What either way of running an experiment was given.
typedef struct request {
    PyObject *host, *settings;
    const char *source, *folder; // `folder` is to be resumed, unless there is a `source`
    int trust, quiet;
} request;

static int follow(const request *asked, const json_t *settings, const lope_listener *listener,
                  lope_console *console) {
    if (!asked->source) {
        lope_sources amendments = {.changes = settings};
        return lope_resume_and_follow(asked->folder, &amendments, asked->trust, listener, console);
    }
    lope_experiment experiment;
    lope_error error;
    if (lope_experiment_load(&(lope_sources){.file = asked->source, .json = settings}, listener,
                             &experiment, &error) != LOPE_OK)
        return lope_report_error(console, &error);
    return lope_start_and_follow(&experiment, asked->folder, listener, console);
}

static PyObject *run(const request *asked) {
    lope_bridge bridge;
    PyObject *folder = NULL;
    json_t *settings =
        lope_bridge_open(&bridge, asked->host) ? lope_json_of_python(asked->settings) : NULL;
    if (settings) {
        lope_console console = {.host = &bridge.host, .quiet = asked->quiet, .in_script = true};
        PyThreadState *thread = PyEval_SaveThread();
        int exit_status = follow(asked, settings, &bridge.listener, &console);
        lope_console_release(&console);
        PyEval_RestoreThread(thread);
        if (exit_status >= LOPE_EXIT_SIGNAL)
            console.failure.status = LOPE_INTERRUPTED;
        folder = console.failure.status == LOPE_OK ? PyUnicode_DecodeFSDefault(console.folder.text)
                                                   : lope_bridge_raise(&bridge, &console.failure);
    }
    json_decref(settings);
    lope_bridge_close(&bridge);
    return folder;
}

static PyObject *start_experiment(PyObject *module, PyObject *arguments) {
    (void)module;
    request asked = {0};
    PyObject *out = NULL;
    if (!PyArg_ParseTuple(arguments, "OsOOp", &asked.host, &asked.source, &asked.settings, &out,
                          &asked.quiet) ||
        (out != Py_None && !PyArg_Parse(out, "y", &asked.folder)))
        return NULL;
    return run(&asked);
}

static PyObject *resume_experiment(PyObject *module, PyObject *arguments) {
    (void)module;
    request asked = {0};
    PyObject *folder = NULL;
    if (!PyArg_ParseTuple(arguments, "OO&Opp", &asked.host, PyUnicode_FSConverter, &folder,
                          &asked.settings, &asked.trust, &asked.quiet))
        return NULL;
    asked.folder = PyBytes_AsString(folder);
    PyObject *resumed = run(&asked);
    Py_DECREF(folder);
    return resumed;
}

// Leaves a reference in `*value`, which the caller releases whatever the status.
typedef lope_status reader(const char *folder, json_t **value, lope_error *error);

// For a function of (host, folder).
static PyObject *read_with(reader *read, PyObject *arguments) {
    PyObject *host = NULL, *folder = NULL, *converted = NULL;
    if (!PyArg_ParseTuple(arguments, "OO&", &host, PyUnicode_FSConverter, &folder))
        return NULL;
    lope_bridge bridge;
    if (lope_bridge_open(&bridge, host)) {
        json_t *value = NULL;
        lope_error error;
        const char *path = PyBytes_AsString(folder);
        PyThreadState *thread = PyEval_SaveThread();
        lope_status status = read(path, &value, &error);
        PyEval_RestoreThread(thread);
        converted =
            status == LOPE_OK ? lope_python_of_json(value) : lope_bridge_raise(&bridge, &error);
        json_decref(value);
    }
    lope_bridge_close(&bridge);
    Py_DECREF(folder);
    return converted;
}

// Takes over `item`.
static lope_status append(json_t *list, json_t *item, lope_error *error) {
    return json_array_append_new(list, item) == 0 ? LOPE_OK : lope_out_of_memory(error);
}

static lope_status experiment_in(const char *folder, json_t **document, lope_error *error) {
    lope_experiment experiment;
    LOPE_TRY(lope_folder_read(folder, NULL, NULL, &experiment, error));
    *document = json_incref(experiment.document);
    lope_experiment_release(&experiment);
    return LOPE_OK;
}

static lope_status describe(lope_overview *overview, json_t **standing, lope_error *error) {
    LOPE_TRY(lope_summarise_standing(overview, standing, error));
    if (json_object_set_new(*standing, "dir", json_string_nocheck(overview->folder.text)) != 0 ||
        json_object_set_new(*standing, "trials", json_array()) != 0)
        return lope_out_of_memory(error);
    for (int number = 0; number < lope_listed_trials(overview); number++) {
        json_t *trial = NULL;
        LOPE_TRY(lope_overview_trial(overview, number, &trial, error));
        LOPE_TRY(append(json_object_get(*standing, "trials"), trial, error));
    }
    return LOPE_OK;
}

static lope_status overview_of(const char *folder, json_t **standing, lope_error *error) {
    lope_overview *overview = NULL;
    LOPE_TRY(lope_overview_open(folder, NULL, &overview, error));
    lope_status status = describe(overview, standing, error);
    lope_overview_close(overview);
    return status;
}

static lope_status add_row(void *rows, const json_t *row, uint64_t end, lope_error *error) {
    (void)end;
    return append(rows, json_incref((json_t *)row), error);
}

static lope_status rows_in(const char *folder, json_t **rows, lope_error *error) {
    *rows = json_array();
    return *rows ? lope_results_each(folder, add_row, *rows, error) : lope_out_of_memory(error);
}

// Each is [name, iteration], with null for one from the middle of an iteration.
static lope_status checkpoints_in(const char *folder, json_t **list, lope_error *error) {
    lope_shelf *shelf = NULL;
    LOPE_TRY(lope_shelf_open(folder, NULL, NULL, &shelf, error));
    *list = json_array();
    lope_status status = *list ? LOPE_OK : lope_out_of_memory(error);
    for (size_t i = 0; i < lope_shelf_count(shelf) && status == LOPE_OK; i++) {
        const lope_checkpoint_entry *entry = lope_shelf_entry(shelf, i);
        lope_position at = entry->position;
        if (entry->kind != LOPE_CHECKPOINT_UNREADABLE)
            status = append(*list,
                            json_pack("[so]", entry->name.text,
                                      at.updates ? json_null() : json_integer(at.iterations)),
                            error);
    }
    lope_shelf_close(shelf);
    return status;
}

#define READING(name, read)                                                                        \
    static PyObject *name(PyObject *module, PyObject *arguments) {                                 \
        (void)module;                                                                              \
        return read_with(read, arguments);                                                         \
    }

READING(read_experiment, experiment_in)
READING(read_overview, overview_of)
READING(read_rows, rows_in)
READING(read_checkpoints, checkpoints_in)

int lope_native_add_tuner(PyObject *module) {
    static PyMethodDef functions[] = {
        {"start_experiment", start_experiment, METH_VARARGS, "Runs one, and gives its folder."},
        {"resume_experiment", resume_experiment, METH_VARARGS, "Carries on with one."},
        {"read_experiment", read_experiment, METH_VARARGS, "An experiment's stored settings."},
        {"read_overview", read_overview, METH_VARARGS, "How an experiment stands."},
        {"read_rows", read_rows, METH_VARARGS, "A trial's rows."},
        {"read_checkpoints", read_checkpoints, METH_VARARGS, "A trial's checkpoints."},
        {NULL, NULL, 0, NULL}};
    return PyModule_AddFunctions(module, functions);
}
