#include "core.h"

static struct PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "ingot._core", .m_size = -1};

PyMODINIT_FUNC PyInit__core(void) {
    PyMethodDef *const tables[] = {core_dtype_methods,    core_layout_methods,
                                   core_storage_methods,  core_tensor_methods,
                                   core_exchange_methods, core_schema_methods,
                                   core_metadata_methods, core_model_methods,
                                   core_plan_methods,     core_tool_methods,
                                   core_hub_methods,      core_architecture_methods,
                                   core_join_methods,     NULL};
    PyObject *module = PyModule_Create(&definition), *exporter = module ? core_make_exporter_type() : NULL;
    bool ready = exporter && PyModule_AddObjectRef(module, "Exporter", exporter) == 0 &&
                 PyModule_AddStringConstant(module, "version", ingot_version()) == 0;
    for (PyMethodDef *const *table = tables; ready && *table; table++)
        ready = PyModule_AddFunctions(module, *table) == 0;
    Py_XDECREF(exporter);
    if (!ready) Py_CLEAR(module);
    return module;
}
