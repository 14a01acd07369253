/* Weight schemas, and the list of checkpoint schemes. */
#include "core.h"

#include <ingot/schemes.h>

CORE_FUNCTION(schema_from_json) {
    const char *text;
    Py_ssize_t length;
    CORE_PARSE("s#", &text, &length);
    ingot_schema *made;
    ingot_error error;
    return core_schema_result(ingot_schema_from_json(text, (size_t)length, &made, &error), &made, &error);
}

CORE_FUNCTION(schema_to_json) {
    ingot_schema *schema;
    CORE_PARSE("O&", core_as_schema, &schema);
    char *json;
    ingot_error error;
    return core_text_result(ingot_schema_to_json(schema, &json, &error), &json, &error);
}

/* `components` is a tuple with a buffer or None for each. */
CORE_FUNCTION(schema_open_tensor) {
    ingot_schema *schema;
    const char *id;
    PyObject *components;
    CORE_PARSE("O&sO!", core_as_schema, &schema, &id, &PyTuple_Type, &components);
    const size_t count = ingot_schema_component_count(schema);
    ingot_buffer **buffers = PyMem_Calloc(count, sizeof *buffers);
    if (!buffers) return PyErr_NoMemory();
    bool parsed = true;
    for (size_t i = 0; parsed && i < count; i++) {
        PyObject *component = PyTuple_GetItem(components, (Py_ssize_t)i);
        parsed = component && core_as_buffer_or_null(component, &buffers[i]);
    }
    ingot_tensor *made;
    ingot_error error;
    PyObject *result =
        parsed ? core_tensor_result(ingot_schema_open_tensor(schema, id, buffers, &made, &error), &made, &error) : NULL;
    PyMem_Free(buffers);
    return result;
}

CORE_FUNCTION(model_apply_schema) {
    ingot_model *model;
    ingot_schema *schema;
    CORE_PARSE("O&O&", core_as_model, &model, core_as_schema, &schema);
    ingot_error error;
    return core_none_or_fail(ingot_model_apply_schema(model, schema, &error), &error);
}

static PyObject *scheme_at(const void *unused, size_t index) {
    (void)unused;
    return Py_BuildValue("(ss)", ingot_scheme_name(index), ingot_scheme_description(index));
}

CORE_FUNCTION(schemes) {
    CORE_PARSE("");
    return core_list_of(NULL, ingot_scheme_count(), scheme_at);
}

PyMethodDef core_schema_methods[] = {
    CORE_METHOD(schema_from_json),   CORE_METHOD(schema_to_json), CORE_METHOD(schema_open_tensor),
    CORE_METHOD(model_apply_schema), CORE_METHOD(schemes),        {0}};
