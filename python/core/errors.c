/* Raising the exceptions of ingot.errors. */
#include "core.h"

/* Raises what a function of that module returns. It takes over `arguments`. */
static void raise_result_of(const char *function, PyObject *arguments) {
    PyObject *module = arguments ? PyImport_ImportModule("ingot.errors") : NULL;
    PyObject *exception = module ? PyObject_CallMethod(module, function, "O", arguments) : NULL;
    if (exception) PyErr_SetObject((PyObject *)Py_TYPE(exception), exception);
    Py_XDECREF(exception);
    Py_XDECREF(module);
    Py_XDECREF(arguments);
}

PyObject *core_fail(const ingot_error *error) {
    if (PyErr_Occurred()) return NULL;
    PyObject *message = PyUnicode_DecodeUTF8(error->message, (Py_ssize_t)strlen(error->message), "backslashreplace");
    raise_result_of("_from_status", Py_BuildValue("(iiN)", (int)error->status, error->os_error, message));
    return NULL;
}

bool core_adopt_exception(void) {
    PyObject *type, *value, *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    PyErr_NormalizeException(&type, &value, &traceback);
    raise_result_of("_adopt", PyTuple_Pack(1, value));
    Py_XDECREF(type);
    Py_XDECREF(value);
    Py_XDECREF(traceback);
    return false;
}

bool core_parse(PyObject *arguments, const char *format, ...) {
    va_list places;
    va_start(places, format);
    const bool parsed = PyArg_VaParse(arguments, format, places);
    va_end(places);
    return parsed || core_adopt_exception();
}
