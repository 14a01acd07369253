/* What Linux and macOS each do in their own way. As in POSIX, an int is 0, or -1 with errno set. */
#ifndef INGOT_OS_POSIX_PARTICULAR_H
#define INGOT_OS_POSIX_PARTICULAR_H

#include <sys/types.h>

#if defined(__APPLE__)
#define CHANGE_TIME st_ctimespec
#else
#define CHANGE_TIME st_ctim
#endif

int ingot_posix_rename_if_free(const char *from, const char *to);
/* Lengthens a new file, and reserves its space. */
int ingot_posix_allocate(int file, off_t size);
/* What was written reaches the medium before any later change does. */
int ingot_posix_sync(int file);
/* As getenv(), but NULL in a program that has more rights than its user. */
const char *ingot_posix_trusted_variable(const char *name);

#endif
