#include "base/guard.h"

/* Added to a process's number while one of its threads makes the mutex. */
#define IS_BEING_MADE (UINT64_C(1) << 63)

static void make_mutex_here(ingot_guard *guard) {
    const uint64_t here = ingot_os_process_id();
    for (uint_fast64_t seen; (seen = atomic_load(&guard->process)) != here;) {
        if (seen == here + IS_BEING_MADE) continue;
        if (!atomic_compare_exchange_strong(&guard->process, &seen, here + IS_BEING_MADE)) continue;
        ingot_os_mutex_init(&guard->mutex);
        atomic_store(&guard->process, here);
    }
}

bool ingot_guard_enter(ingot_guard *guard) {
    make_mutex_here(guard);
    ingot_os_lock(&guard->mutex);
    return atomic_exchange(&guard->is_held, true);
}

void ingot_guard_leave(ingot_guard *guard) {
    atomic_store(&guard->is_held, false);
    ingot_os_unlock(&guard->mutex);
}

void ingot_guard_destroy(ingot_guard *guard) {
    if (atomic_load(&guard->process) == ingot_os_process_id()) ingot_os_mutex_destroy(&guard->mutex);
}
