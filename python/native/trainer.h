// What the files behind lope.algorithms share. All of it needs the GIL.
#ifndef LOPE_NATIVE_TRAINER_H
#define LOPE_NATIVE_TRAINER_H

#include "bridge.h"

#include "store/snapshot.h"

struct lope_actor;
struct lope_learner;

// A converter for PyArg_ParseTuple's "O&", to a lope_path. It takes what os.fspath does.
int lope_path_of_python(PyObject *value, void *path);

// Takes over `value`. With a failed status, raises instead.
PyObject *lope_native_answer(lope_bridge *bridge, lope_status status, json_t *value,
                             const lope_error *error);

// A Trainer that uses another's learner, on this thread, until it is taken back. NULL with an
// exception set, which may be taken back too.
PyObject *lope_trainer_lend(lope_bridge *bridge, struct lope_learner *learner);
void lope_trainer_take_back(PyObject *lent);

// A list of (name, dtype, shape, bytes), or NULL with an exception set.
PyObject *lope_python_of_tensors(const lope_snapshot *snapshot);

// A new reference to what lope._envs.spaces.Rows takes, with the policy's "state_words"
// added, or NULL with an exception set.
PyObject *lope_python_of_spaces(const struct lope_actor *actor);

// The arguments of an `act` method. The last three buffers may be empty.
typedef struct lope_acting_call {
    Py_buffer observations, actions, log_probs, values, states;
    bool explore;
} lope_acting_call;

// False with an exception set, and then nothing to release. Running needs no GIL.
bool lope_acting_parse(PyObject *arguments, lope_acting_call *call);
lope_status lope_acting_run(struct lope_actor *actor, const lope_acting_call *call,
                            lope_error *error);
void lope_acting_release(lope_acting_call *call);

// Each adds its functions and types to the module. 0, or -1 with an exception set.
int lope_native_add_type(PyObject *module, PyType_Spec *spec);
int lope_native_add_actor(PyObject *module);
int lope_native_add_checkpoints(PyObject *module);
int lope_native_add_options(PyObject *module);

#endif
