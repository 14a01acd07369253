/* Preloaded into the command by threads.py. At exit it prints three CPU times in seconds: the whole run's, that in
 * calls which hold a lock of the output file or of the address space, and that while no second thread exists. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

static atomic_int_fast64_t locked;
static int64_t alone, alone_since; /* Only the main thread starts and joins others. */
static int others;

static int64_t nanoseconds(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

#define REAL(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))

#define RETURN_AS_LOCKED(name, ...)                                         \
    __typeof__(name) *const real = REAL(name);                              \
    const int64_t start = nanoseconds(CLOCK_THREAD_CPUTIME_ID);             \
    const __auto_type result = real(__VA_ARGS__);                           \
    if (others > 0) locked += nanoseconds(CLOCK_THREAD_CPUTIME_ID) - start; \
    return result

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
ssize_t pwrite(int file, const void *src, size_t size, off_t offset) {
    RETURN_AS_LOCKED(pwrite, file, src, size, offset);
}

void *mmap(void *place, size_t size, int rights, int flags, int file, off_t offset) {
    RETURN_AS_LOCKED(mmap, place, size, rights, flags, file, offset);
}

int munmap(void *place, size_t size) { RETURN_AS_LOCKED(munmap, place, size); }

int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *), void *argument) {
    if (others++ == 0) alone += nanoseconds(CLOCK_PROCESS_CPUTIME_ID) - alone_since;
    return REAL(pthread_create)(thread, attributes, run, argument);
}

int pthread_join(pthread_t thread, void **result) {
    const int cause = REAL(pthread_join)(thread, result);
    if (--others == 0) alone_since = nanoseconds(CLOCK_PROCESS_CPUTIME_ID);
    return cause;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

__attribute__((destructor)) static void report(void) {
    const int64_t whole = nanoseconds(CLOCK_PROCESS_CPUTIME_ID);
    fprintf(stderr, "%f %f %f\n", (double)whole / 1e9, (double)locked / 1e9,
            (double)(alone + whole - alone_since) / 1e9);
}
