// Tells lope._callbacks what a learner does, and puts what it answers into the result.
#include "trainer.h"

#include "algo/result_hook.h"

static bool add_to(json_t *result, PyObject *answer) {
    json_t *additions = lope_json_of_python(answer);
    bool added = additions && json_object_update_recursive(result, additions) == 0;
    if (additions && !added)
        PyErr_NoMemory();
    json_decref(additions);
    return added;
}

static lope_status tell(void *context, lope_learner_event event, lope_learner *learner,
                        const lope_training *training, json_t *result, lope_error *error) {
    static const char *const names[] = {[LOPE_LEARNER_MADE] = "made",
                                        [LOPE_LEARNER_RESTORED] = "restored",
                                        [LOPE_EVALUATION_STARTS] = "evaluating",
                                        [LOPE_RESULT_MADE] = "result"};
    lope_bridge *bridge = context;
    PyGILState_STATE lock = PyGILState_Ensure();
    PyObject *lent = lope_trainer_lend(bridge, learner);
    PyObject *subject =
        lent ? lope_python_of_json(event == LOPE_LEARNER_MADE ? training->document : result) : NULL;
    PyObject *answer = subject ? lope_python_call("lope._callbacks", "tell", "(OsOO)",
                                                  bridge->object, names[event], lent, subject)
                               : NULL;
    bool is_done = answer && (!result || add_to(result, answer));
    lope_status status = is_done ? LOPE_OK : lope_bridge_fail(bridge, LOPE_ENVIRONMENT, error);
    Py_XDECREF(answer);
    Py_XDECREF(subject);
    lope_trainer_take_back(lent);
    PyGILState_Release(lock);
    return status;
}

const lope_result_hook lope_python_results = {tell};
