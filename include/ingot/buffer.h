/* Bytes with a length and no dtype: in memory, on a device, in a file or behind a callback.
 *
 * A call that makes a buffer gives the caller one reference, or on failure sets `*out` to NULL. Any number of threads
 * may read, retain and release a buffer at once. Writing is copy-on-write, so no other holder ever sees it. */
#ifndef INGOT_BUFFER_H
#define INGOT_BUFFER_H

#include <ingot/device.h>

INGOT_BEGIN_DECLS

typedef struct ingot_buffer ingot_buffer;

/* Runs once, on the thread that drops the last reference. It does not run if the call that took it fails. */
typedef void (*ingot_release_fn)(void *context);

/* Fills `dst` from a non-empty range within the buffer. Threads may call it at once. `err` may be NULL. */
typedef ingot_status (*ingot_read_fn)(void *context, uint64_t offset, void *dst, size_t length, ingot_error *err);

/* Makes a zero-filled buffer on `device`. On the CPU it is aligned to 64 bytes. A GPU with no room gives
 * INGOT_ERR_NO_DEVICE_MEMORY. */
INGOT_API ingot_status ingot_buffer_allocate(ingot_device device, uint64_t size, ingot_buffer **out, ingot_error *err);

/* A CPU buffer with a copy of `data`. */
INGOT_API ingot_status ingot_buffer_copy_of(const void *data, size_t size, ingot_buffer **out, ingot_error *err);

/* The caller's memory, which must last until `release` (which may be NULL) runs. The library never writes to it. */
INGOT_API ingot_status ingot_buffer_wrap(const void *data, size_t size, ingot_release_fn release, void *context,
                                         ingot_buffer **out, ingot_error *err);

/* Wraps the caller's memory, which must last until `release` (which may be NULL) runs. Writes change that memory while
 * the buffer has one holder. */
INGOT_API ingot_status ingot_buffer_wrap_mutable(void *data, size_t size, ingot_release_fn release, void *context,
                                                 ingot_buffer **out, ingot_error *err);

/* A regular file, read on demand. If it shrinks, reads fail with INGOT_ERR_TRUNCATED. Messages leave the path out. */
INGOT_API ingot_status ingot_buffer_open_file(const char *path, ingot_buffer **out, ingot_error *err);

/* A regular file, mapped read-only. It must not shrink while it is mapped, or the process gets SIGBUS. */
INGOT_API ingot_status ingot_buffer_map_file(const char *path, ingot_buffer **out, ingot_error *err);

/* Bytes that `read` makes on demand. `release` may be NULL. */
INGOT_API ingot_status ingot_buffer_from_reader(uint64_t size, ingot_read_fn read, ingot_release_fn release,
                                                void *context, ingot_buffer **out, ingot_error *err);

/* A range of `buffer`, without a copy. A range past the end is INGOT_ERR_INDEX_OUT_OF_BOUNDS. */
INGOT_API ingot_status ingot_buffer_slice(ingot_buffer *buffer, uint64_t offset, uint64_t length, ingot_buffer **out,
                                          ingot_error *err);

/* A copy of a range of `buffer`, on the same device. A range past the end is INGOT_ERR_INDEX_OUT_OF_BOUNDS. */
INGOT_API ingot_status ingot_buffer_copy_range(const ingot_buffer *buffer, uint64_t offset, uint64_t length,
                                               ingot_buffer **out, ingot_error *err);

/* A copy of the whole buffer, on `device`. */
INGOT_API ingot_status ingot_buffer_copy_to(const ingot_buffer *buffer, ingot_device device, ingot_buffer **out,
                                            ingot_error *err);

/* A buffer of the same bytes for which ingot_buffer_data() works: memory is shared, a file is mapped (and must not then
 * shrink), and a callback's bytes are read into memory. Fails with INGOT_ERR_WRONG_BACKEND for a device's buffer. */
INGOT_API ingot_status ingot_buffer_map(ingot_buffer *buffer, ingot_buffer **out, ingot_error *err);

/* A buffer that behaves as a copy. It is another reference, unless the bytes are a caller's mutable memory: those are
 * copied now. */
INGOT_API ingot_status ingot_buffer_clone(ingot_buffer *buffer, ingot_buffer **out, ingot_error *err);

/* Adds a reference, and returns `buffer`. Takes NULL. */
INGOT_API ingot_buffer *ingot_buffer_retain(ingot_buffer *buffer);

/* Drops a reference. The last one frees the buffer. Takes NULL. */
INGOT_API void ingot_buffer_release(ingot_buffer *buffer);

/* The buffer's length in bytes. */
INGOT_API uint64_t ingot_buffer_size(const ingot_buffer *buffer);

/* Where the bytes are. A file or a callback counts as the CPU. */
INGOT_API ingot_device ingot_buffer_device(const ingot_buffer *buffer);

/* Whether nothing else holds these bytes: no other reference, and no slice. */
INGOT_API bool ingot_buffer_is_unique(const ingot_buffer *buffer);

/* Copies `length` bytes from `offset` to the host memory at `dst`, wherever the buffer is. A range past the end is
 * INGOT_ERR_INDEX_OUT_OF_BOUNDS. */
INGOT_API ingot_status ingot_buffer_read(const ingot_buffer *buffer, uint64_t offset, void *dst, size_t length,
                                         ingot_error *err);

/* The bytes in host memory, for as long as the caller holds this reference and does not write through it. Fails with
 * INGOT_ERR_WRONG_BACKEND if they are on a device, in an unmapped file or behind a callback. */
INGOT_API ingot_status ingot_buffer_data(const ingot_buffer *buffer, const void **out, ingot_error *err);

/* Replaces `length` bytes at `offset`, on any device. If the bytes are shared or read-only, it first trades the
 * reference in `*buffer` for one to a private copy. A range past the end is INGOT_ERR_INDEX_OUT_OF_BOUNDS. */
INGOT_API ingot_status ingot_buffer_write(ingot_buffer **buffer, uint64_t offset, const void *src, size_t length,
                                          ingot_error *err);

/* The bytes in host memory, for writing. If they are shared or read-only, it first trades the reference in `*buffer`
 * for one to a private copy. The pointer is good until the next clone, retain, write access or release of that
 * reference. Fails with INGOT_ERR_WRONG_BACKEND on a device. */
INGOT_API ingot_status ingot_buffer_mutable_data(ingot_buffer **buffer, void **out, ingot_error *err);

INGOT_END_DECLS

#endif
