/* How much of the machine this process may use. */
#ifndef INGOT_OS_CPUS_H
#define INGOT_OS_CPUS_H

#include <stddef.h>

/* The CPUs that it may run on, or fewer if its container has time on fewer: at least 1. */
size_t ingot_os_cpu_count(void);

/* The part of that which only Linux has: the CPUs' worth of time allowed by the control groups that the file
 * `membership` lists and their ancestors, all mounted under `root`. SIZE_MAX if they set no limit. */
size_t ingot_os_cpu_quota(const char *membership, const char *root);

#endif
