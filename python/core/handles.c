/* The library's handles, as capsules. */
#include "core.h"

static int unwrap(PyObject *object, const char *name, void *out) {
    if (PyCapsule_IsValid(object, name)) {
        *(void **)out = PyCapsule_GetPointer(object, name);
        return 1;
    }
    PyErr_Format(PyExc_TypeError, "expected an %s", name);
    return 0;
}

#define DEFINE_HANDLE(name, release)                                                                       \
    int core_as_##name(PyObject *object, void *out) { return unwrap(object, "ingot " #name, out); }        \
                                                                                                           \
    int core_as_##name##_or_null(PyObject *object, void *out) {                                            \
        *(void **)out = NULL;                                                                              \
        return object == Py_None || core_as_##name(object, out);                                           \
    }                                                                                                      \
                                                                                                           \
    static void drop_##name(PyObject *capsule) { release(PyCapsule_GetPointer(capsule, "ingot " #name)); } \
                                                                                                           \
    PyObject *core_##name##_result(ingot_status status, ingot_##name **made, const ingot_error *error) {   \
        if (status != INGOT_OK) return core_fail(error);                                                   \
        PyObject *capsule = PyCapsule_New(*made, "ingot " #name, drop_##name);                             \
        if (!capsule) release(*made);                                                                      \
        return capsule;                                                                                    \
    }

CORE_HANDLES(DEFINE_HANDLE)
