/* Stored members. The CRC-32 of each block is noted when a read first touches it, and they are joined once the last
 * is in, so that reads may overlap and come in any order. */
#include <stdlib.h>

#include "base/checked.h"
#include "base/crc32.h"
#include "base/guard.h"
#include "base/memory.h"
#include "format/zip/zip.h"
#include "storage/buffer.h"

/* A read that covers only part of a block has to read that block again, so blocks are much smaller than panels. */
enum { BLOCK_BYTES = 16 << 10 };

typedef struct {
    uint32_t crc32;
    atomic_bool is_known; /* Set under the lock, after `crc32`. */
} block;

typedef struct {
    ingot_buffer *file;
    ingot_zip_member member;
    uint64_t first_wanted, last_wanted; /* The blocks of the part that readers want. */
    ingot_guard lock;
    uint64_t unknown; /* How many of those are left. */
    bool is_joined;
    uint32_t crc32;
    block blocks[];
} stored;

/* A fork may have come between a block's being known and its being counted. */
static void lock(stored *s) {
    if (!ingot_guard_enter(&s->lock)) return;
    s->unknown = 0;
    for (uint64_t i = s->first_wanted; i <= s->last_wanted; i++) s->unknown += !atomic_load(&s->blocks[i].is_known);
    s->is_joined = false;
}

static uint64_t block_length(const stored *s, uint64_t index) {
    return ingot_min(BLOCK_BYTES, s->member.size - index * BLOCK_BYTES);
}

static ingot_status crc_from_file(const stored *s, uint64_t index, uint32_t *out, ingot_error *err) {
    uint8_t bytes[BLOCK_BYTES];
    const size_t length = block_length(s, index);
    INGOT_TRY(ingot_buffer_read(s->file, s->member.data_offset + index * BLOCK_BYTES, bytes, length, err));
    *out = ingot_crc32(0, bytes, length);
    return INGOT_OK;
}

/* `bytes` are the `length` that were read at `offset`. */
static ingot_status note_block(stored *s, uint64_t index, const uint8_t *bytes, uint64_t offset, size_t length,
                               ingot_error *err) {
    block *noted = &s->blocks[index];
    if (atomic_load(&noted->is_known)) return INGOT_OK;
    const uint64_t start = index * BLOCK_BYTES;
    uint32_t crc;
    if (start >= offset && start + block_length(s, index) <= offset + length) {
        crc = ingot_crc32(0, bytes + (start - offset), block_length(s, index));
    } else {
        INGOT_TRY(crc_from_file(s, index, &crc, err));
    }
    lock(s);
    noted->crc32 = crc;
    if (!atomic_exchange(&noted->is_known, true) && index >= s->first_wanted && index <= s->last_wanted) s->unknown--;
    ingot_guard_leave(&s->lock);
    return INGOT_OK;
}

/* Needs the lock. */
static ingot_status check_if_complete(stored *s, ingot_error *err) {
    if (s->unknown > 0) return INGOT_OK;
    if (!s->is_joined) {
        s->crc32 = 0;
        for (uint64_t i = 0; i < ingot_ceil_div(s->member.size, BLOCK_BYTES); i++) {
            if (!atomic_load(&s->blocks[i].is_known)) INGOT_TRY(crc_from_file(s, i, &s->blocks[i].crc32, err));
            s->crc32 = ingot_crc32_join(s->crc32, s->blocks[i].crc32, block_length(s, i));
        }
        s->is_joined = true;
    }
    return ingot_zip_check_crc(&s->member, s->crc32, err);
}

static ingot_status read_stored(void *context, uint64_t offset, void *dst, size_t length, ingot_error *err) {
    stored *s = context;
    INGOT_TRY(ingot_buffer_read(s->file, s->member.data_offset + offset, dst, length, err));
    for (uint64_t index = offset / BLOCK_BYTES; index * BLOCK_BYTES < offset + length; index++)
        INGOT_TRY(note_block(s, index, dst, offset, length, err));
    lock(s);
    const ingot_status status = check_if_complete(s, err);
    ingot_guard_leave(&s->lock);
    return status;
}

static void release_stored(void *context) {
    stored *s = context;
    ingot_guard_destroy(&s->lock);
    ingot_buffer_release(s->file);
    free(s);
}

ingot_status ingot_zip_open_stored(ingot_buffer *file, const ingot_zip_member *member, ingot_zip_part part,
                                   ingot_buffer **out, ingot_error *err) {
    stored *s = calloc(1, sizeof *s + ingot_ceil_div(member->size, BLOCK_BYTES) * sizeof(block));
    if (!s) return ingot_fail_memory(err);
    s->file = ingot_buffer_retain(file);
    s->member = *member;
    s->first_wanted = part.begin / BLOCK_BYTES;
    s->last_wanted = (part.end - 1) / BLOCK_BYTES;
    s->unknown = s->last_wanted - s->first_wanted + 1;
    ingot_guard_init(&s->lock);
    const ingot_buffer_source source = {.read = read_stored,
                                        .release = release_stored,
                                        .context = s,
                                        .mirrored = file,
                                        .mirrored_at = member->data_offset};
    const ingot_status status = ingot_buffer_new(source, NULL, member->size, out, err);
    if (status != INGOT_OK) release_stored(s);
    return status;
}
