/* Opens each input as a model, reads all of it, and writes it again. It works in the current folder, where the input
 * finds its shards and external data. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <ingot/convert.h>

#include "base/checked.h"
#include "format/container.h"

#define COPY_NAME "copy." FORMAT

enum { LARGEST_COPY = 1 << 22 };

static void require(bool condition, const char *failure) {
    if (condition) return;
    fprintf(stderr, "%s\n", failure);
    abort();
}

/* Such input would draw the search away from this target's parser. */
static bool is_another_format(const uint8_t *data, size_t size) {
    uint8_t head[INGOT_HEAD_BYTES] = {0};
    memcpy(head, data, ingot_min(size, sizeof head));
    const ingot_container *container = ingot_container_for_content(head, size);
    return container && strcmp(container->name, FORMAT) != 0;
}

static void write_input(const uint8_t *data, size_t size) {
    unlink(INPUT_NAME);
    FILE *file = fopen(INPUT_NAME, "wb");
    require(file && fwrite(data, 1, size, file) == size && fclose(file) == 0, "cannot write the input");
}

static void read_metadata(const ingot_metadata *metadata) {
    ingot_value value;
    for (size_t i = 0; ingot_metadata_at(metadata, i, &value); i++) {
        char *json;
        require(ingot_value_to_json(&value, &json, NULL) == INGOT_OK, "a metadata value has no JSON form");
        ingot_free(json);
    }
}

/* As F32, which runs the decoders. Complex values stay as they are. */
static bool read_tensor(const ingot_model *model, size_t index) {
    enum { STEP = 1 << 14, WIDEST_VALUE = 16 };
    static uint8_t values[STEP * WIDEST_VALUE];
    ingot_tensor *tensor;
    if (ingot_model_tensor(model, index, &tensor, NULL) != INGOT_OK) return false;
    const ingot_dtype own = ingot_tensor_dtype(tensor);
    const ingot_dtype dtype = own == INGOT_DTYPE_C64 || own == INGOT_DTYPE_C128 ? own : INGOT_DTYPE_F32;
    const uint64_t count = ingot_tensor_elements(tensor);
    ingot_error err;
    bool is_read = true;
    for (uint64_t first = 0; is_read && first < count; first += STEP)
        is_read = ingot_tensor_read(tensor, first, ingot_min(STEP, count - first), dtype, values, &err) == INGOT_OK;
    ingot_tensor_release(tensor);
    return is_read;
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

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (is_another_format(data, size)) return 0;
    write_input(data, size);
    ingot_model *model;
    ingot_error err = {0};
    const ingot_status status = ingot_model_open(INPUT_NAME, NULL, &model, &err);
    if (status != INGOT_OK) {
        require(err.status == status && *err.message, "a failure gave no cause");
        return 0;
    }
    read_metadata(ingot_model_metadata(model));
    bool is_sound = true;
    uint64_t bytes = 0;
    for (size_t i = 0; i < ingot_model_tensor_count(model); i++) {
        is_sound &= read_tensor(model, i);
        bytes += ingot_model_tensor_info(model, i)->bytes;
    }
    if (is_sound && bytes <= LARGEST_COPY) write_copy(model);
    ingot_model_close(model);
    return 0;
}
