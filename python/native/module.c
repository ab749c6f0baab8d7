#include "bridge.h"

static int add_parts(PyObject *module) {
    int failed = PyModule_AddStringConstant(module, "VERSION", LOPE_VERSION_TEXT);
    failed = failed || lope_native_add_command(module);
    failed = failed || lope_native_add_metrics(module);
    failed = failed || lope_native_add_trainer(module);
    failed = failed || lope_native_add_envs(module);
    failed = failed || lope_native_add_outpost(module);
    failed = failed || lope_native_add_tuner(module);
    failed = failed || lope_native_add_cluster(module);
    failed = failed || lope_native_add_export(module);
    return failed ? -1 : 0;
}

PyMODINIT_FUNC PyInit__native(void);

PyMODINIT_FUNC PyInit__native(void) {
    static PyModuleDef_Slot slots[] = {{Py_mod_exec, (void *)add_parts}, {0, NULL}};
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "lope._native",
                                     .m_doc = "lope's C library.", .m_slots = slots};
    return PyModuleDef_Init(&definition);
}
