#include "os/cpus.h"

#include <limits.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Reads up to two numbers that start a file. Those that it lacks, as where it says "max", are 0. */
static void read_numbers(const char *folder, const char *name, long long numbers[2]) {
    char path[PATH_MAX], text[64] = "", *rest;
    FILE *file = snprintf(path, sizeof path, "%s/%s", folder, name) < PATH_MAX ? fopen(path, "re") : NULL;
    if (file && !fgets(text, sizeof text, file)) *text = '\0';
    if (file) fclose(file);
    numbers[0] = strtoll(text, &rest, 10);
    numbers[1] = strtoll(rest, NULL, 10);
}

/* Rounded up, so that all of the quota can be used. */
static size_t quota_of(const char *folder, bool is_version_1) {
    long long quota[2], period[2];
    read_numbers(folder, is_version_1 ? "cpu.cfs_quota_us" : "cpu.max", quota);
    period[0] = quota[1];
    if (is_version_1) read_numbers(folder, "cpu.cfs_period_us", period);
    return quota[0] > 0 && period[0] > 0 ? (size_t)((quota[0] - 1) / period[0] + 1) : SIZE_MAX;
}

/* A container may be told the host's path for its group, and see that group at the top. Going up finds it there. */
static size_t lowest_quota_from(const char *root, const char *group, bool is_version_1) {
    char folder[PATH_MAX];
    if (snprintf(folder, sizeof folder, "%s%s%s", root, is_version_1 ? "/cpu" : "", group) >= PATH_MAX) return SIZE_MAX;
    char *const below_top = folder + strlen(folder) - strlen(group);
    for (size_t lowest = SIZE_MAX;;) {
        const size_t quota = quota_of(folder, is_version_1);
        if (quota < lowest) lowest = quota;
        char *const slash = strrchr(below_top, '/');
        if (!slash) return lowest;
        *slash = '\0';
    }
}

static bool lists_cpu(char *controllers) {
    for (const char *name; (name = strsep(&controllers, ","));) {
        if (strcmp(name, "cpu") == 0) return true;
    }
    return false;
}

/* A line is "NUMBER:CONTROLLERS:GROUP", with no controllers in version 2. */
size_t ingot_os_cpu_quota(const char *membership, const char *root) {
    FILE *file = fopen(membership, "re");
    size_t lowest = SIZE_MAX;
    for (char line[PATH_MAX]; file && fgets(line, sizeof line, file);) {
        char *group = line;
        strsep(&group, ":");
        char *const controllers = strsep(&group, ":");
        if (!group) continue;
        const bool is_version_1 = *controllers != '\0';
        if (is_version_1 && !lists_cpu(controllers)) continue;
        const size_t quota = lowest_quota_from(root, strsep(&group, "\n"), is_version_1);
        if (quota < lowest) lowest = quota;
    }
    if (file) fclose(file);
    return lowest;
}

size_t ingot_os_cpu_count(void) {
    static atomic_size_t quota; /* It is read once, as that takes longer than many a small job. */
    if (quota == 0) quota = ingot_os_cpu_quota("/proc/self/cgroup", "/sys/fs/cgroup");
    cpu_set_t allowed;
    const long cpus =
        sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : sysconf(_SC_NPROCESSORS_ONLN);
    return cpus < 1 ? 1 : (size_t)cpus < quota ? (size_t)cpus : quota;
}
