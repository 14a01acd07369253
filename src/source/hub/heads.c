#include "source/hub/heads.h"

#include <string.h>

#include "base/checked.h"
#include "base/path.h"
#include "source/http/remote_buffer.h"
#include "storage/buffer.h"

/* Together these stay within the memory that is kept between runs. */
enum { MOST_HEADS = 64, LONGEST_HEAD = 448 << 10 };

bool ingot_are_numbered_alike(const char *a, const char *b) {
    static const char digits[] = "0123456789";
    const size_t folder = (size_t)(ingot_path_name(a) - a);
    if (strncmp(a, b, folder) != 0) return false;
    for (a += folder, b += folder;; a++, b++) {
        a += strspn(a, digits);
        b += strspn(b, digits);
        if (!*a || *a != *b) return *a == *b;
    }
}

typedef struct {
    uint64_t offset, length;
} range;

typedef struct {
    const char *path;
    const ingot_buffer *bytes;
    range start, rest; /* The second is empty until it has been announced. */
} head;

static void advise(const head *h, range r, ingot_read_notice notice) {
    if (r.length > 0) h->bytes->source.advice->advise(h->bytes->source.context, r.offset, r.length, notice);
}

static ingot_status wait_for(const head *h, range r, ingot_error *err) {
    uint8_t last;
    return ingot_buffer_read(h->bytes, r.offset + r.length - 1, &last, 1, err);
}

/* A safetensors file starts with its header's length, and the reader of GGUF takes a little over 128 KiB at once. Any
 * other set is PyTorch's, whose ZIP directory is at the end. */
static ingot_status announce_rest(head *h, ingot_error *err) {
    enum { GGUF_HEAD = 136 << 10, ZIP_TAIL = 68 << 10 };
    const uint64_t size = ingot_buffer_size(h->bytes);
    INGOT_TRY(wait_for(h, h->start, err));
    if (ingot_path_has_extension(h->path, ".safetensors")) {
        uint64_t length;
        INGOT_TRY(ingot_buffer_read(h->bytes, 0, &length, sizeof length, err));
        h->rest.length = ingot_min(sizeof length + ingot_min(length, LONGEST_HEAD), size);
    } else if (ingot_path_has_extension(h->path, ".gguf")) {
        h->rest.length = ingot_min(GGUF_HEAD, size);
    } else {
        h->rest = (range){size - ingot_min(ZIP_TAIL, size), ingot_min(ZIP_TAIL, size)};
    }
    advise(h, h->rest, INGOT_WILL_READ);
    return INGOT_OK;
}

static ingot_status fetch(head *heads, size_t count, ingot_error *err) {
    ingot_status status = INGOT_OK;
    for (size_t i = 0; i < count; i++) advise(&heads[i], heads[i].start, INGOT_WILL_READ);
    for (size_t i = 0; i < count && status == INGOT_OK; i++) status = announce_rest(&heads[i], err);
    for (size_t i = 0; i < count && status == INGOT_OK; i++) status = wait_for(&heads[i], heads[i].rest, err);
    for (size_t i = 0; i < count; i++) {
        advise(&heads[i], heads[i].rest, INGOT_HAS_READ);
        advise(&heads[i], heads[i].start, INGOT_HAS_READ);
    }
    return status;
}

ingot_status ingot_fetch_heads(const ingot_repository *repository, size_t first, ingot_error *err) {
    head heads[MOST_HEADS];
    size_t count = 0;
    for (size_t i = first; i < ingot_min(repository->count, first + MOST_HEADS); i++) {
        ingot_hub_file *file = &repository->files[i];
        if (file->size < sizeof(uint64_t) || !ingot_are_numbered_alike(repository->files[first].path, file->path))
            continue;
        ingot_buffer *bytes = ingot_repository_cached(repository, file);
        const bool is_cached = bytes != NULL;
        ingot_buffer_release(bytes);
        if (is_cached) continue;
        INGOT_TRY(ingot_repository_remote(repository, file, &bytes, err));
        heads[count++] = (head){file->path, bytes, .start.length = ingot_remote_head_bytes(file->size)};
    }
    return fetch(heads, count, err);
}
