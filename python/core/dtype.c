/* The tables of dtypes and devices. */
#include "core.h"

static PyObject *id_or_none(ingot_status (*find)(ingot_dtype, uint32_t *, ingot_error *), ingot_dtype dtype) {
    uint32_t id;
    return find(dtype, &id, NULL) == INGOT_OK ? PyLong_FromUnsignedLong(id) : Py_NewRef(Py_None);
}

static PyObject *dtype_row(const void *Py_UNUSED(owner), size_t index) {
    const ingot_dtype dtype = (ingot_dtype)index;
    return Py_BuildValue(
        "(nsnnINNNNNNNN)", (Py_ssize_t)index, ingot_dtype_name(dtype), (Py_ssize_t)ingot_dtype_block_bytes(dtype),
        (Py_ssize_t)ingot_dtype_block_elements(dtype), ingot_dtype_bit_width(dtype),
        PyBool_FromLong(ingot_dtype_is_universal(dtype)), PyBool_FromLong(ingot_dtype_is_float(dtype)),
        PyBool_FromLong(ingot_dtype_is_signed_int(dtype)), PyBool_FromLong(ingot_dtype_is_packed(dtype)),
        PyBool_FromLong(ingot_dtype_is_packed_signed(dtype)), PyBool_FromLong(ingot_dtype_is_quantized(dtype)),
        id_or_none(ingot_dtype_to_ggml, dtype), id_or_none(ingot_dtype_to_onnx, dtype));
}

CORE_FUNCTION(dtype_table) {
    CORE_PARSE("");
    return core_list_of(NULL, ingot_dtype_count(), dtype_row);
}

CORE_FUNCTION(dtype_parse) {
    const char *text;
    CORE_PARSE("s", &text);
    ingot_dtype dtype;
    ingot_error error;
    return ingot_dtype_parse(text, &dtype, &error) == INGOT_OK ? PyLong_FromUnsignedLong(dtype) : core_fail(&error);
}

CORE_FUNCTION(dtype_storage_bytes) {
    ingot_dtype dtype;
    uint64_t count, bytes;
    CORE_PARSE("O&O&", core_as_dtype, &dtype, core_as_count, &count);
    ingot_error error;
    return core_count_result(ingot_dtype_storage_bytes(dtype, count, &bytes, &error), &bytes, &error);
}

CORE_FUNCTION(isa) {
    CORE_PARSE("");
    return core_text(ingot_isa());
}

static PyObject *device_row(const void *backend, size_t index) {
    const ingot_device device = {*(const ingot_backend *)backend, (uint32_t)index};
    return Py_BuildValue("(NsN)", core_device_name(device), ingot_backend_name(device.backend),
                         core_text(ingot_device_description(device)));
}

/* (devices, its driver's failure or None) */
static PyObject *devices_of_backend(const void *Py_UNUSED(owner), size_t index) {
    const ingot_backend backend = (ingot_backend)index;
    return Py_BuildValue("(NN)", core_list_of(&backend, ingot_backend_device_count(backend), device_row),
                         core_text(ingot_backend_failure(backend)));
}

CORE_FUNCTION(devices) {
    CORE_PARSE("");
    size_t backends = 0;
    while (ingot_backend_name((ingot_backend)backends)) backends++;
    return core_list_of(NULL, backends, devices_of_backend);
}

PyMethodDef core_dtype_methods[] = {
    CORE_METHOD(dtype_table), CORE_METHOD(dtype_parse), CORE_METHOD(dtype_storage_bytes),
    CORE_METHOD(isa),         CORE_METHOD(devices),     {0}};
