/* A lock for state that outlives a call. A forked child has none of its parent's other threads, so it would wait for
 * ever on a plain mutex that one of them held. It can always take a guard. */
#ifndef INGOT_BASE_GUARD_H
#define INGOT_BASE_GUARD_H

#include <stdatomic.h>

#include "os/thread.h"

/* A static one starts from zero, and needs neither of the next two calls. */
typedef struct {
    atomic_uint_fast64_t process; /* In which `mutex` was made. */
    ingot_os_mutex mutex;
    atomic_bool is_held;
} ingot_guard;

static inline void ingot_guard_init(ingot_guard *guard) { *guard = (ingot_guard){0}; }
void ingot_guard_destroy(ingot_guard *guard);

/* Returns true, once, if the process was forked while the guard was held. What it guards may then be half changed. */
bool ingot_guard_enter(ingot_guard *guard);
void ingot_guard_leave(ingot_guard *guard);

#endif
