/* The process's environment. */
#ifndef INGOT_OS_ENVIRONMENT_H
#define INGOT_OS_ENVIRONMENT_H

#if defined(_WIN32)
#define INGOT_OS_HOME_VARIABLE "USERPROFILE"
#else
#define INGOT_OS_HOME_VARIABLE "HOME"
#endif

/* As getenv(), in UTF-8. */
const char *ingot_os_variable(const char *name);

#endif
