#include "os/cpus.h"

#include <unistd.h>

size_t ingot_os_cpu_count(void) {
    const long cpus = sysconf(_SC_NPROCESSORS_ONLN);
    return cpus < 1 ? 1 : (size_t)cpus;
}
