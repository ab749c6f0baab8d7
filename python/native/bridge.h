// What the parts of the extension module lope._native share. It uses CPython's limited API.
//
// An entry point gives up the GIL while the library works, and a host function takes it back.
#ifndef LOPE_NATIVE_BRIDGE_H
#define LOPE_NATIVE_BRIDGE_H

#include <Python.h>

#include "base/error.h"
#include "base/listener.h"
#include "store/buffer.h"

#include <jansson.h>

// A lope._host.Host, as the library sees it. The context of the listener and of every host table.
typedef struct lope_bridge {
    PyObject *object; // owned
    lope_host host;
    lope_listener listener;
    PyObject *worker; // owned: the bytes that host.worker points to
    const char *worker_words[16];
    int runner_threads; // that are alive
} lope_bridge;

// All of these need the GIL.

// `bridge` must not move afterwards. False with an exception set. Close it in either case.
bool lope_bridge_open(lope_bridge *bridge, PyObject *host);
void lope_bridge_close(lope_bridge *bridge);

// Calls a function of one of the package's modules, which is imported if need be. `format` is
// Py_BuildValue's, of a tuple. A new reference, or NULL with an exception set.
PyObject *lope_python_call(const char *module, const char *function, const char *format, ...);

// The same for any object's attribute. It takes over both references. `owner` is NULL if making
// either failed.
PyObject *lope_python_call_on(PyObject *owner, const char *name, PyObject *arguments);

// For a host function whose Python code raised: hands the exception to the host, which keeps it,
// and fills `error` from it. `status` is used unless the exception is one of lope's own.
lope_status lope_bridge_fail(lope_bridge *bridge, lope_status status, lope_error *error);

// On a runner's thread: keeps the exception back, since only one runner's reaches the user.
// False on any other thread.
bool lope_runner_keeps(PyObject *exception, lope_status status);
bool lope_is_runner_thread(void);

// Ends a host function: lope_bridge_fail if Python raised, then releases `result` and the GIL.
lope_status lope_bridge_leave(lope_bridge *bridge, PyObject *result, PyGILState_STATE lock,
                              lope_status status, lope_error *error);

// The same for a result that is bytes, which are added to `buffer`.
lope_status lope_bridge_leave_bytes(lope_bridge *bridge, PyObject *result, PyGILState_STATE lock,
                                    lope_buffer *buffer, lope_error *error);

// Calls a method that cannot fail, even while an exception is on its way up. `object` may be NULL.
void lope_bridge_tell(lope_bridge *bridge, PyObject *object, const char *method);

// For an entry point whose call failed: raises the exception that was kept if it caused this
// failure, and else the one of lope.errors that goes with the status. Returns NULL.
PyObject *lope_bridge_raise(lope_bridge *bridge, const lope_error *error);

// A new reference, or NULL with an exception set. Text need not be UTF-8, as with os.fsdecode.
// NULL gives None.
PyObject *lope_python_of_json(const json_t *value);

// A new reference, or NULL with an exception set. It takes None, bool, int, float, str, list, tuple
// and dict with str keys; see lope._objects for all else. NaN and the infinities become null.
json_t *lope_json_of_python(PyObject *value);

// Each part adds its functions and types to the module. 0, or -1 with an exception set.
int lope_native_add_envs(PyObject *module);
int lope_native_add_trainer(PyObject *module);
int lope_native_add_tuner(PyObject *module);
int lope_native_add_cluster(PyObject *module);
int lope_native_add_command(PyObject *module);
int lope_native_add_metrics(PyObject *module);
int lope_native_add_outpost(PyObject *module);
int lope_native_add_export(PyObject *module);

// write_onnx of nn/custom.h, for a lope._torch.model.Model. It takes the GIL itself.
lope_status lope_python_model_onnx(lope_bridge *bridge, PyObject *model, bool with_value,
                                   char **bytes, size_t *size, lope_error *error);

// The host's tables. Each is defined by its part.
extern const struct lope_env_source lope_python_envs;
extern const struct lope_model_source lope_python_models;
extern const struct lope_result_hook lope_python_results;
extern const struct lope_runner_hook lope_python_runners;
extern const struct lope_remote_source lope_python_remotes;
extern const struct lope_learner_hook lope_python_learners;
extern const struct lope_trial_source lope_python_trials;
extern const struct lope_search_source lope_python_searchers;
extern const struct lope_cluster_source lope_python_cluster;

#endif
