// What the files behind lope.algorithms share. All of it needs the GIL.
#ifndef LOPE_NATIVE_TRAINER_H
#define LOPE_NATIVE_TRAINER_H

#include "bridge.h"

#include "algo/learner.h"

// A converter for PyArg_ParseTuple's "O&", to a lope_path. It takes what os.fspath does.
int lope_path_of_python(PyObject *value, void *path);

// Takes over `value`. With a failed status, raises instead.
PyObject *lope_native_answer(lope_bridge *bridge, lope_status status, json_t *value,
                             const lope_error *error);

// Each adds its functions and types to the module. 0, or -1 with an exception set.
int lope_native_add_options(PyObject *module);

#endif
