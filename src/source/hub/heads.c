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
    const char *path;
    const ingot_buffer *bytes;
    uint64_t first_guess, length;
} head;

static void advise(const head *h, uint64_t length, ingot_read_notice notice) {
    h->bytes->source.advice->advise(h->bytes->source.context, 0, length, notice);
}

/* A safetensors file starts with its header's length. The reader of GGUF takes a little over 128 KiB at once. */
static ingot_status find_length(head *h, ingot_error *err) {
    enum { GGUF_HEAD = 136 << 10 };
    uint64_t length = 0;
    if (ingot_path_has_extension(h->path, ".gguf")) length = GGUF_HEAD;
    if (ingot_path_has_extension(h->path, ".safetensors") && h->first_guess >= sizeof length) {
        INGOT_TRY(ingot_buffer_read(h->bytes, 0, &length, sizeof length, err));
        length += sizeof length;
    }
    h->length = ingot_max(h->first_guess, ingot_min(ingot_min(length, LONGEST_HEAD), ingot_buffer_size(h->bytes)));
    advise(h, h->length, INGOT_WILL_READ);
    return INGOT_OK;
}

static ingot_status fetch(head *heads, size_t count, ingot_error *err) {
    ingot_status status = INGOT_OK;
    for (size_t i = 0; i < count; i++) advise(&heads[i], heads[i].first_guess, INGOT_WILL_READ);
    for (size_t i = 0; i < count && status == INGOT_OK; i++) status = find_length(&heads[i], err);
    uint8_t byte;
    for (size_t i = 0; i < count && status == INGOT_OK; i++) {
        status = ingot_buffer_read(heads[i].bytes, 0, &byte, 1, err);
        if (status == INGOT_OK) status = ingot_buffer_read(heads[i].bytes, heads[i].length - 1, &byte, 1, err);
    }
    for (size_t i = 0; i < count; i++) {
        if (heads[i].length > 0) advise(&heads[i], heads[i].length, INGOT_HAS_READ);
        advise(&heads[i], heads[i].first_guess, INGOT_HAS_READ);
    }
    return status;
}

ingot_status ingot_fetch_heads(const ingot_repository *repository, size_t first, ingot_error *err) {
    head heads[MOST_HEADS];
    size_t count = 0;
    for (size_t i = first; i < ingot_min(repository->count, first + MOST_HEADS); i++) {
        ingot_hub_file *file = &repository->files[i];
        if (file->size == 0 || !ingot_are_numbered_alike(repository->files[first].path, file->path)) continue;
        ingot_buffer *bytes = ingot_repository_cached(repository, file);
        const bool is_cached = bytes != NULL;
        ingot_buffer_release(bytes);
        if (is_cached) continue;
        INGOT_TRY(ingot_repository_remote(repository, file, &bytes, err));
        heads[count++] = (head){file->path, bytes, ingot_remote_head_bytes(file->size), 0};
    }
    return fetch(heads, count, err);
}
