/* Storage, with its encodings and bundles. */
#include "core.h"

CORE_FUNCTION(storage_new) {
    ingot_buffer *buffer;
    ingot_dtype dtype;
    CORE_PARSE("O&O&", core_as_buffer, &buffer, core_as_dtype, &dtype);
    ingot_storage *made;
    ingot_error error;
    return core_storage_result(ingot_storage_from_buffer(buffer, dtype, &made, &error), &made, &error);
}

CORE_FUNCTION(storage_allocate) {
    ingot_device device;
    ingot_dtype dtype;
    uint64_t count;
    CORE_PARSE("O&O&O&", core_as_device, &device, core_as_dtype, &dtype, core_as_count, &count);
    ingot_storage *made;
    ingot_error error;
    return core_storage_result(ingot_storage_allocate(device, dtype, count, &made, &error), &made, &error);
}

CORE_FUNCTION(storage_clone) {
    ingot_storage *storage, *made;
    CORE_PARSE("O&", core_as_storage, &storage);
    ingot_error error;
    return core_storage_result(ingot_storage_clone(storage, &made, &error), &made, &error);
}

/* (dtype, bytes, elements, device, is_unique) */
CORE_FUNCTION(storage_facts) {
    ingot_storage *storage;
    CORE_PARSE("O&", core_as_storage, &storage);
    const ingot_buffer *buffer = ingot_storage_buffer(storage);
    return Py_BuildValue("(iKKNN)", (int)ingot_storage_dtype(storage), (unsigned long long)ingot_storage_bytes(storage),
                         (unsigned long long)ingot_storage_elements(storage),
                         core_device_name(ingot_buffer_device(buffer)),
                         PyBool_FromLong(ingot_buffer_is_unique(buffer)));
}

CORE_FUNCTION(storage_describe) {
    ingot_storage *storage;
    CORE_PARSE("O&", core_as_storage, &storage);
    char *text;
    ingot_error error;
    return core_text_result(ingot_storage_describe(storage, &text, &error), &text, &error);
}

/* Its buffer as it is now, or a copy of that on another device. */
CORE_FUNCTION(storage_buffer) {
    ingot_storage *storage;
    ingot_device device;
    CORE_PARSE("O&O&", core_as_storage, &storage, core_as_device, &device);
    ingot_buffer *buffer = ingot_storage_buffer(storage), *made;
    const ingot_device own = ingot_buffer_device(buffer);
    ingot_error error;
    const bool stays = own.backend == device.backend && own.index == device.index;
    return core_buffer_result(stays ? ingot_buffer_clone(buffer, &made, &error)
                                    : ingot_buffer_copy_to(buffer, device, &made, &error),
                              &made, &error);
}

CORE_FUNCTION(storage_write) {
    ingot_storage *storage;
    uint64_t offset;
    Py_buffer data;
    CORE_PARSE("O&O&y*", core_as_storage, &storage, core_as_count, &offset, &data);
    ingot_error error;
    const ingot_status status = ingot_storage_write(storage, offset, data.buf, (size_t)data.len, &error);
    PyBuffer_Release(&data);
    return core_none_or_fail(status, &error);
}

enum { LARGEST_ELEMENT = 16 };

/* The element's bytes, followed by zeros. */
CORE_FUNCTION(storage_get) {
    ingot_storage *storage;
    uint64_t index;
    CORE_PARSE("O&O&", core_as_storage, &storage, core_as_count, &index);
    _Alignas(LARGEST_ELEMENT) char element[LARGEST_ELEMENT] = {0};
    ingot_error error;
    if (ingot_storage_get(storage, ingot_storage_dtype(storage), index, element, &error) != INGOT_OK)
        return core_fail(&error);
    return PyBytes_FromStringAndSize(element, sizeof element);
}

CORE_FUNCTION(storage_set) {
    ingot_storage *storage;
    uint64_t index;
    const char *bytes;
    Py_ssize_t size;
    CORE_PARSE("O&O&y#", core_as_storage, &storage, core_as_count, &index, &bytes, &size);
    _Alignas(LARGEST_ELEMENT) char element[LARGEST_ELEMENT] = {0};
    memcpy(element, bytes, size < LARGEST_ELEMENT ? (size_t)size : sizeof element);
    ingot_error error;
    return core_none_or_fail(ingot_storage_set(storage, ingot_storage_dtype(storage), index, element, &error), &error);
}

/* ---- An encoding is None, or (kind, dtype, block shape, scale, zero point, has a zero point, nf4). */

static int as_encoding(PyObject *object, void *out) {
    ingot_layer layer = {0};
    core_list block = {0};
    int kind = 0, granularities[2] = {0}, has_zero_point = 0, nf4 = 0;
    if (object != Py_None &&
        !PyArg_Parse(object, "(iO&O&(O&i)(O&i)pp)", &kind, core_as_dtype, &layer.dtype, core_as_counts, &block,
                     core_as_dtype, &layer.scale.dtype, &granularities[0], core_as_dtype, &layer.zero_point.dtype,
                     &granularities[1], &has_zero_point, &nf4)) {
        return 0;
    }
    layer.kind = (ingot_layer_kind)kind;
    layer.block_rank = block.count;
    memcpy(layer.block_shape, block.values, sizeof layer.block_shape);
    layer.scale.granularity = (ingot_granularity)granularities[0];
    layer.zero_point.granularity = (ingot_granularity)granularities[1];
    layer.has_zero_point = has_zero_point;
    layer.nf4 = nf4;
    ingot_error error;
    return ingot_encoding_from_layers(&layer, object != Py_None, out, &error) == INGOT_OK || core_fail(&error);
}

CORE_FUNCTION(encoding_check) {
    ingot_encoding encoding;
    CORE_PARSE("O&", as_encoding, &encoding);
    Py_RETURN_NONE;
}

CORE_FUNCTION(storage_encoding) {
    ingot_storage *storage;
    CORE_PARSE("O&", core_as_storage, &storage);
    const ingot_encoding *encoding = ingot_storage_encoding(storage);
    if (ingot_encoding_is_plain(encoding)) Py_RETURN_NONE;
    const ingot_layer *layer = &encoding->layers[0];
    return Py_BuildValue(
        "(iiN(ii)(ii)NN)", (int)layer->kind, (int)layer->dtype, core_counts(layer->block_shape, layer->block_rank),
        (int)layer->scale.dtype, (int)layer->scale.granularity, (int)layer->zero_point.dtype,
        (int)layer->zero_point.granularity, PyBool_FromLong(layer->has_zero_point), PyBool_FromLong(layer->nf4));
}

CORE_FUNCTION(storage_set_encoding) {
    ingot_storage *storage;
    ingot_encoding encoding;
    CORE_PARSE("O&O&", core_as_storage, &storage, as_encoding, &encoding);
    ingot_error error;
    return core_none_or_fail(ingot_storage_set_encoding(storage, &encoding, &error), &error);
}

CORE_FUNCTION(tensor_encode_affine) {
    ingot_tensor *tensor;
    ingot_encoding encoding;
    CORE_PARSE("O&O&", core_as_tensor, &tensor, as_encoding, &encoding);
    core_long_call call;
    ingot_storage *made;
    ingot_error error;
    ingot_status status;
    CORE_WITHOUT_GIL(&call, status, ingot_tensor_encode_affine(tensor, &encoding, &made, &error));
    return core_storage_result(status, &made, &error);
}

/* ---- A slot is (dtype, shape, strides, start, name, byte offset, elements). */

typedef struct {
    ingot_slot *slots;
    core_list (*lists)[2]; /* The shape and strides of each. */
    size_t count;
} slot_list;

static void free_slots(slot_list *list) {
    PyMem_Free(list->slots);
    PyMem_Free(list->lists);
}

static bool read_slot(PyObject *object, ingot_slot *slot, core_list *shape, core_list *strides) {
    long long start;
    if (!core_parse(object, "O&O&O&LzO&O&", core_as_dtype, &slot->dtype, core_as_counts, shape, core_as_integers,
                    strides, &start, &slot->name, core_as_count, &slot->byte_offset, core_as_count,
                    &slot->window_elements)) {
        return false;
    }
    slot->rank = shape->count;
    slot->shape = shape->values;
    slot->strides = strides->is_none ? NULL : strides->signed_values;
    slot->start = start;
    if (strides->is_none || strides->count == shape->count) return true;
    return core_fail(&(ingot_error){INGOT_ERR_BAD_SLOT_LAYOUT, 0, "a slot needs one stride for each axis"});
}

/* `*out` needs freeing whatever the result. */
static bool read_slots(PyObject *tuple, slot_list *out) {
    const size_t count = (size_t)PyTuple_Size(tuple);
    *out = (slot_list){PyMem_Calloc(count + 1, sizeof *out->slots), PyMem_Calloc(count + 1, sizeof *out->lists), count};
    if (!out->slots || !out->lists) return PyErr_NoMemory();
    for (size_t i = 0; i < count; i++) {
        if (!read_slot(PyTuple_GetItem(tuple, (Py_ssize_t)i), &out->slots[i], &out->lists[i][0], &out->lists[i][1]))
            return false;
    }
    return true;
}

CORE_FUNCTION(storage_allocate_bundle) {
    ingot_device device;
    PyObject *slots, *result = NULL;
    CORE_PARSE("O&O!", core_as_device, &device, &PyTuple_Type, &slots);
    slot_list list;
    ingot_storage *made;
    ingot_error error;
    if (read_slots(slots, &list))
        result = core_storage_result(ingot_storage_allocate_bundle(device, list.slots, list.count, &made, &error),
                                     &made, &error);
    free_slots(&list);
    return result;
}

CORE_FUNCTION(storage_attach_bundle) {
    ingot_storage *storage;
    PyObject *slots, *result = NULL;
    int are_placed;
    CORE_PARSE("O&O!p", core_as_storage, &storage, &PyTuple_Type, &slots, &are_placed);
    slot_list list;
    if (read_slots(slots, &list)) {
        ingot_bundle *bundle = NULL;
        ingot_error error;
        ingot_status status =
            (are_placed ? ingot_bundle_from_slots : ingot_bundle_compose)(list.slots, list.count, &bundle, &error);
        if (status == INGOT_OK) status = ingot_storage_attach_bundle(storage, bundle, &error);
        ingot_bundle_release(bundle);
        result = core_none_or_fail(status, &error);
    }
    free_slots(&list);
    return result;
}

static PyObject *slot_at(const void *storage, size_t index) {
    const ingot_slot *slot = ingot_storage_slot(storage, index);
    return Py_BuildValue("(iNNLNKK)", (int)slot->dtype, core_counts(slot->shape, slot->rank),
                         core_integers(slot->strides, slot->rank), (long long)slot->start, core_text(slot->name),
                         (unsigned long long)slot->byte_offset, (unsigned long long)slot->window_elements);
}

CORE_FUNCTION(storage_slots) {
    ingot_storage *storage;
    CORE_PARSE("O&", core_as_storage, &storage);
    return core_list_of(storage, ingot_storage_is_bundled(storage) ? ingot_storage_slot_count(storage) : 0, slot_at);
}

PyMethodDef core_storage_methods[] = {CORE_METHOD(storage_new),
                                      CORE_METHOD(storage_allocate),
                                      CORE_METHOD(storage_clone),
                                      CORE_METHOD(storage_facts),
                                      CORE_METHOD(storage_describe),
                                      CORE_METHOD(storage_buffer),
                                      CORE_METHOD(storage_write),
                                      CORE_METHOD(storage_get),
                                      CORE_METHOD(storage_set),
                                      CORE_METHOD(encoding_check),
                                      CORE_METHOD(storage_encoding),
                                      CORE_METHOD(storage_set_encoding),
                                      CORE_METHOD(tensor_encode_affine),
                                      CORE_METHOD(storage_allocate_bundle),
                                      CORE_METHOD(storage_attach_bundle),
                                      CORE_METHOD(storage_slots),
                                      {0}};
