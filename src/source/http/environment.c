#include "source/http/environment.h"

#include "base/checked.h"
#include "base/text.h"
#include "os/environment.h"

const char *ingot_variable(const char *name) {
    const char *value = ingot_os_variable(name);
    return value && *value ? value : NULL;
}

const char *ingot_first_variable(const char *const *names) {
    const char *value = NULL;
    while (*names && !value) value = ingot_variable(*names++);
    return value;
}

bool ingot_variable_is_on(const char *name) {
    static const char *const words[] = {"1", "on", "yes", "true"};
    const char *value = ingot_variable(name);
    for (size_t i = 0; value && i < INGOT_COUNT_OF(words); i++) {
        if (ingot_equals_any_case(value, words[i])) return true;
    }
    return false;
}
