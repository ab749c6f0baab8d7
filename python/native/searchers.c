// A searcher written in Python: see lope._tuning.searching.
#include "bridge.h"

#include "tune/hosting.h"

#define SEARCHING "lope._tuning.searching"

// Each of these gives a new reference, or NULL with an exception set.
static PyObject *dimensions_of(const lope_space *space) {
    static const char *const kinds[] = {
        [LOPE_GRID] = "grid",      [LOPE_CHOICE] = "choice",    [LOPE_UNIFORM] = "uniform",
        [LOPE_LOGUNIFORM] = "log", [LOPE_QUNIFORM] = "uniform", [LOPE_RANDINT] = "uniform",
        [LOPE_NORMAL] = "normal"};
    PyObject *list = PyList_New(space->count);
    for (int i = 0; list && i < space->count; i++) {
        const lope_dimension *one = &space->dimensions[i];
        PyObject *item =
            Py_BuildValue("(Nsdddidddd)", PyUnicode_DecodeFSDefault(one->name), kinds[one->kind],
                          one->low, one->high, one->step, one->parent, one->parent_low,
                          one->parent_high, one->mean, one->deviation);
        if (!item || PyList_SetItem(list, i, item) != 0)
            Py_CLEAR(list);
    }
    return list;
}

static PyObject *list_of(const double *point, int count) {
    PyObject *list = PyList_New(count);
    for (int i = 0; list && i < count; i++) {
        PyObject *item = PyFloat_FromDouble(point[i]);
        if (!item || PyList_SetItem(list, i, item) != 0)
            Py_CLEAR(list);
    }
    return list;
}

static lope_status open_search(void *context, const lope_experiment *experiment,
                               lope_error *error) {
    lope_bridge *bridge = context;
    PyGILState_STATE lock = PyGILState_Ensure();
    PyObject *result = lope_python_call(SEARCHING, "begin", "(ONN)", bridge->object,
                                        lope_python_of_json(experiment->document),
                                        dimensions_of(&experiment->tuning.space));
    return lope_bridge_leave(bridge, result, lock, LOPE_INVALID, error);
}

static lope_status suggest(void *context, int number, double *point, int count, lope_error *error) {
    lope_bridge *bridge = context;
    PyGILState_STATE lock = PyGILState_Ensure();
    PyObject *result = lope_python_call(SEARCHING, "suggest", "(OiN)", bridge->object, number,
                                        list_of(point, count));
    for (int i = 0; i < count && !PyErr_Occurred(); i++) {
        PyObject *item = PyList_GetItem(result, i);
        if (item)
            point[i] = PyFloat_AsDouble(item);
    }
    return lope_bridge_leave(bridge, result, lock, LOPE_INVALID, error);
}

static lope_status observe(void *context, const double *point, int count, double score,
                           lope_error *error) {
    lope_bridge *bridge = context;
    PyGILState_STATE lock = PyGILState_Ensure();
    PyObject *result = lope_python_call(SEARCHING, "observe", "(ONd)", bridge->object,
                                        list_of(point, count), score);
    return lope_bridge_leave(bridge, result, lock, LOPE_INVALID, error);
}

const lope_search_source lope_python_searchers = {open_search, suggest, observe};
