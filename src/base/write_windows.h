/* A few mapped stretches of a run's output files, which move along with its threads. Through them the threads write
 * side by side. Each byte costs more this way, so it is for runs with many threads. */
#ifndef INGOT_BASE_WRITE_WINDOWS_H
#define INGOT_BASE_WRITE_WINDOWS_H

#include "os/file.h"
#include "os/thread.h"

/* Together they are the most that the windows add to resident memory. */
enum { INGOT_WINDOW_COUNT = 4, INGOT_WINDOW_BYTES = 4 << 20 };

typedef struct {
    ingot_os_file file;
    uint64_t offset;
    uint8_t *mapping; /* NULL if the window is empty. */
    size_t users;
    uint64_t last_use;
} ingot_write_window;

typedef struct {
    ingot_os_mutex lock;
    ingot_write_window windows[INGOT_WINDOW_COUNT];
    uint64_t offered_bytes; /* Also the clock of `last_use`. */
    uint64_t moves;
    bool has_failed;
} ingot_write_windows;

void ingot_windows_start(ingot_write_windows *windows);
/* Before any of the files is flushed or closed. */
void ingot_windows_end(ingot_write_windows *windows);

/* Writes within the file's size, on any thread. Returns how many of the first bytes it wrote, which may be none. The
 * caller writes the rest in the usual way, and so learns the cause of any failure. */
size_t ingot_windows_write(ingot_write_windows *windows, ingot_os_file file, uint64_t offset, const void *src,
                           size_t size);

#endif
