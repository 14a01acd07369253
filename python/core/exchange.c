/* Sharing memory with other libraries: the buffer protocol and DLPack, both ways. */
#include "core.h"

/* ---- The buffer protocol */

static void release_view(void *view) {
    if (!Py_IsInitialized()) return;
    const PyGILState_STATE state = PyGILState_Ensure();
    PyBuffer_Release(view);
    PyMem_Free(view);
    PyGILState_Release(state);
}

/* A buffer over a contiguous object's memory. */
CORE_FUNCTION(buffer_wrap) {
    Py_buffer *view = PyMem_Malloc(sizeof *view);
    if (!view) return PyErr_NoMemory();
    if (!core_parse(arguments, "y*", view)) {
        PyMem_Free(view);
        return NULL;
    }
    ingot_buffer *made;
    ingot_error error;
    const ingot_status status = ingot_buffer_wrap(view->buf, (size_t)view->len, release_view, view, &made, &error);
    if (status != INGOT_OK) release_view(view);
    return core_buffer_result(status, &made, &error);
}

/* A class written in Python 3.11 cannot export a buffer, so this base asks its subclass for an object that can. */
static int export_buffer(PyObject *self, Py_buffer *view, int flags) {
    view->obj = NULL;
    PyObject *exporter = PyObject_CallMethod(self, "_exporter", NULL);
    const int result = exporter ? PyObject_GetBuffer(exporter, view, flags) : -1;
    Py_XDECREF(exporter);
    return result;
}

PyObject *core_make_exporter_type(void) {
    static PyType_Slot slots[] = {{Py_bf_getbuffer, (void *)export_buffer}, {0}};
    static PyType_Spec spec = {"ingot._core.Exporter", sizeof(PyObject), 0, Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE,
                               slots};
    return PyType_FromSpec(&spec);
}

/* ---- DLPack. Before 1.0 its struct had no version and no flags, and some libraries still use that one. */

#define VERSIONED "dltensor_versioned"
#define UNVERSIONED "dltensor"

typedef struct unversioned {
    ingot_dl_tensor tensor;
    void *context;
    void (*deleter)(struct unversioned *self);
} unversioned;

static void delete_unversioned_wrapper(unversioned *wrapper) {
    ingot_dl_managed_tensor *inner = wrapper->context;
    inner->deleter(inner);
    free(wrapper);
}

static void delete_versioned_wrapper(ingot_dl_managed_tensor *wrapper) {
    unversioned *inner = wrapper->context;
    if (inner->deleter) inner->deleter(inner);
    free(wrapper);
}

/* A consumer renames the capsule, and is then the one to call the deleter. */
static void drop_if_unused(PyObject *capsule) {
    if (PyCapsule_IsValid(capsule, VERSIONED)) {
        ingot_dl_managed_tensor *managed = PyCapsule_GetPointer(capsule, VERSIONED);
        managed->deleter(managed);
    } else if (PyCapsule_IsValid(capsule, UNVERSIONED)) {
        delete_unversioned_wrapper(PyCapsule_GetPointer(capsule, UNVERSIONED));
    }
}

static PyObject *make_capsule(ingot_dl_managed_tensor *managed, bool is_versioned) {
    if (is_versioned) return PyCapsule_New(managed, VERSIONED, drop_if_unused);
    unversioned *wrapper = malloc(sizeof *wrapper);
    if (!wrapper) return PyErr_NoMemory();
    *wrapper = (unversioned){managed->tensor, managed, delete_unversioned_wrapper};
    PyObject *capsule = PyCapsule_New(wrapper, UNVERSIONED, drop_if_unused);
    if (!capsule) free(wrapper);
    return capsule;
}

/* PyTorch has FP4 only as pairs in a byte, so a tensor whose rows are whole bytes is lent that way. */
static void pair_fp4(ingot_dl_tensor *dl) {
    if (dl->rank == 0) return;
    const int32_t last = dl->rank - 1;
    bool rows_are_bytes = dl->strides[last] == 1 && dl->shape[last] % 2 == 0;
    for (int32_t k = 0; k < last; k++) rows_are_bytes &= dl->shape[k] == 1 || dl->strides[k] % 2 == 0;
    if (!rows_are_bytes) return;
    dl->type_lanes = 2;
    dl->shape[last] /= 2;
    for (int32_t k = 0; k < last; k++) dl->strides[k] /= 2;
}

/* (capsule, whether the values were copied). With `is_private`, nothing else holds the tensor's memory. */
CORE_FUNCTION(tensor_to_dlpack) {
    ingot_tensor *tensor;
    int is_versioned, is_private;
    CORE_PARSE("O&pp", core_as_tensor, &tensor, &is_versioned, &is_private);
    core_long_call call;
    ingot_dl_managed_tensor *managed;
    ingot_error error;
    ingot_status status;
    CORE_WITHOUT_GIL(&call, status, ingot_tensor_to_dlpack(tensor, &managed, &error));
    if (status != INGOT_OK) return core_fail(&error);
    if (ingot_tensor_dtype(tensor) == INGOT_DTYPE_F4_E2M1) pair_fp4(&managed->tensor);
    if (is_private) managed->flags = (managed->flags | INGOT_DL_COPIED) & ~(uint64_t)INGOT_DL_READ_ONLY;
    PyObject *capsule = make_capsule(managed, is_versioned);
    if (capsule) return Py_BuildValue("(NN)", capsule, PyBool_FromLong((managed->flags & INGOT_DL_COPIED) != 0));
    managed->deleter(managed);
    return NULL;
}

static PyObject *import_unversioned(PyObject *capsule) {
    unversioned *inner = PyCapsule_GetPointer(capsule, UNVERSIONED);
    ingot_dl_managed_tensor *wrapper = malloc(sizeof *wrapper);
    if (!wrapper) return PyErr_NoMemory();
    *wrapper = (ingot_dl_managed_tensor){
        .major = 1, .context = inner, .deleter = delete_versioned_wrapper, .tensor = inner->tensor};
    ingot_tensor *made;
    ingot_error error;
    const ingot_status status = ingot_tensor_from_dlpack(wrapper, &made, &error);
    if (status == INGOT_OK) {
        PyCapsule_SetName(capsule, "used_" UNVERSIONED);
    } else {
        free(wrapper);
    }
    return core_tensor_result(status, &made, &error);
}

CORE_FUNCTION(tensor_from_dlpack) {
    PyObject *capsule;
    CORE_PARSE("O", &capsule);
    if (PyCapsule_IsValid(capsule, UNVERSIONED)) return import_unversioned(capsule);
    if (!PyCapsule_IsValid(capsule, VERSIONED))
        return core_fail(&(ingot_error){INGOT_ERR_INVALID_ARGUMENT, 0, "not an unused DLPack capsule"});
    ingot_tensor *made;
    ingot_error error;
    const ingot_status status = ingot_tensor_from_dlpack(PyCapsule_GetPointer(capsule, VERSIONED), &made, &error);
    if (status == INGOT_OK) PyCapsule_SetName(capsule, "used_" VERSIONED);
    return core_tensor_result(status, &made, &error);
}

PyMethodDef core_exchange_methods[] = {
    CORE_METHOD(buffer_wrap), CORE_METHOD(tensor_to_dlpack), CORE_METHOD(tensor_from_dlpack), {0}};
