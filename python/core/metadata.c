/* Metadata values, to Python objects and back. */
#include "core.h"

static PyObject *items_of(ingot_value array) {
    PyObject *list = PyList_New((Py_ssize_t)array.as.array.count);
    ingot_value item;
    for (Py_ssize_t i = 0; list && ingot_value_next(&array, &item); i++) {
        PyObject *made = core_value(&item);
        if (!made || PyList_SetItem(list, i, made) != 0) Py_CLEAR(list);
    }
    return list;
}

static bool is_signed(ingot_value_type type) {
    return type == INGOT_VALUE_I8 || type == INGOT_VALUE_I16 || type == INGOT_VALUE_I32 || type == INGOT_VALUE_I64;
}

PyObject *core_value(const ingot_value *value) {
    if (!value) Py_RETURN_NONE;
    switch (value->type) {
    case INGOT_VALUE_ARRAY: return items_of(*value);
    case INGOT_VALUE_STRING:
        return PyUnicode_DecodeUTF8(value->as.string.data, (Py_ssize_t)value->as.string.length, "surrogateescape");
    case INGOT_VALUE_BOOL: return PyBool_FromLong(value->as.b);
    case INGOT_VALUE_F32:
    case INGOT_VALUE_F64: return PyFloat_FromDouble(value->as.f);
    default:
        return is_signed(value->type) ? PyLong_FromLongLong(value->as.i) : PyLong_FromUnsignedLongLong(value->as.u);
    }
}

static bool read_payload(PyObject *payload, ingot_metadata *scratch, ingot_value *out);

/* The payload is (item type, tuple of payloads). The library encodes the array under a key of its own. */
static bool read_array(PyObject *payload, ingot_metadata *scratch, ingot_value *out) {
    int type;
    PyObject *payloads;
    if (!PyArg_Parse(payload, "(iO!)", &type, &PyTuple_Type, &payloads)) return false;
    const size_t count = (size_t)PyTuple_Size(payloads);
    ingot_value *items = PyMem_Calloc(count + 1, sizeof *items);
    if (!items) return PyErr_NoMemory();
    bool done = true;
    for (size_t i = 0; done && i < count; i++) {
        items[i].type = (ingot_value_type)type;
        done = read_payload(PyTuple_GetItem(payloads, (Py_ssize_t)i), scratch, &items[i]);
    }
    char key[32];
    snprintf(key, sizeof key, "array %zu", ingot_metadata_count(scratch));
    ingot_error error;
    done = done && (ingot_metadata_set_array(scratch, key, (ingot_value_type)type, items, count, &error) == INGOT_OK ||
                    core_fail(&error));
    PyMem_Free(items);
    return done && ingot_metadata_get(scratch, key, out);
}

static bool read_payload(PyObject *payload, ingot_metadata *scratch, ingot_value *out) {
    switch (out->type) {
    case INGOT_VALUE_ARRAY: return read_array(payload, scratch, out);
    case INGOT_VALUE_STRING:
        out->as.string.data = PyBytes_AsString(payload);
        if (out->as.string.data) out->as.string.length = (size_t)PyBytes_Size(payload);
        break;
    case INGOT_VALUE_BOOL: out->as.b = PyObject_IsTrue(payload) > 0; break;
    case INGOT_VALUE_F32:
    case INGOT_VALUE_F64: out->as.f = PyFloat_AsDouble(payload); break;
    default:
        if (!is_signed(out->type)) return core_as_count(payload, &out->as.u);
        out->as.i = PyLong_AsLongLong(payload);
    }
    return !PyErr_Occurred();
}

/* From a (type, payload) pair that outlives `*out`. Arrays are kept in `scratch`. */
static bool value_from(PyObject *typed, ingot_metadata *scratch, ingot_value *out) {
    int type;
    PyObject *payload;
    if (!core_parse(typed, "iO", &type, &payload)) return false;
    out->type = (ingot_value_type)type;
    return read_payload(payload, scratch, out) || core_adopt_exception();
}

static PyObject *key_at(const void *metadata, size_t index) {
    return core_text(ingot_metadata_at(metadata, index, NULL));
}

CORE_FUNCTION(metadata_keys) {
    ingot_model *model;
    CORE_PARSE("O&", core_as_model, &model);
    const ingot_metadata *metadata = ingot_model_metadata(model);
    return core_list_of(metadata, ingot_metadata_count(metadata), key_at);
}

static bool parse_place(PyObject *arguments, ingot_value *out) {
    ingot_model *model;
    size_t index;
    if (!core_parse(arguments, "O&O&", core_as_model, &model, core_as_count, &index)) return false;
    return ingot_metadata_at(ingot_model_metadata(model), index, out) ||
           core_fail(&(ingot_error){INGOT_ERR_INDEX_OUT_OF_BOUNDS, 0, "no such key"});
}

CORE_FUNCTION(metadata_value) {
    ingot_value value;
    return parse_place(arguments, &value) ? core_value(&value) : NULL;
}

/* (the name of its type or of its items' type, how many items or None) */
CORE_FUNCTION(metadata_type) {
    ingot_value value;
    if (!parse_place(arguments, &value)) return NULL;
    if (value.type != INGOT_VALUE_ARRAY) return Py_BuildValue("(sO)", ingot_value_type_name(value.type), Py_None);
    return Py_BuildValue("(sK)", ingot_value_type_name(value.as.array.type), (unsigned long long)value.as.array.count);
}

CORE_FUNCTION(metadata_set) {
    ingot_model *model, *scratch;
    const char *key;
    PyObject *typed;
    CORE_PARSE("O&yO!", core_as_model, &model, &key, &PyTuple_Type, &typed);
    ingot_error error;
    if (ingot_model_create(&scratch, &error) != INGOT_OK) return core_fail(&error);
    ingot_value value;
    PyObject *result = NULL;
    if (value_from(typed, ingot_model_metadata(scratch), &value)) {
        result = core_none_or_fail(ingot_metadata_set(ingot_model_metadata(model), key, &value, &error), &error);
    }
    ingot_model_close(scratch);
    return result;
}

/* Copies one key from another model, with its type. */
CORE_FUNCTION(metadata_copy) {
    ingot_model *model, *source;
    size_t index;
    CORE_PARSE("O&O&O&", core_as_model, &model, core_as_model, &source, core_as_count, &index);
    ingot_value value;
    const char *key = ingot_metadata_at(ingot_model_metadata(source), index, &value);
    ingot_error error;
    return core_none_or_fail(ingot_metadata_set(ingot_model_metadata(model), key, &value, &error), &error);
}

PyMethodDef core_metadata_methods[] = {CORE_METHOD(metadata_keys), CORE_METHOD(metadata_value),
                                       CORE_METHOD(metadata_type), CORE_METHOD(metadata_set),
                                       CORE_METHOD(metadata_copy), {0}};
