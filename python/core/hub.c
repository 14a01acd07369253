/* Addresses. */
#include "core.h"

CORE_FUNCTION(is_address) {
    const char *path;
    CORE_PARSE("y", &path);
    return PyBool_FromLong(ingot_is_address(path));
}

CORE_FUNCTION(address_shown) {
    const char *path;
    CORE_PARSE("y", &path);
    char *made;
    ingot_error error;
    return core_text_result(ingot_address_shown(path, &made, &error), &made, &error);
}

CORE_FUNCTION(address_pin) {
    const char *path;
    CORE_PARSE("y", &path);
    core_long_call call;
    char *made;
    ingot_error error;
    ingot_status status;
    CORE_WITHOUT_GIL(&call, status, ingot_address_pin(path, &made, &error));
    return core_text_result(status, &made, &error);
}

CORE_FUNCTION(is_side_file) {
    const char *name;
    CORE_PARSE("y", &name);
    return PyBool_FromLong(ingot_is_side_file(name));
}

PyMethodDef core_hub_methods[] = {
    CORE_METHOD(is_address), CORE_METHOD(address_shown), CORE_METHOD(address_pin), CORE_METHOD(is_side_file), {0}};
