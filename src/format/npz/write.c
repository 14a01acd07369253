/* Writing npz with stored members. The framing holds their CRC-32, so it is made twice: first only for its sizes, and
 * again once the tensors are written. */
#include <string.h>

#include "base/checked.h"
#include "base/crc32.h"
#include "base/text.h"
#include "format/npy/npy.h"
#include "format/npz/npz.h"
#include "format/zip/zip.h"

enum {
    PLAIN_VERSION = 20,
    ZIP64_VERSION = 45,
    MADE_ON_UNIX = 3 << 8,
    FILE_MODE = 0100644,
    EARLIEST_DATE = 1 << 5 | 1, /* 1 January 1980, so that the output does not depend on the clock. */
    PADDING_EXTRA = 0xD935      /* Android's field for aligned members: a u16 alignment, and then zeros. */
};

static void put16(ingot_bytes *out, uint64_t value) { ingot_bytes_number(out, value, sizeof(uint16_t)); }
static void put32(ingot_bytes *out, uint64_t value) { ingot_bytes_number(out, value, sizeof(uint32_t)); }
static void put64(ingot_bytes *out, uint64_t value) { ingot_bytes_number(out, value, sizeof(uint64_t)); }

static bool is_zip64(const ingot_zip_member *member) {
    return member->size >= UINT32_MAX || member->header_offset >= UINT32_MAX;
}

static size_t name_bytes(const ingot_zip_member *member) { return member->name_length + strlen(ingot_npy.extension); }

static void put_name(ingot_bytes *out, const ingot_zip_member *member) {
    ingot_bytes_append(out, member->name, member->name_length);
    ingot_bytes_text(out, ingot_npy.extension);
}

/* What a local header and a directory entry have in common. */
static void put_description(ingot_bytes *out, const ingot_zip_member *member, size_t extra_bytes) {
    const uint64_t size = is_zip64(member) ? UINT32_MAX : member->size;
    put16(out, is_zip64(member) ? ZIP64_VERSION : PLAIN_VERSION);
    put16(out, INGOT_ZIP_UTF8_NAME);
    put16(out, INGOT_ZIP_STORED);
    put16(out, 0); /* The time of day. */
    put16(out, EARLIEST_DATE);
    put32(out, member->crc32);
    put32(out, size);
    put32(out, size);
    put16(out, name_bytes(member));
    put16(out, extra_bytes);
}

/* A local header has the two sizes, and a directory entry the offset too. */
enum { LOCAL_NUMBERS = 2, DIRECTORY_NUMBERS = 3 };

static size_t zip64_bytes(const ingot_zip_member *member, size_t numbers) {
    return is_zip64(member) ? INGOT_ZIP_EXTRA_HEAD_BYTES + numbers * sizeof(uint64_t) : 0;
}

static void put_zip64(ingot_bytes *out, const ingot_zip_member *member, size_t numbers) {
    if (!is_zip64(member)) return;
    const uint64_t values[DIRECTORY_NUMBERS] = {member->size, member->size, member->header_offset};
    put16(out, INGOT_ZIP64_EXTRA);
    put16(out, numbers * sizeof(uint64_t));
    for (size_t i = 0; i < numbers; i++) put64(out, values[i]);
}

/* It is padded, so that the values can be mapped at their alignment. */
static void put_local_header(ingot_bytes *out, const ingot_zip_member *member) {
    const size_t extra_bytes = zip64_bytes(member, LOCAL_NUMBERS) + INGOT_ZIP_EXTRA_HEAD_BYTES + sizeof(uint16_t);
    const uint64_t end = member->header_offset + INGOT_ZIP_LOCAL_HEADER_BYTES + name_bytes(member) + extra_bytes;
    const size_t padding = ingot_round_up(end, INGOT_NPY_ALIGNMENT) - end;
    static const uint8_t zeros[INGOT_NPY_ALIGNMENT];
    put32(out, INGOT_ZIP_LOCAL_HEADER);
    put_description(out, member, extra_bytes + padding);
    put_name(out, member);
    put_zip64(out, member, LOCAL_NUMBERS);
    put16(out, PADDING_EXTRA);
    put16(out, sizeof(uint16_t) + padding);
    put16(out, INGOT_NPY_ALIGNMENT);
    ingot_bytes_append(out, zeros, padding);
}

static void put_directory_entry(ingot_bytes *out, const ingot_zip_member *member) {
    put32(out, INGOT_ZIP_DIRECTORY_ENTRY);
    put16(out, MADE_ON_UNIX | ZIP64_VERSION);
    put_description(out, member, zip64_bytes(member, DIRECTORY_NUMBERS));
    put16(out, 0); /* The comment's length. */
    put16(out, 0); /* The disk. */
    put32(out, 0); /* Internal and MS-DOS attributes. */
    put16(out, FILE_MODE);
    put32(out, is_zip64(member) ? UINT32_MAX : member->header_offset);
    put_name(out, member);
    put_zip64(out, member, DIRECTORY_NUMBERS);
}

static void put_zip64_end(ingot_bytes *out, uint64_t count, uint64_t size, uint64_t offset) {
    put32(out, INGOT_ZIP64_END);
    put64(out, INGOT_ZIP64_END_BYTES - sizeof(uint32_t) - sizeof(uint64_t));
    put16(out, MADE_ON_UNIX | ZIP64_VERSION);
    put16(out, ZIP64_VERSION);
    put64(out, 0); /* This disk, and the directory's. */
    put64(out, count);
    put64(out, count);
    put64(out, size);
    put64(out, offset);
    put32(out, INGOT_ZIP64_LOCATOR);
    put32(out, 0); /* The record's disk. */
    put64(out, offset + size);
    put32(out, 1); /* The number of disks. */
}

/* `directory` will start at `offset`. */
static void put_end(ingot_bytes *directory, uint64_t count, uint64_t offset) {
    const uint64_t size = directory->size;
    if (count >= UINT16_MAX || size >= UINT32_MAX || offset >= UINT32_MAX)
        put_zip64_end(directory, count, size, offset);
    put32(directory, INGOT_ZIP_END);
    put32(directory, 0); /* This disk, and the directory's. */
    put16(directory, ingot_min(count, UINT16_MAX));
    put16(directory, ingot_min(count, UINT16_MAX));
    put32(directory, ingot_min(size, UINT32_MAX));
    put32(directory, ingot_min(offset, UINT32_MAX));
    put16(directory, 0); /* The comment's length. */
}

/* For the member at `offset`: all that comes before its values, and its entry in the directory. */
static ingot_bytes frame_member(const ingot_output_tensor *tensor, uint64_t offset, ingot_bytes *directory) {
    ingot_bytes npy = {0}, frame = {0};
    ingot_npy_header_write(&npy, &tensor->info);
    const ingot_zip_member member = {
        .name = tensor->info.name,
        .name_length = strlen(tensor->info.name),
        .crc32 = ingot_crc32_join(ingot_crc32(0, npy.data, npy.size), tensor->crc32, tensor->info.bytes),
        .size = npy.size + tensor->info.bytes,
        .header_offset = offset};
    put_directory_entry(directory, &member);
    put_local_header(&frame, &member);
    ingot_bytes_append(&frame, npy.data, npy.size);
    frame.failed |= npy.failed;
    ingot_bytes_free(&npy);
    return frame;
}

static ingot_status check_name(const char *name, ingot_error *err) {
    const size_t length = strlen(name), longest = UINT16_MAX - strlen(ingot_npy.extension);
    if (length <= longest && ingot_utf8_prefix(name, length) == length) return INGOT_OK;
    return ingot_fail(err, INGOT_ERR_UNSUPPORTED,
                      "npz needs a UTF-8 name of at most %zu bytes; change it with --rename REGEX=NEW", longest);
}

/* Lengthens the file by the size of `bytes`, and frees them. */
static ingot_status leave_room(ingot_output_file *file, ingot_bytes *bytes, ingot_error *err) {
    const ingot_status status = ingot_bytes_check(bytes, err);
    file->size += bytes->size;
    ingot_bytes_free(bytes);
    return status;
}

static ingot_status place_member(ingot_output *output, ingot_output_tensor *tensor, ingot_bytes *directory,
                                 ingot_error *err) {
    INGOT_TRY(ingot_in_tensor(tensor->info.name, check_name(tensor->info.name, err), err));
    INGOT_TRY(ingot_output_place(output, 0, tensor, err)); /* Refuses a size that would overflow below. */
    ingot_bytes frame = frame_member(tensor, tensor->offset, directory);
    tensor->offset += frame.size;
    return leave_room(&output->files[0], &frame, err);
}

ingot_status ingot_npz_lay_out(ingot_output *output, ingot_error *err) {
    ingot_npy_warn_of_metadata(output);
    size_t file;
    INGOT_TRY(ingot_output_add_part(output, 0, &file, err));
    ingot_bytes directory = {0};
    ingot_status status = INGOT_OK;
    for (size_t i = 0; status == INGOT_OK && i < output->tensor_count; i++)
        status = place_member(output, &output->tensors[i], &directory, err);
    put_end(&directory, output->tensor_count, output->files[file].size);
    if (status == INGOT_OK) status = leave_room(&output->files[file], &directory, err);
    ingot_bytes_free(&directory);
    return status;
}

ingot_status ingot_npz_finish(ingot_output *output, ingot_error *err) {
    ingot_bytes directory = {0};
    ingot_status status = INGOT_OK;
    uint64_t offset = 0;
    for (size_t i = 0; status == INGOT_OK && i < output->tensor_count; i++) {
        const ingot_output_tensor *tensor = &output->tensors[i];
        ingot_bytes frame = frame_member(tensor, offset, &directory);
        status = ingot_output_put_bytes(output, 0, offset, &frame, err);
        offset = tensor->offset + tensor->info.bytes;
    }
    put_end(&directory, output->tensor_count, offset);
    if (status == INGOT_OK) status = ingot_output_put_bytes(output, 0, offset, &directory, err);
    ingot_bytes_free(&directory);
    return status;
}
