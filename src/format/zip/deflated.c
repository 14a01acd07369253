/* Deflated members, read at any offset although deflate only runs forwards.
 *
 * An archive has a few streams, and each member uses one of them. A stream keeps its latest output, which serves
 * threads whose reads arrive a little out of order. A read from further back starts the member again. Once that has
 * wasted as much work as inflating all of it, the member goes to a temporary file. So time stays linear in what is
 * read, and memory grows with neither the members' size nor their number. */
#include <stdlib.h>
#include <string.h>

#include <zlib.h>

#include "base/checked.h"
#include "base/crc32.h"
#include "base/file.h"
#include "base/guard.h"
#include "base/memory.h"
#include "format/zip/zip.h"

enum {
    STREAM_COUNT = 4,
    HISTORY_BYTES = 8 << 20,
    STEP_BYTES = 256 << 10, /* Still in the cache when it is checked and copied. */
    INPUT_BYTES = 64 << 10,
    FIRST_INPUT_BYTES = 1 << 10 /* Enough for a header. */
};
_Static_assert(HISTORY_BYTES % STEP_BYTES == 0, "a step must not wrap around");

typedef struct {
    ingot_guard lock; /* Also guards what changes in the members that use this stream. */
    z_stream zlib;
    ingot_scratch memory; /* Holds the next two. */
    uint8_t *input;
    uint8_t *history; /* Byte n of the member is at n % HISTORY_BYTES. */
    size_t member;    /* The index of the one that it is in, or NO_MEMBER. */
    uint64_t consumed, produced;
    uint32_t crc32;
    bool is_checked;
} stream;

#define NO_MEMBER SIZE_MAX

struct ingot_inflater {
    ingot_refcount references;
    ingot_buffer *file;
    stream streams[STREAM_COUNT];
    ingot_guard spill_lock;
    ingot_os_file spill; /* The temporary file, or -1. */
    uint64_t spill_size;
};

typedef struct {
    ingot_inflater *inflater;
    ingot_zip_member member;
    size_t index;
    uint64_t wanted_end;
    uint64_t wasted; /* Bytes that were inflated again only to get past them. */
    bool is_spilled;
    uint64_t spill_offset;
} deflated;

/* ---- Streams */

/* A stream that a thread was using at a fork may be in any state, so the child cannot even free it. */
static void lock(stream *s) {
    if (!ingot_guard_enter(&s->lock)) return;
    s->zlib = (z_stream){0};
    s->memory = (ingot_scratch){0};
    s->member = NO_MEMBER;
}

static ingot_status restart(stream *s, const deflated *d, ingot_error *err) {
    s->input = ingot_scratch_take(&s->memory, INPUT_BYTES + ingot_min(d->member.size, HISTORY_BYTES));
    if (!s->input) return ingot_fail_memory(err);
    s->history = s->input + INPUT_BYTES;
    if (!s->zlib.state && inflateInit2(&s->zlib, -MAX_WBITS) != Z_OK) return ingot_fail_memory(err);
    inflateReset(&s->zlib);
    s->zlib.avail_in = 0;
    s->member = d->index;
    s->consumed = s->produced = s->crc32 = 0;
    s->is_checked = false;
    return INGOT_OK;
}

static ingot_status refill(stream *s, const deflated *d, ingot_error *err) {
    const size_t length = ingot_min(s->consumed ? INPUT_BYTES : FIRST_INPUT_BYTES, d->member.packed_size - s->consumed);
    INGOT_TRY(ingot_buffer_read(d->inflater->file, d->member.data_offset + s->consumed, s->input, length, err));
    s->consumed += length;
    s->zlib.next_in = s->input;
    s->zlib.avail_in = (uInt)length;
    return INGOT_OK;
}

static ingot_status fail_inflating(const stream *s, int result, ingot_error *err) {
    if (result == Z_MEM_ERROR) return ingot_fail_memory(err);
    return ingot_fail(err, INGOT_ERR_BAD_FILE, "bad compressed data: %s; the file is damaged, so download it again",
                      result == Z_DATA_ERROR ? s->zlib.msg : "the deflate stream ends too soon");
}

/* How much of the history from `offset` to `end` one step takes. */
static size_t step_length(uint64_t offset, uint64_t end) {
    return ingot_min(end - offset, STEP_BYTES - offset % STEP_BYTES);
}

static ingot_status inflate_to(stream *s, const deflated *d, uint64_t end, ingot_error *err) {
    while (s->produced < end) {
        if (s->zlib.avail_in == 0) INGOT_TRY(refill(s, d, err));
        uint8_t *output = s->zlib.next_out = s->history + s->produced % HISTORY_BYTES;
        s->zlib.avail_out = (uInt)step_length(s->produced, end);
        const int result = inflate(&s->zlib, Z_NO_FLUSH);
        const size_t length = (size_t)(s->zlib.next_out - output);
        s->crc32 = ingot_crc32(s->crc32, output, length);
        s->produced += length;
        if (result != Z_OK && (result != Z_STREAM_END || s->produced < end)) return fail_inflating(s, result, err);
    }
    return INGOT_OK;
}

/* Once the wanted part is out, the rest is inflated for its CRC. */
static ingot_status check_if_complete(stream *s, const deflated *d, ingot_error *err) {
    if (s->is_checked || s->produced < d->wanted_end) return INGOT_OK;
    INGOT_TRY(inflate_to(s, d, d->member.size, err));
    s->is_checked = true;
    return ingot_zip_check_crc(&d->member, s->crc32, err);
}

static ingot_status read_stream(stream *s, const deflated *d, uint64_t offset, uint8_t *dst, size_t length,
                                ingot_error *err) {
    for (size_t done = 0, step; done < length; done += step) {
        step = step_length(offset + done, offset + length);
        INGOT_TRY(inflate_to(s, d, offset + done + step, err));
        memcpy(dst + done, s->history + (offset + done) % HISTORY_BYTES, step);
    }
    return check_if_complete(s, d, err);
}

/* ---- The temporary file */

static ingot_status in_spill(const char *folder, ingot_status status, ingot_error *err) {
    return ingot_in("a temporary file in TMPDIR", folder, status, err);
}

static ingot_status spill(stream *s, deflated *d, ingot_error *err) {
    ingot_inflater *inflater = d->inflater;
    const char *folder = ingot_os_temporary_folder();
    ingot_guard_enter(&inflater->spill_lock);
    const int cause = inflater->spill == INGOT_OS_NO_FILE ? ingot_os_create_temporary(folder, &inflater->spill) : 0;
    ingot_guard_leave(&inflater->spill_lock);
    INGOT_TRY(in_spill(folder, ingot_check_os(cause, "cannot create", err), err));
    for (uint64_t done = 0, step; done < d->member.size; done += step) {
        step = step_length(done, d->member.size);
        INGOT_TRY(inflate_to(s, d, done + step, err));
        const uint8_t *bytes = s->history + done % HISTORY_BYTES;
        INGOT_TRY(
            in_spill(folder, ingot_file_write_at(inflater->spill, d->spill_offset + done, bytes, step, err), err));
    }
    INGOT_TRY(check_if_complete(s, d, err));
    d->is_spilled = true;
    return INGOT_OK;
}

/* ---- Members */

/* Needs the stream's lock. It does the read, unless it leaves the member spilled. */
static ingot_status read_or_spill(stream *s, deflated *d, uint64_t offset, void *dst, size_t length, ingot_error *err) {
    if (s->member != d->index || offset + HISTORY_BYTES < s->produced) {
        INGOT_TRY(restart(s, d, err));
        if (d->wasted >= d->member.size) return spill(s, d, err);
        d->wasted += offset;
    }
    return read_stream(s, d, offset, dst, length, err);
}

static ingot_status read_deflated(void *context, uint64_t offset, void *dst, size_t length, ingot_error *err) {
    deflated *d = context;
    stream *s = &d->inflater->streams[d->index % STREAM_COUNT];
    lock(s);
    const ingot_status status = d->is_spilled ? INGOT_OK : read_or_spill(s, d, offset, dst, length, err);
    if (status != INGOT_OK) s->member = NO_MEMBER;
    const bool is_spilled = d->is_spilled;
    ingot_guard_leave(&s->lock);
    return is_spilled ? ingot_file_read_at(d->inflater->spill, d->spill_offset + offset, dst, length, err) : status;
}

static void release_deflated(void *context) {
    deflated *d = context;
    ingot_inflater_release(d->inflater);
    free(d);
}

ingot_status ingot_zip_open_deflated(ingot_inflater *inflater, const ingot_zip_member *member, size_t index,
                                     ingot_zip_part part, ingot_buffer **out, ingot_error *err) {
    deflated *d = malloc(sizeof *d);
    if (!d) return ingot_fail_memory(err);
    ingot_refcount_add(&inflater->references);
    *d = (deflated){inflater, *member, index, part.end, .spill_offset = inflater->spill_size};
    if (!part.is_read_in_order && member->size > HISTORY_BYTES) d->wasted = member->size;
    inflater->spill_size += member->size; /* The places of members that are never spilled stay holes. */
    const ingot_status status = ingot_buffer_from_reader(member->size, read_deflated, release_deflated, d, out, err);
    if (status != INGOT_OK) release_deflated(d);
    return status;
}

ingot_status ingot_inflater_create(ingot_buffer *file, ingot_inflater **out, ingot_error *err) {
    ingot_inflater *inflater = *out = malloc(sizeof *inflater);
    if (!inflater) return ingot_fail_memory(err);
    *inflater = (ingot_inflater){.references = 1, .file = ingot_buffer_retain(file), .spill = INGOT_OS_NO_FILE};
    ingot_guard_init(&inflater->spill_lock);
    for (stream *s = inflater->streams; s < inflater->streams + STREAM_COUNT; s++) {
        ingot_guard_init(&s->lock);
        s->member = NO_MEMBER;
    }
    return INGOT_OK;
}

void ingot_inflater_release(ingot_inflater *inflater) {
    if (!inflater || !ingot_refcount_drop(&inflater->references)) return;
    for (stream *s = inflater->streams; s < inflater->streams + STREAM_COUNT; s++) {
        lock(s);
        if (s->zlib.state) inflateEnd(&s->zlib);
        ingot_scratch_free(&s->memory);
        ingot_guard_leave(&s->lock);
        ingot_guard_destroy(&s->lock);
    }
    ingot_os_close(inflater->spill);
    ingot_guard_destroy(&inflater->spill_lock);
    ingot_buffer_release(inflater->file);
    free(inflater);
}
