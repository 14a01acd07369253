/* Stacking and concatenating tensors. */
#include "core.h"

CORE_FUNCTION(tensor_join) {
    PyObject *handles;
    size_t axis;
    int is_stack;
    CORE_PARSE("O!O&p", &PyTuple_Type, &handles, core_as_count, &axis, &is_stack);
    const size_t count = (size_t)PyTuple_Size(handles);
    ingot_tensor **parts = calloc(count + 1, sizeof *parts), *made;
    if (!parts) return PyErr_NoMemory();
    size_t found = 0;
    while (found < count && core_as_tensor(PyTuple_GetItem(handles, (Py_ssize_t)found), &parts[found])) found++;
    PyObject *result = NULL;
    if (found == count) {
        ingot_error error;
        const ingot_status status =
            (is_stack ? ingot_tensor_stack : ingot_tensor_concatenate)(parts, count, axis, &made, &error);
        result = core_tensor_result(status, &made, &error);
    }
    free(parts);
    return result;
}

PyMethodDef core_join_methods[] = {CORE_METHOD(tensor_join), {0}};
