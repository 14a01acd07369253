/* Opens a model, and decodes the first values of one weight without reading the rest.
 *
 *     decode_weight model.gguf token_embd.weight */
#include <inttypes.h>
#include <stdio.h>

#include <ingot/ingot.h>

static ingot_status print_first_values(const ingot_tensor *weight, ingot_error *err) {
    enum { SHOWN = 8 };
    const size_t rank = ingot_tensor_rank(weight);
    const uint64_t *shape = ingot_tensor_shape(weight);
    printf("%s", ingot_dtype_name(ingot_tensor_dtype(weight)));
    for (size_t k = 0; k < rank; k++) printf("%s%" PRIu64, k == 0 ? " " : " x ", shape[k]);

    /* A range may start and end anywhere, even inside a quantized block. */
    float values[SHOWN];
    const uint64_t count = ingot_tensor_elements(weight) < SHOWN ? ingot_tensor_elements(weight) : SHOWN;
    const ingot_status status = ingot_tensor_read(weight, 0, count, INGOT_DTYPE_F32, values, err);
    for (uint64_t i = 0; i < count && status == INGOT_OK; i++) printf("%s%g", i == 0 ? ": " : " ", (double)values[i]);
    printf("\n");
    return status;
}

int main(int argc, char **argv) {
    if (argc != 3) {
        fprintf(stderr, "usage: %s MODEL TENSOR\n", argv[0]);
        return 2;
    }
    ingot_error err;
    ingot_model *model = NULL;
    ingot_tensor *weight = NULL;
    ingot_status status = ingot_model_open(argv[1], NULL, &model, &err);
    if (status == INGOT_OK) status = ingot_model_get(model, argv[2], &weight, &err);
    ingot_model_close(model); /* The tensor keeps what it needs of the file. */
    if (status == INGOT_OK) status = print_first_values(weight, &err);
    if (status != INGOT_OK) fprintf(stderr, "%s\n", err.message);
    ingot_tensor_release(weight);
    return status != INGOT_OK;
}
