/* Progress and Ctrl-C during a call that runs without the GIL. */
#include "core.h"

#include <time.h>

static const double seconds_between = 0.05; /* Taking the GIL can mean waiting for another thread's turn to end. */

static double now(void) {
#if defined(_WIN32)
    return (double)clock() / CLOCKS_PER_SEC; /* There it counts time gone by. */
#else
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
#endif
}

bool core_progress(void *context, uint64_t done, uint64_t total) {
    core_long_call *call = context;
    if (done > 0 && done < total && now() - call->shown_at < seconds_between) return true;

    core_take_gil(call); /* With it the outer waiter, as the callback may call the library while it has the GIL. */
    if (!PyErr_Occurred() && PyErr_CheckSignals() == 0 && call->callback != Py_None) {
        Py_XDECREF(PyObject_CallFunction(call->callback, "KK", (unsigned long long)done, (unsigned long long)total));
    }
    const bool goes_on = !PyErr_Occurred();
    core_release_gil(call);
    call->shown_at = now();
    return goes_on;
}

static bool keeps_waiting(void *context) {
    core_long_call *call = context;
    if (now() - call->checked_at < seconds_between) return true;
    PyEval_RestoreThread(call->thread);
    const bool goes_on = !PyErr_Occurred() && PyErr_CheckSignals() == 0;
    call->thread = PyEval_SaveThread();
    if (goes_on) call->checked_at = now();
    return goes_on;
}

void core_release_gil(core_long_call *call) {
    call->checked_at = 0;
    call->outer_waiter = ingot_set_waiter((ingot_waiter){keeps_waiting, call});
    call->thread = PyEval_SaveThread();
}

void core_take_gil(core_long_call *call) {
    PyEval_RestoreThread(call->thread);
    ingot_set_waiter(call->outer_waiter);
}
