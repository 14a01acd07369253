#include "source/http/ranges.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/checked.h"
#include "base/crc32.h"
#include "base/text.h"
#include "source/http/url.h"

/* A server that ignores Range sends each from the file's start. That is bearable for headers and small files. */
enum { MOST_BYTES_WITHOUT_RANGES = 32 << 20 };

typedef struct {
    ingot_transfer transfer;
    ingot_remote_file *file;
    uint8_t *dst;
    uint64_t at, end; /* In the file: of the body's next byte, and of its end. */
} fetch;

void ingot_remote_file_clear(ingot_remote_file *file) {
    ingot_client_release(file->client);
    free(file->url);
    free(file->shortcut);
}

static ingot_status fail_changed(const char *what, ingot_error *err) {
    return ingot_fail(err, INGOT_ERR_IO, "the file changed on the server while it was read (its %s differs); run again",
                      what);
}

/* An ETag without its "W/" and quotes. */
static const char *bare_tag(const char *tag, size_t *length) {
    if (ingot_starts_with(tag, "W/")) tag += strlen("W/");
    tag += *tag == '"';
    *length = strcspn(tag, "\"");
    return tag;
}

static ingot_status check_with_listing(const ingot_remote_file *file, const ingot_reply *reply, ingot_error *err) {
    const char *commit = ingot_reply_header(reply, "X-Repo-Commit"), *tag = ingot_reply_header(reply, "X-Linked-ETag");
    if (commit && *file->commit && !ingot_starts_with_any_case(commit, file->commit))
        return fail_changed("revision", err);
    if (!tag && reply->status / 100 == 2) tag = ingot_reply_header(reply, "ETag");
    if (!tag) return INGOT_OK;
    size_t length;
    tag = bare_tag(tag, &length);
    /* A mirror may have tags of its own kind. */
    const bool is_same_kind = length == strlen(file->tag) && strspn(tag, INGOT_HEX_DIGITS) == length;
    return is_same_kind && !ingot_same_ignoring_case(tag, file->tag, length) ? fail_changed("hash", err) : INGOT_OK;
}

static ingot_status check_version(ingot_remote_file *file, const ingot_reply *reply, ingot_error *err) {
    const char *tag = ingot_reply_header(reply, "ETag");
    /* The hub's mirrors may each give the date on which they got a file. */
    const char *mark = tag || *file->commit ? tag : ingot_reply_header(reply, "Last-Modified");
    if (!mark) return INGOT_OK;
    size_t length;
    mark = bare_tag(mark, &length);
    const uint_fast64_t version = UINT64_C(1) << 32 | ingot_crc32(0, (const uint8_t *)mark, length);
    uint_fast64_t first = 0;
    if (atomic_compare_exchange_strong(&file->version, &first, version) || first == version) return INGOT_OK;
    return fail_changed(tag ? "ETag" : "date", err);
}

static bool take_text(const char **text, const char *expected) {
    if (!*text || !ingot_starts_with_any_case(*text, expected)) return false;
    *text += strlen(expected);
    return true;
}

/* Finds which bytes the body of a success holds. `*size` is the file's, and stays as it is if the reply does not say.
 */
static ingot_status place_body(fetch *f, const ingot_reply *reply, uint64_t *size, ingot_error *err) {
    const char *encoding = ingot_reply_header(reply, "Content-Encoding");
    if (encoding && !ingot_starts_with_any_case(encoding, "identity"))
        return ingot_fail(err, INGOT_ERR_UNSUPPORTED, "the server compresses the file unasked; download it first");
    INGOT_TRY(check_version(f->file, reply, err));
    if (reply->status == 200) {
        const char *length = ingot_reply_header(reply, "Content-Length");
        ingot_take_count(&length, size);
        f->at = 0;
        f->end = *size;
        return INGOT_OK;
    }
    const char *range = ingot_reply_header(reply, "Content-Range");
    uint64_t last;
    if (reply->status != 206 || !take_text(&range, "bytes ") || !ingot_take_count(&range, &f->at) ||
        !take_text(&range, "-") || !ingot_take_count(&range, &last) || !take_text(&range, "/") ||
        f->at > f->transfer.first || last < f->transfer.first)
        return ingot_fail(err, INGOT_ERR_IO, "the server sent another range than was asked for; download it first");
    ingot_take_count(&range, size);
    f->end = last + 1;
    return INGOT_OK;
}

static ingot_status fail_without_ranges(ingot_error *err) {
    return ingot_fail(err, INGOT_ERR_UNSUPPORTED,
                      "the server ignores Range requests, which a file of over %d MiB needs; download it first",
                      MOST_BYTES_WITHOUT_RANGES >> 20);
}

static ingot_status begin_range(ingot_transfer *transfer, const ingot_reply *reply, bool is_from_hub,
                                ingot_error *err) {
    fetch *f = (fetch *)transfer;
    if (is_from_hub) INGOT_TRY(check_with_listing(f->file, reply, err));
    if (reply->status / 100 != 2) return INGOT_OK;
    uint64_t size = f->file->size;
    INGOT_TRY(place_body(f, reply, &size, err));
    if (size != f->file->size) return fail_changed("size", err);
    return transfer->first - f->at > MOST_BYTES_WITHOUT_RANGES ? fail_without_ranges(err) : INGOT_OK;
}

static ingot_status receive_range(ingot_transfer *transfer, const uint8_t *data, size_t size, ingot_error *err) {
    fetch *f = (fetch *)transfer;
    if (size > f->end - f->at) return ingot_fail(err, INGOT_ERR_IO, "the server sent more bytes than it announced");
    const size_t skipped = ingot_min(size, transfer->first - f->at), taken = ingot_min(size - skipped, transfer->count);
    memcpy(f->dst, data + skipped, taken);
    f->dst += taken;
    f->at += size;
    transfer->first += taken;
    transfer->count -= taken;
    return INGOT_OK;
}

ingot_status ingot_remote_fetch(ingot_remote_file *file, uint64_t offset, void *dst, size_t size, ingot_error *err) {
    fetch f = {.transfer = {file->url, &file->shortcut, offset, size, .begin = begin_range, .receive = receive_range},
               .file = file,
               .dst = dst};
    return ingot_client_get(file->client, &f.transfer, err);
}

/* ---- Measuring. It asks for one byte, since a URL that is signed for GET refuses HEAD. */

#define UNKNOWN_SIZE UINT64_MAX

static ingot_status begin_measuring(ingot_transfer *transfer, const ingot_reply *reply, bool is_from_hub,
                                    ingot_error *err) {
    (void)is_from_hub;
    fetch *f = (fetch *)transfer;
    if (reply->status / 100 != 2) return INGOT_OK;
    f->file->size = UNKNOWN_SIZE;
    INGOT_TRY(place_body(f, reply, &f->file->size, err));
    transfer->count = 0;
    return INGOT_OK;
}

static ingot_status begin_counting(ingot_transfer *transfer, const ingot_reply *reply, bool is_from_hub,
                                   ingot_error *err) {
    (void)is_from_hub;
    fetch *f = (fetch *)transfer;
    f->file->size = 0;
    return reply->status / 100 == 2 ? check_version(f->file, reply, err) : INGOT_OK;
}

static ingot_status count_bytes(ingot_transfer *transfer, const uint8_t *data, size_t size, ingot_error *err) {
    (void)data;
    ingot_remote_file *file = ((fetch *)transfer)->file;
    return (file->size += size) > MOST_BYTES_WITHOUT_RANGES ? fail_without_ranges(err) : INGOT_OK;
}

ingot_status ingot_remote_measure(ingot_remote_file *file, ingot_error *err) {
    fetch f = {.transfer = {file->url, &file->shortcut, 0, 1, .begin = begin_measuring}, .file = file};
    const ingot_status status = ingot_client_get(file->client, &f.transfer, err);
    if (f.transfer.last_status == 416) return INGOT_OK; /* It has no first byte. */
    if (status != INGOT_OK || file->size != UNKNOWN_SIZE) return status;
    f.transfer = (ingot_transfer){.url = file->url, .begin = begin_counting, .receive = count_bytes};
    return ingot_client_get(file->client, &f.transfer, err);
}
