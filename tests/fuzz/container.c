/* Opens each input as a model, reads all of it, and writes it again. It works in the current folder, where the input
 * finds its shards and external data. */
#include <string.h>

#include "base/endian.h"
#include "format/container.h"
#include "format/zip/zip.h"
#include "fuzz.h"

#define COPY_NAME "copy." COPY_FORMAT

/* Such input would draw the search away from this target's parser. */
static bool is_another_format(const uint8_t *data, size_t size) {
    uint8_t head[INGOT_HEAD_BYTES] = {0};
    memcpy(head, data, ingot_min(size, sizeof head));
    const ingot_container *container = ingot_container_for_content(head, size);
    /* PyTorch's archives pass for npz until they are read. */
    return container && strcmp(container->name, PARSER) != 0 && strcmp(container->name, COPY_FORMAT) != 0;
}

static void read_metadata(const ingot_metadata *metadata) {
    ingot_value value;
    for (size_t i = 0; ingot_metadata_at(metadata, i, &value); i++) {
        char *json;
        require(ingot_value_to_json(&value, &json, NULL) == INGOT_OK, "a metadata value has no JSON form");
        ingot_free(json);
    }
}

/* A writer may refuse a model, but what it does write must open. */
static void write_copy(const ingot_model *model) {
    const ingot_convert_options options = {sizeof options, .threads = 1};
    ingot_error err;
    if (ingot_model_save(model, COPY_NAME, &options, &err) != INGOT_OK) return;
    ingot_model *copy;
    require(ingot_model_open(COPY_NAME, NULL, &copy, &err) == INGOT_OK, err.message);
    require(ingot_model_tensor_count(copy) == ingot_model_tensor_count(model), "the copy has other tensors");
    ingot_model_close(copy);
    unlink(COPY_NAME);
    unlink(COPY_NAME ".data");
}

/* The input is the pickle of an archive, since changing a whole one mostly breaks its checksums. The archive's
 * storages are keyed by the digits. */
static void write_archive_around(const uint8_t *pickle, size_t size) {
    enum { MEMBERS = 11, STORAGE_BYTES = 480 };
    static const uint8_t zeros[STORAGE_BYTES];
    ingot_bytes file = {0}, directory = {0};
    for (int i = 0; i < MEMBERS; i++) {
        char name[16] = "a/data.pkl";
        if (i > 0) snprintf(name, sizeof name, "a/data/%d", i - 1);
        const size_t length = i > 0 ? STORAGE_BYTES : size;
        uint8_t shared[26] = {0}, rest[14] = {0}; /* The fields that both of a member's headers have, and the others. */
        ingot_store_u32(shared + 14, (uint32_t)length);
        ingot_store_u32(shared + 18, (uint32_t)length);
        ingot_store_u16(shared + 22, (uint16_t)strlen(name));
        ingot_store_u32(rest + 10, (uint32_t)file.size);
        ingot_bytes_number(&directory, INGOT_ZIP_DIRECTORY_ENTRY, 6);
        ingot_bytes_append(&directory, shared, sizeof shared);
        ingot_bytes_append(&directory, rest, sizeof rest);
        ingot_bytes_text(&directory, name);
        ingot_bytes_number(&file, INGOT_ZIP_LOCAL_HEADER, 4);
        ingot_bytes_append(&file, shared, sizeof shared);
        ingot_bytes_text(&file, name);
        ingot_bytes_append(&file, i > 0 ? zeros : pickle, length);
    }
    const size_t start = file.size;
    ingot_bytes_append(&file, directory.data, directory.size);
    ingot_bytes_number(&file, INGOT_ZIP_END, 8);
    ingot_bytes_number(&file, MEMBERS << 16 | MEMBERS, 4);
    ingot_bytes_number(&file, directory.size, 4);
    ingot_bytes_number(&file, start, 6);
    write_file(INPUT_NAME, file.data, file.size);
    ingot_bytes_free(&directory);
    ingot_bytes_free(&file);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (strcmp(PARSER, "pickle") == 0) {
        write_archive_around(data, size);
    } else if (is_another_format(data, size)) {
        return 0;
    } else {
        write_file(INPUT_NAME, data, size);
    }
    ingot_model *model;
    ingot_error err = {0};
    if (!went_well(ingot_model_open(INPUT_NAME, NULL, &model, &err), &err)) return 0;
    read_metadata(ingot_model_metadata(model));
    if (read_tensors(model)) write_copy(model);
    ingot_model_close(model);
    return 0;
}
