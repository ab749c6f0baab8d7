// Python's part in a run with several learners: see lope._learners.
#include "bridge.h"

#include "algo/learner_hook.h"

#define LEARNERS "lope._learners"

static PyObject *host_of(void *context) {
    return ((lope_bridge *)context)->object;
}

static lope_status give_bytes(void *context, const char *function, const lope_buffer *buffer,
                              lope_error *error) {
    PyGILState_STATE lock = PyGILState_Ensure();
    PyObject *result = lope_python_call(LEARNERS, function, "(Oy#)", host_of(context),
                                        buffer->size ? buffer->data : "", (Py_ssize_t)buffer->size);
    return lope_bridge_leave(context, result, lock, LOPE_ENVIRONMENT, error);
}

static lope_status pack(void *context, const json_t *document, lope_buffer *parcel,
                        lope_error *error) {
    PyGILState_STATE lock = PyGILState_Ensure();
    PyObject *result =
        lope_python_call(LEARNERS, "pack", "(ON)", host_of(context), lope_python_of_json(document));
    return lope_bridge_leave_bytes(context, result, lock, parcel, error);
}

static lope_status unpack(void *context, const lope_buffer *parcel, lope_error *error) {
    return give_bytes(context, "unpack", parcel, error);
}

static lope_status take_logged(void *context, lope_buffer *logged, lope_error *error) {
    PyGILState_STATE lock = PyGILState_Ensure();
    PyObject *result = lope_python_call(LEARNERS, "take_logged", "(O)", host_of(context));
    return lope_bridge_leave_bytes(context, result, lock, logged, error);
}

static lope_status give_logged(void *context, const lope_buffer *logged, lope_error *error) {
    return give_bytes(context, "give_logged", logged, error);
}

const lope_learner_hook lope_python_learners = {pack, unpack, take_logged, give_logged};
