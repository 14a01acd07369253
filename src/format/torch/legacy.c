/* The form from before PyTorch 1.6. Five pickles follow each other: a magic number, a version, facts about the writer,
 * the object, and the keys of its storages. Then, for each key, come an i64 count of elements and their bytes. */
#include <string.h>

#include "base/checked.h"
#include "format/ranges.h"
#include "format/torch/reader.h"
#include "storage/buffer.h"

bool ingot_torch_is_legacy(const uint8_t *head, uint64_t size) {
    enum { PROTO = 0x80, FRAME = 0x95, FRAME_BYTES = 9 };
    static const char magic[] = "\x8A\x0A\x6C\xFC\x9C\x46\xF9\x20\x6A\xA8\x50\x19";
    (void)size;
    return head[0] == PROTO && memcmp(head + 2 + (head[2] == FRAME ? FRAME_BYTES : 0), magic, strlen(magic)) == 0;
}

/* Only the object says how wide a storage's elements are, so those in values that are skipped count too. */
static ingot_status size_storages(ingot_torch_reader *reader, ingot_error *err) {
    for (const ingot_pickled_item *item = reader->pickle.persistent.first; item; item = item->next) {
        if (ingot_pickled_says(ingot_pickled_at(item->value->arguments, 0), INGOT_PICKLED_TEXT, "module")) continue;
        ingot_torch_reference reference;
        INGOT_TRY(ingot_torch_read_reference(item->value, &reference, err));
        ingot_torch_storage *storage = ingot_torch_add_storage(reader, reference.key->text, reference.key->count);
        if (!storage) return ingot_fail_memory(err);
        if (storage->width == 0) *storage = (ingot_torch_storage){.size = reference.size, .width = reference.width};
    }
    return INGOT_OK;
}

/* The count only repeats what the object says, which is not worth a request to a server. */
static ingot_status check_count(const ingot_buffer *file, const ingot_torch_storage *storage, ingot_error *err) {
    if (!ingot_buffer_file_facts(file)) return INGOT_OK;
    uint64_t count;
    INGOT_TRY(ingot_buffer_read(file, storage->offset - sizeof count, &count, sizeof count, err));
    if (count == storage->size / storage->width) return INGOT_OK;
    return ingot_fail(err, INGOT_ERR_BAD_FILE,
                      "size mismatch: a storage of %" PRIu64 " values says that it has %" PRIu64,
                      storage->size / storage->width, count);
}

static ingot_status place_storages(ingot_torch_reader *reader, const ingot_pickled *keys, uint64_t end,
                                   ingot_error *err) {
    const ingot_buffer *file = reader->input->bytes;
    size_t placed = 0;
    for (const ingot_pickled_item *key = keys->first; key; key = key->next, placed++) {
        ingot_torch_storage *storage = ingot_torch_find_storage(reader, key->value);
        if (!storage || storage->offset > 0) break;
        if (!ingot_checked_add(end, sizeof(int64_t), &storage->offset) ||
            !ingot_checked_add(storage->offset, storage->size, &end))
            return ingot_fail(err, INGOT_ERR_OVERFLOW, "the size of its storages overflows 64 bits");
    }
    if (keys->kind != INGOT_PICKLED_LIST || placed != keys->count || placed != reader->keys.count)
        return ingot_fail(err, INGOT_ERR_BAD_FILE, "damaged pickle: its storages are not those that it lists");
    if (end > ingot_buffer_size(file)) return ingot_fail_truncated(err, "the data", ingot_buffer_size(file), end);
    for (size_t i = 0; i < placed; i++) INGOT_TRY(check_count(file, &reader->storages[i], err));
    return INGOT_OK;
}

static ingot_status read_file(ingot_torch_reader *reader, ingot_pickle *other, ingot_error *err) {
    enum { PICKLES_BEFORE_OBJECT = 3, VERSION = 1001 };
    const ingot_buffer *file = reader->input->bytes;
    uint64_t at = 0, version;
    for (size_t i = 0; i < PICKLES_BEFORE_OBJECT; i++) {
        INGOT_TRY(ingot_pickle_parse(file, &at, other, err));
        if (i == 1 && !(ingot_pickled_count(other->root, &version) && version == VERSION))
            return ingot_fail(err, INGOT_ERR_UNSUPPORTED, "unsupported PyTorch file version: it is not %d", VERSION);
        ingot_pickle_free(other);
    }
    INGOT_TRY(ingot_pickle_parse(file, &at, &reader->pickle, err));
    INGOT_TRY(ingot_pickle_parse(file, &at, other, err));
    INGOT_TRY(size_storages(reader, err));
    INGOT_TRY(place_storages(reader, other->root, at, err));
    return ingot_torch_list_tensors(reader, err);
}

ingot_status ingot_torch_read_legacy(const ingot_input *input, ingot_model *model, ingot_error *err) {
    ingot_torch_reader reader = {.input = input, .model = model};
    ingot_pickle other = {0};
    const ingot_status status = read_file(&reader, &other, err);
    ingot_pickle_free(&other);
    ingot_torch_reader_free(&reader);
    return status;
}
