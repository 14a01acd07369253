/* Threads, locks and time. */
#ifndef INGOT_OS_THREAD_H
#define INGOT_OS_THREAD_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#if defined(_WIN32)

/* The system's own types are each one pointer that starts as 0. Its header stays out, as it defines many plain words.
 */
typedef void *ingot_os_thread;
typedef struct {
    void *word;
} ingot_os_once, ingot_os_mutex, ingot_os_condition;
typedef bool ingot_os_signals;
#define INGOT_OS_ONCE_INIT \
    { 0 }
#define INGOT_OS_MUTEX_INIT \
    { 0 }

#else

#include <pthread.h>
#include <signal.h>

typedef pthread_t ingot_os_thread;
typedef pthread_once_t ingot_os_once;
typedef pthread_mutex_t ingot_os_mutex;
typedef pthread_cond_t ingot_os_condition;
typedef sigset_t ingot_os_signals;
#define INGOT_OS_ONCE_INIT PTHREAD_ONCE_INIT
#define INGOT_OS_MUTEX_INIT PTHREAD_MUTEX_INITIALIZER

#endif

uint64_t ingot_os_process_id(void); /* Never 0. */
/* Seconds since some moment, on a clock that never goes back. */
double ingot_os_seconds(void);
void ingot_os_sleep(double seconds); /* Less than one. A signal may cut it short. */

/* False if it cannot be started. The thread takes no signals: those stay with the caller's own threads. */
bool ingot_os_thread_start(ingot_os_thread *thread, void *(*run)(void *argument), void *argument);
void ingot_os_thread_join(ingot_os_thread thread);

/* Signals to the calling thread wait from the first of these calls until the second. On Windows, Ctrl-C does. */
void ingot_os_hold_signals(ingot_os_signals *saved);
void ingot_os_release_signals(const ingot_os_signals *saved);

/* Returns once `run` has ended, on whichever thread came first. */
void ingot_os_run_once(ingot_os_once *once, void (*run)(void));

/* A static one takes INGOT_OS_MUTEX_INIT in place of the next two. */
void ingot_os_mutex_init(ingot_os_mutex *mutex);
void ingot_os_mutex_destroy(ingot_os_mutex *mutex);
void ingot_os_lock(ingot_os_mutex *mutex);
bool ingot_os_try_lock(ingot_os_mutex *mutex); /* False if it is held. */
void ingot_os_unlock(ingot_os_mutex *mutex);

void ingot_os_condition_init(ingot_os_condition *condition);
void ingot_os_condition_destroy(ingot_os_condition *condition);
/* These two unlock `mutex` while they wait, and may return early. */
void ingot_os_wait(ingot_os_condition *condition, ingot_os_mutex *mutex);
void ingot_os_wait_at_most(ingot_os_condition *condition, ingot_os_mutex *mutex, double seconds);
void ingot_os_wake_all(ingot_os_condition *condition);

#endif
