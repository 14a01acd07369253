#include "os/thread.h"

#include <time.h>
#include <unistd.h>

enum { STACK_BYTES = 2 << 20, NANOSECONDS = 1000000000 };

uint64_t ingot_os_process_id(void) { return (uint64_t)getpid(); }

double ingot_os_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / NANOSECONDS;
}

void ingot_os_sleep(double seconds) { nanosleep(&(struct timespec){0, (long)(seconds * NANOSECONDS)}, NULL); }

bool ingot_os_thread_start(ingot_os_thread *thread, void *(*run)(void *argument), void *argument) {
    pthread_attr_t attributes;
    if (pthread_attr_init(&attributes) != 0) return false;
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    ingot_os_signals callers;
    ingot_os_hold_signals(&callers);
    const bool has_started = pthread_create(thread, &attributes, run, argument) == 0;
    ingot_os_release_signals(&callers);
    pthread_attr_destroy(&attributes);
    return has_started;
}

void ingot_os_thread_join(ingot_os_thread thread) { pthread_join(thread, NULL); }

void ingot_os_hold_signals(ingot_os_signals *saved) {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, saved);
}

void ingot_os_release_signals(const ingot_os_signals *saved) { pthread_sigmask(SIG_SETMASK, saved, NULL); }

void ingot_os_run_once(ingot_os_once *once, void (*run)(void)) { pthread_once(once, run); }

void ingot_os_mutex_init(ingot_os_mutex *mutex) { pthread_mutex_init(mutex, NULL); }
void ingot_os_mutex_destroy(ingot_os_mutex *mutex) { pthread_mutex_destroy(mutex); }
void ingot_os_lock(ingot_os_mutex *mutex) { pthread_mutex_lock(mutex); }
bool ingot_os_try_lock(ingot_os_mutex *mutex) { return pthread_mutex_trylock(mutex) == 0; }
void ingot_os_unlock(ingot_os_mutex *mutex) { pthread_mutex_unlock(mutex); }

void ingot_os_condition_init(ingot_os_condition *condition) { pthread_cond_init(condition, NULL); }
void ingot_os_condition_destroy(ingot_os_condition *condition) { pthread_cond_destroy(condition); }
void ingot_os_wait(ingot_os_condition *condition, ingot_os_mutex *mutex) { pthread_cond_wait(condition, mutex); }
void ingot_os_wake_all(ingot_os_condition *condition) { pthread_cond_broadcast(condition); }

void ingot_os_wait_at_most(ingot_os_condition *condition, ingot_os_mutex *mutex, double seconds) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    const int64_t ahead = now.tv_nsec + (int64_t)(seconds * NANOSECONDS);
    const struct timespec until = {now.tv_sec + ahead / NANOSECONDS, ahead % NANOSECONDS};
    pthread_cond_timedwait(condition, mutex, &until);
}
