/* ZIP archives, as far as npz and PyTorch need them. */
#ifndef INGOT_FORMAT_ZIP_ZIP_H
#define INGOT_FORMAT_ZIP_ZIP_H

#include <ingot/buffer.h>

#include "base/error.h"

enum { INGOT_ZIP_MAX_DIRECTORY_BYTES = 1 << 28 };

/* The signatures that records start with. */
enum {
    INGOT_ZIP_LOCAL_HEADER = 0x04034B50,
    INGOT_ZIP_DIRECTORY_ENTRY = 0x02014B50,
    INGOT_ZIP_END = 0x06054B50,
    INGOT_ZIP64_END = 0x06064B50,
    INGOT_ZIP64_LOCATOR = 0x07064B50
};

enum { INGOT_ZIP_LOCAL_HEADER_BYTES = 30, INGOT_ZIP64_END_BYTES = 56 };
enum { INGOT_ZIP_STORED = 0, INGOT_ZIP_DEFLATED = 8 };
enum { INGOT_ZIP_ENCRYPTED = 1, INGOT_ZIP_HAS_DESCRIPTOR = 1 << 3, INGOT_ZIP_UTF8_NAME = 1 << 11 };
/* An extra field is a u16 id, a u16 length and that many bytes. */
enum { INGOT_ZIP_EXTRA_HEAD_BYTES = 4, INGOT_ZIP64_EXTRA = 1 };

typedef struct {
    const char *name; /* Not terminated. It lasts as long as the directory. */
    size_t name_length;
    uint16_t flags, method;
    uint32_t crc32;
    uint64_t size, packed_size;
    uint64_t header_offset, data_offset;
} ingot_zip_member;

typedef struct {
    ingot_zip_member *members;
    size_t count;
    uint64_t offset;
    uint8_t *text; /* As the file has it. */
} ingot_zip_directory;

/* ---- directory.c */

/* Lists the members, all but their `data_offset`. Freeing is needed whatever the result. */
ingot_status ingot_zip_directory_read(const ingot_buffer *file, ingot_zip_directory *out, ingot_error *err);
void ingot_zip_directory_free(ingot_zip_directory *directory);

ingot_status ingot_zip_check_crc(const ingot_zip_member *member, uint32_t found, ingot_error *err);

bool ingot_zip_name_ends_with(const ingot_zip_member *member, const char *suffix);
/* Passes `status` through, and adds the member's name to a failure. */
ingot_status ingot_in_member(const ingot_zip_member *member, ingot_status status, ingot_error *err);

static inline ingot_status ingot_zip_fail_damaged(const char *cause, ingot_error *err) {
    return ingot_fail(err, INGOT_ERR_BAD_FILE, "damaged ZIP archive: %s", cause);
}

/* ---- locate.c */

/* Sets each `data_offset` from its member's local header. Checks that the members are of a kind that can be read, lie
 * inside the file and do not overlap. */
ingot_status ingot_zip_locate_all(const ingot_buffer *file, ingot_zip_directory *directory, ingot_error *err);
/* Does as much with one read, not one for each member, if they all lie as PyTorch writes them: in order, stored,
 * aligned to 64 bytes, and followed by a descriptor. Otherwise it returns false. */
bool ingot_zip_locate_aligned(const ingot_buffer *file, ingot_zip_directory *directory);

/* ---- The contents of a member that has been located
 *
 * Both buffers hold all of it. Readers will want only a part, which is not empty. The read that completes that part
 * checks the CRC-32 of the whole, in whatever order and on whatever threads the reads come. */

typedef struct {
    uint64_t begin, end;
    bool is_read_in_order; /* Roughly. It is only a hint. */
} ingot_zip_part;

/* stored.c */
ingot_status ingot_zip_open_stored(ingot_buffer *file, const ingot_zip_member *member, ingot_zip_part part,
                                   ingot_buffer **out, ingot_error *err);

/* deflated.c. The members of an archive share one inflater, which bounds their memory. Each retains it. */
typedef struct ingot_inflater ingot_inflater;

ingot_status ingot_inflater_create(ingot_buffer *file, ingot_inflater **out, ingot_error *err);
void ingot_inflater_release(ingot_inflater *inflater); /* Takes NULL. */

/* `index` is the member's place in the directory. Only one thread may be opening members. */
ingot_status ingot_zip_open_deflated(ingot_inflater *inflater, const ingot_zip_member *member, size_t index,
                                     ingot_zip_part part, ingot_buffer **out, ingot_error *err);

#endif
