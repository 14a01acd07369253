/* Progress and Ctrl-C during a call that runs without the GIL. */
#include "core.h"

#include <time.h>

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

bool core_progress(void *context, uint64_t done, uint64_t total) {
    const double seconds_between = 0.05; /* Taking the GIL can mean waiting for another thread's turn to end. */
    core_long_call *call = context;
    if (done > 0 && done < total && now() - call->shown_at < seconds_between) return true;

    PyEval_RestoreThread(call->thread);
    if (!PyErr_Occurred() && PyErr_CheckSignals() == 0 && call->callback != Py_None) {
        Py_XDECREF(PyObject_CallFunction(call->callback, "KK", (unsigned long long)done, (unsigned long long)total));
    }
    const bool goes_on = !PyErr_Occurred();
    call->thread = PyEval_SaveThread();
    call->shown_at = now();
    return goes_on;
}
