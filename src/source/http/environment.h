/* Environment variables, as the hub's own client reads them. */
#ifndef INGOT_SOURCE_HTTP_ENVIRONMENT_H
#define INGOT_SOURCE_HTTP_ENVIRONMENT_H

#include <stdbool.h>

/* NULL if it is unset or empty. */
const char *ingot_variable(const char *name);
/* The first of these that is set, or NULL. */
#define INGOT_FIRST_VARIABLE(...) ingot_first_variable((const char *const[]){__VA_ARGS__, 0})
const char *ingot_first_variable(const char *const *names);
/* Whether it is 1, on, yes or true, in any letter case. */
bool ingot_variable_is_on(const char *name);

#endif
