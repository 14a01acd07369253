/* ingot._core: the library's calls, one function each. The package's Python code is the interface for people.
 *
 * Handles are capsules, so Python's reference counts keep them alive through any call. */
#ifndef INGOT_PYTHON_CORE_H
#define INGOT_PYTHON_CORE_H

#define PY_SSIZE_T_CLEAN
#define Py_LIMITED_API 0x030B0000
#include <Python.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <ingot/ingot.h>

/* ---- errors.c */

/* Raises the package's exception for a failed call, unless a callback has raised one already. Returns NULL. */
PyObject *core_fail(const ingot_error *error);
/* PyArg_ParseTuple(), raising the package's exceptions. */
bool core_parse(PyObject *arguments, const char *format, ...);
/* Replaces the raised TypeError, ValueError or OverflowError by the package's. Returns false. */
bool core_adopt_exception(void);

static inline PyObject *core_none_or_fail(ingot_status status, const ingot_error *error) {
    return status == INGOT_OK ? Py_NewRef(Py_None) : core_fail(error);
}

#define CORE_FUNCTION(name) static PyObject *name(PyObject *Py_UNUSED(module), PyObject *arguments)
#define CORE_METHOD(name) \
    { #name, name, METH_VARARGS, NULL }
#define CORE_PARSE(...)                                       \
    do {                                                      \
        if (!core_parse(arguments, __VA_ARGS__)) return NULL; \
    } while (0)

/* ---- handles.c
 *
 * core_as_NAME is an "O&" converter. core_NAME_result takes over the handle that a call has just made in `*made`. */

#define CORE_HANDLES(HANDLE)               \
    HANDLE(tensor, ingot_tensor_release)   \
    HANDLE(storage, ingot_storage_release) \
    HANDLE(buffer, ingot_buffer_release)   \
    HANDLE(layout, ingot_layout_free)      \
    HANDLE(schema, ingot_schema_free)      \
    HANDLE(model, ingot_model_close)

#define CORE_DECLARE_HANDLE(name, release)                     \
    int core_as_##name(PyObject *object, void *out);           \
    int core_as_##name##_or_null(PyObject *object, void *out); \
    PyObject *core_##name##_result(ingot_status status, ingot_##name **made, const ingot_error *error);
CORE_HANDLES(CORE_DECLARE_HANDLE)

/* ---- values.c: more "O&" converters, and results. */

/* A sequence of integers, or None. */
typedef struct {
    size_t count;
    union {
        uint64_t values[INGOT_MAX_RANK];
        int64_t signed_values[INGOT_MAX_RANK];
    };
    bool is_none;
} core_list;

static inline const uint64_t *core_values_or_null(const core_list *list) { return list->is_none ? NULL : list->values; }

int core_as_count(PyObject *object, void *out); /* uint64_t or size_t. */
int core_as_counts(PyObject *object, void *out);
int core_as_integers(PyObject *object, void *out);
int core_as_dtype(PyObject *object, void *out);  /* From its number. */
int core_as_device(PyObject *object, void *out); /* From its name. */

PyObject *core_counts(const uint64_t *values, size_t count); /* A tuple. */
PyObject *core_integers(const int64_t *values, size_t count);
PyObject *core_device_name(ingot_device device);
/* Bytes that are not UTF-8 become lone surrogates, as in file names. NULL is None. */
PyObject *core_text(const char *text);
PyObject *core_text_result(ingot_status status, char **made, const ingot_error *error);
PyObject *core_count_result(ingot_status status, const uint64_t *count, const ingot_error *error);

/* A list of what `item` gives for each index. */
PyObject *core_list_of(const void *owner, size_t count, PyObject *(*item)(const void *owner, size_t index));

/* ---- long_call.c */

/* A call that runs without the GIL. Its progress function checks for signals and calls `callback`, which may be None.
 */
typedef struct {
    PyObject *callback;
    PyThreadState *thread;
    double shown_at, checked_at;
    ingot_waiter outer_waiter;
} core_long_call;

bool core_progress(void *context, uint64_t done, uint64_t total);
/* Between these two, Ctrl-C also ends a wait for the network. */
void core_release_gil(core_long_call *call);
void core_take_gil(core_long_call *call);

/* Sets `status` to the result of `expression`, which must touch no Python object. */
#define CORE_WITHOUT_GIL(call, status, expression) \
    do {                                           \
        core_release_gil(call);                    \
        (status) = (expression);                   \
        core_take_gil(call);                       \
    } while (0)

static inline ingot_run_options core_run_options(core_long_call *call, size_t threads) {
    return (ingot_run_options){sizeof(ingot_run_options), threads, core_progress, call};
}

/* ---- metadata.c */

PyObject *core_value(const ingot_value *value); /* NULL is None. */

/* ---- model.c */

PyObject *core_tensor_info(const ingot_tensor_info *info); /* NULL is None. */
PyObject *core_notes(const ingot_notes *notes);

/* ---- exchange.c */

PyObject *core_make_exporter_type(void);

/* Each file's functions. */
extern PyMethodDef core_dtype_methods[], core_layout_methods[], core_storage_methods[], core_tensor_methods[],
    core_exchange_methods[], core_schema_methods[], core_metadata_methods[], core_model_methods[], core_plan_methods[],
    core_architecture_methods[], core_join_methods[], core_tool_methods[], core_hub_methods[];

#endif
