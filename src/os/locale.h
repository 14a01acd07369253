/* What the C library would word or spell by the caller's locale, in the "C" locale instead. */
#ifndef INGOT_OS_LOCALE_H
#define INGOT_OS_LOCALE_H

#include <stddef.h>

/* As strtod(), strtof() and snprintf()'s "%.*g". */
double ingot_os_parse_double(const char *text, char **end);
float ingot_os_parse_float(const char *text, char **end);
void ingot_os_print_double(char *out, size_t size, int digits, double value);

/* What an errno value means. */
void ingot_os_describe_error(int cause, char *out, size_t size);

#endif
