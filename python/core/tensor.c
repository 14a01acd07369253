/* Making, viewing and converting tensors. */
#include "core.h"

/* Returns the tensor that `call` leaves in `made`. */
#define RETURN_TENSOR(call)                             \
    do {                                                \
        ingot_tensor *made;                             \
        ingot_error error;                              \
        return core_tensor_result(call, &made, &error); \
    } while (0)

/* The same for a call that copies values, and so runs without the GIL. */
#define RETURN_COPY(expression)                           \
    do {                                                  \
        core_long_call call;                              \
        ingot_tensor *made;                               \
        ingot_error error;                                \
        ingot_status status;                              \
        CORE_WITHOUT_GIL(&call, status, expression);      \
        return core_tensor_result(status, &made, &error); \
    } while (0)

static PyObject *fail_rank(const char *what) {
    PyErr_Format(PyExc_ValueError, "one %s is needed for each axis", what);
    core_adopt_exception();
    return NULL;
}

/* (dtype, shape, device, strides or None) */
CORE_FUNCTION(tensor_facts) {
    ingot_tensor *tensor;
    CORE_PARSE("O&", core_as_tensor, &tensor);
    const size_t rank = ingot_tensor_rank(tensor);
    const int64_t *strides = ingot_tensor_strides(tensor);
    return Py_BuildValue("(iNNN)", (int)ingot_tensor_dtype(tensor), core_counts(ingot_tensor_shape(tensor), rank),
                         core_device_name(ingot_tensor_device(tensor)),
                         strides ? core_integers(strides, rank) : Py_NewRef(Py_None));
}

CORE_FUNCTION(tensor_storage) {
    ingot_tensor *tensor;
    CORE_PARSE("O&", core_as_tensor, &tensor);
    ingot_storage *storage = ingot_tensor_storage(tensor), *made;
    if (!storage) Py_RETURN_NONE;
    ingot_error error;
    return core_storage_result(ingot_storage_clone(storage, &made, &error), &made, &error);
}

CORE_FUNCTION(tensor_from_layout) {
    ingot_storage *storage;
    core_list shape;
    ingot_layout *layout;
    CORE_PARSE("O&O&O&", core_as_storage, &storage, core_as_counts, &shape, core_as_layout_or_null, &layout);
    RETURN_TENSOR(ingot_tensor_from_layout(storage, shape.values, shape.count, layout, &made, &error));
}

CORE_FUNCTION(tensor_from_strides) {
    ingot_storage *storage;
    core_list shape, strides;
    long long start;
    CORE_PARSE("O&O&O&L", core_as_storage, &storage, core_as_counts, &shape, core_as_integers, &strides, &start);
    if (strides.count != shape.count) return fail_rank("stride");
    RETURN_TENSOR(
        ingot_tensor_from_strides(storage, shape.values, strides.signed_values, shape.count, start, &made, &error));
}

CORE_FUNCTION(tensor_from_affine) {
    ingot_storage *storage;
    core_list shape;
    ingot_tensor *scales, *zero_points;
    CORE_PARSE("O&O&O&O&", core_as_storage, &storage, core_as_counts, &shape, core_as_tensor, &scales,
               core_as_tensor_or_null, &zero_points);
    RETURN_TENSOR(ingot_tensor_from_affine(storage, shape.values, shape.count, scales, zero_points, &made, &error));
}

CORE_FUNCTION(tensor_from_affine_bundle) {
    ingot_storage *storage;
    CORE_PARSE("O&", core_as_storage, &storage);
    RETURN_TENSOR(ingot_tensor_from_affine_bundle(storage, &made, &error));
}

CORE_FUNCTION(tensor_of_slot) {
    ingot_storage *storage;
    size_t index;
    int is_copy;
    CORE_PARSE("O&O&p", core_as_storage, &storage, core_as_count, &index, &is_copy);
    RETURN_COPY((is_copy ? ingot_tensor_copy_of_slot : ingot_tensor_from_slot)(storage, index, &made, &error));
}

CORE_FUNCTION(tensor_slice) {
    ingot_tensor *tensor;
    uint64_t axis, start, count;
    long long step;
    CORE_PARSE("O&O&O&O&L", core_as_tensor, &tensor, core_as_count, &axis, core_as_count, &start, core_as_count, &count,
               &step);
    RETURN_TENSOR(ingot_tensor_slice(tensor, axis, start, count, step, &made, &error));
}

CORE_FUNCTION(tensor_permute) {
    ingot_tensor *tensor;
    core_list axes;
    CORE_PARSE("O&O&", core_as_tensor, &tensor, core_as_counts, &axes);
    if (axes.count != ingot_tensor_rank(tensor)) return fail_rank("number");
    RETURN_TENSOR(ingot_tensor_permute(tensor, axes.values, &made, &error));
}

CORE_FUNCTION(tensor_reshape) {
    ingot_tensor *tensor;
    core_list shape;
    CORE_PARSE("O&O&", core_as_tensor, &tensor, core_as_counts, &shape);
    RETURN_TENSOR(ingot_tensor_reshape(tensor, shape.values, shape.count, &made, &error));
}

CORE_FUNCTION(tensor_broadcast) {
    ingot_tensor *tensor;
    core_list shape;
    CORE_PARSE("O&O&", core_as_tensor, &tensor, core_as_counts, &shape);
    RETURN_TENSOR(ingot_tensor_broadcast(tensor, shape.values, shape.count, &made, &error));
}

CORE_FUNCTION(tensor_copy) {
    ingot_tensor *tensor;
    ingot_dtype dtype;
    ingot_device device;
    CORE_PARSE("O&O&O&", core_as_tensor, &tensor, core_as_dtype, &dtype, core_as_device, &device);
    RETURN_COPY(ingot_tensor_copy(tensor, dtype, device, &made, &error));
}

CORE_FUNCTION(tensor_relayout) {
    ingot_tensor *tensor;
    ingot_layout *layout;
    CORE_PARSE("O&O&", core_as_tensor, &tensor, core_as_layout_or_null, &layout);
    RETURN_COPY(ingot_tensor_relayout(tensor, layout, &made, &error));
}

/* (a tensor that keeps the values in memory, their address), or None if that would take a copy. */
CORE_FUNCTION(tensor_map) {
    ingot_tensor *tensor, *mapped;
    CORE_PARSE("O&", core_as_tensor, &tensor);
    const void *data;
    ingot_error error;
    if (!ingot_tensor_maps_in_place(tensor)) Py_RETURN_NONE;
    const ingot_status status = ingot_tensor_map(tensor, &mapped, &error);
    if (status == INGOT_ERR_NO_MEMORY) Py_RETURN_NONE; /* A process may hold only so many mappings. */
    PyObject *handle = core_tensor_result(status, &mapped, &error);
    if (!handle) return NULL;
    if (ingot_tensor_data(mapped, &data, NULL) == INGOT_OK)
        return Py_BuildValue("(NN)", handle, PyLong_FromVoidPtr((void *)data));
    Py_DECREF(handle);
    Py_RETURN_NONE;
}

static bool has_room(const ingot_tensor *tensor, ingot_dtype dtype, const Py_buffer *dst, const Py_buffer *importance) {
    const size_t rank = ingot_tensor_rank(tensor);
    const uint64_t columns = rank > 0 ? ingot_tensor_shape(tensor)[rank - 1] : 1;
    uint64_t bytes;
    ingot_error error;
    if (ingot_dtype_storage_bytes(dtype, ingot_tensor_elements(tensor), &bytes, &error) != INGOT_OK)
        return core_fail(&error);
    if (importance->buf && (uint64_t)importance->len / sizeof(float) != columns) {
        PyErr_Format(PyExc_ValueError, "importance has %zu values, and needs one for each of the %zu columns",
                     (size_t)importance->len / sizeof(float), columns);
    } else if ((uint64_t)dst->len != bytes) {
        PyErr_SetString(PyExc_ValueError, "the destination has the wrong size");
    }
    return !PyErr_Occurred() || core_adopt_exception();
}

CORE_FUNCTION(tensor_encode) {
    ingot_tensor *tensor;
    ingot_dtype dtype;
    Py_buffer dst, importance;
    int overflow, effort;
    size_t threads;
    core_long_call call = {0};
    CORE_PARSE("O&O&w*z*iiO&O", core_as_tensor, &tensor, core_as_dtype, &dtype, &dst, &importance, &overflow, &effort,
               core_as_count, &threads, &call.callback);
    PyObject *result = NULL;
    if (has_room(tensor, dtype, &dst, &importance)) {
        const ingot_encode_options encoding = {sizeof encoding, importance.buf, (ingot_overflow)overflow,
                                               (ingot_effort)effort};
        const ingot_run_options options = core_run_options(&call, threads);
        ingot_error error;
        ingot_status status;
        CORE_WITHOUT_GIL(&call, status, ingot_tensor_encode(tensor, dtype, dst.buf, &encoding, &options, &error));
        result = core_none_or_fail(status, &error);
    }
    PyBuffer_Release(&importance);
    PyBuffer_Release(&dst);
    return result;
}

PyMethodDef core_tensor_methods[] = {CORE_METHOD(tensor_facts),       CORE_METHOD(tensor_storage),
                                     CORE_METHOD(tensor_from_layout), CORE_METHOD(tensor_from_strides),
                                     CORE_METHOD(tensor_from_affine), CORE_METHOD(tensor_from_affine_bundle),
                                     CORE_METHOD(tensor_of_slot),     CORE_METHOD(tensor_slice),
                                     CORE_METHOD(tensor_permute),     CORE_METHOD(tensor_reshape),
                                     CORE_METHOD(tensor_broadcast),   CORE_METHOD(tensor_copy),
                                     CORE_METHOD(tensor_relayout),    CORE_METHOD(tensor_map),
                                     CORE_METHOD(tensor_encode),      {0}};
