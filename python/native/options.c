// The option table and the metrics' spellings as data, and checking settings against them.
#include "trainer.h"

#include "config/listing.h"
#include "config/metric.h"
#include "config/values.h"

// A new reference, or NULL if memory ran out.
static json_t *describe(const lope_option *option) {
    json_t *written = NULL, *usual = NULL, *aliases = json_array();
    if (option->fallback && lope_option_default(option, &written, &(lope_error){0}) == LOPE_OK &&
        option->type != LOPE_OPTION_IGNORED && option->type != LOPE_OPTION_STOP)
        lope_option_read(option, (lope_node){.value = written}, NULL, &usual);
    json_decref(written);
    bool whole = aliases != NULL;
    for (int i = 0; whole && i < LOPE_MAX_ALIASES && option->aliases[i]; i++)
        whole = json_array_append_new(aliases, json_string(option->aliases[i])) == 0;
    json_t *described =
        json_pack("{ss sO sO? sb sb sb}", "path", option->path, "aliases", whole ? aliases : NULL,
                  "default", usual, "takes_none", option->null_means != NULL, "is_derived",
                  option->derivation != NULL, "is_mapping", option->type == LOPE_OPTION_MAPPING);
    json_decref(aliases);
    json_decref(usual);
    return described;
}

static PyObject *option_table(PyObject *module, PyObject *unused) {
    (void)module, (void)unused;
    json_t *table = json_object();
    lope_algorithm_info info;
    bool whole = table != NULL;
    for (int algorithm = 0; whole && lope_algorithm_info_at(algorithm, &info); algorithm++) {
        json_t *options = json_array();
        whole = json_object_set_new(table, info.name, options) == 0;
        lope_option option;
        for (int index = 0; whole && lope_option_at(algorithm, index, &option); index++)
            whole = json_array_append_new(options, describe(&option)) == 0;
    }
    PyObject *converted = whole ? lope_python_of_json(table) : PyErr_NoMemory();
    json_decref(table);
    return converted;
}

static PyObject *option_allows(PyObject *module, PyObject *arguments) {
    (void)module;
    const char *run = NULL, *path = NULL;
    PyObject *given = NULL;
    if (!PyArg_ParseTuple(arguments, "ssO", &run, &path, &given))
        return NULL;
    json_t *value = lope_json_of_python(given), *usual = NULL;
    if (!value)
        return NULL;
    int algorithm = 0;
    lope_option option;
    bool allows = lope_algorithm_find(run, &algorithm, &(lope_error){0}) == LOPE_OK &&
                  lope_option_find(algorithm, path, &option) >= 0 &&
                  (option.type == LOPE_OPTION_IGNORED || lope_holds_space(value) ||
                   lope_option_read(&option, (lope_node){.value = value}, NULL, &usual) == LOPE_OK);
    json_decref(usual);
    json_decref(value);
    return PyBool_FromLong(allows);
}

static PyObject *absent_algorithm(PyObject *module, PyObject *arguments) {
    (void)module;
    const char *name = NULL;
    if (!PyArg_ParseTuple(arguments, "s", &name))
        return NULL;
    lope_error error;
    return Py_BuildValue("z", lope_refuse_absent_algorithm(name, &error) ? error.message : NULL);
}

static PyObject *fill_in(PyObject *module, PyObject *arguments) {
    (void)module;
    PyObject *host = NULL, *given = NULL, *filled = NULL;
    lope_sources sources = {0};
    if (!PyArg_ParseTuple(arguments, "OsO", &host, &sources.file, &given))
        return NULL;
    lope_bridge bridge;
    json_t *document = lope_bridge_open(&bridge, host) ? lope_json_of_python(given) : NULL;
    if (document) {
        lope_experiment experiment;
        lope_error error;
        sources.json = document;
        lope_status status = lope_experiment_load(&sources, NULL, &experiment, &error);
        filled = lope_native_answer(&bridge, status, json_incref(experiment.document), &error);
        lope_experiment_release(&experiment);
    }
    json_decref(document);
    lope_bridge_close(&bridge);
    return filled;
}

static PyObject *metric_spellings(PyObject *module, PyObject *unused) {
    (void)module, (void)unused;
    PyObject *spellings = PyDict_New();
    const char *old = NULL, *now = NULL;
    for (size_t index = 0; spellings && lope_metric_spelling_at(index, &old, &now); index++) {
        PyObject *current = PyUnicode_FromString(now);
        if (!current || PyDict_SetItemString(spellings, old, current) != 0)
            Py_CLEAR(spellings);
        Py_XDECREF(current);
    }
    return spellings;
}

int lope_native_add_options(PyObject *module) {
    static PyMethodDef functions[] = {{"option_table", option_table, METH_NOARGS, NULL},
                                      {"option_allows", option_allows, METH_VARARGS, NULL},
                                      {"absent_algorithm", absent_algorithm, METH_VARARGS, NULL},
                                      {"fill_in", fill_in, METH_VARARGS, NULL},
                                      {"metric_spellings", metric_spellings, METH_NOARGS, NULL},
                                      {NULL, NULL, 0, NULL}};
    return PyModule_AddFunctions(module, functions);
}
