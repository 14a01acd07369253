#include "base/write_windows.h"

#include "base/checked.h"
#include "os/shared_map.h"

void ingot_windows_start(ingot_write_windows *w) {
    *w = (ingot_write_windows){0};
    ingot_os_mutex_init(&w->lock);
}

void ingot_windows_end(ingot_write_windows *w) {
    for (size_t i = 0; i < INGOT_WINDOW_COUNT; i++) {
        if (w->windows[i].mapping) ingot_os_unmap_shared(w->windows[i].mapping, INGOT_WINDOW_BYTES);
    }
    ingot_os_mutex_destroy(&w->lock);
}

/* Scattered writes would move a window each, which costs more than it saves. */
static bool may_move(const ingot_write_windows *w) {
    return w->moves < INGOT_WINDOW_COUNT + 2 * w->offered_bytes / INGOT_WINDOW_BYTES;
}

/* Needs the lock. NULL if no window can be had. `*left` gets a mapping that the window has left, if any. */
static ingot_write_window *find_window(ingot_write_windows *w, ingot_os_file file, uint64_t offset, uint8_t **left) {
    ingot_write_window *oldest = NULL;
    for (ingot_write_window *window = w->windows; window < w->windows + INGOT_WINDOW_COUNT; window++) {
        if (window->mapping && window->file == file && window->offset == offset) return window;
        if (window->users == 0 && (!oldest || window->last_use < oldest->last_use)) oldest = window;
    }
    if (!oldest || !may_move(w)) return NULL;
    w->moves++;
    *left = oldest->mapping;
    *oldest = (ingot_write_window){file, offset, .mapping = ingot_os_map_shared(file, offset, INGOT_WINDOW_BYTES)};
    return oldest->mapping ? oldest : NULL;
}

/* The bytes lie within one window. */
static bool write_in_window(ingot_write_windows *w, ingot_os_file file, uint64_t offset, const void *src, size_t size) {
    const uint64_t lead = offset % INGOT_WINDOW_BYTES;
    uint8_t *left = NULL;
    ingot_os_lock(&w->lock);
    w->offered_bytes += size;
    ingot_write_window *window = w->has_failed ? NULL : find_window(w, file, offset - lead, &left);
    if (window) {
        window->users++;
        window->last_use = w->offered_bytes;
    }
    ingot_os_unlock(&w->lock);
    if (left) ingot_os_unmap_shared(left, INGOT_WINDOW_BYTES);
    if (!window) return false;

    const bool is_written = ingot_os_copy_to_mapping(window->mapping + lead, src, size);
    ingot_os_lock(&w->lock);
    window->users--;
    w->has_failed |= !is_written;
    ingot_os_unlock(&w->lock);
    return is_written;
}

size_t ingot_windows_write(ingot_write_windows *w, ingot_os_file file, uint64_t offset, const void *src, size_t size) {
    size_t done = 0;
    while (done < size) {
        const size_t length = ingot_min(size - done, INGOT_WINDOW_BYTES - (offset + done) % INGOT_WINDOW_BYTES);
        if (!write_in_window(w, file, offset + done, (const uint8_t *)src + done, length)) break;
        done += length;
    }
    return done;
}
