#include "os/environment.h"

#include <stdlib.h>

const char *ingot_os_variable(const char *name) { return getenv(name); }
