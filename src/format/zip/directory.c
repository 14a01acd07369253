/* Listing a ZIP archive's members. Sizes come from the central directory, as local headers may leave them blank. */
#include <stdlib.h>
#include <string.h>

#include "base/checked.h"
#include "base/endian.h"
#include "format/model.h"
#include "format/ranges.h"
#include "format/zip/zip.h"

enum { END_BYTES = 22, LOCATOR_BYTES = 20, ENTRY_BYTES = 46, TAIL_BYTES = LOCATOR_BYTES + END_BYTES + UINT16_MAX };

/* Where the directory is. */
typedef struct {
    uint64_t count, size, offset;
} end_record;

static ingot_status read_zip64_end(const ingot_buffer *file, uint64_t offset, end_record *out, ingot_error *err) {
    uint8_t record[INGOT_ZIP64_END_BYTES];
    if (!ingot_range_fits(offset, sizeof record, ingot_buffer_size(file)))
        return ingot_zip_fail_damaged("its ZIP64 end record lies past the end of the file", err);
    INGOT_TRY(ingot_buffer_read(file, offset, record, sizeof record, err));
    if (ingot_load_u32(record) != INGOT_ZIP64_END)
        return ingot_zip_fail_damaged("its ZIP64 end record is missing", err);
    *out = (end_record){ingot_load_u64(record + 32), ingot_load_u64(record + 40), ingot_load_u64(record + 48)};
    return INGOT_OK;
}

/* A comment may hold the signature too, so a record whose comment reaches exactly to the file's end comes first. */
static const uint8_t *find_end(const uint8_t *tail, size_t length) {
    const uint8_t *last = NULL;
    for (size_t after = END_BYTES; after <= length; after++) {
        const uint8_t *record = tail + length - after;
        if (ingot_load_u32(record) != INGOT_ZIP_END) continue;
        if (ingot_load_u16(record + 20) == after - END_BYTES) return record;
        if (!last) last = record;
    }
    return last;
}

static ingot_status parse_tail(const ingot_buffer *file, const uint8_t *tail, size_t length, end_record *out,
                               ingot_error *err) {
    const uint8_t *end = find_end(tail, length);
    if (!end) {
        return ingot_fail(err, INGOT_ERR_TRUNCATED,
                          "truncated: the ZIP archive stops after %" PRIu64
                          " bytes, with no end record; download it again",
                          ingot_buffer_size(file));
    }
    if (end - tail >= LOCATOR_BYTES && ingot_load_u32(end - LOCATOR_BYTES) == INGOT_ZIP64_LOCATOR)
        return read_zip64_end(file, ingot_load_u64(end - LOCATOR_BYTES + 8), out, err);
    *out = (end_record){ingot_load_u16(end + 10), ingot_load_u32(end + 12), ingot_load_u32(end + 16)};
    return INGOT_OK;
}

static ingot_status read_end(const ingot_buffer *file, end_record *out, ingot_error *err) {
    const uint64_t size = ingot_buffer_size(file), length = ingot_min(size, TAIL_BYTES);
    uint8_t *tail = malloc(length);
    if (!tail) return ingot_fail_memory(err);
    ingot_status status = ingot_buffer_read(file, size - length, tail, length, err);
    if (status == INGOT_OK) status = parse_tail(file, tail, length, out, err);
    free(tail);
    return status;
}

static ingot_status check_end(const end_record *end, uint64_t file_size, ingot_error *err) {
    if (!ingot_range_fits(end->offset, end->size, file_size))
        return ingot_zip_fail_damaged("its directory runs past the end of the file", err);
    if (end->count > end->size / ENTRY_BYTES) return ingot_zip_fail_damaged("its member count is too large", err);
    if (end->size <= INGOT_ZIP_MAX_DIRECTORY_BYTES && end->count <= INGOT_MAX_TENSORS) return INGOT_OK;
    return ingot_fail(err, INGOT_ERR_LIMIT_EXCEEDED,
                      "a ZIP directory of %" PRIu64 " members in %" PRIu64 " bytes is past the limit of %d in %d",
                      end->count, end->size, INGOT_MAX_TENSORS, INGOT_ZIP_MAX_DIRECTORY_BYTES);
}

/* The field has a u64 for each number that is all ones in the entry. */
static ingot_status widen(const uint8_t *field, size_t length, ingot_zip_member *member, ingot_error *err) {
    uint64_t *const numbers[] = {&member->size, &member->packed_size, &member->header_offset};
    size_t at = 0;
    for (size_t i = 0; i < INGOT_COUNT_OF(numbers); i++) {
        if (*numbers[i] != UINT32_MAX) continue;
        if (at + sizeof(uint64_t) > length) return ingot_zip_fail_damaged("a ZIP64 field is too short", err);
        *numbers[i] = ingot_load_u64(field + at);
        at += sizeof(uint64_t);
    }
    return INGOT_OK;
}

static ingot_status parse_extra(const uint8_t *extra, size_t length, ingot_zip_member *member, ingot_error *err) {
    for (size_t at = INGOT_ZIP_EXTRA_HEAD_BYTES; at <= length;) {
        const size_t id = ingot_load_u16(extra + at - 4), size = ingot_load_u16(extra + at - 2);
        if (id == INGOT_ZIP64_EXTRA) return widen(extra + at, ingot_min(size, length - at), member, err);
        at += size + INGOT_ZIP_EXTRA_HEAD_BYTES;
    }
    return INGOT_OK;
}

/* Takes an entry from the `*left` bytes before `end`. */
static ingot_status parse_entry(const uint8_t *end, size_t *left, ingot_zip_member *out, ingot_error *err) {
    const uint8_t *entry = end - *left;
    if (*left < ENTRY_BYTES || ingot_load_u32(entry) != INGOT_ZIP_DIRECTORY_ENTRY)
        return ingot_zip_fail_damaged("an entry of its directory is missing", err);
    *out = (ingot_zip_member){.name = (const char *)entry + ENTRY_BYTES,
                              .name_length = ingot_load_u16(entry + 28),
                              .flags = ingot_load_u16(entry + 8),
                              .method = ingot_load_u16(entry + 10),
                              .crc32 = ingot_load_u32(entry + 16),
                              .packed_size = ingot_load_u32(entry + 20),
                              .size = ingot_load_u32(entry + 24),
                              .header_offset = ingot_load_u32(entry + 42)};
    const size_t extra_offset = ENTRY_BYTES + out->name_length, extra_length = ingot_load_u16(entry + 30);
    const size_t length = extra_offset + extra_length + ingot_load_u16(entry + 32);
    if (length > *left) return ingot_zip_fail_damaged("an entry runs past the end of its directory", err);
    *left -= length;
    return parse_extra(entry + extra_offset, extra_length, out, err);
}

ingot_status ingot_zip_directory_read(const ingot_buffer *file, ingot_zip_directory *out, ingot_error *err) {
    *out = (ingot_zip_directory){0};
    end_record end = {0};
    INGOT_TRY(read_end(file, &end, err));
    INGOT_TRY(check_end(&end, ingot_buffer_size(file), err));
    out->text = malloc(end.size + 1);
    out->members = calloc(end.count + 1, sizeof *out->members);
    if (!out->text || !out->members) return ingot_fail_memory(err);
    INGOT_TRY(ingot_buffer_read(file, end.offset, out->text, end.size, err));
    out->offset = end.offset;
    size_t left = end.size;
    for (; out->count < end.count; out->count++)
        INGOT_TRY(parse_entry(out->text + end.size, &left, &out->members[out->count], err));
    return left == 0 ? INGOT_OK : ingot_zip_fail_damaged("its directory holds more than its member count says", err);
}

void ingot_zip_directory_free(ingot_zip_directory *directory) {
    free(directory->members);
    free(directory->text);
    *directory = (ingot_zip_directory){0};
}

bool ingot_zip_name_ends_with(const ingot_zip_member *member, const char *suffix) {
    const size_t length = strlen(suffix);
    return member->name_length >= length && memcmp(member->name + member->name_length - length, suffix, length) == 0;
}

ingot_status ingot_in_member(const ingot_zip_member *member, ingot_status status, ingot_error *err) {
    return ingot_in_named("member", member->name, member->name_length, status, err);
}

ingot_status ingot_zip_check_crc(const ingot_zip_member *member, uint32_t found, ingot_error *err) {
    if (found == member->crc32) return INGOT_OK;
    return ingot_fail(err, INGOT_ERR_BAD_FILE,
                      "checksum mismatch: its CRC-32 is %08" PRIx32 ", but the archive says %08" PRIx32
                      "; the file is damaged, so download it again",
                      found, member->crc32);
}
