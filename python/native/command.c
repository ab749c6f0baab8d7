// The command line, with Python as its host.
#include "bridge.h"

#include "base/signals.h"
#include "cli/cli.h"

#include <stdlib.h>

// run_command(host, words: tuple[bytes, ...]) -> int
static PyObject *run_command(PyObject *module, PyObject *arguments) {
    (void)module;
    PyObject *host = NULL, *words = NULL;
    if (!PyArg_ParseTuple(arguments, "OO!", &host, &PyTuple_Type, &words))
        return NULL;
    int count = (int)PyTuple_Size(words), exit_status = 0;
    char **texts = calloc((size_t)count + 1, sizeof *texts);
    if (!texts)
        return PyErr_NoMemory();
    lope_bridge bridge;
    bool ready = lope_bridge_open(&bridge, host);
    for (int i = 0; ready && i < count; i++)
        ready = PyBytes_AsStringAndSize(PyTuple_GetItem(words, i), &texts[i], NULL) == 0;
    if (ready) {
        PyThreadState *thread = PyEval_SaveThread();
        exit_status = lope_cli_main(count, texts, &bridge.host);
        PyEval_RestoreThread(thread);
    }
    lope_bridge_close(&bridge);
    free(texts);
    return ready ? PyLong_FromLong(exit_status) : NULL;
}

static PyObject *is_signalled(PyObject *module, PyObject *nothing) {
    (void)module;
    (void)nothing;
    return PyBool_FromLong(lope_stop_signal());
}

int lope_native_add_command(PyObject *module) {
    static PyMethodDef functions[] = {
        {"run_command", run_command, METH_VARARGS, "Runs the command line, and gives its status."},
        {"is_signalled", is_signalled, METH_NOARGS, "Whether a signal asked the command to stop."},
        {NULL, NULL, 0, NULL}};
    return PyModule_AddFunctions(module, functions);
}
