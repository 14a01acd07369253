/* Puts a small model together in memory and saves it: make_demo_model OUT.safetensors */
#include <stdio.h>
#include <stdlib.h>

#include <ingot/convert.h>

enum { WIDTH = 512, HIDDEN = 1536, VOCABULARY = 4096, LAYERS = 4 };

/* Bell-shaped, with the spread of trained weights. */
static float random_weight(void) {
    static uint64_t state = 1;
    float sum = 0;
    for (int i = 0; i < 4; i++) {
        state = state * 6364136223846793005U + 1442695040888963407U;
        sum += (float)(state >> 40) / (1 << 24) - 0.5F;
    }
    return 0.035F * sum;
}

static ingot_status add_matrix(ingot_model *model, const char *name, uint64_t rows, uint64_t columns,
                               ingot_error *err) {
    ingot_buffer *buffer;
    ingot_tensor *tensor = NULL;
    void *data;
    ingot_status status = ingot_buffer_allocate((ingot_device){0}, rows * columns * sizeof(float), &buffer, err);
    if (status == INGOT_OK) status = ingot_buffer_mutable_data(&buffer, &data, err);
    for (uint64_t i = 0; status == INGOT_OK && i < rows * columns; i++) ((float *)data)[i] = random_weight();
    if (status == INGOT_OK)
        status = ingot_tensor_from_buffer(buffer, 0, INGOT_DTYPE_F32, (uint64_t[]){rows, columns}, 2, &tensor, err);
    if (status == INGOT_OK) status = ingot_model_add(model, name, tensor, err);
    ingot_tensor_release(tensor); /* The model holds the tensor, and the tensor its buffer. */
    ingot_buffer_release(buffer);
    return status;
}

static ingot_status fill(ingot_model *model, ingot_error *err) {
    ingot_status status = ingot_metadata_set_string(ingot_model_metadata(model), "general.name", "demo", err);
    if (status == INGOT_OK) status = add_matrix(model, "embedding.weight", VOCABULARY, WIDTH, err);
    for (int layer = 0; status == INGOT_OK && layer < LAYERS; layer++) {
        char name[64];
        snprintf(name, sizeof name, "layers.%d.up.weight", layer);
        status = add_matrix(model, name, HIDDEN, WIDTH, err);
        snprintf(name, sizeof name, "layers.%d.down.weight", layer);
        if (status == INGOT_OK) status = add_matrix(model, name, WIDTH, HIDDEN, err);
    }
    return status;
}

int main(int argc, char **argv) {
    if (argc != 2) {
        fprintf(stderr, "usage: make_demo_model OUT.safetensors\n");
        return 2;
    }
    ingot_model *model;
    ingot_error err;
    ingot_status status = ingot_model_create(&model, &err);
    if (status == INGOT_OK) status = fill(model, &err);
    const ingot_convert_options options = {.struct_size = sizeof options, .type = "BF16"};
    if (status == INGOT_OK) status = ingot_model_save(model, argv[1], &options, &err);
    ingot_model_close(model);
    if (status != INGOT_OK) fprintf(stderr, "%s\n", err.message);
    return status == INGOT_OK ? EXIT_SUCCESS : EXIT_FAILURE;
}
