/* The list of architectures. */
#include "core.h"

CORE_FUNCTION(architecture_at) {
    size_t index;
    CORE_PARSE("O&", core_as_count, &index);
    ingot_architecture row = {.struct_size = sizeof row};
    if (!ingot_architecture_at(index, &row)) Py_RETURN_NONE;
    return Py_BuildValue("sssN", row.name, row.hf_class, row.model_type, PyBool_FromLong(row.has_projector));
}

PyMethodDef core_architecture_methods[] = {CORE_METHOD(architecture_at), {0}};
