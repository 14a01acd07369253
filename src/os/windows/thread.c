#include "os/thread.h"

#include <process.h>

#include "os/cpus.h"
#include "os/windows/native.h"

enum { STACK_BYTES = 2 << 20 };

/* An affinity mask covers one group of 64, and narrows the count only where it leaves some of those out. */
size_t ingot_os_cpu_count(void) {
    DWORD_PTR allowed, present;
    if (GetProcessAffinityMask(GetCurrentProcess(), &allowed, &present) && allowed != 0 && allowed != present)
        return (size_t)__builtin_popcountll(allowed);
    const DWORD count = GetActiveProcessorCount(ALL_PROCESSOR_GROUPS);
    return count > 0 ? count : 1;
}

uint64_t ingot_os_process_id(void) { return GetCurrentProcessId(); }

double ingot_os_seconds(void) {
    LARGE_INTEGER ticks, rate;
    QueryPerformanceCounter(&ticks);
    QueryPerformanceFrequency(&rate);
    return (double)ticks.QuadPart / (double)rate.QuadPart;
}

static DWORD milliseconds_in(double seconds) { return seconds > 0 ? (DWORD)(1000 * seconds + 0.999) : 0; }

void ingot_os_sleep(double seconds) { Sleep(milliseconds_in(seconds)); }

typedef struct {
    void *(*run)(void *argument);
    void *argument;
} task;

static unsigned __stdcall run_task(void *owned) {
    const task mine = *(task *)owned;
    free(owned);
    mine.run(mine.argument);
    return 0;
}

bool ingot_os_thread_start(ingot_os_thread *thread, void *(*run)(void *argument), void *argument) {
    task *owned = malloc(sizeof *owned);
    if (!owned) return false;
    *owned = (task){run, argument};
    *thread = (HANDLE)_beginthreadex(NULL, STACK_BYTES, run_task, owned, STACK_SIZE_PARAM_IS_A_RESERVATION, NULL);
    if (!*thread) free(owned);
    return *thread != NULL;
}

void ingot_os_thread_join(ingot_os_thread thread) {
    WaitForSingleObject(thread, INFINITE);
    CloseHandle(thread);
}

/* Ctrl-C runs handlers on a new thread, the latest first. This one keeps it from the others, and so from ending the
 * process, for as long as anyone holds signals. */
static SRWLOCK holders = SRWLOCK_INIT;

static BOOL WINAPI wait_for_holders(DWORD event) {
    (void)event;
    AcquireSRWLockExclusive(&holders);
    ReleaseSRWLockExclusive(&holders);
    return FALSE;
}

void ingot_os_hold_signals(ingot_os_signals *saved) {
    *saved = SetConsoleCtrlHandler(wait_for_holders, TRUE);
    AcquireSRWLockShared(&holders);
}

void ingot_os_release_signals(const ingot_os_signals *saved) {
    ReleaseSRWLockShared(&holders);
    if (*saved) SetConsoleCtrlHandler(wait_for_holders, FALSE);
}

void ingot_os_run_once(ingot_os_once *once, void (*run)(void)) {
    BOOL is_first;
    if (!InitOnceBeginInitialize((INIT_ONCE *)once, 0, &is_first, NULL) || !is_first) return;
    run();
    InitOnceComplete((INIT_ONCE *)once, 0, NULL);
}

void ingot_os_mutex_init(ingot_os_mutex *mutex) { InitializeSRWLock((SRWLOCK *)mutex); }
void ingot_os_mutex_destroy(ingot_os_mutex *mutex) { (void)mutex; }
void ingot_os_lock(ingot_os_mutex *mutex) { AcquireSRWLockExclusive((SRWLOCK *)mutex); }
bool ingot_os_try_lock(ingot_os_mutex *mutex) { return TryAcquireSRWLockExclusive((SRWLOCK *)mutex); }
void ingot_os_unlock(ingot_os_mutex *mutex) { ReleaseSRWLockExclusive((SRWLOCK *)mutex); }

void ingot_os_condition_init(ingot_os_condition *condition) {
    InitializeConditionVariable((CONDITION_VARIABLE *)condition);
}
void ingot_os_condition_destroy(ingot_os_condition *condition) { (void)condition; }
void ingot_os_wake_all(ingot_os_condition *condition) { WakeAllConditionVariable((CONDITION_VARIABLE *)condition); }

void ingot_os_wait(ingot_os_condition *condition, ingot_os_mutex *mutex) {
    SleepConditionVariableSRW((CONDITION_VARIABLE *)condition, (SRWLOCK *)mutex, INFINITE, 0);
}

void ingot_os_wait_at_most(ingot_os_condition *condition, ingot_os_mutex *mutex, double seconds) {
    SleepConditionVariableSRW((CONDITION_VARIABLE *)condition, (SRWLOCK *)mutex, milliseconds_in(seconds), 0);
}
