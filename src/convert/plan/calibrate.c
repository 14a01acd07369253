/* The sketch's estimate as an output: an importance matrix in llama-imatrix's format. */
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "convert/plan/estimate.h"
#include "model/recipe/weights.h"
#include "tensor/computed.h"
#include "tensor/tensor.h"

/* Takes over `tensor`. */
static ingot_status add(ingot_model *file, const char *weight, const char *suffix, ingot_tensor *tensor,
                        uint64_t matrices, ingot_error *err) {
    char *name = ingot_format_text("%s%s", weight, suffix);
    ingot_tensor *shaped;
    ingot_status status =
        name ? ingot_tensor_reshape(tensor, (uint64_t[]){matrices, tensor->elements / matrices}, 2, &shaped, err)
             : ingot_fail_memory(err);
    if (status == INGOT_OK) status = ingot_model_adopt(file, name, strlen(name), shaped, NULL, err);
    ingot_tensor_release(tensor);
    free(name);
    return status;
}

static double one(double unused) {
    (void)unused;
    return 1;
}

/* Each count is 1, so that a reader's division gives back the very estimate. */
static ingot_status add_weight(ingot_model *file, const ingot_entry *means, uint64_t matrices, ingot_error *err) {
    INGOT_TRY(add(file, means->info.name, ".in_sum2", ingot_tensor_retain(means->tensor), matrices, err));
    ingot_tensor *zeros, *ones;
    INGOT_TRY(ingot_zeros_of(INGOT_DTYPE_F32, &matrices, 1, &zeros, err));
    const ingot_status status = ingot_mapped_new(zeros, one, &ones, err);
    ingot_tensor_release(zeros);
    INGOT_TRY(status);
    return add(file, means->info.name, ".counts", ones, matrices, err);
}

/* llama-quantize wants the first four. */
static ingot_status describe(const ingot_sketch *sketch, ingot_metadata *keys, ingot_error *err) {
    INGOT_TRY(ingot_metadata_set_string(keys, "general.type", "imatrix", err));
    const ingot_value dataset = {INGOT_VALUE_STRING, .as.string = {INGOT_SKETCH_DATASET, strlen(INGOT_SKETCH_DATASET)}};
    INGOT_TRY(ingot_metadata_set_array(keys, "imatrix.datasets", INGOT_VALUE_STRING, &dataset, 1, err));
    INGOT_TRY(ingot_metadata_set_count(keys, "imatrix.chunk_count", INGOT_VALUE_U32,
                                       INGOT_SKETCH_ROWS / INGOT_SKETCH_RUN, err));
    INGOT_TRY(ingot_metadata_set_count(keys, "imatrix.chunk_size", INGOT_VALUE_U32, INGOT_SKETCH_RUN, err));
    const ingot_value tokens = {INGOT_VALUE_ARRAY,
                                .as.array = {INGOT_VALUE_U64, INGOT_SKETCH_ROWS, ingot_sketch_tokens(sketch)}};
    return ingot_metadata_set(keys, "ingot.sketch.tokens", &tokens, err);
}

ingot_status ingot_plan_take_estimate(const ingot_request *request, ingot_plan *plan, ingot_error *err) {
    (void)request;
    ingot_estimate *e = plan->estimate;
    const ingot_model *means = plan->importance->means;
    ingot_model *file;
    INGOT_TRY(ingot_model_create(&file, err));
    ingot_plan_derive(plan, file);
    e->origin = file;
    e->is_used = true;
    free(e->stages);
    e->stages = calloc(2 * means->count + 1, sizeof *e->stages);
    if (!e->stages) return ingot_fail_memory(err);
    for (size_t i = 0; i < means->count; i++) {
        const ingot_entry *weight = ingot_model_entry(e->sketched, means->entries[i].info.name);
        e->stages[2 * i] = e->stages[2 * i + 1] = ingot_sketch_stage_of(e->sketch, weight);
        INGOT_TRY(add_weight(file, &means->entries[i], ingot_matrix_count(&weight->info), err));
    }
    return describe(e->sketch, &file->metadata, err);
}
