/* What this folder's files share: Windows' own header, text and errors. An int is 0, or an errno value. */
#ifndef INGOT_OS_WINDOWS_NATIVE_H
#define INGOT_OS_WINDOWS_NATIVE_H

#define WIN32_LEAN_AND_MEAN
#include <errno.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <windows.h>

/* For the last call that failed on this thread. Never 0. */
int ingot_windows_cause(void);
static inline int cause_unless(BOOL has_succeeded) { return has_succeeded ? 0 : ingot_windows_cause(); }

static inline HANDLE handle_of(intptr_t file) { return (HANDLE)file; }

/* The caller frees each result. On failure it is NULL. */
int ingot_windows_widen(const char *text, wchar_t **out);
int ingot_windows_narrow(const wchar_t *text, char **out);
/* The path from its root, in the form that has no limit on length. */
int ingot_windows_path(const char *path, wchar_t **out);

/* Others may read, write, rename and remove the file meanwhile. Folders open too. */
int ingot_windows_open(const char *path, DWORD access, DWORD disposition, DWORD flags, HANDLE *out);

#endif
