#include "source/http/wait.h"

#include <math.h>

#include "base/error.h"
#include "base/parallel.h"
#include "os/thread.h"

static _Thread_local ingot_waiter own_waiter;

ingot_waiter ingot_set_waiter(ingot_waiter waiter) {
    const ingot_waiter old = own_waiter;
    own_waiter = waiter;
    return old;
}

ingot_status ingot_check_waiting(ingot_error *err) {
    if (ingot_work_should_stop() || (own_waiter.keeps_waiting && !own_waiter.keeps_waiting(own_waiter.context)))
        return ingot_fail(err, INGOT_ERR_CANCELLED, "cancelled");
    return INGOT_OK;
}

static void sleep_for(double seconds) {
    ingot_os_mutex mutex;
    ingot_os_condition never;
    ingot_os_mutex_init(&mutex);
    ingot_os_condition_init(&never);
    ingot_os_lock(&mutex);
    ingot_os_wait_at_most(&never, &mutex, seconds);
    ingot_os_unlock(&mutex);
    ingot_os_condition_destroy(&never);
    ingot_os_mutex_destroy(&mutex);
}

ingot_status ingot_wait_until(double moment, ingot_error *err) {
    for (double left; (left = moment - ingot_os_seconds()) > 0;) {
        INGOT_TRY(ingot_check_waiting(err));
        sleep_for(fmin(left, INGOT_WATCH_SECONDS));
    }
    return INGOT_OK;
}
