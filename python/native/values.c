// JSON values as Python's, and back.
#include "bridge.h"

#include <math.h>
#include <string.h>

static PyObject *text_of(const char *text, size_t size) {
    return PyUnicode_DecodeUTF8(text, (Py_ssize_t)size, "surrogateescape");
}

static PyObject *dict_of(const json_t *object) {
    PyObject *dict = PyDict_New();
    const char *key = NULL;
    json_t *member = NULL;
    json_object_foreach((json_t *)object, key, member) {
        PyObject *name = dict ? text_of(key, strlen(key)) : NULL;
        PyObject *value = name ? lope_python_of_json(member) : NULL;
        if (!value || PyDict_SetItem(dict, name, value) != 0)
            Py_CLEAR(dict);
        Py_XDECREF(name);
        Py_XDECREF(value);
    }
    return dict;
}

static PyObject *list_of(const json_t *array) {
    PyObject *list = PyList_New((Py_ssize_t)json_array_size(array));
    for (size_t i = 0; list && i < json_array_size(array); i++) {
        PyObject *item = lope_python_of_json(json_array_get(array, i));
        if (!item || PyList_SetItem(list, (Py_ssize_t)i, item) != 0)
            Py_CLEAR(list);
    }
    return list;
}

PyObject *lope_python_of_json(const json_t *value) {
    if (json_is_object(value))
        return dict_of(value);
    if (json_is_array(value))
        return list_of(value);
    if (json_is_string(value))
        return text_of(json_string_value(value), json_string_length(value));
    if (json_is_integer(value))
        return PyLong_FromLongLong(json_integer_value(value));
    if (json_is_real(value))
        return PyFloat_FromDouble(json_real_value(value));
    return json_is_boolean(value) ? PyBool_FromLong(json_is_true(value)) : Py_NewRef(Py_None);
}

// Gives up on `value` unless `failed` is 0.
static json_t *unless(int failed, json_t *value) {
    if (!failed && value && !PyErr_Occurred())
        return value;
    json_decref(value);
    if (!PyErr_Occurred())
        PyErr_NoMemory();
    return NULL;
}

static json_t *object_of(PyObject *dict) {
    json_t *object = unless(0, json_object());
    PyObject *key = NULL, *member = NULL;
    for (Py_ssize_t at = 0; object && PyDict_Next(dict, &at, &key, &member);) {
        const char *name = PyUnicode_AsUTF8AndSize(key, NULL);
        object =
            unless(!name || json_object_set_new(object, name, lope_json_of_python(member)), object);
    }
    return object;
}

static json_t *array_of(PyObject *sequence) {
    json_t *array = unless(0, json_array());
    for (Py_ssize_t i = 0; array && i < PySequence_Size(sequence); i++) {
        PyObject *item = PySequence_GetItem(sequence, i);
        array = unless(!item || json_array_append_new(array, lope_json_of_python(item)), array);
        Py_XDECREF(item);
    }
    return array;
}

// In an ASCII locale, Python holds the other bytes of a path as surrogates.
static json_t *string_of(PyObject *value) {
    PyObject *bytes = PyUnicode_AsEncodedString(value, "utf-8", "surrogateescape");
    PyObject *checked = bytes ? PyUnicode_FromEncodedObject(bytes, "utf-8", NULL) : NULL;
    json_t *string =
        checked ? unless(0, json_stringn(PyBytes_AsString(bytes), (size_t)PyBytes_Size(bytes)))
                : NULL;
    Py_XDECREF(checked);
    Py_XDECREF(bytes);
    return string;
}

json_t *lope_json_of_python(PyObject *value) {
    if (value == Py_None)
        return json_null();
    if (PyBool_Check(value))
        return json_boolean(value == Py_True);
    if (PyLong_Check(value))
        return unless(0, json_integer(PyLong_AsLongLong(value)));
    if (PyFloat_Check(value)) {
        double number = PyFloat_AsDouble(value);
        return isfinite(number) ? unless(0, json_real(number)) : json_null();
    }
    if (PyUnicode_Check(value))
        return string_of(value);
    if (!PyDict_Check(value) && !PyList_Check(value) && !PyTuple_Check(value)) {
        PyErr_Format(PyExc_TypeError, "%R cannot be stored as JSON", value);
        return NULL;
    }
    if (Py_EnterRecursiveCall(" in a value for lope"))
        return NULL;
    json_t *converted = PyDict_Check(value) ? object_of(value) : array_of(value);
    Py_LeaveRecursiveCall();
    return converted;
}
