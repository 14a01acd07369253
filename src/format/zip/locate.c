/* Finding where each member's data starts, which the directory does not say. */
#include <stdlib.h>
#include <string.h>

#include "base/checked.h"
#include "base/endian.h"
#include "format/ranges.h"
#include "format/zip/zip.h"

static ingot_status check_packing(const ingot_zip_member *member, ingot_error *err) {
    enum { BEST_DEFLATE_RATIO = 1032 };
    if (member->flags & INGOT_ZIP_ENCRYPTED)
        return ingot_fail(err, INGOT_ERR_UNSUPPORTED, "it is encrypted, which is unsupported; unpack it first");
    if (member->method != INGOT_ZIP_STORED && member->method != INGOT_ZIP_DEFLATED) {
        return ingot_fail(err, INGOT_ERR_UNSUPPORTED,
                          "unsupported compression method %u: members must be stored or deflated", member->method);
    }
    if (member->method == INGOT_ZIP_STORED ? member->size == member->packed_size
                                           : member->size / BEST_DEFLATE_RATIO <= member->packed_size)
        return INGOT_OK;
    return ingot_fail(err, INGOT_ERR_BAD_FILE, "size mismatch: %" PRIu64 " bytes cannot unpack to %" PRIu64,
                      member->packed_size, member->size);
}

/* No CRC covers the name, so its two copies vouch for each other. */
static ingot_status check_local_header(const uint8_t *header, const ingot_zip_member *member, ingot_error *err) {
    if (ingot_load_u32(header) != INGOT_ZIP_LOCAL_HEADER)
        return ingot_zip_fail_damaged("its local header is missing", err);
    const bool is_same = ingot_load_u16(header + 26) == member->name_length &&
                         memcmp(header + INGOT_ZIP_LOCAL_HEADER_BYTES, member->name, member->name_length) == 0;
    return is_same ? INGOT_OK : ingot_zip_fail_damaged("its local header has another name", err);
}

static ingot_status locate(const ingot_buffer *file, ingot_zip_member *member, ingot_error *err) {
    INGOT_TRY(check_packing(member, err));
    const uint64_t size = ingot_buffer_size(file), length = INGOT_ZIP_LOCAL_HEADER_BYTES + member->name_length;
    if (!ingot_range_fits(member->header_offset, length, size))
        return ingot_zip_fail_damaged("its local header lies past the end of the file", err);
    uint8_t *header = malloc(length);
    if (!header) return ingot_fail_memory(err);
    ingot_status status = ingot_buffer_read(file, member->header_offset, header, length, err);
    if (status == INGOT_OK) status = check_local_header(header, member, err);
    if (status == INGOT_OK) member->data_offset = member->header_offset + length + ingot_load_u16(header + 28);
    free(header);
    if (status != INGOT_OK || ingot_range_fits(member->data_offset, member->packed_size, size)) return status;
    return ingot_zip_fail_damaged("its data runs past the end of the file", err);
}

/* Members that share bytes could make a small file unpack without end. */
ingot_status ingot_zip_locate_all(const ingot_buffer *file, ingot_zip_directory *directory, ingot_error *err) {
    ingot_range *ranges = calloc(directory->count + 1, sizeof *ranges);
    ingot_status status = ranges ? INGOT_OK : ingot_fail_memory(err);
    for (size_t i = 0; status == INGOT_OK && i < directory->count; i++) {
        ingot_zip_member *member = &directory->members[i];
        status = ingot_in_member(member, locate(file, member, err), err);
        ranges[i] = (ingot_range){member->header_offset, member->data_offset + member->packed_size, member->name,
                                  member->name_length};
    }
    if (status == INGOT_OK) status = ingot_ranges_check(ranges, directory->count, ingot_buffer_size(file), err);
    free(ranges);
    return status;
}

/* Counts back from `end`, over the descriptor that follows the data. Only one of its two sizes can leave it aligned. */
static bool place_before(uint64_t end, ingot_zip_member *member) {
    enum { ALIGNMENT = 64, DESCRIPTOR_BYTES = 16, WIDE_DESCRIPTOR_BYTES = 24 };
    if (member->method != INGOT_ZIP_STORED || member->flags & INGOT_ZIP_ENCRYPTED ||
        member->size != member->packed_size || !ingot_range_fits(member->header_offset, member->size, end))
        return false;
    const uint64_t descriptor = (end - member->size) % ALIGNMENT;
    member->data_offset = end - member->size - descriptor;
    const bool fits = member->flags & INGOT_ZIP_HAS_DESCRIPTOR
                          ? descriptor == DESCRIPTOR_BYTES || descriptor == WIDE_DESCRIPTOR_BYTES
                          : member->size == 0;
    return fits && member->data_offset >= member->header_offset + INGOT_ZIP_LOCAL_HEADER_BYTES + member->name_length;
}

bool ingot_zip_locate_aligned(const ingot_buffer *file, ingot_zip_directory *directory) {
    uint64_t end = directory->offset;
    for (size_t i = directory->count; i-- > 0; end = directory->members[i].header_offset) {
        if (!place_before(end, &directory->members[i])) return false;
    }
    if (directory->count == 0) return true;
    ingot_zip_member first = directory->members[0];
    return locate(file, &first, NULL) == INGOT_OK && first.data_offset == directory->members[0].data_offset;
}
