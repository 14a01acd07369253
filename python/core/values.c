/* Plain arguments and results. */
#include "core.h"

int core_as_count(PyObject *object, void *out) {
    PyObject *integer = PyNumber_Index(object);
    if (!integer) return 0;
    *(uint64_t *)out = PyLong_AsUnsignedLongLong(integer);
    if (PyErr_Occurred()) {
        PyErr_Clear();
        PyErr_Format(PyExc_ValueError, "%R is negative or does not fit 64 bits", integer);
    }
    Py_DECREF(integer);
    return !PyErr_Occurred();
}

static int as_integer(PyObject *object, void *out) {
    *(int64_t *)out = PyLong_AsLongLong(object);
    return !PyErr_Occurred();
}

static int as_list(PyObject *object, core_list *list, int (*convert)(PyObject *, void *)) {
    list->count = 0;
    list->is_none = object == Py_None;
    if (list->is_none) return 1;
    PyObject *items = PySequence_Tuple(object);
    if (!items) return 0;
    const Py_ssize_t count = PyTuple_Size(items);
    if (count > INGOT_MAX_RANK)
        PyErr_Format(PyExc_ValueError, "%zd dimensions are past the limit of %d", count, INGOT_MAX_RANK);
    for (Py_ssize_t i = 0; i < count && !PyErr_Occurred(); i++)
        convert(PyTuple_GetItem(items, i), &list->values[list->count++]);
    Py_DECREF(items);
    return !PyErr_Occurred();
}

int core_as_counts(PyObject *object, void *out) { return as_list(object, out, core_as_count); }
int core_as_integers(PyObject *object, void *out) { return as_list(object, out, as_integer); }

int core_as_dtype(PyObject *object, void *out) {
    uint64_t number;
    if (!core_as_count(object, &number)) return 0;
    *(ingot_dtype *)out = (ingot_dtype)number;
    if (number >= ingot_dtype_count()) PyErr_SetString(PyExc_ValueError, "not the number of a dtype");
    return !PyErr_Occurred();
}

int core_as_device(PyObject *object, void *out) {
    const char *name;
    ingot_error error;
    if (!PyArg_Parse(object, "s", &name)) return 0;
    return ingot_device_parse(name, out, &error) == INGOT_OK || core_fail(&error);
}

PyObject *core_list_of(const void *owner, size_t count, PyObject *(*item)(const void *owner, size_t index)) {
    PyObject *list = PyList_New((Py_ssize_t)count);
    for (size_t i = 0; list && i < count; i++) {
        PyObject *made = item(owner, i);
        if (!made || PyList_SetItem(list, (Py_ssize_t)i, made) != 0) Py_CLEAR(list);
    }
    return list;
}

static PyObject *tuple_of(const void *values, size_t count, PyObject *(*item)(const void *, size_t)) {
    PyObject *list = core_list_of(values, count, item), *tuple = list ? PyList_AsTuple(list) : NULL;
    Py_XDECREF(list);
    return tuple;
}

static PyObject *count_at(const void *values, size_t index) {
    return PyLong_FromUnsignedLongLong(((const uint64_t *)values)[index]);
}
static PyObject *integer_at(const void *values, size_t index) {
    return PyLong_FromLongLong(((const int64_t *)values)[index]);
}

PyObject *core_counts(const uint64_t *values, size_t count) { return tuple_of(values, count, count_at); }
PyObject *core_integers(const int64_t *values, size_t count) { return tuple_of(values, count, integer_at); }

PyObject *core_device_name(ingot_device device) {
    const char *backend = ingot_backend_name(device.backend);
    return device.backend == INGOT_BACKEND_CPU ? PyUnicode_FromString(backend)
                                               : PyUnicode_FromFormat("%s:%u", backend, device.index);
}

PyObject *core_text(const char *text) {
    return text ? PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "surrogateescape") : Py_NewRef(Py_None);
}

PyObject *core_text_result(ingot_status status, char **made, const ingot_error *error) {
    if (status != INGOT_OK) return core_fail(error);
    PyObject *text = core_text(*made);
    ingot_free(*made);
    return text;
}

PyObject *core_count_result(ingot_status status, const uint64_t *count, const ingot_error *error) {
    return status == INGOT_OK ? PyLong_FromUnsignedLongLong(*count) : core_fail(error);
}
