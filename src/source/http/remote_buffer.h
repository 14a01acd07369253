/* A file on a server, as a buffer. What a run announces is fetched ahead of it over several connections, by threads
 * that end with the run. Any other read fetches what it lacks, and more while reads go on in order. */
#ifndef INGOT_SOURCE_HTTP_REMOTE_BUFFER_H
#define INGOT_SOURCE_HTTP_REMOTE_BUFFER_H

#include <ingot/buffer.h>

#include "source/http/ranges.h"

/* Takes over what `file` holds, even on failure. */
ingot_status ingot_remote_buffer_new(ingot_remote_file *file, ingot_buffer **out, ingot_error *err);

/* How much of a file's start is worth fetching when its header's length is not yet known. */
size_t ingot_remote_head_bytes(uint64_t file_size);

#endif
